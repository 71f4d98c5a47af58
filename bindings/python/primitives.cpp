#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>

#include <algorithm>
#include <primjit/unstable.hpp>

#include "bindings/host_threads.hpp"
#include "bindings/python/convert.hpp"
#include "bindings/python/gil.hpp"
#include "bindings/python/module.hpp"

namespace primjit::python {
namespace {

using namespace nb::literals;
using Unlocked = nb::call_guard<WithoutGil>;

template <class Work> auto without_gil(const Work& work) {
  const WithoutGil release;
  return work();
}

PrimitiveDesc describe(nb::handle operation, nb::handle attributes, nb::handle device,
                       const PrimitiveDesc* forward) {
  const auto op = from_python<Operation>(operation, "operation");
  const auto attr = from_python<Attributes>(attributes, "attributes");
  const auto engine = from_python<Engine>(device, "device");
  return forward != nullptr ? PrimitiveDesc(op, attr, engine, *forward) : PrimitiveDesc(op, attr, engine);
}

void execute(const Primitive& primitive, const nb::dict& tensors, std::uintptr_t stream, bool on_host) {
  const PrimitiveDesc& desc = primitive.desc();
  const auto outputs = std::span(desc.args()).last(desc.num_outputs());
  std::vector<Argument> args;
  for (const auto [name, value] : tensors) {
    const Arg arg = parse<Arg>(nb::cast<std::string_view>(name));
    const auto& tensor = nb::cast<const Tensor&>(value);
    if (!tensor.is_writable && (arg == Arg::scratchpad || std::ranges::count(outputs, arg) > 0))
      throw Error(Status::invalid_argument, fmt::format("{} is an output, but read-only", name_of(arg)));
    args.push_back({arg, tensor.memory});
  }
  without_gil([&] { primitive.execute(stream_for(desc.engine(), stream, on_host), args); });
}

bool reads_dst(const PrimitiveDesc& desc) { return unstable::reads_dst(desc.operation(), desc.attributes()); }

nb::tuple run_tuning(const PrimitiveDesc& desc, const std::optional<std::filesystem::path>& path) {
  const TuneResult result = without_gil([&] { return tune(desc, Stream(desc.engine()), path.value_or("")); });
  nb::list timings;
  for (const auto& [impl, seconds, wrong] : result.timings)
    timings.append(nb::make_tuple(impl, seconds, wrong));
  return nb::make_tuple(result.winner, timings);
}

}  // namespace

Stream stream_for(const Engine& engine, std::uintptr_t handle, bool on_host) {
  if (engine.kind() == Engine::Kind::gpu) return Stream::from_native(engine, reinterpret_cast<void*>(handle));
  return on_host && bindings::host_threads() > 0 ? bindings::host_stream() : Stream(engine);
}

void bind_primitives(nb::module_& module) {
  nb::class_<PrimitiveDesc>(module, "Choice")
      .def("next", [](PrimitiveDesc copy) { return copy.next_impl() ? std::optional(copy) : std::nullopt; })
      .def("select",
           [](PrimitiveDesc copy, std::string_view name) {
             copy.select_impl(name);
             return copy;
           })
      .def("name", &PrimitiveDesc::impl_info_str)
      .def("estimate", &PrimitiveDesc::time_estimate)
      .def("scratch_bytes", &PrimitiveDesc::memory_consumption)
      .def("explain", &PrimitiveDesc::explain, Unlocked())
      .def("problem", unstable::problem_text)
      .def("declined",
           [](const PrimitiveDesc& self) {
             nb::dict reasons;
             for (const auto& [name, reason] : self.declined()) reasons[name.c_str()] = reason;
             return reasons;
           })
      .def("device", [](const PrimitiveDesc& self) { return to_python(self.engine()); })
      .def("operation", [](const PrimitiveDesc& self) { return to_python(self.operation()); })
      .def("attributes", [](const PrimitiveDesc& self) { return to_python(self.attributes()); })
      .def("args", [](const PrimitiveDesc& self) { return to_python(self.args()); })
      .def("reads_dst", reads_dst)
      .def("num_inputs", &PrimitiveDesc::num_inputs)
      .def("arg_desc", [](const PrimitiveDesc& self,
                          std::string_view name) { return to_python(self.arg_desc(parse<Arg>(name))); })
      .def("tune", run_tuning, "path"_a.none());
  module.def("describe", describe, "operation"_a.none(), "attributes"_a, "device"_a.none(),
             "forward"_a.none());

  nb::class_<Primitive>(module, "Code")
      .def(nb::init<const PrimitiveDesc&>(), Unlocked())
      .def("execute", execute);
  module.def("wait", [](nb::handle device, std::uintptr_t stream) {
    const Stream queue = stream_for(from_python<Engine>(device, "device"), stream, false);
    without_gil([&] { queue.wait(); });
  });
}

}  // namespace primjit::python
