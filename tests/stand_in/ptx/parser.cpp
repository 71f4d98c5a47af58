#include <algorithm>
#include <bit>
#include <charconv>

#include "ptx/syntax.hpp"
#include "ptx/tokens.hpp"

namespace stand_in {
namespace {

bool starts_with_digit(std::string_view word) { return !word.empty() && word[0] >= '0' && word[0] <= '9'; }

class Parser {
 public:
  explicit Parser(std::string_view text) : in_(text) {}

  Source source() {
    Source source;
    while (!in_.peek().empty()) {
      if (in_.accept(".visible") || in_.accept(".weak") || annotation()) continue;
      if (in_.accept(".version")) {
        in_.next();
      } else if (in_.accept(".address_size")) {
        in_.expect("64");
      } else if (in_.accept(".target")) {
        source.target = target();
      } else if (in_.accept(".section")) {
        in_.skip_past("}");
      } else if (in_.peek() == ".func") {
        in_.refuse("functions that are not inlined are not implemented");
      } else if (in_.accept(".entry")) {
        source.entries.push_back(entry());
      } else {
        source.variables.push_back(variable());
        in_.expect(";");
      }
    }
    if (source.target.capability == 0) in_.refuse("no .target");
    return source;
  }

 private:
  bool annotation() {
    if (in_.peek() == ".loc" || in_.peek() == ".file") {
      in_.skip_line();
      return true;
    }
    if (!in_.accept(".pragma")) return false;
    in_.skip_past(";");
    return true;
  }

  Target target() {
    if (!in_.peek().starts_with("sm_")) in_.refuse("unknown target");
    const std::string_view name = in_.next().substr(3);
    Target target;
    std::from_chars(name.data(), name.data() + name.size(), target.capability);
    if (name.ends_with('a') || name.ends_with('f')) target.suffix = name.back();
    return target;
  }

  std::uint64_t digits(std::string_view text, int base) const {
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
    if (error != std::errc() || end != text.data() + text.size()) in_.refuse("bad number");
    return value;
  }

  Operand literal() {
    const bool negative = in_.accept("-");
    std::string_view word = in_.peek();
    const char radix = word.size() > 2 && word[0] == '0' ? static_cast<char>(word[1] | 0x20) : '\0';
    Operand number;
    if (radix == 'f' || radix == 'd') {
      number.kind = radix == 'f' ? Operand::single_float : Operand::double_float;
      number.value = digits(word.substr(2), 16) ^ (std::uint64_t{negative} << (radix == 'f' ? 31 : 63));
    } else if (word.find('.') != word.npos) {
      double value = 0;
      const char* end = word.data() + word.size();
      if (std::from_chars(word.data(), word.data() + word.size(), value).ptr != end) in_.refuse("bad number");
      number.kind = Operand::double_float;
      number.value = std::bit_cast<std::uint64_t>(negative ? -value : value);
    } else {
      if (word.ends_with('U')) word.remove_suffix(1);
      number.kind = Operand::integer;
      number.value = radix == 'x'   ? digits(word.substr(2), 16)
                     : radix == 'b' ? digits(word.substr(2), 2)
                                    : digits(word, word.starts_with('0') ? 8 : 10);
      if (negative) number.value = -number.value;
    }
    in_.next();
    return number;
  }

  std::vector<Operand> operands_until(std::string_view end) {
    std::vector<Operand> items;
    while (!in_.accept(end)) {
      if (!items.empty()) in_.expect(",");
      items.push_back(operand());
    }
    return items;
  }

  Operand operand() {
    Operand result;
    if (in_.peek() == "{" || in_.peek() == "[") {
      const bool list = in_.next() == "{";
      result.kind = list ? Operand::list : Operand::address;
      result.items = operands_until(list ? "}" : "]");
      return result;
    }
    if (in_.peek() == "-" || starts_with_digit(in_.peek())) {
      result = literal();
    } else {
      result.negated = in_.accept("!");
      result.name = in_.next();
    }
    while (in_.accept("+") || in_.peek() == "-") result.value += literal().value;
    if (!in_.accept("|")) return result;
    Operand pair;
    pair.kind = Operand::pair;
    pair.items = {result, operand()};
    return pair;
  }

  Type type() {
    const auto type = in_.peek().starts_with('.') ? Type::named(in_.peek().substr(1)) : std::nullopt;
    if (!type) in_.refuse("unknown type");
    in_.next();
    return *type;
  }

