#include "bench/versus/rotation.hpp"

#include <primjit/storage.hpp>

#include <algorithm>
#include <memory>

namespace primjit::bench {
namespace {

/// The copies lie one after the other in one block, and each buffer starts on a cache line.
class Rotation {
 public:
  explicit Rotation(std::vector<Movable> buffers) : buffers_(std::move(buffers)) {
    std::size_t bytes = 0;
    for (const Movable& buffer : buffers_) bytes += room_for(buffer);
    block_ = Storage((cold_bytes() + bytes - 1) / bytes * bytes);
    do {
      for (const Movable& buffer : buffers_) std::ranges::copy(buffer.bytes, next_place(buffer));
    } while (offset_ != 0);
  }

  void advance() {
    for (const Movable& buffer : buffers_) buffer.move_to(next_place(buffer));
  }

 private:
  static std::size_t room_for(const Movable& buffer) { return (buffer.bytes.size() + 63) / 64 * 64; }

  std::byte* next_place(const Movable& buffer) {
    return static_cast<std::byte*>(block_.data()) +
           std::exchange(offset_, (offset_ + room_for(buffer)) % block_.size());
  }

  std::vector<Movable> buffers_;
  Storage block_;
  std::size_t offset_ = 0;
};

}  // namespace

std::size_t cold_bytes() { return 4 * std::max(cpu_info().l2_bytes, cpu_info().l3_bytes); }

Work with_cold_weights(const Contender& contender) {
  const auto rotation = std::make_shared<Rotation>(contender.weights);
  return {contender.work.repeat, [rotation, prepare = contender.work.prepare] {
            rotation->advance();
            if (prepare) prepare();
          }};
}

}  // namespace primjit::bench
