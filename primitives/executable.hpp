#pragma once

#include <primjit/primitive.hpp>

#include <array>
#include <bitset>
#include <memory>
#include <span>
#include <vector>

#include "primitives/choices.hpp"

namespace primjit::detail {

// A candidate with its code: the cache's second level of a request.
struct Executable {
  // The checked arguments of a call.
  struct Buffers {
    std::array<void*, max_slots> slots;
    std::array<const Engine*, max_slots> engines;  // Of the memories, for the slots that have one.
    std::byte* scratchpad;                         // The caller's, aligned; null if the library provides it.
  };

  explicit Executable(const PrimitiveDesc& primitive_desc);

  // Throws for an argument that is missing or not what the descriptor expects.
  void gather(const Stream& stream, std::span<const Argument> args, Buffers& buffers) const;
  void gather(const Stream& stream, std::span<void* const> handles, Buffers& buffers) const;
  void run(Buffers& buffers, const Stream& stream) const;
  void run_on_gpu(Buffers& buffers, const Stream& stream) const;

  PrimitiveDesc desc;
  const std::vector<Tensor>& tensors;
  const Candidate& candidate;
  std::unique_ptr<const Driver> driver;
  std::bitset<max_slots> needed;  // Slots that must have a buffer.
  std::bitset<max_slots> loaded;
  std::bitset<max_slots> stored;
  std::vector<int> padded_outputs;  // With bytes that no kernel writes: padding, or derived ones.
  // Slots of an argument and an output that must not have the same handle.
  std::vector<std::pair<int, int>> kept_apart;
  std::vector<int>
      positions;  // For each slot, that of its argument in PrimitiveDesc::args(); -1 for scratch.

 private:
  void require_engine(const Stream& stream) const;
  void require_apart(const Buffers& buffers) const;
  std::byte* own_scratchpad(const Buffers& buffers, void* handle) const;
  bool needs_scratchpad() const { return candidate.scratchpad && candidate.step.scratch_bytes != 0; }
};

}  // namespace primjit::detail
