// The Decoder's operands: names become rows, and variables get addresses.
#include <algorithm>

#include "failure.hpp"
#include "instructions/decoder.hpp"

namespace stand_in {

const Operand& Decoder::operand(std::size_t index) {
  if (index >= operand_count()) refuse("too few operands");
  operand_taken_[index] = true;
  return statement_->operands[index];
}

std::vector<Operand> Decoder::items(std::size_t index, std::size_t count) {
  const Operand& whole = operand(index);
  std::vector<Operand> parts = whole.kind == Operand::list ? whole.items : std::vector{whole};
  if (parts.size() != count) refuse(fmt::format("operand {} needs {} elements", index + 1, count));
  return parts;
}

Word Decoder::literal(std::size_t index) {
  if (operand(index).kind != Operand::integer) refuse("needs an integer literal");
  return operand(index).value;
}

unsigned Decoder::label(const Operand& name) const {
  for (int scope = statement_->scope; scope >= 0; scope = entry_.scopes[scope].parent) {
    const auto& labels = entry_.scopes[scope].labels;
    if (const auto found = labels.find(name.name); found != labels.end()) return found->second;
  }
  refuse("unknown label");
}

const std::vector<Operand>& Decoder::branch_targets(const Operand& name) const {
  for (int scope = statement_->scope; scope >= 0; scope = entry_.scopes[scope].parent) {
    const auto& lists = entry_.scopes[scope].branch_targets;
    if (const auto found = lists.find(name.name); found != lists.end()) return found->second;
  }
  refuse("unknown list of targets");
}

const Decoder::Register* Decoder::find_register(const std::string& name) {
  const std::string stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  for (int index = statement_->scope; index >= 0; index = entry_.scopes[index].parent) {
    auto& rows = registers_[index];
    if (const auto found = rows.find(name); found != rows.end()) return &found->second;
    const Scope& scope = entry_.scopes[index];
    const bool single = scope.registers.contains(name);
    if (!single && (stem == name || !scope.register_ranges.contains(stem))) continue;
    return &(
        rows[name] = {kernel_.rows++, single ? scope.registers.at(name) : scope.register_ranges.at(stem)});
  }
  return nullptr;
}

const Variable* Decoder::find_variable(const std::string& name) const {
  const auto among = [&](const std::vector<Variable>& variables) {
    const auto found = std::ranges::find(variables, name, &Variable::name);
    return found == variables.end() ? nullptr : &*found;
  };
  for (int scope = statement_->scope; scope >= 0; scope = entry_.scopes[scope].parent) {
    if (const Variable* variable = among(entry_.scopes[scope].variables)) return variable;
  }
  const Variable* parameter = among(entry_.parameters);
  return parameter ? parameter : among(source_.variables);
}

Row Decoder::constant(Word value) {
  const auto [entry, added] = constants_.try_emplace(value, kernel_.rows);
  if (added) kernel_.constants.emplace_back(kernel_.rows++, value);
  return entry->second;
}

Row Decoder::address_of(const Variable& variable, Word offset) {
  if (variable.space == Space::shared && variable.external) {
    dynamic_alignment_ = std::max(dynamic_alignment_, variable.alignment);
    return dynamic_shared_.emplace_back(kernel_.rows++, offset).first;
  }
  if (!placed_.contains(&variable)) {
    const auto append = [&](std::uint32_t& size) {
      size = round_up(size, variable.alignment) + variable.bytes;
      return size - variable.bytes;
    };
    if (variable.space == Space::shared) {
      placed_[&variable] = shared_base + append(kernel_.static_shared_bytes);
    } else if (variable.space == Space::local) {
      placed_[&variable] = append(kernel_.local_bytes);
    } else if (globals_.contains(variable.name)) {
      placed_[&variable] = globals_.at(variable.name);
    } else {
      refuse("the variable has no storage");
    }
  }
  return constant(placed_[&variable] + offset);
}

Row Decoder::special(const std::string& name) {
  const SpecialRegister value_of = special_register(name);
  if (value_of == nullptr) refuse(fmt::format("unknown name {}", name));
  const auto [entry, added] = specials_.try_emplace(name, kernel_.rows);
  if (added) kernel_.specials.emplace_back(kernel_.rows++, value_of);
  return entry->second;
}

Row Decoder::source(const Operand& from, Type type) {
  if (from.kind >= Operand::list || from.negated) refuse("unexpected kind of operand");
  if (from.kind != Operand::symbol) return constant(from.literal_as(type));
  if (const Register* found = find_register(from.name)) {
    if (from.value != 0) refuse("an offset from a register outside brackets");
    return instruction_.sources.emplace_back(found->row);
  }
  const Variable* variable = find_variable(from.name);
  return variable ? address_of(*variable, from.value) : special(from.name);
}

std::vector<Row> Decoder::sources(std::size_t index, std::size_t count, Type type) {
  std::vector<Row> rows;
  for (const Operand& item : items(index, count)) rows.push_back(source(item, type));
  return rows;
}

Row Decoder::target(const Operand& to) {
  if (to.name == "_") return sink_;
  const Register* found = to.kind == Operand::symbol && !to.negated ? find_register(to.name) : nullptr;
  if (found == nullptr) refuse("the destination is not a register");
  return instruction_.targets.emplace_back(found->row);
}

std::vector<Row> Decoder::targets(std::size_t index, std::size_t count) {
  std::vector<Row> rows;
  for (const Operand& item : items(index, count)) rows.push_back(target(item));
  return rows;
}

std::pair<Row, Row> Decoder::target_pair(std::size_t index) {
  const Operand& whole = operand(index);
  if (whole.kind != Operand::pair) return {target(whole), sink_};
  return {target(whole.items[0]), target(whole.items[1])};
}

std::vector<Row> Decoder::accumulators(std::size_t index, std::size_t count) {
  std::vector<Row> rows = targets(index, count);
  instruction_.targets.clear();
  return rows;
}

Predicate Decoder::predicate(const Operand& from) {
  Operand plain = from;
  plain.negated = false;
  return {source(plain, pred), from.negated};
}

bool Decoder::is_predicate(const Operand& from) {
  const Register* found = from.kind == Operand::symbol ? find_register(from.name) : nullptr;
  return found != nullptr && found->type == pred;
}

Address Decoder::address(std::size_t index, Space space, std::size_t parts) {
  const Operand& brackets = operand(index);
  if (brackets.kind != Operand::address || brackets.items.size() != parts) refuse("malformed address");
  Operand base = brackets.items[0];
  Address result = {0, std::exchange(base.value, 0), space == Space::shared ? b32.mask() : b64.mask(), space};
  result.base = source(base, b64);
  if (base.kind != Operand::symbol) return result;
  if (const Register* found = find_register(base.name)) {
    result.mask &= found->type.mask();
  } else if (const Variable* variable = find_variable(base.name); variable && space == Space::generic) {
    result.offset += window_of(variable->space);
  }
  return result;
}

}  // namespace stand_in
