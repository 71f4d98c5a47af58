#include "runtime/run_sums.hpp"

#include <primjit/settings.hpp>

#include <algorithm>
#include <array>
#include <cstring>

#include "runtime/arithmetic.hpp"
#include "runtime/layout.hpp"
#include "runtime/parallel.hpp"

namespace primjit::detail {
namespace {

constexpr int64_t task_bytes = 64 << 10;

// Each byte of a row has sums of its own, in 16 bits for as long as they fit, which compilers vectorise.
[[gnu::always_inline]] inline void sum_run(std::int8_t* run, int64_t rows) {
  std::array<std::uint32_t, 2 * panel_outputs> result{};
  std::array<std::uint8_t, panel_row_bytes> greatest{};
  for (int64_t first = 0; first < rows; first += 255) {
    std::array<std::int16_t, panel_row_bytes> sums{};
    std::array<std::int16_t, panel_row_bytes> negatives{};
    for (int64_t row = first; row < std::min(first + 255, rows); ++row) {
      for (int i = 0; i < panel_row_bytes; ++i) {
        const std::int8_t weight = run[row * panel_row_bytes + i];
        sums[i] = static_cast<std::int16_t>(sums[i] + weight);
        negatives[i] = static_cast<std::int16_t>(negatives[i] - std::min<std::int8_t>(weight, 0));
        greatest[i] = std::max(greatest[i], static_cast<std::uint8_t>(weight + 64));
      }
    }
    for (int i = 0; i < panel_row_bytes; ++i) {
      result[i / 4] += sums[i];
      result[panel_outputs + i / 4] += negatives[i];
    }
  }
  for (int i = 0; i < panel_row_bytes; ++i) result[panel_outputs + i / 4] |= greatest[i] > 128 ? 1U << 31 : 0;
  std::memcpy(run + rows * panel_row_bytes, result.data(), sizeof result);
}

// Not target_clones, whose resolver runs before ThreadSanitizer is ready.
[[gnu::target("avx2")]] void sum_run_with_avx2(std::int8_t* run, int64_t rows) { sum_run(run, rows); }

void fold_run(const MemoryDesc& desc, std::int8_t* first_run, int64_t offset) {
  const int64_t inputs = desc.dims()[desc.layout().block_dims[1]];
  const int64_t taps = desc.dims()[desc.rank() - 1];
  const int64_t tap_bytes = desc.layout().strides[desc.rank() - 1];
  const int64_t word = offset / tap_bytes % taps;
  std::int8_t* const run = first_run + offset;
  for (int64_t i = 0; i < panel_row_bytes; ++i) {
    const int64_t term = 4 * word + i % 4;
    const int64_t from = (term / inputs - word) * tap_bytes + i / 4 * 4 + term % inputs;
    run[folded_row * panel_row_bytes + i] = term < taps * inputs ? run[from] : std::int8_t{0};
  }
}

}  // namespace

bool has_run_sums(const MemoryDesc& desc) {
  return desc.format() == Format::packed && desc.type() == s8 &&
         desc.layout().block_sizes == Dims{panel_outputs, 4} && desc.element_count() != 0;
}

int64_t rows_in_run(const MemoryDesc& desc) { return ceil_div(desc.dims()[desc.layout().block_dims[1]], 4); }

int64_t folded_words(const MemoryDesc& desc) {
  const Dims& blocked = desc.layout().block_dims;
  if (!has_run_sums(desc) || std::ranges::max(blocked) + 1 == static_cast<int64_t>(desc.rank())) return 0;
  const int64_t taps = desc.dims()[desc.rank() - 1];
  const int64_t words = ceil_div(taps * desc.dims()[blocked[1]], 4);
  return words < taps ? words : 0;
}

int64_t bytes_after_run(const MemoryDesc& desc) {
  return !has_run_sums(desc) ? 0 : (folded_words(desc) > 0 ? 3 : 2) * panel_row_bytes;
}

MemoryDesc with_room_for_run_sums(const MemoryDesc& dense) {
  if (!has_run_sums(dense)) return dense;
  Layout layout = dense.layout();
  const int64_t run_bytes = rows_in_run(dense) * panel_row_bytes;
  for (std::size_t dim = 0; dim < dense.rank(); ++dim) {
    if (static_cast<int64_t>(dim) != layout.block_dims[1])
      layout.strides[dim] = layout.strides[dim] / run_bytes * (run_bytes + bytes_after_run(dense));
  }
  return MemoryDesc::from_layout(dense.dims(), s8, layout);
}

void write_run_sums(const MemoryDesc& desc, void* handle, Executor* executor, int threads) {
  if (!has_run_sums(desc)) return;
  const int64_t rows = rows_in_run(desc);
  const int64_t stride = rows * panel_row_bytes + bytes_after_run(desc);
  const int64_t offset = desc.layout().offset;
  const int64_t runs = (static_cast<int64_t>(desc.size_bytes()) - offset) / stride;
  const int64_t per_task = ceil_div(task_bytes, stride);
  std::int8_t* const first_run = static_cast<std::int8_t*>(handle) + offset;
  const bool folds = folded_words(desc) > 0;
  parallel_for(executor, threads, ceil_div(runs, per_task), [&](int64_t task, int) {
    for (int64_t run = task * per_task; run < std::min((task + 1) * per_task, runs); ++run) {
      cpu_info().isa >= Isa::avx2 ? sum_run_with_avx2(first_run + run * stride, rows)
                                  : sum_run(first_run + run * stride, rows);
      if (folds) fold_run(desc, first_run, run * stride);
    }
  });
}

}  // namespace primjit::detail
