#include "bench/versus/onednn_attention.hpp"

#include "bench/versus/onednn_convert.hpp"
#include "bench/versus/unfused.hpp"
#include "measure/arguments.hpp"

#include <primjit/error.hpp>
#include <primjit/primitive.hpp>

#include <algorithm>

namespace primjit::bench::onednn {
namespace {

struct Posed {
  Step step = {};
  bool widened = false;
};

/// With primjit's data, in f32 where oneDNN lacks the types.
Posed posed(const Request& request) {
  const PrimitiveDesc desc = describe(request);
  Posed result{{.request = request, .arguments = make_arguments(request, desc)}};
  Step& step = result.step;
  auto& op = std::get<Attention>(step.request.operation = desc.operation());
  // An f32 copy of the scores is large enough either way. Pages that are not touched cost nothing.
  const Memory scores({scores_of(op).dims(), f32}, Engine::cpu());
  step.arguments.push_back({Arg::workspace, scores});
  result.widened = std::ranges::any_of(unfused(step, {}),
                                       [](const Step& each) { return conversion_for(each.request).widens; });
  if (!result.widened) return result;
  for (auto& [arg, memory] : step.arguments) {
    const MemoryDesc& own = memory.desc();
    memory = reorder(Stream(Engine::cpu()), memory, MemoryDesc::from_layout(own.dims(), f32, own.layout()));
  }
  op.src = memory_of(step.arguments, Arg::src).desc();
  return result;
}

std::string name_of(const Made& made, const Posed& problem) {
  return made.impl + (problem.widened ? " (f32)" : "");
}

}  // namespace

Contender attending(const Request& request) {
  const Posed problem = posed(request);
  const auto output = [problem](Arg arg) {
    const Memory& memory = memory_of(problem.step.arguments, arg);
    return reorder(Stream(Engine::cpu()), memory, {memory.desc().dims(), f32});
  };
  std::vector<Contender> forms;
  for (const UnfusedForm form : {UnfusedForm{false, false}, {false, true}, {true, false}, {true, true}}) {
    try {
      const Made made = onednn_make_all(unfused(problem.step, form));
      forms.push_back(
          {name_of(made, problem) + (form.stacks_heads ? " (stacked)" : ""), work_of(made.run), output});
    } catch (const Error&) {
      if (!form.stacks_heads) throw;
    }
  }
  // A reference loop would take seconds to lose.
  const auto is_reference = [](const Contender& form) { return form.impl.find("ref") != std::string::npos; };
  if (!std::ranges::all_of(forms, is_reference)) std::erase_if(forms, is_reference);
  return fastest_of(forms);
}

Contender creating_attention(const Request& request, std::function<void()> prepare) {
  const Posed problem = posed(request);
  const std::vector<Step> steps = unfused(problem.step, {});
  std::vector<Describe> describers;
  for (const Step& step : steps) describers.push_back(describer(step.request, Convert()));
  const auto create = [describers] {
    for (const Describe& make_desc : describers) const dnnl::primitive primitive(make_desc().get());
  };
  return {name_of(onednn_make_all(steps), problem), work_of(create, std::move(prepare))};
}

}  // namespace primjit::bench::onednn
