// cp.async.bulk.tensor from global to shared memory, in tile mode.
#include <cstring>

#include "instructions/locations.hpp"
#include "instructions/numbers.hpp"
#include "machine/tensor_map.hpp"

namespace stand_in {
namespace {

using Coordinates = std::array<std::int64_t, TensorMap::max_rank>;
constexpr unsigned chunk_bytes = 16;

TensorMap map_at(Warp& warp, unsigned lane, const Address& address) {
  const Location location = locate(warp, lane, address);
  require(
      location.space == Space::param || location.space == Space::global || location.space == Space::constant,
      "a tensor map must be a __grid_constant__ parameter, or in global memory",
      Status::invalid_address_space);
  check_alignment(location.address, 64);
  TensorMap map;
  std::memcpy(&map,
              location.space == Space::param ? warp.block.parameter(location.address, 128)
                                             : warp.block.global(location.address, 128),
              sizeof map);
  require(map.mark == TensorMap::valid_mark, "there is no tensor map at the address",
          Status::illegal_instruction);
  return map;
}

// The box's elements, the first dimension fastest, with zeros for those outside the tensor.
std::vector<std::uint8_t> read_box(Block& block, const TensorMap& map, const Coordinates& corner) {
  const auto count = [&](unsigned axis) { return (map.box[axis] + map.steps[axis] - 1) / map.steps[axis]; };
  const Word element = map.strides[0], row_bytes = map.box[0] * element;
  Word rows = 1;
  for (unsigned axis = 1; axis < map.rank; ++axis) rows *= count(axis);
  require(rows * row_bytes < 1 << 20, "the box exceeds shared memory", Status::illegal_address);
  std::vector<std::uint8_t> box(rows * row_bytes);

  const std::int64_t first = std::max<std::int64_t>(corner[0], 0);
  const std::int64_t end = std::min<std::int64_t>(corner[0] + map.box[0], map.dims[0]);
  for (Word row = 0; row < rows && first < end; ++row) {
    Word address = map.address + first * element, rest = row;
    bool inside = true;
    for (unsigned axis = 1; axis < map.rank; rest /= count(axis++)) {
      const Word index = corner[axis] + rest % count(axis) * map.steps[axis];
      inside &= index < map.dims[axis];
      address += index * map.strides[axis];
    }
    if (!inside) continue;
    const Word bytes = (end - first) * element;
    std::memcpy(&box[row * row_bytes + (first - corner[0]) * element], block.global(address, bytes), bytes);
  }
  for (Word at = 0; map.rounds_to_tf32 && at < box.size(); at += 4) {
    Word bits = 0;
    std::memcpy(&bits, &box[at], 4);
    bits = encode(as_float(bits), tf32, Rounding::nearest_even);
    std::memcpy(&box[at], &bits, 4);
  }
  return box;
}

void start(Warp& warp, unsigned lane, const TensorMap& map, const Coordinates& corner, Word target,
           Mbarrier& barrier) {
  check_alignment(target, 128);
  require(corner[0] * map.strides[0] % 16 == 0,
          "misaligned: the box does not start at a multiple of 16 bytes", Status::illegal_instruction);
  const Word span = map.swizzle_bytes;
  require(span == chunk_bytes || map.box[0] * map.strides[0] == span,
          "a swizzled box that is narrower than its swizzle is not implemented", Status::illegal_instruction);
  Block& block = warp.block;
  std::vector<std::uint8_t> box = read_box(block, map, corner);
  for (Word at = 0; at < box.size(); at += chunk_bytes) {
    block.shared.begin_copy(warp.access(lane), swizzle(target + at, span), chunk_bytes);
  }
  ++block.bulk_copies_in_flight;
  block.in_flight.emplace_back([&block, &barrier, box = std::move(box), target, span, line = warp.line()] {
    for (Word at = 0; at < box.size(); at += chunk_bytes) {
      block.shared.end_copy(barrier.stamp(line), swizzle(target + at, span), &box[at], chunk_bytes);
    }
    --block.bulk_copies_in_flight;
    barrier.add_bytes(-static_cast<int>(box.size()));
  });
}

Action load_tile(Decoder& in) {
  for (const std::string_view modifier : {"async", "tensor", "global", "mbarrier::complete_tx::bytes"}) {
    in.expect(modifier);
  }
  in.expect_any({"shared::cluster", "shared::cta"});
  in.take("tile");
  if (in.take("L2::cache_hint")) in.source(3, b64);
  const unsigned rank = in.expect_any({"1d", "2d", "3d", "4d", "5d"})[0] - '0';
  const Address target = in.address(0, Space::shared), tensor = in.address(1, Space::generic, 2);
  const Address barrier = in.address(2, Space::shared);
  std::vector<Row> coordinates;
  for (const Operand& item : in.operand(1).items[1].items) coordinates.push_back(in.source(item, s32));
  if (coordinates.size() != rank) in.refuse("needs a coordinate for each dimension");

  return [=](Warp& warp, Mask lanes) {
    warp.each(lanes, [&](unsigned lane) {
      const TensorMap map = map_at(warp, lane, tensor);
      require(map.rank == rank, "the tensor map has another rank", Status::illegal_instruction);
      Coordinates corner{};
      for (unsigned axis = 0; axis < rank; ++axis)
        corner[axis] = s32.extender()(warp[coordinates[axis]][lane]);
      start(warp, lane, map, corner, shared_address(warp, lane, target),
            warp.block.mbarriers.at(warp, lane, shared_address(warp, lane, barrier)));
    });
  };
}

}  // namespace

Action decode_tensor_copy(Decoder& in) {
  if (in.opcode() == "cp" && in.take("bulk")) {
    in.require_target(90);
    return load_tile(in);
  }
  if (in.opcode() == "prefetch" && in.take("tensormap")) {
    in.require_target(90);
    return [address = in.address(0, in.take_space())](Warp& warp, Mask lanes) {
      warp.each(lanes, [&](unsigned lane) { map_at(warp, lane, address); });
    };
  }
  return {};
}

}  // namespace stand_in
