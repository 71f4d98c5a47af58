// A decoded kernel.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ptx/syntax.hpp"

namespace stand_in {

class Warp;

using Word = std::uint64_t;  // One lane of one register.
using Mask = std::uint32_t;  // A set of lanes.
using Row = std::uint32_t;   // A register, a literal or a special register: a word for each lane.
using Action = std::function<void(Warp&, Mask)>;

inline constexpr unsigned warp_size = 32;
inline constexpr Mask all_lanes = ~Mask{0};
inline constexpr Word poison = ~Word{0};

// Shared memory starts after the kilobyte that the system reserves.
inline constexpr std::uint32_t shared_base = 1024;

// Where a state space appears among generic addresses. Global and constant addresses are generic.
inline constexpr Word window_size = Word{1} << 32;
constexpr Word window_of(Space space) {
  return space < Space::shared ? 0 : (Word{1} << 56) + static_cast<Word>(space) * 2 * window_size;
}

constexpr Word round_up(Word size, Word unit) { return (size + unit - 1) / unit * unit; }
constexpr Word volume(const Extent& extent) { return Word{extent[0]} * extent[1] * extent[2]; }

struct Predicate {
  Row row = 0;
  bool negated = false;
};

struct Instruction {
  Action action;
  std::optional<Predicate> guard;
  int line = 0;
  bool is_copy = false;  // Of one register to another.
  std::vector<Row> sources, targets;
  std::string text;
};

using SpecialRegister = Word (*)(const Warp&, unsigned lane);

struct Kernel {
  struct Parameter {
    std::uint32_t offset, bytes;
  };

  std::string name;
  std::vector<Instruction> code;
  Row rows = 0;
  std::vector<std::pair<Row, Word>> constants;
  std::vector<std::pair<Row, SpecialRegister>> specials;
  std::vector<Parameter> parameters;
  std::uint32_t parameter_bytes = 0;
  std::uint32_t local_bytes = 0;
  std::uint32_t static_shared_bytes = 0;  // With the padding that aligns the dynamic part.
  std::optional<Extent> max_threads, required_threads;
  unsigned hardware_registers = 0;  // Per thread; 0 if unknown.
};

}  // namespace stand_in
