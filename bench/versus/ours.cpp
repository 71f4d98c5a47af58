#include "bench/measure/arguments.hpp"
#include "bench/versus/contender.hpp"

#include <primjit/primitive.hpp>

namespace primjit::bench {
namespace {

/// make_call(primitive, stream, arguments) returns what is to be timed.
template <class MakeCall> Contender running(const Request& request, const MakeCall& make_call) {
  const PrimitiveDesc desc = describe(request);
  require_memory(desc);
  const Stream stream(desc.engine());
  const std::vector<Argument> arguments = make_arguments(request, desc);
  const Memory& dst = memory_of(arguments, Arg::dst);
  return {desc.impl_info_str(),
          work_of(make_call(Primitive(desc), stream, arguments),
                  restorer(request, dst.data_handle(), dst.desc().size_bytes())),
          [=] { return reorder(stream, dst, {dst.desc().dims(), f32}); }};
}

Contender creating(const Request& request, std::function<void()> prepare) {
  const auto create = [&request, cpu = Engine::cpu()] {
    const Primitive primitive(PrimitiveDesc(request.operation, request.attributes, cpu));
  };
  return {describe(request).impl_info_str(), work_of(create, std::move(prepare))};
}

}  // namespace

Contender primjit_execute(const Request& request) {
  return running(
      request, [](const Primitive& primitive, const Stream& stream, const std::vector<Argument>& arguments) {
        return [=] { primitive.execute(stream, arguments); };
      });
}

Contender primjit_bind(const Request& request) {
  return running(
      request, [](const Primitive& primitive, const Stream& stream, const std::vector<Argument>& arguments) {
        return primitive.bind(stream, arguments);
      });
}

Contender primjit_create(const Request& request) {
  return creating(request, [capacity = cache_capacity()] {
    set_cache_capacity(0);
    set_cache_capacity(capacity);
  });
}

Contender primjit_hit(const Request& request) { return creating(request, {}); }

}  // namespace primjit::bench
