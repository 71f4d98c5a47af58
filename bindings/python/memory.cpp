// Tensors in and out through DLPack.

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <primjit/unstable.hpp>

#include <algorithm>
#include <array>

#include "bindings/python/convert.hpp"
#include "bindings/python/gil.hpp"
#include "bindings/python/module.hpp"

namespace primjit::python {
namespace {

using namespace nb::literals;
using Code = nb::dlpack::dtype_code;

constexpr auto codes = std::to_array<std::pair<DataType, Code>>({{f32, Code::Float},
                                                                 {f64, Code::Float},
                                                                 {f16, Code::Float},
                                                                 {bf16, Code::Bfloat},
                                                                 {s8, Code::Int},
                                                                 {s16, Code::Int},
                                                                 {s32, Code::Int},
                                                                 {s64, Code::Int},
                                                                 {u8, Code::UInt},
                                                                 {u16, Code::UInt},
                                                                 {u32, Code::UInt},
                                                                 {u64, Code::UInt},
                                                                 {boolean, Code::Bool}});

nb::dlpack::dtype dlpack_type(DataType type, Code code) {
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(bits_of(type)), 1};
}

[[noreturn]] void refuse(std::string_view name, std::string_view why) {
  throw Error(Status::invalid_argument, fmt::format("{} {}", name, why));
}

Engine engine_of(const nb::ndarray<nb::ro>& array, std::string_view name) {
  switch (array.device_type()) {
    case nb::device::cpu::value:
    case nb::device::cuda_host::value: return Engine::cpu();
    case nb::device::cuda::value:
    case nb::device::cuda_managed::value: return Engine::gpu(array.device_id());
    default:
      refuse(name,
             fmt::format("is on DLPack's device type {}, expected the CPU or CUDA", array.device_type()));
  }
}

// None for a tensor with a negative stride, which no descriptor can have.
nb::object import_tensor(nb::handle source, std::string_view name) {
  nb::ndarray<> writable;
  nb::ndarray<nb::ro> array;
  if (nb::try_cast(source, writable, false)) {
    array = nb::ndarray<nb::ro>(writable);
  } else if (source.is_none() || !nb::try_cast(source, array, false)) {
    wrong_type(name, source, "a tensor of numbers that supports DLPack, as those of NumPy and PyTorch do");
  }
  const auto* code = std::ranges::find_if(
      codes, [&](auto each) { return dlpack_type(each.first, each.second) == array.dtype(); });
  if (code == codes.end())
    refuse(name, fmt::format("has the type {}, which primjit lacks",
                             text_of(nb::getattr(source, "dtype", nb::none()))));
  Dims dims;
  Dims strides;
  for (std::size_t d = 0; d < array.ndim(); ++d) {
    dims.push_back(array.shape_ptr()[d]);
    strides.push_back(dims[d] > 1 ? array.stride(d) : std::abs(array.stride(d)));
    if (strides[d] < 0) return nb::none();
  }
  const Memory memory(MemoryDesc::strided(dims, code->first, strides), engine_of(array, name),
                      const_cast<void*>(array.data()));
  const nb::capsule owner(new nb::ndarray<nb::ro>(array),
                          [](void* held) noexcept { delete static_cast<nb::ndarray<nb::ro>*>(held); });
  return nb::cast(Tensor{memory, owner, writable.is_valid()});
}

std::pair<int, int> device_of(const Tensor& tensor) {
  const Engine& engine = tensor.memory.engine();
  return {engine.kind() == Engine::Kind::cpu ? nb::device::cpu::value : nb::device::cuda::value,
          engine.index()};
}

template <class... Traits> nb::object array_of(nb::handle self) {
  const auto& tensor = nb::cast<const Tensor&>(self);
  const MemoryDesc& desc = tensor.memory.desc();
  const auto* code = std::ranges::find(codes, desc.type(), &decltype(codes)::value_type::first);
  if (code == codes.end() || desc.format() != Format::strided || !desc.layout().block_dims.empty())
    throw nb::buffer_error(
        fmt::format("DLPack cannot describe {}; reorder it first", to_string(desc)).c_str());
  const std::vector<std::size_t> shape(desc.dims().begin(), desc.dims().end());
  char* first = static_cast<char*>(tensor.memory.data_handle()) + size_of(desc.type(), desc.layout().offset);
  const auto [kind, index] = device_of(tensor);
  return nb::cast(nb::ndarray<nb::array_api, Traits...>(first, shape.size(), shape.data(), self,
                                                        desc.layout().strides.begin(),
                                                        dlpack_type(code->first, code->second), kind, index),
                  nb::rv_policy::reference);
}

void wait_for(const Engine& engine) {
  if (engine.kind() == Engine::Kind::cpu) return;
  const WithoutGil release;
  unstable::wait_for_gpu(engine);
}

// Row-major.
Tensor copy_of(const Memory& from, const Engine& engine) {
  wait_for(from.engine());
  const Memory to({from.desc().dims(), from.desc().type()}, engine);
  const WithoutGil release;
  const Stream stream(from.engine());
  Primitive({Reorder{from.desc(), to.desc()}, from.engine()})
      .execute(stream, {{Arg::src, from}, {Arg::dst, to}});
  stream.wait();
  return {to};
}

// Any stream may have written it. A consumer that passes the stream -1 orders its work itself.
nb::object export_tensor(nb::handle self, nb::handle stream, std::optional<std::pair<int, int>> max_version,
                         std::optional<std::pair<int, int>> device, std::optional<bool> copy) {
  const auto& tensor = nb::cast<const Tensor&>(self);
  const Engine& engine = tensor.memory.engine();
  const bool moves = device && *device != device_of(tensor);
  if (moves && (copy == false || device->first != nb::device::cpu::value))
    throw nb::buffer_error(
        fmt::format("the memory is on {}, and can only be copied to the CPU", name_of(engine)).c_str());
  if (moves || copy == true)
    return export_tensor(nb::cast(copy_of(tensor.memory, moves ? Engine::cpu() : engine)), stream,
                         max_version, {}, {});
  if (!tensor.is_writable && (!max_version || max_version->first < 1))
    throw nb::buffer_error("the memory is read-only, which DLPack can say only from version 1.0");
  const nb::object array = tensor.is_writable ? array_of<>(self) : array_of<nb::ro>(self);
  if (!stream.equal(nb::int_(-1))) wait_for(engine);
  return array.attr("__dlpack__")("max_version"_a = max_version);
}

Tensor reinterpreted(nb::handle self, const MemoryDesc& desc) {
  const auto& tensor = nb::cast<const Tensor&>(self);
  const MemoryDesc& own = tensor.memory.desc();
  if (desc.size_bytes() > own.size_bytes())
    refuse(to_string(desc),
           fmt::format("needs {} bytes, but {} has {}", desc.size_bytes(), to_string(own), own.size_bytes()));
  if (!tensor.is_writable && desc.padded_dims() != desc.dims())
    refuse(to_string(desc), "has padding to zero, but the buffer is read-only");
  return {Memory(desc, tensor.memory.engine(), tensor.memory.data_handle()), nb::borrow(self),
          tensor.is_writable};
}

}  // namespace

