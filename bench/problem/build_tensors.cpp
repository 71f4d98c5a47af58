#include "bench/problem/builders.hpp"
#include "bench/problem/shapes.hpp"
#include "bench/problem/tensors.hpp"
#include "bench/problem/text.hpp"

#include <algorithm>

namespace primjit::bench {
namespace {

/// Unlike other drivers' second sources, those of a concat or a sum are row-major by default.
Options with_plain_sources(Options options) {
  std::ranges::replace(options.src_tags, std::string(), std::string("abx"));
  return options;
}

}  // namespace

Built build_binary(std::string_view text, const Options& options) {
  const std::vector<Dims> parts =
      of_one_rank(parse_dims_list(text, 2, 2, "two operands, like 128x768:1x768"));
  Dims dims = parts[0];
  for (std::size_t i = 0; i < dims.size(); ++i) dims[i] = broadcast(parts[0][i], parts[1][i]);
  Tensors tensors(options, 2);
  Binary binary{.left = tensors.src(parts[0]),
                .right = tensors.src(parts[1], 1),
                .dst = tensors.dst(dims),
                .algorithm = static_cast<BinaryAlgorithm>(options.algorithm)};
  if (binary.algorithm == BinaryAlgorithm::select)
    binary.condition = tagged_desc(dims, s8, options.src_tags[0].empty() ? "abx" : options.src_tags[0]);
  return {tensors.request(binary), dims_list_text(parts)};
}

Built build_reduction(std::string_view text, const Options& options) {
  const std::vector<Dims> parts =
      of_one_rank(parse_dims_list(text, 2, 2, "a reduction as SRC:DST, like 128x768:128x1"));
  require_ones_or_equal(parts[1], parts[0]);
  Tensors tensors(options);
  const Reduction reduction{.src = tensors.src(parts[0]),
                            .dst = tensors.dst(parts[1]),
                            .algorithm = static_cast<ReductionAlgorithm>(options.algorithm),
                            .p = options.p.value_or(1),
                            .epsilon = options.epsilon.value_or(0)};
  return {tensors.request(reduction), dims_list_text(parts)};
}

Built build_reorder(std::string_view text, const Options& options) {
  const Dims dims = parse_dims(text);
  Tensors tensors(options, 1, "abx", "abx");
  return {tensors.request(Reorder{.src = tensors.src(dims), .dst = tensors.dst(dims)}), to_string(dims)};
}

Built build_concat(std::string_view text, const Options& options) {
  const std::vector<Dims> parts =
      parse_dims_list(text, 1, max_sources, fmt::format("up to {} sources, like 2x8x5:2x3x5", max_sources));
  const std::size_t axis = axis_of(options, parts[0]);
  const std::int64_t others = max_mask & ~(std::int64_t{1} << axis);
  const Options plain = with_plain_sources(options);
  Tensors tensors(plain, parts.size());
  Concat concat{.axis = static_cast<int>(axis)};
  Dims dims = parts[0];
  dims[axis] = 0;
  for (const Dims& part : parts) {
    if (masked_dims(part, others) != masked_dims(dims, others))
      reject("{} and {} may differ only along axis {}", to_string(parts[0]), to_string(part), axis);
    concat.sources.push_back(tensors.src(part, concat.sources.size()));
    dims[axis] += part[axis];
    if (dims[axis] > max_elements) reject("axis {} would exceed {}", axis, max_elements);
  }
  concat.dst = tensors.dst(dims);
  return {tensors.request(concat), dims_list_text(parts)};
}

Built build_sum(std::string_view text, const Options& options) {
  const Dims dims = parse_dims(text);
  const std::size_t count =
      std::max({std::size_t{2}, options.src_types.size(), options.src_tags.size(), options.factors.size()});
  require_one_for_each("--scales", options.factors.size(), count);
  const Options plain = with_plain_sources(options);
  Tensors tensors(plain, count);
  Sum sum{.dst = tensors.dst(dims)};
  for (std::size_t i = 0; i < count; ++i) {
    sum.sources.push_back(tensors.src(dims, i));
    sum.factors.push_back(for_source(options.factors, i));
  }
  return {tensors.request(sum), to_string(dims)};
}

}  // namespace primjit::bench
