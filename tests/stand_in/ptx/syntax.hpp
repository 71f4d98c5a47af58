// PTX as it is written, before any instruction has a meaning.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stand_in {

struct Type {
  enum Kind { untyped, unsigned_integer, signed_integer, ieee, bfloat, tf32, predicate };
  Kind kind = untyped;
  unsigned bits = 32;  // Of one element.
  bool pair = false;   // f16x2 and bf16x2.

  static std::optional<Type> named(std::string_view name);
  bool operator==(const Type&) const = default;
  bool is_float() const { return kind == ieee || kind == bfloat || kind == tf32; }
  bool is_signed() const { return kind == signed_integer; }
  unsigned bytes() const { return bits / 8 * (pair ? 2 : 1); }
  std::uint64_t mask() const { return ~std::uint64_t{0} >> (64 - (pair ? 2 * bits : bits)); }

  // A register's bits above the type's width mean nothing, so readers extend what they need.
  auto extender() const {
    const std::uint64_t sign = is_signed() ? std::uint64_t{1} << (bits - 1) : 0;
    return [sign, low = mask()](std::uint64_t x) { return ((x & low) ^ sign) - sign; };
  }
};

inline constexpr Type b32{Type::untyped, 32}, b64{Type::untyped, 64};
inline constexpr Type s32{Type::signed_integer, 32}, pred{Type::predicate, 1};
inline constexpr Type f16{Type::ieee, 16}, f32{Type::ieee, 32}, f64{Type::ieee, 64};
inline constexpr Type bf16{Type::bfloat, 16}, tf32{Type::tf32, 32};

enum class Space { generic, global, constant, shared, local, param };

struct Operand {
  enum Kind { symbol, integer, single_float, double_float, list, pair, address };
  Kind kind = symbol;
  std::string name;
  bool negated = false;
  std::uint64_t value = 0;     // A literal's bits, or the offset from a symbol.
  std::vector<Operand> items;  // Of {a, b}, a|b or [a, b].

  std::uint64_t literal_as(Type type) const;
};

struct Statement {
  std::optional<Operand> guard;
  std::string opcode;  // With its modifiers.
  std::vector<Operand> operands;
  int scope = 0;
  int line = 0;
  std::string text;
};

struct Variable {
  std::string name;
  Space space = Space::global;
  std::uint64_t bytes = 0;
  std::uint64_t alignment = 1;
  bool external = false;
  std::vector<std::uint8_t> initial;
};

struct Scope {
  int parent = -1;
  std::map<std::string, Type> registers;
  std::map<std::string, Type> register_ranges;  // %r<9>, under "%r".
  std::map<std::string, unsigned> labels;
  std::map<std::string, std::vector<Operand>> branch_targets;
  std::vector<Variable> variables;
};

using Extent = std::array<unsigned, 3>;

struct Entry {
  std::string name;
  std::vector<Variable> parameters;
  std::optional<Extent> max_threads, required_threads;
  std::vector<Scope> scopes;
  std::vector<Statement> statements;
};

struct Target {
  int capability = 0;  // 90 for sm_90 and sm_90a.
  char suffix = 0;
};

struct Source {
  Target target;
  std::vector<Variable> variables;
  std::vector<Entry> entries;
};

// Throws invalid_ptx, with the line.
Source parse(std::string_view text);

}  // namespace stand_in
