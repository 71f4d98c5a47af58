// What mma and wgmma share: one warp's product of 16 rows, with 32 bytes along K.
#pragma once

#include <array>
#include <span>

#include "instructions/decoder.hpp"

namespace stand_in {

inline constexpr unsigned product_rows = 16, max_product_columns = 256;

// The K elements of one row of A or one column of B.
using Line = std::array<std::uint32_t, 8>;

struct Product {
  Type a, b;
  bool saturates = false;
  bool negates = false;

  // Takes the types of D, A and B and checks them against K.
  static Product take(Decoder& in, unsigned depth);
  Type accumulator() const { return a.is_float() ? f32 : s32; }

  // D = A * B + C, where an empty C is zero. Each 8 columns take four registers.
  void run(Warp& warp, std::span<const Line, product_rows> rows, std::span<const Line> columns,
           std::span<const Row> c, std::span<const Row> d) const;
};

std::array<Line, product_rows> rows_from_registers(const Warp& warp, std::span<const Row> registers);

}  // namespace stand_in
