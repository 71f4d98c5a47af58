#pragma once

#include <primjit/engine.hpp>

#include <string>

namespace primjit::detail::cuda {

inline constexpr int oldest_architecture = 75;

// What decides a GPU's code.
struct Architecture {
  int version = 0;  // The compute capability: 90 for 9.0.
  int multiprocessors = 0;
  int shared_bytes = 0;  // The most that a block can have.

  // "sm_80"; for 9.0 it is "sm_90a", which has wgmma.
  std::string name() const;
};

// Of a GPU engine, or of one that only stands for a GPU.
Architecture architecture_of(const Engine& engine);

// Whether a GPU engine has no device behind it.
inline bool is_target_only(const Engine& engine) { return engine.index() < 0; }

}  // namespace primjit::detail::cuda
