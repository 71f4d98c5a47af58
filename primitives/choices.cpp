#include "primitives/choices.hpp"

#include "primitives/families.hpp"
#include "runtime/arithmetic.hpp"
#include "runtime/fail.hpp"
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
    const MemoryDesc& chosen = std::get<Op>(definition.operation).weights;
    if (engine.kind() == Engine::Kind::gpu && op.weights.format() == Format::any &&
        chosen.format() == Format::packed) {
      Op plain = op;
      plain.weights = dense_desc(chosen.dims(), chosen.type(), stride_order(chosen));
      return define(plain, attributes);
    }
  }
  return definition;
}

Definition checked_definition(const Operation& operation, const Attributes& attributes,
                              const Engine& engine) {
  try {
    if (attributes.post_ops.size() > max_post_ops) {
      invalid("there are {} post-ops, but the limit is {}", attributes.post_ops.size(), max_post_ops);
    }
    if (attributes.scratchpad != ScratchpadMode::library && attributes.scratchpad != ScratchpadMode::user) {
      invalid("scratchpad mode {} is unknown; expected library or user",
              static_cast<int>(attributes.scratchpad));
    }
    return std::visit([&](const auto& op) { return define_for(engine, op, attributes); }, operation);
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
  Definition definition = checked_definition(operation, attributes, engine);
  auto choices =
      std::make_shared<Choices>(Choices{std::string(key), engine, attributes, std::move(definition)});
  list_args(*choices);
  const Plan& plan = choices->definition.plan;
  Offers offers = engine.kind() == Engine::Kind::gpu ? offers_for(plan, gpu::Target(engine, attributes))
                                                     : offers_for(plan, target);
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
  if (choices->candidates.empty()) {
    fail(Status::unimplemented, "{}: nothing can run it; {} declined: {}",
         to_string(static_cast<PrimitiveKind>(operation.index())), choices->declined.back().name,
         choices->declined.back().reason);
  }
  return choices;
}

}  // namespace primjit::detail
