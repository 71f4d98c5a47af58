#pragma once

#include <primjit/dims.hpp>

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace primjit::bench {

/// Small enough that sizes, strides and dilations combine without overflow.
inline constexpr std::int64_t max_keyed_value = (std::int64_t{1} << 31) - 1;

/// The parts of SHAPEn"name*3". The quotes are optional, because shells remove them.
struct NamedShape {
  std::string_view shape = {};
  std::string_view name = {};
  std::int64_t count = 1;
};
NamedShape parse_named_shape(std::string_view word);

/// A shape of the keyed form, like "mb1ic64ih56".
class KeyedShape {
 public:
  /// `keys` are those allowed, separated by spaces.
  KeyedShape(std::string_view text, std::string_view keys);

  bool has(std::string_view key) const { return values_.contains(key); }
  std::int64_t required(std::string_view key) const;
  std::int64_t value_or(std::string_view key, std::int64_t fallback) const;

  /// For each spatial dimension, the letter whose keys describe it: "hh" where height alone is given.
  std::string spatial_letters() const;

 private:
  std::map<std::string, std::int64_t, std::less<>> values_;
};

/// One spatial dimension of a sliding window.
struct Window {
  std::int64_t input = 0;
  std::int64_t output = 0;
  std::int64_t kernel = 0;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;  ///< 1 is dense, as in the library.
  std::int64_t padding = 0;
  std::int64_t padding_end = 0;

  bool operator==(const Window&) const = default;
};

/// The window in each spatial dimension, with the output size or the padding deduced.
std::vector<Window> windows_of(const KeyedShape& shape);

/// The keys `prefix`d, `prefix`h and `prefix`w for `values`, or the first of them if it may stand for all.
std::string spatial_text(char prefix, const Dims& values, bool first_only);

}  // namespace primjit::bench
