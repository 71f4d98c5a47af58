#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "machine/kernel.hpp"
#include "ptx/syntax.hpp"

namespace stand_in {

// An operand in brackets.
struct Address {
  Row base;
  Word offset;
  Word mask;  // Of the bits that count.
  Space space;
};

// Turns the statements of an entry into instructions. The code for an opcode takes the modifiers and
// operands that it understands; a statement with any left over is refused.
class Decoder {
 public:
  using Globals = std::map<std::string, Word>;  // The addresses of .global and .const variables.

  Decoder(const Source& source, const Entry& entry, const Globals& globals);
  Kernel decode();

  std::string_view opcode() const { return opcode_; }
  [[noreturn]] void refuse(std::string_view why) const;
  void require_target(int capability, char suffix = 0) const;

  bool has(std::string_view modifier) const;
  bool has_float_type() const;
  bool take(std::string_view modifier);
  void expect(std::string_view modifier);
  // The one of `choices` that was there, or empty.
  std::string_view take_any(std::initializer_list<std::string_view> choices);
  std::string_view expect_any(std::initializer_list<std::string_view> choices);
  std::string_view take_prefixed(std::string_view prefix);
  // The first type that is left.
  Type take_type();
  Space take_space();

  std::size_t operand_count() const { return statement_->operands.size(); }
  const Operand& operand(std::size_t index);
  // The items of a list, or the operand itself.
  std::vector<Operand> items(std::size_t index, std::size_t count);
  Word literal(std::size_t index);
  unsigned label(const Operand& name) const;
  const std::vector<Operand>& branch_targets(const Operand& name) const;

  Row source(const Operand& from, Type type);
  Row source(std::size_t index, Type type) { return source(operand(index), type); }
  std::vector<Row> sources(std::size_t index, std::size_t count, Type type);
  Row target(const Operand& to);
  Row target(std::size_t index) { return target(operand(index)); }
  std::vector<Row> targets(std::size_t index, std::size_t count);
  // Both halves of `a|b`; the second is a sink if only `a` is written.
  std::pair<Row, Row> target_pair(std::size_t index);
  // Registers that count neither as read nor as written.
  std::vector<Row> accumulators(std::size_t index, std::size_t count);
  Predicate predicate(const Operand& from);
  bool is_predicate(const Operand& from);
  Address address(std::size_t index, Space space, std::size_t parts = 1);
  Row constant(Word value);
  Row carry() const { return carry_; }
  void mark_as_copy() { instruction_.is_copy = true; }

 private:
  struct Register {
    Row row;
    Type type;
  };

  void decode(const Statement& statement);
  const Register* find_register(const std::string& name);
  const Variable* find_variable(const std::string& name) const;
  Row address_of(const Variable& variable, Word offset);
  Row special(const std::string& name);

  const Source& source_;
  const Entry& entry_;
  const Globals& globals_;
  Kernel kernel_;
  Row sink_ = 0, carry_ = 0;
  std::vector<std::unordered_map<std::string, Register>> registers_;  // By scope.
  std::map<Word, Row> constants_;
  std::map<std::string, Row> specials_;
  std::map<const Variable*, Word> placed_;
  std::vector<std::pair<Row, Word>> dynamic_shared_;  // Offsets from a start that is known last.
  Word dynamic_alignment_ = 1;

  const Statement* statement_ = nullptr;
  Instruction instruction_;
  std::string_view opcode_;
  std::vector<std::string_view> modifiers_;
  std::vector<bool> operand_taken_;
};

// Each gives an empty action, having taken nothing, for an opcode that is not its own.
Action decode_move(Decoder& in);
Action decode_compare(Decoder& in);
Action decode_convert(Decoder& in);
Action decode_floating(Decoder& in);
Action decode_integer(Decoder& in);
Action decode_bits(Decoder& in);
Action decode_load_store(Decoder& in);
Action decode_control(Decoder& in);
Action decode_collective(Decoder& in);
Action decode_mbarrier(Decoder& in);
Action decode_async_copy(Decoder& in);
Action decode_tensor_copy(Decoder& in);
Action decode_mma(Decoder& in);
Action decode_wgmma(Decoder& in);

// Null for a name that is not one.
SpecialRegister special_register(std::string_view name);

}  // namespace stand_in
