#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>

#include <memory>

#include "bindings/python/convert.hpp"
#include "bindings/python/gil.hpp"
#include "bindings/python/module.hpp"

namespace primjit::python {
namespace {

using namespace nb::literals;

nb::tuple counters(const CacheCounters& of) {
  return nb::make_tuple(of.hits, of.misses, of.evictions, of.entries, of.bytes);
}

nb::object path_or_none(const std::filesystem::path& path) {
  return path.empty() ? nb::none() : nb::cast(path);
}

template <class T>
void add_setter(nb::module_& module, const char* name, void (*set)(T), const char* parameter) {
  module.def(name, [=](nb::handle value) { set(from_python<T>(value, parameter)); }, nb::arg(parameter));
}

void log_to(const std::optional<nb::callable>& given) {
  if (!given) return set_verbose_callback({});
  const std::shared_ptr<PyObject> callback(given->inc_ref().ptr(),
                                           [](PyObject* held) { with_gil([&] { Py_DECREF(held); }); });
  set_verbose_callback([callback](std::string_view line) {
    with_gil([&] {
      PyObject* result = PyObject_CallFunction(
          callback.get(), "N",
          PyUnicode_DecodeUTF8(line.data(), static_cast<Py_ssize_t>(line.size()), "replace"));
      if (result == nullptr) PyErr_WriteUnraisable(callback.get());
      Py_XDECREF(result);
    });
  });
}

}  // namespace

void bind_settings(nb::module_& module) {
  using Path = std::filesystem::path;
  module.def("version", version);
  module.def("num_threads", num_threads);
  add_setter(module, "set_num_threads", set_num_threads, "count");
  module.def("max_cpu_isa", [] { return to_string(max_cpu_isa()); });
  module.def("set_max_cpu_isa", [](std::string_view name) { set_max_cpu_isa(parse_isa(name)); });
  module.def("cache_capacity", cache_capacity);
  add_setter(module, "set_cache_capacity", set_cache_capacity, "size");
  module.def("cache_directory", [] { return path_or_none(cache_directory()); });
  module.def("set_cache_directory", [](const Path& path) { set_cache_directory(path); });
  module.def("tuning_file", [] { return path_or_none(tuning_file()); });
  module.def("set_tuning_file", [](const Path& path) { set_tuning_file(path); });
  module.def("verbose", verbose).def("perf_map", perf_map);
  add_setter(module, "set_verbose", set_verbose, "on");
  add_setter(module, "set_perf_map", set_perf_map, "on");
  module.def("set_verbose_callback", log_to, "callback"_a.none());
  module.def("gpu_count", [] { return Engine::count(Engine::Kind::gpu); });
  const auto release_pool = [](nb::handle device) {
    const auto engine = from_python<Engine>(device, "device");
    Storage::release_pool(
        {engine == Engine::cpu() ? Context::Kind::cpu : Context::Kind::gpu, engine.index()});
  };
  module.def("release_pool", release_pool, "device"_a = "cpu");
  module.def("cache_stats", [] {
    const CacheStats stats = cache_stats();
    return nb::make_tuple(counters(stats.descriptors), counters(stats.primitives), counters(stats.kernels),
                          counters(stats.disk));
  });
  module.def("backends", [] {
    nb::dict reasons;
    for (const auto& [name, unavailable] : backends()) reasons[name.c_str()] = unavailable;
    return reasons;
  });
}

}  // namespace primjit::python
