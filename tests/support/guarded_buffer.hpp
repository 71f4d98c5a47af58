#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace primjit::test {

enum class Placement {
  front,       // The first byte follows an inaccessible page.
  back,        // An inaccessible page follows the last byte.
  misaligned,  // The first byte has an odd address.
};
const char* to_string(Placement placement);

// Address space between two inaccessible pages. Sanitizers cannot see into generated code; these can.
// Only the pages that were opened exist, so it may be far larger than the machine's memory.
class GuardedBuffer {
 public:
  GuardedBuffer(std::size_t size, Placement placement);
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;
  ~GuardedBuffer();

  std::byte* data() const { return data_; }
  std::size_t size() const { return size_; }
  // What there is of the buffer in the open pages.
  std::vector<std::span<std::byte>> open_bytes() const;

  // Makes the pages that hold these bytes accessible, and poisons them: as f32, f16 and bf16 they are NaN.
  // In f32 it is a signalling one, which no arithmetic gives back unchanged.
  void open(std::size_t offset, std::size_t size);
  void poison(std::size_t offset, std::size_t size);
  // The bytes of the open pages that are not poison.
  std::size_t count_written() const;
  void make_read_only();

 private:
  std::byte poison_at(const std::byte* place) const {
    return std::byte((place - data_) % 2 == 0 ? 0xa5 : 0xff);
  }
  void poison(std::span<std::byte> bytes);

  std::span<std::byte> mapping_;
  std::byte* data_;
  std::size_t size_;
  std::vector<std::span<std::byte>> open_;
};

}  // namespace primjit::test