  Space space() {
    if (in_.accept(".global")) return Space::global;
    if (in_.accept(".const")) return Space::constant;
    if (in_.accept(".shared")) return Space::shared;
    if (in_.accept(".local")) return Space::local;
    if (in_.accept(".param")) return Space::param;
    in_.refuse("unknown directive");
  }

  void initialize(Variable& variable, Type element, const Operand& value) const {
    if (value.kind == Operand::list) {
      for (const Operand& item : value.items) initialize(variable, element, item);
      return;
    }
    if (value.kind == Operand::symbol) in_.refuse("an address as an initial value");
    for (unsigned i = 0; i < element.bytes(); ++i)
      variable.initial.push_back(value.literal_as(element) >> 8 * i);
  }

  Variable variable() {
    Variable variable;
    variable.external = in_.accept(".extern");
    variable.space = space();
    if (in_.accept(".align")) variable.alignment = literal().value;
    const Type element = type();
    variable.alignment = std::max<std::uint64_t>(variable.alignment, element.bytes());
    if (in_.accept(".ptr")) {  // What follows describes the pointee.
      in_.accept(".global");
      if (in_.accept(".align")) literal();
    }
    variable.name = in_.next();
    variable.bytes = element.bytes();
    while (in_.accept("[")) {
      variable.bytes *= in_.peek() == "]" ? 0 : literal().value;
      in_.expect("]");
    }
    if (in_.accept("=")) initialize(variable, element, operand());
    variable.bytes = std::max<std::uint64_t>(variable.bytes, variable.initial.size());
    return variable;
  }

  Extent extent() {
    Extent extent = {1, 1, 1};
    for (unsigned& size : extent) {
      size = literal().value;
      if (!in_.accept(",")) break;
    }
    return extent;
  }

  Entry entry() {
    Entry entry;
    entry.name = in_.next();
    if (in_.accept("(")) {
      while (!in_.accept(")")) {
        if (!entry.parameters.empty()) in_.expect(",");
        entry.parameters.push_back(variable());
      }
    }
    while (!in_.accept("{")) {
      if (in_.accept(".maxntid")) {
        entry.max_threads = extent();
      } else if (in_.accept(".reqntid")) {
        entry.required_threads = extent();
      } else if (in_.accept(".minnctapersm") || in_.accept(".maxnreg")) {
        literal();
      } else if (!annotation()) {
        in_.refuse("unknown directive");
      }
    }
    body(entry, -1);
    return entry;
  }

  void registers(Scope& scope) {
    const Type declared = type();
    do {
      const std::string name(in_.next());
      const bool range = in_.accept("<");
      if (range) in_.skip_past(">");
      (range ? scope.register_ranges : scope.registers)[name] = declared;
    } while (in_.accept(","));
    in_.expect(";");
  }

  void body(Entry& entry, int parent) {
    const int scope = entry.scopes.size();
    entry.scopes.emplace_back().parent = parent;
    while (!in_.accept("}")) {
      if (annotation() || in_.accept(";")) continue;
      if (in_.accept("{")) {
        body(entry, scope);
      } else if (in_.accept(".reg")) {
        registers(entry.scopes[scope]);
      } else if (in_.peek().starts_with('.')) {
        entry.scopes[scope].variables.push_back(variable());
        in_.expect(";");
      } else {
        label_or_statement(entry, scope);
      }
    }
  }

  void label_or_statement(Entry& entry, int scope) {
    Statement statement;
    statement.scope = scope;
    statement.line = in_.line();
    const char* start = in_.peek().data();
    if (in_.accept("@")) statement.guard = operand();
    statement.opcode = in_.next();
    if (in_.accept(":")) {
      if (in_.accept(".branchtargets")) {
        entry.scopes[scope].branch_targets[statement.opcode] = operands_until(";");
      } else if (!entry.scopes[scope].labels.emplace(statement.opcode, entry.statements.size()).second) {
        in_.refuse("duplicate label");
      }
      return;
    }
    while (in_.peek().starts_with('.')) statement.opcode += in_.next();
    while (in_.peek() != ";") {
      if (!statement.operands.empty()) in_.expect(",");
      statement.operands.push_back(operand());
    }
    const char* end = in_.next().data();
    for (const char c : std::string_view(start, end - start)) {
      if (c > ' ' || !statement.text.ends_with(' ')) statement.text += std::max(c, ' ');
    }
    entry.statements.push_back(std::move(statement));
  }

  Tokens in_;
};

}  // namespace

Source parse(std::string_view text) { return Parser(text).source(); }

}  // namespace stand_in