void bind_memory(nb::module_& module) {
  nb::class_<Tensor>(module, "Memory",
                     "A buffer with a descriptor, in any layout. A plain one supports DLPack.")
      .def(
          "__init__",
          [](Tensor* self, const MemoryDesc& desc, nb::handle device) {
            new (self) Tensor{Memory(desc, from_python<Engine>(device, "device"))};
          },
          "desc"_a, "device"_a = "cpu")
      .def_prop_ro("desc", [](const Tensor& self) { return self.memory.desc(); })
      .def_prop_ro("device", [](const Tensor& self) { return to_python(self.memory.engine()); })
      .def_prop_ro(
          "address",
          [](const Tensor& self) { return reinterpret_cast<std::uintptr_t>(self.memory.data_handle()); })
      .def("view", reinterpreted, "desc"_a)
      .def("__dlpack__", export_tensor, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
           "dl_device"_a = nb::none(), "copy"_a = nb::none())
      .def("__array__",
           [](nb::handle self, const nb::args& args, const nb::kwargs& options) {
             const nb::module_ numpy = nb::module_::import_("numpy");
             return numpy.attr("asarray")(numpy.attr("from_dlpack")(self), *args, **options);
           })
      .def("__dlpack_device__", device_of)
      .def("__repr__", [](const Tensor& self) {
        return fmt::format("<Memory {} on {}>", to_string(self.memory.desc()), name_of(self.memory.engine()));
      });
  module.def("import_tensor", import_tensor, "source"_a.none(), "name"_a);
}

}  // namespace primjit::python
