#include "bindings/dnnl/dropout.hpp"

#include <oneapi/dnnl/dnnl_debug.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "bindings/dnnl/boundary.hpp"

namespace primjit::dnnl {
namespace {

using Words = std::array<std::uint32_t, 4>;

std::uint32_t low(std::uint64_t x) { return static_cast<std::uint32_t>(x); }
std::uint32_t high(std::uint64_t x) { return low(x >> 32); }

// Philox 4x32 with ten rounds.
Words philox(Words x, std::uint32_t key0, std::uint32_t key1) {
  for (int round = 0; round < 10; ++round, key0 += 0x9e3779b9, key1 += 0xbb67ae85) {
    const std::uint64_t first = std::uint64_t{0xd2511f53} * x[0];
    const std::uint64_t second = std::uint64_t{0xcd9e8d57} * x[2];
    x = {high(second) ^ x[1] ^ key0, low(second), high(first) ^ x[3] ^ key1, low(first)};
  }
  return x;
}

// For the four elements from `first` on. Without an offset, oneDNN gives them one number.
Words random_words(std::uint64_t first, std::uint64_t seed, std::uint64_t offset) {
  const std::uint32_t at = low(first);
  if (offset != 0) return philox({low(offset), high(offset), at, high(first)}, low(seed), high(seed));
  const std::uint32_t shared = philox({at, at + 1, at, at + 3}, low(seed), low(seed))[2];
  return {shared, shared, shared, shared};
}

template <class T> T scalar(Args args, int id, dnnl_data_type_t type, std::string_view name) {
  const dnnl_memory* memory = find(args, id);
  if (memory == nullptr || memory->desc.type != type || !memory->desc.is_row_major ||
      memory->desc.native.element_count() != 1 || memory->handle == nullptr)
    invalid("dropout needs its {}, as one value of type {}", name, dnnl_dt2str(type));
  T value;
  std::memcpy(&value, memory->handle, sizeof value);
  return value;
}

}  // namespace

void draw_dropout(const Translation& translation, Args args, std::span<void*> handles, float& factor) {
  const dnnl_primitive_attr::Dropout& dropout = translation.attr.dropout;
  const auto p = scalar<float>(args, DNNL_ARG_ATTR_DROPOUT_PROBABILITY, dnnl_f32, "probability");
  if (!(p >= 0 && p <= 1)) invalid("the probability of dropout is {}, expected 0 to 1", p);
  const std::int64_t seed = dropout.seed_type == dnnl_s32
                                ? scalar<std::int32_t>(args, DNNL_ARG_ATTR_DROPOUT_SEED, dnnl_s32, "seed")
                                : scalar<std::int64_t>(args, DNNL_ARG_ATTR_DROPOUT_SEED, dnnl_s64, "seed");
  const std::int64_t offset =
      dropout.has_offset ? scalar<std::int64_t>(args, DNNL_ARG_ATTR_DROPOUT_OFFSET, dnnl_s64, "offset") : 0;
  factor = p == 1 ? 0 : 1 / (1 - p);

  std::span<std::uint8_t> mask;
  for (std::size_t i = 0; i < handles.size(); ++i) {
    const Slot& slot = translation.slots[i];
    const std::size_t bytes = slot.desc->native.size_bytes();
    if (slot.id == dropout_factor_id) handles[i] = &factor;
    if (slot.id == dropout_own_mask_id) {
      thread_local Storage room;
      if (room.size() < bytes) room = Storage(bytes);
      handles[i] = room.data();
    }
    if (handles[i] == nullptr && bytes > 0)
      invalid("{} has no buffer, expected {}", primjit::to_string(slot.arg), to_string(*slot.desc));
    if (slot.id == dropout_own_mask_id || slot.id == DNNL_ARG_ATTR_DROPOUT_MASK)
      mask = {static_cast<std::uint8_t*>(handles[i]), bytes};
  }
  const auto threshold = static_cast<std::uint32_t>(double{p} * UINT32_MAX);
  for (std::size_t first = 0; first < mask.size(); first += 4) {
    const Words words = random_words(first, seed, offset);
    for (std::size_t i = first; i < std::min(first + 4, mask.size()); ++i)
      mask[i] = words[i - first] > threshold;
  }
}

}  // namespace primjit::dnnl
