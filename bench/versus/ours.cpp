#include "bench/problem/usual_forms.hpp"
#include "bench/versus/contender.hpp"
#include "bench/versus/step.hpp"
#include "measure/arguments.hpp"

#include <primjit/primitive.hpp>
#include <primjit/unstable.hpp>

#include <fmt/core.h>

#include <stdexcept>

namespace primjit::bench {
namespace {

Movable movable(const Memory& memory) {
  return {{static_cast<const std::byte*>(memory.data_handle()), memory.desc().size_bytes()},
          [=](void* copy) { memory.set_data_handle(copy); }};
}

void require_right(const unstable::CheckReport& report) {
  if (report.wrong == 0) return;
  throw std::runtime_error(fmt::format("{} of {} outputs differ from the interpreter's: {}", report.wrong,
                                       report.compared, report.first_wrong));
}

/// make_call(primitive, stream, arguments) returns what is to be timed.
template <class MakeCall> Contender running(const Request& request, const MakeCall& make_call) {
  const PrimitiveDesc desc = describe(request);
  require_memory(desc);
  const Stream stream(desc.engine());
  const std::vector<Argument> arguments = make_arguments(request, desc);
  const Memory& result = memory_of(arguments, result_of(desc));
  const Primitive primitive(desc);
  std::vector<Movable> weights;
  for (const Arg arg : weights_of(desc)) weights.push_back(movable(memory_of(arguments, arg)));
  return {
      desc.impl_info_str(),
      work_of(make_call(primitive, stream, arguments),
              restorer(request, result.data_handle(), result.desc().size_bytes())),
      [=](Arg arg) { return reorder(stream, memory_of(arguments, arg), {desc.arg_desc(arg).dims(), f32}); },
      std::move(weights), [=] { require_right(unstable::execute_and_check(primitive, stream, arguments)); }};
}

Contender creating(const Request& request, std::function<void()> prepare) {
  std::optional<PrimitiveDesc> hint;
  if (const auto forward = forward_pass_of(request)) hint = describe(*forward);
  const auto create = [&request, hint, cpu = Engine::cpu()] {
    const Primitive primitive(hint ? PrimitiveDesc(request.operation, request.attributes, cpu, *hint)
                                   : PrimitiveDesc(request.operation, request.attributes, cpu));
  };
  return {describe(request).impl_info_str(), work_of(create, std::move(prepare))};
}

}  // namespace

Contender primjit_execute(const Problem& problem) {
  return running(request_of(problem), [](const Primitive& primitive, const Stream& stream,
                                         const std::vector<Argument>& arguments) {
    return [=] { primitive.execute(stream, arguments); };
  });
}

Contender primjit_bind(const Problem& problem) {
  return running(request_of(problem),
                 [](const Primitive& primitive, const Stream& stream,
                    const std::vector<Argument>& arguments) { return primitive.bind(stream, arguments); });
}

Contender primjit_usual(const Problem& problem) {
  std::vector<Contender> forms;
  for (const Problem& form : usual_forms(problem)) {
    const Contender contender = primjit_execute(form);
    const bool plain = heading_of(form).find("=abx") != std::string_view::npos;
    forms.push_back({contender.impl + (plain ? " (abx)" : " (axb)"), contender.work});
  }
  return fastest_of(forms);
}

Contender primjit_create(const Problem& problem) {
  return creating(request_of(problem), empty_primjit_cache);
}

Contender primjit_hit(const Problem& problem) { return creating(request_of(problem), {}); }

Made primjit_make(const Step& step) {
  const Engine cpu = Engine::cpu();
  const Stopwatch watch;
  const Primitive primitive(PrimitiveDesc(step.request.operation, step.request.attributes, cpu));
  const double seconds = watch.seconds();
  return {primitive.desc().impl_info_str(), seconds,
          [primitive, stream = Stream(cpu), arguments = step.arguments] {
            primitive.execute(stream, arguments);
          }};
}

MemoryDesc primjit_weights(const Request& request) { return describe(request).weights_desc(); }

void empty_primjit_cache() {
  const std::size_t capacity = cache_capacity();
  set_cache_capacity(0);
  set_cache_capacity(capacity);
}

}  // namespace primjit::bench
