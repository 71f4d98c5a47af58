// In every fragment, lane 4 * g + t holds parts of row (or, for B, column) g, and t says which.
#include "instructions/fragments.hpp"

#include <algorithm>

#include "instructions/numbers.hpp"
#include "machine/warp.hpp"

namespace stand_in {
namespace {

// Floats hold 8-bit integers and sums of 32 of their products exactly, so one loop serves all types.
void unpack(const Line& line, Type type, float* to, std::size_t stride) {
  const auto each = [&](unsigned bits, const auto& convert) {
    for (const std::uint32_t word : line) {
      for (unsigned shift = 0; shift < 32; shift += bits, to += stride) *to = convert(word >> shift);
    }
  };
  if (type == f16) return each(16, half_to_float);
  if (type == bf16) return each(16, [](Word x) { return as_float(x << 16); });
  if (type == tf32) return each(32, [](Word x) { return as_float(x & 0xffffe000); });
  if (type.is_signed()) return each(8, [](Word x) { return static_cast<std::int8_t>(x); });
  each(8, [](Word x) { return static_cast<std::uint8_t>(x); });
}

}  // namespace

Product Product::take(Decoder& in, unsigned depth) {
  const Type result = in.take_type();
  Product product = {in.take_type(), in.take_type()};
  const auto is_byte = [](Type type) { return type.bits == 8 && type.kind != Type::untyped; };
  const bool floats = product.a == product.b && (product.a == f16 || product.a == bf16 || product.a == tf32);
  if (!(floats || (is_byte(product.a) && is_byte(product.b))) || result != product.accumulator() ||
      depth * product.a.bits != 256) {
    in.refuse("this shape with these types is not implemented");
  }
  product.saturates = !floats && in.take("satfinite");
  return product;
}

void Product::run(Warp& warp, std::span<const Line, product_rows> rows, std::span<const Line> columns,
                  std::span<const Row> c, std::span<const Row> d) const {
  const unsigned depth = 256 / a.bits;
  float left[32][product_rows];
  for (unsigned row = 0; row < product_rows; ++row) unpack(rows[row], a, &left[0][row], product_rows);

  for (unsigned tile = 0; tile < columns.size() / 8; ++tile) {
    float sums[8][product_rows];
    for (unsigned column = 0; column < 8; ++column) {
      float right[32], sum[product_rows] = {};
      unpack(columns[8 * tile + column], b, right, 1);
      for (unsigned k = 0; k < depth; ++k) {
#pragma GCC unroll 16
        for (unsigned row = 0; row < product_rows; ++row) sum[row] += left[k][row] * right[k];
      }
      std::copy_n(sum, product_rows, sums[column]);
    }
    // Register i holds row g + 8 * (i / 2) and column 2 * t + i % 2. D may reuse C's in another order.
    Word results[4][warp_size];
    for (unsigned i = 0; i < 4; ++i) {
      const Word* addends = c.empty() ? nullptr : warp[c[4 * tile + i]];
      for (unsigned lane = 0; lane < warp_size; ++lane) {
        const float sum = sums[lane % 4 * 2 + i % 2][lane / 4 + i / 2 * 8];
        const Word addend = addends ? addends[lane] : 0;
        if (a.is_float()) {
          results[i][lane] = bits_of(as_float(addend) + (negates ? -sum : sum));
        } else {
          const std::int64_t total = static_cast<std::int32_t>(addend) + static_cast<std::int64_t>(sum);
          results[i][lane] = saturates ? std::clamp<std::int64_t>(total, INT32_MIN, INT32_MAX) : total;
        }
      }
    }
    for (unsigned i = 0; i < 4; ++i) std::copy_n(results[i], warp_size, warp[d[4 * tile + i]]);
  }
}

// Register i holds word t + 4 * (i / 2) of row g + 8 * (i % 2).
std::array<Line, product_rows> rows_from_registers(const Warp& warp, std::span<const Row> registers) {
  std::array<Line, product_rows> rows;
  for (unsigned i = 0; i < 4; ++i) {
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      rows[lane / 4 + i % 2 * 8][lane % 4 + i / 2 * 4] = warp[registers[i]][lane];
    }
  }
  return rows;
}

}  // namespace stand_in
