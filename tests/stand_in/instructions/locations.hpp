// What an address operand means for one lane.
#pragma once

#include "instructions/decoder.hpp"
#include "machine/block.hpp"

namespace stand_in {

struct Location {
  Space space;  // Never generic.
  Word address;
};

inline Location locate(const Warp& warp, unsigned lane, const Address& operand) {
  const Word address = (warp[operand.base][lane] + operand.offset) & operand.mask;
  if (operand.space != Space::generic) return {operand.space, address};
  for (const Space space : {Space::shared, Space::local, Space::param}) {
    if (address - window_of(space) < window_size) return {space, address - window_of(space)};
  }
  return {Space::global, address};
}

inline Word shared_address(const Warp& warp, unsigned lane, const Address& operand) {
  const Location location = locate(warp, lane, operand);
  require(location.space == Space::shared, "the address is not in shared memory",
          Status::invalid_address_space);
  return location.address;
}

inline void check_alignment(Word address, Word alignment) {
  if (address & (alignment - 1)) {
    fail(Status::misaligned_address, "misaligned: {:#x} is not a multiple of {}", +address, +alignment);
  }
}

}  // namespace stand_in
