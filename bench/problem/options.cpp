#include "bench/problem/options.hpp"

#include "bench/problem/algorithms.hpp"
#include "bench/problem/drivers.hpp"
#include "bench/problem/shapes.hpp"
#include "bench/problem/text.hpp"

#include <algorithm>
#include <array>

namespace primjit::bench {
namespace {

/// The usual spelling of a choice, or nothing for the first, which is the default.
std::string unless_first(std::size_t position, std::string_view choices) {
  return position == 0 ? "" : std::string(choice_name(position, choices));
}

/// For `choices` that are in the order of the field's values.
template <class Value>
std::string read_choice(std::string_view value, std::string_view choices, Value& field) {
  const std::size_t position = parse_choice(value, choices);
  field = static_cast<Value>(position);
  return unless_first(position, choices);
}

constexpr std::string_view truths = "false|0 true|1";
constexpr std::string_view scalings = "common|none per_oc";
constexpr std::string_view scale_forms = "library mul div";

constexpr std::string_view linear_gates = "an rnn with linear gates (--skip-nonlinear)";

std::string read_direction(std::string_view value, Options& options) {
  const std::string_view choices = options.driver->directions;
  const std::size_t position = parse_choice(value, choices);
  const std::string_view name = choice_name(position, choices);
  options.direction =
      static_cast<Direction>(parse_choice(name, "FWD_I FWD_B|FWD_D BWD_D BWD_W|BWD_WB BWD_DW"));
  options.direction_has_bias = name.ends_with('B');
  return unless_first(position, choices);
}

std::string read_algorithm(std::string_view value, Options& options) {
  std::string name = read_choice(bare_algorithm(value), options.driver->algorithms, options.algorithm);
  if (name == "WINO") options.lacking = "--alg=" + name;
  options.from_dst = lower_case(value).find("_dst") != std::string::npos;
  return options.from_dst ? fmt::format("{}_dst", choice_name(options.algorithm, options.driver->algorithms))
                          : name;
}

std::string read_flags(std::string_view value, Options& options) {
  const std::string_view letters = options.driver->flags;
  if (value == "none") return {};
  if (value.find_first_not_of(letters) != std::string_view::npos)
    reject("expected some of the letters {}, got '{}'", letters, value);
  for (const char letter : letters) {
    if (value.find(letter) != std::string_view::npos) options.flags += letter;
  }
  if (options.has_flag('A')) options.lacking = "a batch normalization that adds a second source (--flags=A)";
  return options.flags;
}

std::string read_types(std::string_view value, Options& options) {
  const bool attends = options.driver->takes("--qtag");
  const char* tensors = attends                         ? "QUERY:KEYS:VALUES:DST"
                        : options.driver->has_weights() ? "SRC:WEIGHTS:DST"
                                                        : "SRC:DST";
  const std::size_t count = split(tensors, ':').size();
  auto names = split(value, ':');
  if (names.size() == 1) names.assign(count, value);
  if (names.size() != count) reject("expected one type, or {}", tensors);
  options.src_types.clear();
  for (const std::string_view name : std::span(names).first(attends ? 3 : 1))
    options.src_types.push_back(parse_data_type(name));
  options.weights_type = parse_data_type(names[1]);
  options.dst_type = parse_data_type(names.back());
  if (std::ranges::count(names, names[0]) != std::ssize(names)) return std::string(value);
  return options.dst_type == f32 ? "" : std::string(names[0]);
}

/// benchdnn's name for all the types of an rnn.
std::string read_configuration(std::string_view value, Options& options) {
  struct Configuration {
    std::string_view name;
    DataType state, src, dst, bias;
  };
  constexpr auto all = std::to_array<Configuration>({{"f32", f32, f32, f32, f32},
                                                     {"bf16", bf16, bf16, bf16, bf16},
                                                     {"bf16f32", bf16, bf16, bf16, f32},
                                                     {"f16", f16, f16, f16, f16},
                                                     {"f16f32", f16, f16, f16, f32},
                                                     {"u8u8u8u8", u8, u8, u8, f32},
                                                     {"u8u8u8f32", u8, u8, f32, f32},
                                                     {"f32u8f32u8", f32, u8, u8, f32},
                                                     {"f32u8f32f32", f32, u8, f32, f32},
                                                     {"s8s8s8s8", s8, s8, s8, f32},
                                                     {"s8s8s8f32", s8, s8, f32, f32},
                                                     {"f32s8f32s8", f32, s8, s8, f32},
                                                     {"f32s8f32f32", f32, s8, f32, f32}});
  std::string names;
  for (const Configuration& each : all) names.append(names.empty() ? "" : " ").append(each.name);
  const Configuration& chosen = all[parse_choice(value, names)];
  if (chosen.src == f32) return {};
  if (options.src_types[0] != f32 || options.weights_type != f32 || options.dst_type != f32)
    reject("--dt has given the types already");
  options.state_type = chosen.state;
  options.src_types = {chosen.src};
  options.weights_type = has_infinity(chosen.src) ? chosen.src : s8;
  options.dst_type = chosen.dst;
  options.bias_type = chosen.bias;
  return std::string(chosen.name);
}

std::string read_src_types(std::string_view value, Options& options) {
  options.src_types.clear();
  for (const std::string_view name : split(value, ':')) options.src_types.push_back(parse_data_type(name));
  return is_among(value, "f32 f32:f32") ? "" : std::string(value);
}

template <DataType Options::* field> std::string read_type(std::string_view value, Options& options) {
  const DataType usual = Options().*field;
  options.*field = value == to_string(usual) ? usual : parse_data_type(value);
  return options.*field == usual ? "" : std::string(value);
}

std::string read_tags(std::string_view value, Options& options) {
  const auto tags = split(value, ':');
  const bool has_weights = options.driver->has_weights();
  if (tags.size() != 1 && tags.size() != (has_weights ? 3 : 2))
    reject("expected one tag, or {}", has_weights ? "SRC:WEIGHTS:DST" : "SRC:DST");
  if (tags.size() == 3) options.weights_tag = tags[1];
  options.src_tags = {std::string(tags[0])};
  options.dst_tag = tags.back();
  return std::string(value);
}

std::string read_src_tags(std::string_view value, Options& options) {
  options.src_tags.clear();
  for (const std::string_view tag : split(value, ':')) options.src_tags.emplace_back(tag);
  return std::string(value);
}

/// For one of attention's three sources.
template <std::size_t source> std::string read_source_tag(std::string_view value, Options& options) {
  options.src_tags.resize(3);
  return options.src_tags[source] = value;
}

template <std::string Options::* field> std::string read_tag(std::string_view value, Options& options) {
  return options.*field = value == "undef" ? "" : value;
}

std::string read_strides(std::string_view value, Options& options) {
  for (const std::string_view part : split(value, ':')) {
    options.strides.push_back(part.empty() ? Dims() : parse_dims(part));
  }
  return std::string(value);
}

template <std::int64_t Options::* field, std::int64_t lowest, std::int64_t highest>
std::string read_integer(std::string_view value, Options& options) {
  options.*field = parse_integer(value, lowest, highest);
  return options.*field == Options().*field ? "" : std::to_string(options.*field);
}

template <std::optional<float> Options::* field>
std::string read_float(std::string_view value, Options& options) {
  return fmt::format("{}", (options.*field).emplace(parse_float(value)));
}

std::string read_factors(std::string_view value, Options& options) {
  options.factors.clear();
  for (const std::string_view part : split(value, ':')) options.factors.push_back(parse_float(part));
  return std::string(value);
}

template <std::int64_t Options::* field> std::string read_size(std::string_view value, Options& options) {
  options.*field = parse_integer(value, 0, max_keyed_value);
  return {};  // The shape shows it.
}

template <bool Options::* field> std::string read_truth(std::string_view value, Options& options) {
  return read_choice(value, truths, options.*field);
}

std::string read_order(std::string_view value, Options& options) {
  return read_choice(value, "left2right right2left concat sum", options.order);
}

std::string read_activation(std::string_view value, Options& options) {
  // benchdnn's own files give UNDEF to the cells that have none.
  return read_choice(value, "RELU|UNDEF LOGISTIC TANH", options.activation);
}

std::string read_scaling(std::string_view value, Options& options) {
  return read_choice(value, scalings, options.scales_per_output);
}

std::string read_mask(std::string_view value, Options& options) {
  return read_choice(value, "none buffer buffer_1d buffer_2d causal_top_left causal_bottom_right",
                     options.mask);
}

/// For a switch that the library has only in the off position.
template <const std::string_view& feature>
std::string read_lacking(std::string_view value, Options& options) {
  const std::size_t position = parse_choice(value, truths);
  if (position != 0) options.lacking = feature;
  return unless_first(position, truths);
}

/// For a choice that makes no difference to the library.
template <const std::string_view& choices>
std::string read_idle(std::string_view value, Options& /*options*/) {
  parse_choice(value, choices);
  return {};
}

std::string read_post_ops(std::string_view value, Options& options) {
  options.post_ops = parse_post_ops(value);
  if (!options.post_ops.lacking.empty()) options.lacking = options.post_ops.lacking;
  return options.post_ops.text;
}

std::string read_store_mode(std::string_view value, Options& options) {
  return read_choice(value, "assign add sub mul div", options.attributes.store_mode);
}

std::string read_scratchpad(std::string_view value, Options& options) {
  return read_choice(value, "library user", options.attributes.scratchpad);
}

std::string read_deterministic(std::string_view value, Options& options) {
  return read_choice(value, truths, options.attributes.deterministic);
}

template <QuantizationList Options::* field, DataType usual_type>
std::string read_quantization(std::string_view value, Options& options) {
  options.*field = parse_quantization(value, usual_type);
  return (options.*field).text;
}

/// oneDNN's f16 mode allows tf32 too. The second field lets it convert integer weights, which primjit
/// always does.
std::string read_math_mode(std::string_view value, Options& options) {
  const auto fields = split(value, ':');
  if (fields.size() > 2) reject("expected MODE[:true]");
  read_choice(fields[0], "strict tf32|f16 bf16|any", options.attributes.math_mode);
  const bool for_integers = fields.size() == 2 && parse_choice(fields[1], truths) == 1;
  const std::string usual = lower_case(fields[0]) + (for_integers ? ":true" : "");
  return usual == "strict" ? "" : usual;
}

constexpr std::int64_t ranks = max_rank;

constexpr auto specs = std::to_array<OptionSpec>({
    {"--dir", read_direction},
    {"--prop", read_direction},
    {"--alg", read_algorithm},
    {"--direction", read_order},
    {"--activation", read_activation},
    {"--with-peephole", read_truth<&Options::peephole>},
    {"--with-projection", read_truth<&Options::projection>},
    {"--skip-nonlinear", read_lacking<linear_gates>},
    {"--mask", read_mask},
    {"--alpha", read_float<&Options::alpha>},
    {"--beta", read_float<&Options::beta>},
    {"--p", read_float<&Options::p>},
    {"--eps", read_float<&Options::epsilon>},
    {"--flags", read_flags},
    {"--axis", read_integer<&Options::axis, -ranks, ranks - 1>},
    {"--group", read_integer<&Options::group_size, 1, max_elements>},
    {"--scales", read_factors},
    {"--dt", read_types},
    {"--cfg", read_configuration},
    {"--scaling", read_scaling},
    {"--mdt", read_type<&Options::mask_type>},
    {"--sdt", read_src_types},
    {"--ddt", read_type<&Options::dst_type>},
    {"--bia-dt", read_type<&Options::bias_type>},
    {"--bia_mask", read_integer<&Options::bias_mask, 0, max_mask>},
    {"--ss_dt", read_type<&Options::scale_and_shift_type>},
    {"--tag", read_tags},
    {"--stag", read_src_tags},
    {"--qtag", read_source_tag<0>},
    {"--ktag", read_source_tag<1>},
    {"--vtag", read_source_tag<2>},
    {"--wtag", read_tag<&Options::weights_tag>},
    {"--dtag", read_tag<&Options::dst_tag>},
    {"--stat_tag", read_tag<&Options::statistics_tag>},
    {"--strides", read_strides},
    {"--mb", read_size<&Options::batch>},
    {"--l", read_size<&Options::layers>},
    {"--t", read_size<&Options::steps>},
    {"--inplace", read_truth<&Options::in_place>},
    {"--attr-post-ops", read_post_ops},
    {"--attr-store-mode", read_store_mode},
    {"--attr-scratchpad", read_scratchpad},
    {"--attr-deterministic", read_deterministic},
    {"--attr-scales", read_quantization<&Options::scales, f32>},
    {"--attr-zero-points", read_quantization<&Options::zero_points, s32>},
    {"--attr-fpmath", read_math_mode},
    {"--scale", read_idle<scale_forms>},
    {"--scaling-proj", read_idle<scalings>},
    {"--trivial-strides", read_idle<truths>},
});

}  // namespace

Options usual_options(const Driver& driver) {
  Options options{.driver = &driver};
  if (!driver.directions.empty()) read_direction(choice_name(0, driver.directions), options);
  return options;
}

std::span<const OptionSpec> option_specs() { return specs; }

std::size_t find_option(std::string_view key) {
  const auto dash = [](char c) { return c == '_' ? '-' : c; };
  for (std::size_t i = 0; i < specs.size(); ++i) {
    if (std::ranges::equal(key, specs[i].key, {}, dash, dash)) return i;
  }
  reject("unknown driver or option; see 'primjit bench --help'");
}

}  // namespace primjit::bench
