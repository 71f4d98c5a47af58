// mma.sync, ldmatrix and stmatrix.
#include <cstring>

#include "instructions/fragments.hpp"
#include "instructions/locations.hpp"

namespace stand_in {
namespace {

Action multiply(Decoder& in) {
  in.require_target(80);
  for (const std::string_view modifier : {"sync", "aligned", "row", "col"}) in.expect(modifier);
  const std::string_view shape = in.expect_any({"m16n8k8", "m16n8k16", "m16n8k32"});
  const Product product = Product::take(in, shape == "m16n8k8" ? 8 : shape == "m16n8k16" ? 16 : 32);
  if (in.take_type() != product.accumulator()) in.refuse("C and D differ in type");
  return [product, d = in.targets(0, 4), a = in.sources(1, 4, b32), b = in.sources(2, 2, b32),
          c = in.sources(3, 4, product.accumulator())](Warp& warp, Mask lanes) {
    if (!warp.converge_whole(lanes)) return;
    std::array<Line, 8> columns;
    for (unsigned i = 0; i < 2; ++i) {
      for (unsigned lane = 0; lane < warp_size; ++lane)
        columns[lane / 4][lane % 4 + 4 * i] = warp[b[i]][lane];
    }
    product.run(warp, rows_from_registers(warp, a), columns, c, d);
  };
}

// Lanes 8i to 8i + 7 give the addresses of the rows of matrix i. In its register, lane 4g + t holds
// elements 2t and 2t + 1 of row g or, transposed, of column g.
struct Matrices {
  using Matrix = std::uint16_t[8][8];

  explicit Matrices(Decoder& in) : transposed(in.take("trans")), space(in.take_space()) {
    for (const std::string_view modifier : {"sync", "aligned", "m8n8", "b16"}) in.expect(modifier);
    count = in.expect_any({"x1", "x2", "x4"})[1] - '0';
  }

  Mask addressing_lanes() const { return all_lanes >> (warp_size - 8 * count); }
  std::uint16_t& element(Matrix& matrix, unsigned lane, unsigned half) const {
    return transposed ? matrix[lane % 4 * 2 + half][lane / 4] : matrix[lane / 4][lane % 4 * 2 + half];
  }

  bool transposed;
  Space space;
  unsigned count;
};

Action load_matrices(Decoder& in) {
  const Matrices layout(in);
  return [layout, rows = in.targets(0, layout.count), address = in.address(1, layout.space)](Warp& warp,
                                                                                             Mask lanes) {
    if (!warp.converge_whole(lanes)) return;
    Matrices::Matrix matrices[4];
    warp.each(layout.addressing_lanes(), [&](unsigned lane) {
      const Word from = shared_address(warp, lane, address);
      std::memcpy(matrices[lane / 8][lane % 8], warp.block.shared.read(warp.access_as_whole(), from, 16), 16);
    });
    for (unsigned i = 0; i < layout.count; ++i) {
      for (unsigned lane = 0; lane < warp_size; ++lane) {
        warp[rows[i]][lane] =
            layout.element(matrices[i], lane, 0) | Word{layout.element(matrices[i], lane, 1)} << 16;
      }
    }
  };
}

Action store_matrices(Decoder& in) {
  in.require_target(90);
  const Matrices layout(in);
  return [layout, address = in.address(0, layout.space), rows = in.sources(1, layout.count, b32)](
             Warp& warp, Mask lanes) {
    if (!warp.converge_whole(lanes)) return;
    Matrices::Matrix matrices[4];
    for (unsigned i = 0; i < layout.count; ++i) {
      for (unsigned lane = 0; lane < warp_size; ++lane) {
        layout.element(matrices[i], lane, 0) = warp[rows[i]][lane];
        layout.element(matrices[i], lane, 1) = warp[rows[i]][lane] >> 16;
      }
    }
    warp.each(layout.addressing_lanes(), [&](unsigned lane) {
      const Word to = shared_address(warp, lane, address);
      warp.block.shared.write(warp.access_as_whole(), to, matrices[lane / 8][lane % 8], 16);
    });
  };
}

}  // namespace

Action decode_mma(Decoder& in) {
  if (in.opcode() == "mma") return multiply(in);
  if (in.opcode() == "ldmatrix") return load_matrices(in);
  if (in.opcode() == "stmatrix") return store_matrices(in);
  return {};
}

}  // namespace stand_in
