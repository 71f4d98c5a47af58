#include "bench/problem/tensors.hpp"

#include "bench/problem/text.hpp"

namespace primjit::bench {

Tensors::Tensors(const Options& options, std::size_t sources, std::string_view usual_src_tag,
                 std::string_view usual_tag)
    : options_(options),
      count_(sources + (options.driver->has_weights() ? 2 : 1)),
      usual_src_tag_(usual_src_tag),
      usual_tag_(usual_tag) {
  if (sources > max_sources) reject("{} sources are more than the limit of {}", sources, max_sources);
  require_one_for_each("--sdt", options.src_types.size(), sources);
  require_one_for_each("--stag", options.src_tags.size(), sources);
  if (!options.strides.empty() && options.strides.size() != count_) {
    reject("--strides needs {} parts, any of which may be empty: the inputs and then dst", count_);
  }
}

MemoryDesc Tensors::src(const Dims& dims, std::size_t index) {
  return source_as(src_arg(static_cast<int>(index)), dims, index);
}

MemoryDesc Tensors::source_as(Arg arg, const Dims& dims, std::size_t index, std::string_view key) {
  return make(arg, index, key, for_source(options_.src_tags, index), dims,
              for_source(options_.src_types, index));
}

MemoryDesc Tensors::weights(const Dims& dims) {
  return make(Arg::weights, 1, "--wtag", options_.weights_tag, dims, options_.weights_type);
}

MemoryDesc Tensors::dst(const Dims& dims) {
  const bool has_own_type = options_.driver->takes("--dt") || options_.driver->takes("--ddt");
  return make(Arg::dst, count_ - 1, "--dtag", options_.dst_tag, dims,
              has_own_type ? options_.dst_type : options_.src_types[0]);
}

MemoryDesc Tensors::make(Arg arg, std::size_t position, std::string_view key, std::string_view tag,
                         const Dims& dims, DataType type) {
  if (!options_.driver->takes(key)) key = "--tag";
  const bool strided = !options_.strides.empty() && !options_.strides[position].empty();
  if (strided && !tag.empty() && tag != "any")
    reject("{}={} and --strides describe the same tensor", key, tag);
  const std::string_view usual = arg == Arg::src ? usual_src_tag_ : usual_tag_;
  try {
    return made_[arg] = strided ? MemoryDesc::strided(dims, type, options_.strides[position])
                                : tagged_desc(dims, type, tag.empty() ? usual : tag);
  } catch (const Error& error) {
    if (!strided && tag.empty()) throw;
    reject("{}: {}", strided ? "--strides" : key, error.what());
  }
}

Policies Tensors::policies(const Operation& operation, Arg arg) const {
  if (!made_.contains(arg)) reject("--{} has no {} to quantize", options_.driver->name, to_string(arg));
  const std::size_t rank = made_.at(arg).rank();
  const std::int64_t all = (std::int64_t{1} << rank) - 1;
  if (std::holds_alternative<Rnn>(operation) && arg == Arg::weights)
    return {rnn_output_mask, rnn_output_mask | 4, all};
  if (std::holds_alternative<Rnn>(operation) || std::holds_alternative<Attention>(operation) ||
      std::holds_alternative<Matmul>(operation) || std::holds_alternative<LayerNormalization>(operation)) {
    return {all & ~(all >> 1), all & ~(all >> 2), all};
  }
  if (arg != Arg::weights || std::holds_alternative<Prelu>(operation)) return {.per_tensor = all};
  const bool has_groups = rank > made_.at(Arg::src).rank();
  return {has_groups ? 3 : 1, has_groups ? 6 : 3, all};
}

Request Tensors::request(const Operation& operation) const {
  Request request{.operation = operation, .attributes = options_.attributes, .in_place = options_.in_place};
  request.attributes.post_ops =
      resolve_post_ops(options_.post_ops, made_.at(Arg::dst),
                       options_.dst_tag.empty() ? "any" : options_.dst_tag, policies(operation, Arg::dst));
  const auto resolved = [&](const QuantizationList& list, Arg (*values_arg)(Arg)) {
    std::vector<Quantization> layouts;
    for (const MaskedQuantization& entry : list.entries) {
      Quantization& layout = layouts.emplace_back(entry.layout);
      layout.mask = static_cast<int>(resolve_mask(entry.mask, policies(operation, layout.tensor)));
      if (entry.value) request.constants[values_arg(layout.tensor)] = *entry.value;
    }
    return layouts;
  };
  request.attributes.scales = resolved(options_.scales, scales_arg);
  request.attributes.zero_points = resolved(options_.zero_points, zero_points_arg);
  return request;
}

void require_one_for_each(std::string_view key, std::size_t values, std::size_t sources) {
  if (values != 1 && values != sources)
    reject("{} has {} values; expected one, or one for each source ({})", key, values, sources);
}

std::size_t axis_of(const Options& options, const Dims& dims) {
  const auto rank = static_cast<std::int64_t>(dims.size());
  if (options.axis < -rank || options.axis >= rank)
    reject("--axis={} needs more than {} dimensions", options.axis, rank);
  return static_cast<std::size_t>((options.axis + rank) % rank);
}

}  // namespace primjit::bench
