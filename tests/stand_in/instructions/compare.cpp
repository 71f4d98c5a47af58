// Comparison and selection.
#include <cmath>
#include <type_traits>

#include "instructions/lanewise.hpp"
#include "instructions/numbers.hpp"

namespace stand_in {
namespace {

// A comparison is the set of outcomes for which it holds.
enum Outcome : unsigned { less = 1, equal = 2, greater = 4, unordered = 8 };

template <class T> unsigned outcome(T a, T b) {
  const unsigned order = (a < b) * less | (a == b) * equal | (a > b) * greater;
  return std::is_integral_v<T> || order != 0 ? order : unordered;
}

unsigned take_comparison(Decoder& in, Type type) {
  static constexpr std::pair<std::string_view, unsigned> ordered[] = {
      {"eq", equal},        {"ne", less | greater}, {"lt", less},
      {"le", less | equal}, {"gt", greater},        {"ge", greater | equal}};
  for (const auto& [name, outcomes] : ordered) {
    if (in.take(name)) return outcomes;
  }
  if (type.is_float()) {
    for (const auto& [name, outcomes] : ordered) {
      if (in.take(std::string(name) + 'u')) return outcomes | unordered;
    }
    return in.expect_any({"num", "nan"}) == "nan" ? unordered : less | equal | greater;
  }
  if (type.is_signed()) in.refuse("unknown comparison");
  const std::string_view name = in.expect_any({"lo", "ls", "hi", "hs"});
  return (name[0] == 'l' ? less : greater) | (name[1] == 's' ? equal : 0u);
}

// Gives `build` the comparison, as a function of two words.
template <class Build> Action with_comparison(Decoder& in, Type type, const Build& build) {
  if (type.pair) in.refuse("packed comparisons are not implemented");
  const unsigned holds = take_comparison(in, type);
  if (!type.is_float()) {
    const Word mask = type.mask(), sign = type.is_signed() ? mask / 2 + 1 : 0;
    return build(
        [=](Word a, Word b) { return (outcome((a ^ sign) & mask, (b ^ sign) & mask) & holds) != 0; });
  }
  const bool flushes = type == f32 && in.take("ftz");
  if (type == f32 && !flushes) {
    return build([=](Word a, Word b) { return (outcome(as_float(a), as_float(b)) & holds) != 0; });
  }
  const auto value = [=](Word x) { return value_of(flushes ? flush(x) : x, type); };
  return build([=](Word a, Word b) { return (outcome(value(a), value(b)) & holds) != 0; });
}

// The optional .and, .or or .xor with a fourth operand.
struct Combination {
  explicit Combination(Decoder& in) {
    const std::string_view name = in.take_any({"and", "or", "xor"});
    other = name.empty() ? Predicate{in.constant(0)} : in.predicate(in.operand(3));
    table = name == "and" ? 0b1000 : name == "or" ? 0b1110 : 0b0110;
  }

  Word operator()(bool value, Word with) const {
    return table >> (2 * value + ((with & 1) ^ other.negated)) & 1;
  }

  Predicate other;
  unsigned table;
};

Action set_predicate(Decoder& in) {
  const Type type = in.take_type();
  return with_comparison(in, type, [&](auto compare) -> Action {
    if (in.operand_count() == 3 && in.operand(0).kind != Operand::pair) return binary(in, type, compare);
    return [=, combine = Combination(in), targets = in.target_pair(0), a = in.source(1, type),
            b = in.source(2, type)](Warp& warp, Mask lanes) {
      warp.each(lanes, [&](unsigned lane) {
        const bool value = compare(warp[a][lane], warp[b][lane]);
        const Word with = warp[combine.other.row][lane];
        warp[targets.first][lane] = combine(value, with);
        warp[targets.second][lane] = combine(!value, with);
      });
    };
  });
}

Action set_value(Decoder& in) {
  const Word truth = in.take_type() == f32 ? bits_of(1.0f) : b32.mask();
  const Type type = in.take_type();
  if (type.is_float() && type.bits == 16) in.refuse("half-precision set is not implemented");
  return with_comparison(in, type, [&](auto compare) {
    const Combination combine(in);
    const auto set = [=](Word a, Word b, Word with) { return combine(compare(a, b), with) * truth; };
    return lanewise(in.target(0), set, in.source(1, type), in.source(2, type), combine.other.row);
  });
}

Action select(Decoder& in) {
  const Type type = in.take_type();
  const Predicate condition = in.predicate(in.operand(3));
  const auto choose = [](Word a, Word b, Word c) { return b ^ ((a ^ b) & -(c & 1)); };
  return lanewise(in.target(0), choose, in.source(condition.negated ? 2 : 1, type),
                  in.source(condition.negated ? 1 : 2, type), condition.row);
}

Action select_by_sign(Decoder& in) {
  const Type type = in.take_type(), tested = in.take_type();
  const auto choose = [=, flushes = in.take("ftz")](Word a, Word b, Word c) {
    return (tested == f32 ? as_float(flushes ? flush(c) : c) >= 0 : static_cast<std::int32_t>(c) >= 0) ? a
                                                                                                       : b;
  };
  return lanewise(in.target(0), choose, in.source(1, type), in.source(2, type), in.source(3, tested));
}

Action test_class(Decoder& in) {
  const std::string_view name = in.expect_any({"finite", "infinite", "number", "notanumber"});
  const Type type = in.take_type();
  const bool if_nan = name == "notanumber", if_infinite = name == "infinite" || name == "number";
  const bool if_finite = name == "finite" || name == "number";
  return unary(in, type, [=](Word x) {
    const double value = value_of(x, type);
    return std::isnan(value) ? if_nan : std::isinf(value) ? if_infinite : if_finite;
  });
}

}  // namespace

Action decode_compare(Decoder& in) {
  if (in.opcode() == "setp") return set_predicate(in);
  if (in.opcode() == "set") return set_value(in);
  if (in.opcode() == "selp") return select(in);
  if (in.opcode() == "slct") return select_by_sign(in);
  if (in.opcode() == "testp") return test_class(in);
  return {};
}

}  // namespace stand_in
