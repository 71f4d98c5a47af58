#include "ptx/syntax.hpp"

#include <bit>

namespace stand_in {

std::optional<Type> Type::named(std::string_view name) {
  static const auto types = [] {
    std::map<std::string, Type, std::less<>> all = {{"pred", pred},
                                                    {"f16", f16},
                                                    {"f32", f32},
                                                    {"f64", f64},
                                                    {"bf16", bf16},
                                                    {"tf32", stand_in::tf32},
                                                    {"f16x2", {ieee, 16, true}},
                                                    {"bf16x2", {bfloat, 16, true}}};
    for (const unsigned width : {8, 16, 32, 64}) {
      all['b' + std::to_string(width)] = {untyped, width};
      all['u' + std::to_string(width)] = {unsigned_integer, width};
      all['s' + std::to_string(width)] = {signed_integer, width};
    }
    return all;
  }();
  const auto found = types.find(name);
  return found == types.end() ? std::nullopt : std::optional(found->second);
}

std::uint64_t Operand::literal_as(Type type) const {
  if (kind == double_float && type == f32) {
    return std::bit_cast<std::uint32_t>(static_cast<float>(std::bit_cast<double>(value)));
  }
  if (kind == single_float && type == f64) {
    return std::bit_cast<std::uint64_t>(double{std::bit_cast<float>(static_cast<std::uint32_t>(value))});
  }
  return type == pred ? value != 0 : value;
}

}  // namespace stand_in
