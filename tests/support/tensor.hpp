#pragma once

#include <primjit/memory.hpp>

#include <memory>

#include "tests/support/elements.hpp"
#include "tests/support/guarded_buffer.hpp"

namespace primjit::test {

// A memory in a guarded buffer that reaches from its first element to its last and no further. Elements
// and the gaps between them start as poison, the padding of blocks as zeros. Zero volume gets a null handle.
class Tensor {
 public:
  explicit Tensor(const MemoryDesc& desc, Placement placement = Placement::back);
  Tensor(const MemoryDesc& desc, const Values& values, Placement placement = Placement::back);

  const Memory& memory() const { return memory_; }
  const MemoryDesc& desc() const { return memory_.desc(); }
  Values read() const;
  // Whether nothing at all was written. Not for blocked layouts.
  bool untouched() const { return buffer_->count_written() == 0; }
  void make_read_only() { buffer_->make_read_only(); }

  // What is wrong with the padding or with the bytes outside the tensor, or nothing. Spoils the elements.
  std::string damage();

 private:
  void write(const Values& values);
  std::size_t byte_of(std::int64_t offset) const { return offset * bits_ / 8; }

  int bits_;
  Offsets elements_;  // Both from the start of the buffer.
  Offsets padding_;
  std::unique_ptr<GuardedBuffer> buffer_;
  Memory memory_;
};

}  // namespace primjit::test
