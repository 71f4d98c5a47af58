#pragma once

#include "bench/problem/post_ops.hpp"
#include "bench/problem/quantization.hpp"

#include <primjit/operations/direction.hpp>
#include <primjit/operations/sequences.hpp>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace primjit::bench {

struct Driver;

enum class AttentionMask { none, buffer, buffer_1d, buffer_2d, causal_top_left, causal_bottom_right };

/// One value of each option. A list for the sources has one value for each, or one for all.
struct Options {
  const Driver* driver = nullptr;
  Direction direction = Direction::forward_training;
  bool direction_has_bias = true;
  std::size_t algorithm = 0;  ///< A position in the driver's list.
  bool from_dst = false;      ///< Its name ends in _dst.
  std::string flags = {};
  std::vector<DataType> src_types = {f32};
  DataType weights_type = f32;
  DataType dst_type = f32;
  DataType bias_type = undef;
  DataType scale_and_shift_type = f32;
  DataType state_type = undef;  ///< That of src, unless it is set.
  DataType mask_type = f32;
  std::vector<std::string> src_tags = {""};  ///< The tags are empty for the driver's default.
  std::string weights_tag = {};
  std::string dst_tag = {};
  std::string statistics_tag = {};
  std::vector<Dims> strides = {};  ///< For each tensor, with no values where it has a tag.
  std::int64_t bias_mask = 2;
  std::int64_t batch = 0;  ///< 0 leaves it to the shape, like the next two.
  std::int64_t layers = 0;
  std::int64_t steps = 0;
  std::int64_t axis = 1;
  std::int64_t group_size = 1;
  std::optional<float> alpha = {};
  std::optional<float> beta = {};
  std::optional<float> p = {};
  std::optional<float> epsilon = {};
  std::vector<float> factors = {1};
  bool in_place = false;
  RnnOrder order = RnnOrder::left_to_right;
  std::size_t activation = 0;  ///< A position in the list of --activation.
  bool peephole = false;
  bool projection = false;
  bool scales_per_output = false;
  AttentionMask mask = AttentionMask::none;
  PostOpChain post_ops = {};
  QuantizationList scales = {};
  QuantizationList zero_points = {};
  Attributes attributes = {};  ///< Without the three above.
  std::string lacking = {};    ///< A value that benchdnn has and the library does not.

  bool has_flag(char letter) const { return flags.find(letter) != std::string::npos; }
};

/// What holds for a driver before any option is given.
Options usual_options(const Driver& driver);

struct OptionSpec {
  std::string_view key = {};
  /// Stores a value, which is not empty. Returns its usual spelling, or nothing to leave it out of
  /// the problem's text.
  std::string (*read)(std::string_view value, Options& options) = nullptr;
};

/// In the order of a problem's text.
std::span<const OptionSpec> option_specs();

/// The position in option_specs(). '-' and '_' are alike, since benchdnn has used both. Throws Error.
std::size_t find_option(std::string_view key);

}  // namespace primjit::bench
