#pragma once

#include <nanobind/nanobind.h>

#include <primjit/primjit.hpp>

// The parts of primjit._native. The package's Python code puts the public API on top of them.
namespace primjit::python {

// A Memory, or another library's tensor that is seen as one.
struct Tensor {
  Memory memory;
  nanobind::object source = {};  // Keeps a foreign buffer alive.
  bool is_writable = true;
};

// `handle` is a CUDA stream. On the CPU, `on_host` asks for the threads of the process's OpenMP runtime.
Stream stream_for(const Engine& engine, std::uintptr_t handle, bool on_host);

void bind_memory_desc(nanobind::module_& module);
void bind_memory(nanobind::module_& module);
void bind_primitives(nanobind::module_& module);
void bind_sequence(nanobind::module_& module);
void bind_settings(nanobind::module_& module);

}  // namespace primjit::python
