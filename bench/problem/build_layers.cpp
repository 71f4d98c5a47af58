#include "bench/problem/builders.hpp"
#include "bench/problem/shapes.hpp"
#include "bench/problem/tensors.hpp"
#include "bench/problem/text.hpp"

namespace primjit::bench {
namespace {

// benchdnn's defaults, which are exact in every floating-point type.
constexpr float usual_epsilon = 0x1p-4F;
constexpr float usual_lrn_alpha = 0x1p-13F;

/// Completes `layer` with its direction, src and dst.
template <class Layer>
Request request_for(Layer layer, const Options& options, const Dims& src, const Dims& dst) {
  Tensors tensors(options);
  layer.src = tensors.src(src);
  layer.dst = tensors.dst(dst);
  layer.direction = options.direction;
  if constexpr (requires { layer.algorithm; })
    layer.algorithm = static_cast<decltype(layer.algorithm)>(options.algorithm);
  return tensors.request(layer);
}

template <class Layer>
Request normalizing(Layer layer, const Options& options, const Dims& dims, std::int64_t channels) {
  if (options.has_flag('C')) layer.scale = {{channels}, options.scale_and_shift_type};
  if (options.has_flag('H')) layer.shift = {{channels}, options.scale_and_shift_type};
  layer.given_statistics = options.has_flag('G');
  return request_for(layer, options, dims, dims);
}

Dims batched_dims(std::string_view text, const Options& options) {
  Dims dims = parse_dims(text);
  if (options.batch != 0) dims[0] = options.batch;
  return dims;
}

std::string unless_usual(std::string_view key, float value, float usual) {
  return value == usual ? "" : fmt::format("{}{}", key, value);
}

}  // namespace

Built build_eltwise(std::string_view text, const Options& options) {
  const Dims dims = batched_dims(text, options);
  const Eltwise eltwise{
      .alpha = options.alpha.value_or(0), .beta = options.beta.value_or(0), .from_dst = options.from_dst};
  return {request_for(eltwise, options, dims, dims), to_string(dims)};
}

Built build_prelu(std::string_view text, const Options& options) {
  const std::vector<Dims> parts =
      of_one_rank(parse_dims_list(text, 2, 2, "a prelu as SRC:WEIGHTS, like 2x8x5:1x8x1"));
  require_ones_or_equal(parts[1], parts[0]);
  Tensors tensors(options, 2);
  const Prelu prelu{.src = tensors.src(parts[0]),
                    .weights = tensors.source_as(Arg::weights, parts[1], 1),
                    .dst = tensors.dst(parts[0]),
                    .direction = options.direction};
  return {tensors.request(prelu), dims_list_text(parts)};
}

Built build_softmax(std::string_view text, const Options& options) {
  const Dims dims = batched_dims(text, options);
  const Softmax softmax{.axis = static_cast<int>(axis_of(options, dims)),
                        .logarithm = options.algorithm == 1};
  return {request_for(softmax, options, dims, dims), to_string(dims)};
}

Built build_pooling(std::string_view text, const Options& options) {
  const KeyedShape shape(text, "mb ic id ih iw od oh ow kd kh kw sd sh sw pd ph pw dd dh dw");
  const Dims front = {shape.batch(options.batch), shape.required("ic")};
  const Windows windows = windows_of(shape, false);
  const Pooling pooling{.kernel = windows.kernel,
                        .strides = windows.strides,
                        .dilation = windows.dilation,
                        .padding = windows.padding,
                        .padding_end = windows.padding_end};
  return {request_for(pooling, options, joined(front, windows.input), joined(front, windows.output)),
          image_text(front) + windows_text(windows, "")};
}

Built build_lrn(std::string_view text, const Options& options) {
  const KeyedShape shape(text, "mb ic id ih iw ls", "alpha beta k");
  const Dims dims = shape.image(options.batch);
  const Lrn usual{.alpha = usual_lrn_alpha};
  const Lrn lrn{.size = shape.value_or("ls", usual.size),
                .alpha = shape.float_or("alpha", usual.alpha),
                .beta = shape.float_or("beta", usual.beta),
                .k = shape.float_or("k", usual.k)};
  return {
      request_for(lrn, options, dims, dims),
      fmt::format("{}ls{}{}{}{}", image_text(dims), lrn.size, unless_usual("alpha", lrn.alpha, usual.alpha),
                  unless_usual("beta", lrn.beta, usual.beta), unless_usual("k", lrn.k, usual.k))};
}

Built build_resampling(std::string_view text, const Options& options) {
  const KeyedShape shape(text, "mb ic id ih iw od oh ow");
  const Dims front = {shape.batch(options.batch), shape.required("ic")};
  const Dims input = shape.spatial('i');
  const Dims output = shape.spatial('o');
  if (input.empty()) reject("the input size (id, ih or iw) and the output size (od, oh or ow) are missing");
  const bool alike = is_uniform(input) && is_uniform(output);
  return {request_for(Resampling{}, options, joined(front, input), joined(front, output)),
          image_text(front) + spatial_text('i', input, alike) + spatial_text('o', output, alike)};
}

/// benchdnn gives the size of a group, and the library takes their number.
Built build_shuffle(std::string_view text, const Options& options) {
  const Dims dims = parse_dims(text);
  const std::size_t axis = axis_of(options, dims);
  if (dims[axis] % options.group_size != 0)
    reject("--group={} must divide {}, the size of axis {}", options.group_size, dims[axis], axis);
  const Shuffle shuffle{.axis = static_cast<int>(axis),
                        .groups = std::max<std::int64_t>(dims[axis] / options.group_size, 1)};
  return {request_for(shuffle, options, dims, dims), to_string(dims)};
}

Built build_batch_normalization(std::string_view text, const Options& options) {
  const KeyedShape shape(text, "mb ic id ih iw", "eps");
  const Dims dims = shape.image(options.batch);
  const BatchNormalization layer{.epsilon = shape.float_or("eps", usual_epsilon),
                                 .relu = options.has_flag('R')};
  return {normalizing(layer, options, dims, dims[1]),
          image_text(dims) + unless_usual("eps", layer.epsilon, usual_epsilon)};
}

Built build_layer_normalization(std::string_view text, const Options& options) {
  const Dims dims = parse_dims(text);
  const Dims rows(std::span(dims.begin(), dims.size() - 1));
  LayerNormalization layer{.epsilon = options.epsilon.value_or(usual_epsilon), .rms = options.has_flag('M')};
  if (!options.statistics_tag.empty())
    layer.statistics = tagged_desc(rows, options.src_types[0] == f64 ? f64 : f32, options.statistics_tag);
  return {normalizing(layer, options, dims, dims[rows.size()]), to_string(dims)};
}

Built build_group_normalization(std::string_view text, const Options& options) {
  const KeyedShape shape(text, "g mb ic id ih iw", "eps");
  const Dims dims = shape.image(options.batch);
  const GroupNormalization layer{.epsilon = shape.float_or("eps", usual_epsilon),
                                 .groups = shape.required("g")};
  if (layer.groups == 0 || dims[1] % layer.groups != 0) reject("g{} must divide ic{}", layer.groups, dims[1]);
  return {normalizing(layer, options, dims, dims[1]),
          fmt::format("g{}{}{}", layer.groups, image_text(dims),
                      unless_usual("eps", layer.epsilon, usual_epsilon))};
}

}  // namespace primjit::bench
