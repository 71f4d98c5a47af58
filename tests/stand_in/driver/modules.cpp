// Modules, functions and launches.
#include <algorithm>
#include <cstring>

#include "driver/driver.hpp"
#include "driver/entry_points.hpp"
#include "instructions/decoder.hpp"
#include "machine/launch.hpp"
#include "ptx/image.hpp"

namespace stand_in {
namespace {

constexpr unsigned default_shared_bytes = 48 * 1024;

// A cubin runs on later minor versions only, PTX on anything later, and sm_90a code on nothing else.
bool runs_on(Target target, bool is_cubin, int capability) {
  if (target.suffix == 'a') return target.capability == capability;
  if ((is_cubin || target.suffix == 'f') && target.capability / 10 != capability / 10) return false;
  return target.capability <= capability;
}

void release(const Module& module) {
  for (const auto& [name, address] : module.variables) driver().memory.free(address);
  for (const auto& [name, handle] : module.functions) {
    driver().functions.at(handle)->loaded = false;
    driver().functions.remove(handle);
  }
}

void populate(Module& module, const Source& source, const Image& image) {
  for (const Variable& variable : source.variables) {
    if (variable.space == Space::shared || variable.bytes == 0 || variable.external) continue;
    Allocation& storage =
        driver().memory.allocate(Allocation::module_variable, module.context->ordinal, variable.bytes);
    module.variables[variable.name] = storage.base;
    storage.fill(storage.base, storage.size, 0);
    std::ranges::copy(variable.initial, storage.bytes(storage.base, variable.initial.size()));
  }
  for (const Entry& entry : source.entries) {
    Kernel kernel = Decoder(source, entry, module.variables).decode();
    if (image.registers.contains(entry.name)) kernel.hardware_registers = image.registers.at(entry.name);
    const unsigned room = default_shared_bytes - std::min(default_shared_bytes, kernel.static_shared_bytes);
    module.functions[entry.name] = driver().functions.add(Function{module.context, std::move(kernel), room});
  }
}

void load(Handle* handle, const void* data) {
  Context& context = current_context();
  require(handle != nullptr && data != nullptr, "a pointer is null");
  const Image image = read_image(data);
  const Source source = parse(image.ptx);
  if (!runs_on(source.target, image.is_cubin, context.capability)) {
    fail(image.is_cubin ? Status::no_binary_for_gpu : Status::invalid_ptx,
         "code for sm_{} does not run on sm_{}", source.target.capability, context.capability);
  }
  Module module = {&context, {}, {}};
  try {
    populate(module, source, image);
  } catch (...) {
    release(module);
    throw;
  }
  *handle = driver().modules.add(std::move(module));
}

// Queued launches run first. A graph that holds one faults when it is next launched.
void unload(Handle handle) {
  current_context();
  check_safe_during_capture();
  const Module& module = *driver().modules.at(handle);
  module.context->synchronize();
  release(module);
  driver().modules.remove(handle);
}

void get_function(Handle* function, Handle handle, const char* name) {
  current_context();
  const Module& module = *driver().modules.at(handle);
  require(name != nullptr, "the name is null");
  if (!module.functions.contains(name)) fail(Status::not_found, "the module has no kernel {}", name);
  output(function) = module.functions.at(name);
}

void set_attribute(Handle handle, int attribute, int value) {
  constexpr int max_dynamic_shared_size_bytes = 8;
  current_context();
  Function& function = *driver().functions.at(handle);
  require(attribute == max_dynamic_shared_size_bytes, "the stand-in does not know the attribute");
  const unsigned fixed = function.kernel.static_shared_bytes, limit = function.context->max_shared_bytes();
  if (value < 0 || value + fixed > limit) {
    fail(Status::invalid_value, "{} dynamic and {} static bytes of shared memory exceed {}", value, fixed,
         limit);
  }
  function.max_dynamic_shared_bytes = value;
}

void check_limits(const Function& function, const Launch& launch) {
  const Kernel& kernel = function.kernel;
  const auto within = [](const char* what, const Extent& size, const Extent& limit) {
    for (int axis = 0; axis < 3; ++axis) {
      if (size[axis] >= 1 && size[axis] <= limit[axis]) continue;
      fail(Status::invalid_value, "{} {} is {}, not 1 to {}", what, "xyz"[axis], size[axis], limit[axis]);
    }
  };
  within("grid", launch.grid, {0x7fffffff, 65535, 65535});
  within("block", launch.block, {1024, 1024, 64});
  const Word threads = volume(launch.block);
  const Word limit = std::min<Word>(1024, volume(kernel.max_threads.value_or(Extent{1024, 1, 1})));
  if (threads > limit)
    fail(Status::invalid_value, "{} threads, but {} allows {}", threads, kernel.name, limit);
  require(launch.block == kernel.required_threads.value_or(launch.block), "the block differs from .reqntid");
  // Each quarter of a multiprocessor has 16K registers, and takes every fourth warp.
  if (round_up(threads, 4 * warp_size) * round_up(kernel.hardware_registers, 8) > 65536) {
    fail(Status::launch_out_of_resources, "{} threads of {} registers", threads, kernel.hardware_registers);
  }
  if (launch.dynamic_shared_bytes > function.max_dynamic_shared_bytes) {
    fail(Status::invalid_value, "{} bytes of dynamic shared memory, but {} may have {}",
         launch.dynamic_shared_bytes, kernel.name, function.max_dynamic_shared_bytes);
  }
}

void launch_kernel(Handle handle, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, Handle stream_handle,
                   void** parameters, void** extra) {
  const Context& context = current_context();
  const std::shared_ptr<Function>& function = driver().functions.at(handle);
  Stream& stream = stream_at(stream_handle);
  require(function->context == &context && &stream.context == &context,
          "the function or the stream is not of the current context", Status::invalid_handle);
  require(extra == nullptr, "the stand-in takes parameters only through kernelParams");

  const Kernel& kernel = function->kernel;
  Launch launch = {context.ordinal,
                   {grid_x, grid_y, grid_z},
                   {block_x, block_y, block_z},
                   shared_bytes,
                   std::vector<std::uint8_t>(kernel.parameter_bytes)};
  check_limits(*function, launch);
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
    require(parameters != nullptr && parameters[i] != nullptr, "a parameter is missing");
    std::memcpy(&launch.parameters[kernel.parameters[i].offset], parameters[i], kernel.parameters[i].bytes);
  }
  stream.submit([function, launch = std::move(launch)] {
    if (!function->loaded)
      fail(Status::launch_failed, "the module of kernel {} was unloaded", function->kernel.name);
    run(function->kernel, launch, driver().memory);
  });
}

}  // namespace

void add_module_functions(EntryPoints& table) {
  table.add<load>("cuModuleLoadData");
  table.add<unload>("cuModuleUnload");
  table.add<get_function>("cuModuleGetFunction");
  table.add<set_attribute>("cuFuncSetAttribute");
  table.add<launch_kernel>("cuLaunchKernel");
}

}  // namespace stand_in
