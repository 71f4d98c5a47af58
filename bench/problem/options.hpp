#pragma once

#include "bench/problem/post_ops.hpp"

#include <primjit/operations.hpp>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace primjit::bench {

/// One value of each option.
struct Options {
  bool direction_has_bias = true;
  ConvolutionAlgorithm algorithm = ConvolutionAlgorithm::direct;
  DataType src_type = f32;
  DataType weights_type = f32;
  DataType dst_type = f32;
  DataType bias_type = undef;
  std::string src_tag = {};  ///< The tags are empty for the driver's default.
  std::string weights_tag = {};
  std::string dst_tag = {};
  std::vector<Dims> strides = {};  ///< For each tensor, with no values where it has a tag.
  std::int64_t bias_mask = 2;
  std::int64_t batch = 0;  ///< 0 leaves it to the shape.
  PostOpChain post_ops = {};
  Attributes attributes = {};  ///< Without post-ops.
  std::string lacking = {};    ///< A value that benchdnn has and the library does not.
};

struct OptionSpec {
  std::string_view key = {};
  /// Which of the drivers that the library has take it.
  std::string_view drivers = {};
  /// Stores a value, which is not empty. Returns its usual spelling, or nothing to leave it out of
  /// the problem's text. Null for an option of other drivers only.
  std::string (*read)(std::string_view value, Options& options) = nullptr;
};

/// In the order of a problem's text.
std::span<const OptionSpec> option_specs();

/// The position in option_specs(). '-' and '_' are alike, since benchdnn has used both. Throws Error.
std::size_t find_option(std::string_view key);

}  // namespace primjit::bench
