#include "primitives/choices.hpp"

#include <algorithm>

#include "jit/executable_memory.hpp"
#include "jit/llvm/kernel.hpp"
#include "primitives/drivers/nest.hpp"
#include "runtime/arithmetic.hpp"
#include "runtime/fail.hpp"

namespace primjit {
namespace detail {
namespace {

// Why no code can be generated for an instruction set in this process; empty if it can.
std::string isa_obstacle(Isa isa, Isa limit) {
  if (isa > cpu_info().isa) return fmt::format("this CPU does not have {}", to_string(isa));
  if (isa > limit)
    return fmt::format("the instruction set is limited to {} (PRIMJIT_MAX_CPU_ISA)", to_string(limit));
  return executable_memory_denial();
}

// Generated code by its estimates, then the interpreter.
Offers offers_for(const Plan& plan, const Stage& stage, const Target& target) {
  Offers offers;
  for (const Isa isa : {Isa::avx512, Isa::avx2}) {
    std::string obstacle = isa_obstacle(isa, target.isa);
    if (obstacle.empty()) obstacle = x64_obstacle(plan, stage);
    if (!obstacle.empty()) {
      offers.declined.push_back({fmt::format("x64:all:{}", to_string(isa)), obstacle});
      continue;
    }
    const auto offer = stage.is_contraction() ? offer_contractions : offer_maps;
    offer(plan, stage, {isa, target.threads, target.deterministic}, offers);
  }
  std::ranges::stable_sort(offers.steps, {}, &Step::rank);
  offer_loops(plan, stage, target, offers);
  offers.steps.push_back(interpret(plan, stage, target));
  return offers;
}

// The candidates of a plan are those of its heaviest stage, with the best of each other stage.
Offers offers_for(const Plan& plan, const Target& target) {
  std::vector<Offers> stages;
  for (const Stage& stage : plan.stages) {
    if (stage.points(false) > 0) stages.push_back(offers_for(plan, stage, target));
  }
  if (stages.empty()) {
    const bool generates = isa_obstacle(Isa::avx2, target.isa).empty();
    return {{in_sequence(generates ? fmt::format("x64:empty:{}", to_string(target.isa)) : "ref:interpreter",
                         {}, {}, 0)},
            {}};
  }
  Offers& heaviest =
      *std::ranges::max_element(stages, {}, [](const Offers& each) { return each.steps[0].rank; });
  Offers offers{{}, std::move(heaviest.declined)};
  for (Step& choice : heaviest.steps) {
    std::vector<Step> steps;
    for (const Offers& stage : stages) steps.push_back(&stage == &heaviest ? choice : stage.steps[0]);
    offers.steps.push_back(in_sequence(choice.name, std::move(steps), plan, 0));
  }
  return offers;
}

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

Definition checked_definition(const Operation& operation, const Attributes& attributes) {
  try {
    if (attributes.post_ops.size() > max_post_ops) {
      invalid("there are {} post-ops, but the limit is {}", attributes.post_ops.size(), max_post_ops);
    }
    if (attributes.scratchpad != ScratchpadMode::library && attributes.scratchpad != ScratchpadMode::user) {
      invalid("scratchpad mode {} is unknown; expected library or user",
              static_cast<int>(attributes.scratchpad));
    }
    return std::visit([&](const auto& op) { return define(op, attributes); }, operation);
  } catch (const Error& error) {
    fail(error.status(), "{}: {}", to_string(static_cast<PrimitiveKind>(operation.index())), error.what());
  }
}

}  // namespace

std::size_t Choices::bytes() const {
  // A tensor stands in the plan, in the interpreter and, as a view, in each form of each instruction set.
  const std::size_t per_tensor = 4096;
  const std::size_t per_post_op = 4096;  // Its expression, and the programs made from it.
  return sizeof *this + key.size() + definition.plan.tensors.size() * per_tensor +
         attributes.post_ops.size() * per_post_op + candidates.size() * (sizeof(Candidate) + 512);
}

std::shared_ptr<const Choices> choose(std::string_view key, const Operation& operation,
                                      const Attributes& attributes, const Engine& engine,
                                      const Target& target) {
  Definition definition = checked_definition(operation, attributes);
  auto choices =
      std::make_shared<Choices>(Choices{std::string(key), engine, attributes, std::move(definition)});
  list_args(*choices);
  Offers offers = offers_for(choices->definition.plan, target);
  choices->declined = std::move(offers.declined);
  choices->candidates.reserve(offers.steps.size());
  for (Step& step : offers.steps) {
    // The caller's scratchpad needs no alignment either.
    const int64_t bytes = step.scratch_bytes == 0 ? 0 : step.scratch_bytes + cache_line - 1;
    if (bytes > max_elements) {
      choices->declined.push_back({step.name, fmt::format("needs {} bytes of scratch memory", bytes)});
      continue;
    }
    const bool from_caller = attributes.scratchpad == ScratchpadMode::user;
    choices->candidates.push_back({std::move(step), from_caller ? MemoryDesc({bytes}, u8) : MemoryDesc()});
  }
  return choices;
}

}  // namespace detail

std::vector<Backend> backends() {
  return {{"x64", detail::isa_obstacle(Isa::avx2, max_cpu_isa())},
          {"llvm", detail::llvm::obstacle()},
          {"ref", ""}};
}

}  // namespace primjit
