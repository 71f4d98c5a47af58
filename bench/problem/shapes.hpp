#pragma once

#include <primjit/memory_desc.hpp>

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
  /// The keys that are allowed, separated by spaces: those of whole numbers, and those of any number.
  KeyedShape(std::string_view text, std::string_view keys, std::string_view float_keys = {});

  bool has(std::string_view key) const { return values_.contains(key); }
  std::int64_t required(std::string_view key) const;
  std::int64_t value_or(std::string_view key, std::int64_t fallback) const;
  float float_or(std::string_view key, float fallback) const;

  /// mb, unless --mb has given a batch other than 0.
  std::int64_t batch(std::int64_t given) const { return given != 0 ? given : value_or("mb", 2); }
  /// For each spatial dimension, the letter whose keys describe it: "hh" where height alone is given.
  std::string spatial_letters() const;
  /// The values of `prefix`d, `prefix`h and `prefix`w, one for each spatial dimension.
  Dims spatial(char prefix) const;
  /// The batch, ic and the spatial input sizes.
  Dims image(std::int64_t given_batch) const;

 private:
  std::map<std::string, double, std::less<>> values_;
};

/// A sliding window, with a value for each spatial dimension in every list.
struct Windows {
  Dims input = {};
  Dims output = {};
  Dims kernel = {};
  Dims strides = {};
  Dims dilation = {};  ///< 1 is dense, as in the library.
  Dims padding = {};
  Dims padding_end = {};
};

/// Deduces the output size or the padding. A `transposed` window slides over the output.
Windows windows_of(const KeyedShape& shape, bool transposed);

/// The keys `prefix`d, `prefix`h and `prefix`w for `values`, or the first of them if it may stand for all.
std::string spatial_text(char prefix, const Dims& values, bool first_only);
/// The inverse of KeyedShape::image.
std::string image_text(const Dims& dims);
/// The keys of the input, then `middle`, then the others.
std::string windows_text(const Windows& windows, std::string_view middle);

/// The parts of a shape like "128x768:1x768". With too few or too many, the error says what is `expected`.
std::vector<Dims> parse_dims_list(std::string_view text, std::size_t fewest, std::size_t most,
                                  std::string_view expected);
std::string dims_list_text(const std::vector<Dims>& parts);
/// Gives the later parts the rank of the first. benchdnn puts the missing 1s at the end, unlike NumPy.
std::vector<Dims> of_one_rank(std::vector<Dims> parts);
void require_ones_or_equal(const Dims& smaller, const Dims& larger);
/// The size to which both broadcast.
std::int64_t broadcast(std::int64_t a, std::int64_t b);

Dims joined(Dims front, const Dims& back);
Dims with_last_two(Dims dims, std::int64_t rows, std::int64_t columns);
/// The same elements with the last two dimensions exchanged.
MemoryDesc turned(const MemoryDesc& desc);
double product_of(const Dims& dims);
bool is_uniform(const Dims& values);

}  // namespace primjit::bench
