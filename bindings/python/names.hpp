#pragma once

#include <primjit/primjit.hpp>

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

// Python spells enumerators, arguments and engines as strings. Each parser throws an Error that lists the
// known ones.
namespace primjit::python {

std::size_t position_in(const std::vector<std::string_view>& names, std::string_view name);

template <class Enum> const std::vector<std::string_view>& names_of() {
  static const auto names = []() -> std::vector<std::string_view> {
    if constexpr (std::is_same_v<Enum, StoreMode>) {
      return {"assign", "add", "sub", "mul", "div"};
    } else if constexpr (std::is_same_v<Enum, ScratchpadMode>) {
      return {"library", "user"};
    } else if constexpr (std::is_same_v<Enum, MathMode>) {
      return {"strict", "tf32", "bf16"};
    } else if constexpr (std::is_same_v<Enum, ConvolutionAlgorithm>) {
      return {"automatic", "direct"};
    } else if constexpr (std::is_same_v<Enum, Format>) {
      return {"undef", "any", "strided", "packed"};
    } else {
      std::vector<std::string_view> found;
      try {
        while (true) found.push_back(to_string(static_cast<Enum>(found.size())));
      } catch (const Error&) {
        return found;  // Past the last enumerator.
      }
    }
  }();
  return names;
}

template <class Enum> std::string_view name_of(Enum value) {
  return names_of<Enum>().at(static_cast<std::size_t>(value));
}
template <class Enum> Enum parse(std::string_view name) {
  return static_cast<Enum>(position_in(names_of<Enum>(), name));
}

// Also by NumPy's names, like "float32".
template <> DataType parse<DataType>(std::string_view name);

// "src", "src_1", "post_op_0", "condition_0", "src_scales", "weights_zero_points", ...
std::string name_of(Arg arg);
template <> Arg parse<Arg>(std::string_view name);

// "cpu" or "cuda:0", for which "cuda" stands too.
std::string name_of(const Engine& engine);
template <> Engine parse<Engine>(std::string_view name);

}  // namespace primjit::python
