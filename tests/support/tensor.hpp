#pragma once

#include <primjit/memory.hpp>

#include <memory>

#include "tests/support/elements.hpp"
#include "tests/support/mirror.hpp"

namespace primjit::test {

// A memory in a guarded buffer that reaches from its first element to its last and no further. Elements
// and the gaps between them start as poison, the padding of blocks as zeros. Zero volume gets a null handle.
// When a GPU is tested, the memory is a copy there, which each look at the tensor fetches.
class Tensor {
 public:
  explicit Tensor(const MemoryDesc& desc, Placement placement = Placement::back);
  Tensor(const MemoryDesc& desc, const Values& values, Placement placement = Placement::back);

  const Memory& memory() const { return memory_; }
  const MemoryDesc& desc() const { return memory_.desc(); }
  Values read() const;
  // Whether nothing at all was written. Not for blocked layouts.
  bool untouched() const {
    fetch();
    return buffer_->count_written() == 0;
  }
  void make_read_only() {
    if (!mirror_) buffer_->make_read_only();
  }

  // What is wrong with the padding or with the bytes outside the tensor, or nothing. Spoils the elements.
  std::string damage();

 private:
  void write(const Values& values);
  void fetch() const {
    if (mirror_) mirror_->download();
  }
  std::size_t byte_of(std::int64_t offset) const { return offset * bits_ / 8; }

  int bits_;
  Offsets elements_;  // Both from the start of the buffer.
  Offsets padding_;
  std::unique_ptr<GuardedBuffer> buffer_;
  std::unique_ptr<Mirror> mirror_;
  Memory memory_;
};

}  // namespace primjit::test
