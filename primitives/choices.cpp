#include "primitives/choices.hpp"

#include "primitives/drivers/winograd.hpp"
#include "primitives/families.hpp"
#include "primitives/fused.hpp"
#include "runtime/arithmetic.hpp"
#include "runtime/fail.hpp"
#include "runtime/float_mode.hpp"
#include "runtime/fork.hpp"
#include "runtime/layout.hpp"

namespace primjit::detail {
namespace {

void list_args(Choices& choices) {
  const Plan& plan = choices.definition.plan;
  for (const bool written : {false, true}) {
    for (int tensor = 0; tensor < std::ssize(plan.tensors); ++tensor) {
      if (!plan.tensors[tensor].arg || plan.writes(tensor) != written) continue;
      choices.args.push_back(*plan.tensors[tensor].arg);
      choices.outputs += written ? 1 : 0;
    }
  }
}

// A GPU has no use for the CPU's panels. Weights that are left to it keep their order, which ends with the
// sum.
template <class Op> Definition define_for(const Engine& engine, const Op& op, const Attributes& attributes) {
  Definition definition = define(op, attributes);
  if constexpr (requires { op.weights; }) {
    if (engine.kind() != Engine::Kind::gpu) return definition;
    Op plain = op;
    const auto unpack = [&](MemoryDesc Op::* weights) {
      const MemoryDesc& chosen = std::get<Op>(definition.operation).*weights;
      if ((op.*weights).format() != Format::any || chosen.format() != Format::packed) return false;
      plain.*weights = dense_desc(chosen.dims(), chosen.type(), stride_order(chosen));
      return true;
    };
    bool changed = unpack(&Op::weights);
    if constexpr (std::is_same_v<Op, Rnn>) {
      for (const auto weights : {&Rnn::state_weights, &Rnn::projection_weights}) changed |= unpack(weights);
    }
    if (changed) return define(plain, attributes);
  }
  return definition;
}

Definition checked_definition(const Operation& operation, const Attributes& attributes,
                              const Engine& engine) {
  return naming(operation, [&] {
    if (attributes.post_ops.size() > max_post_ops) {
      invalid("there are {} post-ops, but the limit is {}", attributes.post_ops.size(), max_post_ops);
    }
    if (attributes.scratchpad != ScratchpadMode::library && attributes.scratchpad != ScratchpadMode::user) {
      invalid("scratchpad mode {} is unknown; expected library or user",
              static_cast<int>(attributes.scratchpad));
    }
    return std::visit([&](const auto& op) { return define_for(engine, op, attributes); }, operation);
  });
}

// Those of an operation that has an algorithm of its own.
Offers fused_offers(const Choices& choices, const Target& target) {
  const auto* attention = std::get_if<Attention>(&choices.definition.operation);
  if (attention == nullptr) return {};
  const AttentionForm form(*attention, choices.attributes, choices.definition.plan);
  if (choices.engine.kind() == Engine::Kind::gpu)
    return gpu::offer_attention(form, {choices.engine, choices.attributes});
  Offers offers;
  for (const Isa isa : {Isa::avx512, Isa::avx2}) {
    if (!isa_obstacle(isa, target.isa).empty()) continue;
    if (form.obstacle.empty()) {
      offers.steps.push_back(fused_attention(form, target.with(isa)));
    } else {
      offers.declined.push_back({fmt::format("x64:fused:{}", to_string(isa)), form.obstacle});
    }
  }
  return offers;
}

// Those that compete with the plan's own stages by their estimates.
Offers rival_offers(const Choices& choices, const Target& target) {
  Offers offers;
  if (!std::holds_alternative<Convolution>(choices.definition.operation)) return offers;
  for (const Isa isa : {Isa::avx512, Isa::avx2}) {
    if (isa_obstacle(isa, target.isa).empty())
      winograd::offer(choices.definition, choices.chooses_weights, target.with(isa), offers);
  }
  return offers;
}

Offers ranked_offers(const Choices& choices, const Target& target) {
  const Plan& plan = choices.definition.plan;
  if (choices.engine.kind() == Engine::Kind::gpu)
    return offers_for(plan, gpu::Target(choices.engine, choices.attributes));
  Offers offers = offers_for(plan, target);
  Offers rivals = rival_offers(choices, target);
  std::ranges::move(rivals.declined, std::back_inserter(offers.declined));
  for (Step& rival : rivals.steps) {
    // The interpreter stays last.
    const auto place = std::find_if(offers.steps.begin(), offers.steps.end() - 1,
                                    [&](const Step& step) { return rival.rank < step.rank; });
    offers.steps.insert(place, std::move(rival));
  }
  return offers;
}

std::optional<Step> first_offer(const Choices& choices) {
  std::optional<Step> first = certain_first(choices.definition.plan, choices.target);
  if (!first) return first;
  for (Step& rival : rival_offers(choices, choices.target).steps) {
    if (rival.rank < first->rank) first = std::move(rival);
  }
  return first;
}

bool leaves_weights_open(const Operation& operation) {
  const auto* convolution = std::get_if<Convolution>(&operation);
  return convolution != nullptr && convolution->weights.format() == Format::any;
}

}  // namespace

Choices::Choices(std::string_view request_key, const Operation& operation, const Attributes& its_attributes,
                 const Engine& on, const Target& machine, const Tuning* tuning)
    : key(request_key),
      engine(on),
      attributes(its_attributes),
      definition(checked_definition(operation, attributes, engine)),
      chooses_weights(leaves_weights_open(operation)),
      target(machine) {
  list_args(*this);
  if (tuning != nullptr) tuned = tuning->verdict(*this);
  add(fused_offers(*this, target), first_);
  if (first_.candidates.empty() && engine.kind() == Engine::Kind::cpu && tuned.impl.empty()) {
    if (std::optional<Step> step = first_offer(*this)) add({{std::move(*step)}, {}}, first_);
  }
  is_complete_ = first_.candidates.empty() || !tuned.impl.empty();
  if (is_complete_) add(ranked_offers(*this, target), first_);
  if (!tuned.impl.empty()) follow_tuning();
  if (first_.candidates.empty()) {
    fail(Status::unimplemented, "{}: nothing can run it; {} declined: {}",
         to_string(static_cast<PrimitiveKind>(operation.index())), first_.declined.back().name,
         first_.declined.back().reason);
  }
}

std::size_t Choices::bytes() const {
  // A tensor stands in the plan, in the interpreter and, as a view, in each form of each instruction set.
  const std::size_t per_tensor = 4096;
  const std::size_t usual_candidates = 16;
  const std::size_t per_expression = 4096;  // Of a post-op or a stage, with the programs made from it.
  return sizeof *this + key.size() + definition.plan.tensors.size() * per_tensor +
         (attributes.post_ops.size() +
          4 * (definition.plan.stages.size() - (definition.plan.stages.empty() ? 0 : 1))) *
             per_expression +
         (is_complete_ ? first_.candidates.size() : usual_candidates) * (sizeof(Candidate) + 512);
}

void Choices::follow_tuning() {
  std::vector<Candidate>& all = first_.candidates;
  const auto found = std::ranges::find(all, tuned.impl, [](const Candidate& each) { return each.step.name; });
  if (found != all.end()) {
    std::rotate(all.begin(), found, found + 1);
  } else {
    tuned.pass_over("there is no such implementation now");
  }
}

std::vector<Step> Choices::explained() const {
  const ForkGuard guard;
  const DefaultFloatMode mode;
  Target asking = target;
  asking.explains = true;
  std::vector<Step> steps = fused_offers(*this, asking).steps;
  std::ranges::move(ranked_offers(*this, asking).steps, std::back_inserter(steps));
  return steps;
}

void Choices::add(Offers offers, List& list) const {
  std::ranges::move(offers.declined, std::back_inserter(list.declined));
  list.candidates.reserve(list.candidates.size() + offers.steps.size());
  for (Step& step : offers.steps) {
    // The caller's scratchpad needs no alignment either.
    const int64_t bytes = step.scratch_bytes == 0 ? 0 : step.scratch_bytes + cache_line - 1;
    if (bytes > max_elements) {
      list.declined.push_back({step.name, fmt::format("needs {} bytes of scratch memory", bytes)});
      continue;
    }
    const bool from_caller = attributes.scratchpad == ScratchpadMode::user;
    list.candidates.push_back({std::move(step), from_caller ? MemoryDesc({bytes}, u8) : MemoryDesc()});
  }
}

// Not by std::call_once, which with some runtimes hangs once its function has thrown.
const Choices::List& Choices::later() const {
  if (has_later_) return later_;
  const ForkGuard guard;
  const std::scoped_lock lock(finding_later_);
  if (!has_later_) {
    const DefaultFloatMode mode;
    List list{.declined = first_.declined};
    Offers offers = ranked_offers(*this, target);
    std::erase_if(offers.steps,
                  [&](const Step& step) { return step.name == first_.candidates[0].step.name; });
    add(std::move(offers), list);
    later_ = std::move(list);
    has_later_ = true;
  }
  return later_;
}

const Candidate* Choices::later_candidate(std::size_t position) const {
  position -= first_.candidates.size();
  return !is_complete_ && position < later().candidates.size() ? &later().candidates[position] : nullptr;
}

}  // namespace primjit::detail
