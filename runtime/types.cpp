#include <primjit/types.hpp>

#include "runtime/names.hpp"

#include <array>
#include <limits>

namespace primjit {
namespace {

struct TypeFacts {
  std::string_view name;
  int bits = 0;
  long double lowest = 0;
  long double highest = 0;
  bool has_infinity = false;
};

template <class T> constexpr TypeFacts native(std::string_view name) {
  using Limits = std::numeric_limits<T>;
  return {name, 8 * sizeof(T), Limits::lowest(), Limits::max(), Limits::has_infinity};
}

// In the order of DataType.
constexpr auto all_facts = std::to_array<TypeFacts>({
    {"undef"},
    native<float>("f32"),
    native<double>("f64"),
    {"f16", 16, -0x1.ffcp15L, 0x1.ffcp15L, true},
    {"bf16", 16, -0x1.fep127L, 0x1.fep127L, true},
    native<std::int8_t>("s8"),
    native<std::uint8_t>("u8"),
    native<std::int16_t>("s16"),
    native<std::uint16_t>("u16"),
    native<std::int32_t>("s32"),
    native<std::uint32_t>("u32"),
    native<std::int64_t>("s64"),
    native<std::uint64_t>("u64"),
    native<bool>("bool"),
    {"s4", 4, -8, 7},
    {"u4", 4, 0, 15},
});

constexpr auto type_names = [] {
  std::array<std::string_view, all_facts.size()> names;
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = all_facts[i].name;
  return names;
}();
constexpr detail::Names defined_names = detail::Names(type_names).subspan(1);

const TypeFacts& facts(DataType type) {
  const auto index = static_cast<std::size_t>(type);
  if (type == undef || index >= all_facts.size()) {
    detail::invalid("data type is {}, expected one of {}",
                    type == undef ? "undef" : std::to_string(static_cast<int>(type)),
                    fmt::join(defined_names, ", "));
  }
  return all_facts[index];
}

}  // namespace

int bits_of(DataType type) { return facts(type).bits; }
long double lowest(DataType type) { return facts(type).lowest; }
long double highest(DataType type) { return facts(type).highest; }
bool has_infinity(DataType type) { return facts(type).has_infinity; }

std::size_t size_of(DataType type, std::size_t count) {
  const int bits = bits_of(type);
  if (bits == 4) return count / 2 + count % 2;
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(count, bits / 8, &bytes)) {
    detail::invalid("count is {}, expected few enough {} elements for their bytes to fit a size_t", count,
                    to_string(type));
  }
  return bytes;
}

std::string_view to_string(DataType type) { return detail::name_of(type, type_names, "data type"); }

DataType parse_data_type(std::string_view name) {
  if (name == to_string(undef)) return undef;
  return static_cast<DataType>(1 + detail::position_of(name, defined_names, "data type"));
}

}  // namespace primjit
