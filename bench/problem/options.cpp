#include "bench/problem/options.hpp"

#include "bench/problem/shapes.hpp"
#include "bench/problem/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace primjit::bench {
namespace {

/// The chosen word as `choices` spells it.
std::string chosen(std::string_view value, std::string_view choices) {
  return std::string(split(choices, ' ')[parse_choice(value, choices)]);
}

std::string read_direction(std::string_view value, Options& options) {
  std::string direction = chosen(value, "FWD_B FWD_D FWD_I BWD_D BWD_W BWD_WB");
  options.direction_has_bias = direction == "FWD_B";
  if (direction.starts_with("BWD")) options.lacking = "backward passes (--dir=" + direction + ")";
  return direction == "FWD_B" ? "" : direction;
}

std::string read_algorithm(std::string_view value, Options& options) {
  constexpr std::string_view prefix = "convolution_";
  if (lower_case(value).starts_with(prefix)) value.remove_prefix(prefix.size());
  std::string algorithm = chosen(value, "DIRECT AUTO WINO");
  if (algorithm == "AUTO") options.algorithm = ConvolutionAlgorithm::automatic;
  if (algorithm == "WINO") options.lacking = "--alg=WINO";
  return algorithm == "DIRECT" ? "" : algorithm;
}

std::string read_types(std::string_view value, Options& options) {
  auto names = split(value, ':');
  if (names.size() == 1) names.assign(3, value);
  if (names.size() != 3) reject("expected one type, or three as SRC:WEIGHTS:DST");
  options.src_type = parse_data_type(names[0]);
  options.weights_type = parse_data_type(names[1]);
  options.dst_type = parse_data_type(names[2]);
  if (names[0] != names[1] || names[0] != names[2]) return std::string(value);
  return options.src_type == f32 ? "" : std::string(names[0]);
}

template <DataType Options::* field> std::string read_type(std::string_view value, Options& options) {
  const DataType usual = Options().*field;
  options.*field = value == to_string(usual) ? usual : parse_data_type(value);
  return options.*field == usual ? "" : std::string(value);
}

template <std::string Options::* field> std::string read_tag(std::string_view value, Options& options) {
  return options.*field = value;
}

std::string read_strides(std::string_view value, Options& options) {
  for (const std::string_view part : split(value, ':')) {
    options.strides.push_back(part.empty() ? Dims() : parse_dims(part));
  }
  return std::string(value);
}

std::string read_bias_mask(std::string_view value, Options& options) {
  options.bias_mask = parse_integer(value, 0, max_mask);
  return options.bias_mask == Options().bias_mask ? "" : std::to_string(options.bias_mask);
}

std::string read_batch(std::string_view value, Options& options) {
  options.batch = parse_integer(value, 0, max_keyed_value);
  return {};  // The shape shows it.
}

std::string read_post_ops(std::string_view value, Options& options) {
  options.post_ops = parse_post_ops(value);
  if (!options.post_ops.lacking.empty()) options.lacking = options.post_ops.lacking;
  return options.post_ops.text;
}

/// For an attribute whose `choices` are in the order of its values, the default first.
template <class Value>
std::string read_attribute(std::string_view value, std::string_view choices, Value& field) {
  const std::size_t position = parse_choice(value, choices);
  field = static_cast<Value>(position);
  return position == 0 ? "" : lower_case(value);
}

std::string read_store_mode(std::string_view value, Options& options) {
  return read_attribute(value, "assign add sub mul div", options.attributes.store_mode);
}

std::string read_scratchpad(std::string_view value, Options& options) {
  return read_attribute(value, "library user", options.attributes.scratchpad);
}

std::string read_deterministic(std::string_view value, Options& options) {
  if (is_among(value, "0 1")) value = value == "1" ? "true" : "false";
  return read_attribute(value, "false true", options.attributes.deterministic);
}

std::string read_scales(std::string_view value, Options& options) {
  options.lacking = "scales (--attr-scales)";
  return std::string(value);
}

std::string read_zero_points(std::string_view value, Options& options) {
  options.lacking = "zero points (--attr-zero-points)";
  return std::string(value);
}

std::string read_math_mode(std::string_view value, Options& options) {
  if (is_among(lower_case(value), "strict strict:false")) return {};
  options.lacking = "math modes (--attr-fpmath)";
  return std::string(value);
}

constexpr std::string_view products = "conv ip matmul";
constexpr std::string_view all = "conv ip matmul reorder";

constexpr auto specs = std::to_array<OptionSpec>({
    {"--dir", "conv ip", read_direction},
    {"--alg", "conv", read_algorithm},
    {"--dt", products, read_types},
    {"--sdt", "reorder", read_type<&Options::src_type>},
    {"--ddt", "reorder", read_type<&Options::dst_type>},
    {"--bia-dt", products, read_type<&Options::bias_type>},
    {"--bia_mask", "matmul", read_bias_mask},
    {"--stag", all, read_tag<&Options::src_tag>},
    {"--wtag", products, read_tag<&Options::weights_tag>},
    {"--dtag", all, read_tag<&Options::dst_tag>},
    {"--strides", all, read_strides},
    {"--mb", "conv ip", read_batch},
    {"--attr-post-ops", all, read_post_ops},
    {"--attr-store-mode", all, read_store_mode},
    {"--attr-scratchpad", all, read_scratchpad},
    {"--attr-deterministic", all, read_deterministic},
    {"--attr-scales", all, read_scales},
    {"--attr-zero-points", all, read_zero_points},
    {"--attr-fpmath", all, read_math_mode},
    {"--prop"},
    {"--tag"},
    {"--axis"},
    {"--group"},
    {"--flags"},
    {"--alpha"},
    {"--beta"},
    {"--direction"},
    {"--mask"},
});

}  // namespace

std::span<const OptionSpec> option_specs() { return specs; }

std::size_t find_option(std::string_view key) {
  const auto dash = [](char c) { return c == '_' ? '-' : c; };
  for (std::size_t i = 0; i < specs.size(); ++i) {
    if (std::ranges::equal(key, specs[i].key, {}, dash, dash)) return i;
  }
  reject("unknown driver or option; see 'primjit bench --help'");
}

}  // namespace primjit::bench
