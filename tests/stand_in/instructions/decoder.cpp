// The Decoder's pass over a kernel, and its modifiers. Its operands are in operands.cpp.
#include "instructions/decoder.hpp"

#include <algorithm>

#include "failure.hpp"
#include "machine/warp.hpp"

namespace stand_in {

Decoder::Decoder(const Source& source, const Entry& entry, const Globals& globals)
    : source_(source), entry_(entry), globals_(globals), registers_(entry.scopes.size()) {}

Kernel Decoder::decode() {
  kernel_.name = entry_.name;
  kernel_.max_threads = entry_.max_threads;
  kernel_.required_threads = entry_.required_threads;
  sink_ = kernel_.rows++;
  carry_ = kernel_.rows++;
  for (const Variable& parameter : entry_.parameters) {
    const std::uint32_t offset = round_up(kernel_.parameter_bytes, parameter.alignment);
    placed_[&parameter] = offset;
    kernel_.parameters.push_back({offset, static_cast<std::uint32_t>(parameter.bytes)});
    kernel_.parameter_bytes = offset + parameter.bytes;
  }
  require(kernel_.parameter_bytes <= 4096, "the parameters exceed 4 KB", Status::invalid_ptx);

  for (const Statement& statement : entry_.statements) decode(statement);
  kernel_.code.emplace_back().action = [](Warp& warp, Mask lanes) { warp.exit(lanes); };

  require(kernel_.static_shared_bytes <= 48 * 1024, "static shared memory exceeds 48 KB",
          Status::invalid_ptx);
  kernel_.static_shared_bytes = round_up(kernel_.static_shared_bytes, dynamic_alignment_);
  for (const auto& [row, offset] : dynamic_shared_) {
    kernel_.constants.emplace_back(row, shared_base + kernel_.static_shared_bytes + offset);
  }
  return std::move(kernel_);
}

void Decoder::decode(const Statement& statement) {
  statement_ = &statement;
  instruction_ = {};
  instruction_.line = statement.line;
  instruction_.text = statement.text;
  operand_taken_.assign(operand_count(), false);
  modifiers_.clear();
  std::string_view rest = statement.opcode;
  for (auto dot = rest.rfind('.'); dot != rest.npos; dot = rest.rfind('.')) {
    modifiers_.insert(modifiers_.begin(), rest.substr(dot + 1));
    rest = rest.substr(0, dot);
  }
  opcode_ = rest;

  if (statement.guard) instruction_.guard = predicate(*statement.guard);
  for (const auto family : {decode_move, decode_compare, decode_convert, decode_load_store, decode_control,
                            decode_collective, decode_mbarrier, decode_tensor_copy, decode_async_copy,
                            decode_mma, decode_wgmma, decode_floating, decode_integer, decode_bits}) {
    instruction_.action = family(*this);
    if (instruction_.action) break;
  }
  if (!instruction_.action) refuse("unknown instruction");
  if (!modifiers_.empty()) refuse(fmt::format("unknown modifier .{}", modifiers_.front()));
  if (std::count(operand_taken_.begin(), operand_taken_.end(), false) != 0) refuse("too many operands");
  kernel_.code.push_back(std::move(instruction_));
}

void Decoder::refuse(std::string_view why) const {
  fail(Status::invalid_ptx, "kernel {}, PTX line {} `{}`: {}", entry_.name, statement_->line,
       statement_->text, why);
}

void Decoder::require_target(int capability, char suffix) const {
  const Target target = source_.target;
  if (suffix != 0 ? target.capability == capability && target.suffix == suffix
                  : target.capability >= capability) {
    return;
  }
  refuse(fmt::format("needs sm_{}{}", capability, std::string_view(&suffix, suffix != 0)));
}

bool Decoder::has(std::string_view modifier) const {
  return std::find(modifiers_.begin(), modifiers_.end(), modifier) != modifiers_.end();
}

bool Decoder::has_float_type() const {
  return !modifiers_.empty() && Type::named(modifiers_.back()).value_or(b32).is_float();
}

bool Decoder::take(std::string_view modifier) {
  const auto found = std::find(modifiers_.begin(), modifiers_.end(), modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

void Decoder::expect(std::string_view modifier) { expect_any({modifier}); }

std::string_view Decoder::take_any(std::initializer_list<std::string_view> choices) {
  for (const std::string_view choice : choices) {
    if (take(choice)) return choice;
  }
  return {};
}

std::string_view Decoder::expect_any(std::initializer_list<std::string_view> choices) {
  const std::string_view choice = take_any(choices);
  if (!choice.empty()) return choice;
  std::string names;
  for (const std::string_view name : choices) names += fmt::format(" .{}", name);
  refuse("known only with one of" + names);
}

std::string_view Decoder::take_prefixed(std::string_view prefix) {
  for (const std::string_view modifier : modifiers_) {
    if (modifier.starts_with(prefix)) return take_any({modifier});
  }
  return {};
}

Type Decoder::take_type() {
  for (const std::string_view modifier : modifiers_) {
    if (const auto type = Type::named(modifier)) {
      take(modifier);
      return *type;
    }
  }
  refuse("no known type");
}

Space Decoder::take_space() {
  if (take("global")) return Space::global;
  if (take("const")) return Space::constant;
  // Without clusters, a block's cluster is the block itself.
  if (take("shared") || take("shared::cta") || take("shared::cluster")) return Space::shared;
  if (take("local")) return Space::local;
  if (take("param") || take("param::entry")) return Space::param;
  return Space::generic;
}

}  // namespace stand_in
