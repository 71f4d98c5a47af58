#include "bench/problem/builders.hpp"
#include "bench/problem/shapes.hpp"
#include "bench/problem/tensors.hpp"
#include "bench/problem/text.hpp"

#include <type_traits>

namespace primjit::bench {
namespace {

/// Each element of dst sums `products` products.
Request counted(Request request, double products, const MemoryDesc& dst) {
  request.products_per_output = products;
  request.flops = 2 * products * product_of(dst.dims());
  return request;
}

/// A product keeps nothing for its backward passes, so it has one forward pass.
Direction pass_of(const Options& options) {
  return options.direction == Direction::forward_training ? Direction::forward : options.direction;
}

MemoryDesc channel_bias(std::int64_t channels, const Options& options) {
  if (options.bias_type != undef) return {{channels}, options.bias_type};
  if (!options.direction_has_bias) return {};
  return {{channels}, has_infinity(options.weights_type) ? options.weights_type : f32};
}

/// With one group the weights may have a dimension for it or not, so the tag or strides decide.
MemoryDesc convolution_weights(Tensors& tensors, const KeyedShape& shape, const Dims& per_group) {
  if (!shape.has("g")) return tensors.weights(per_group);
  try {
    return tensors.weights(joined({shape.required("g")}, per_group));
  } catch (const Error&) {
    if (shape.required("g") != 1) throw;
    return tensors.weights(per_group);
  }
}

template <class Kind> Built build_filter(std::string_view text, const Options& options) {
  constexpr bool transposed = std::is_same_v<Kind, Deconvolution>;
  const KeyedShape shape(text, "g mb ic id ih iw oc od oh ow kd kh kw sd sh sw pd ph pw dd dh dw");
  const std::int64_t batch = shape.batch(options.batch);
  const std::int64_t groups = shape.value_or("g", 1);
  const std::int64_t inputs = shape.required("ic");
  const std::int64_t outputs = shape.required("oc");
  if (groups == 0 || inputs % groups != 0 || outputs % groups != 0) {
    reject("g{} must divide ic{} and oc{}", groups, inputs, outputs);
  }
  const Windows windows = windows_of(shape, transposed);

  Tensors tensors(options, 1, "any");
  const Dims summed = joined({inputs / groups}, windows.kernel);
  const Kind filter{
      .src = tensors.src(joined({batch, inputs}, windows.input)),
      .weights = convolution_weights(tensors, shape, joined({outputs / groups}, summed)),
      .bias = channel_bias(outputs, options),
      .dst = tensors.dst(joined({batch, outputs}, windows.output)),
      .strides = windows.strides,
      .dilation = windows.dilation,
      .padding = windows.padding,
      .padding_end = windows.padding_end,
      .algorithm = options.algorithm == 0 ? ConvolutionAlgorithm::direct : ConvolutionAlgorithm::automatic,
      .direction = pass_of(options)};
  double products = product_of(summed);
  if (transposed) products *= product_of(windows.input) / std::max(product_of(windows.output), 1.0);
  const std::string group_text = filter.weights.rank() > filter.src.rank() ? fmt::format("g{}", groups) : "";
  return {counted(tensors.request(filter), products, filter.dst),
          fmt::format("{}mb{}ic{}{}", group_text, batch, inputs,
                      windows_text(windows, fmt::format("oc{}", outputs)))};
}

Dims matmul_result(const Dims& src, const Dims& weights) {
  const std::size_t rank = src.size();
  if (rank < 2 || weights.size() != rank)
    reject("src and weights need the same number of dimensions, at least 2");
  if (src[rank - 1] != weights[rank - 2]) {
    reject("src has {} columns, but weights have {} rows", src[rank - 1], weights[rank - 2]);
  }
  Dims dst = src;
  dst[rank - 1] = weights[rank - 1];
  for (std::size_t i = 0; i + 2 < rank; ++i) dst[i] = broadcast(src[i], weights[i]);
  return dst;
}

}  // namespace

Built build_convolution(std::string_view text, const Options& options) {
  return build_filter<Convolution>(text, options);
}

Built build_deconvolution(std::string_view text, const Options& options) {
  return build_filter<Deconvolution>(text, options);
}

Built build_inner_product(std::string_view text, const Options& options) {
  const KeyedShape shape(text, "mb ic id ih iw oc");
  const Dims src = shape.image(options.batch);
  Dims weights = src;
  weights[0] = shape.required("oc");

  Tensors tensors(options, 1, "any");
  const InnerProduct product{.src = tensors.src(src),
                             .weights = tensors.weights(weights),
                             .bias = channel_bias(weights[0], options),
                             .dst = tensors.dst({src[0], weights[0]}),
                             .direction = pass_of(options)};
  return {counted(tensors.request(product), product_of(masked_dims(src, max_mask - 1)), product.dst),
          fmt::format("{}oc{}", image_text(src), weights[0])};
}

Built build_matmul(std::string_view text, const Options& options) {
  const std::vector<Dims> parts = parse_dims_list(text, 2, 3, "a matmul as MxK:KxN, like 128x768:768x3072");
  const Dims dst = matmul_result(parts[0], parts[1]);
  if (parts.size() == 3 && parts[2] != dst)
    reject("the product is {}, not {}", to_string(dst), to_string(parts[2]));

  Tensors tensors(options, 1, "any");
  Matmul matmul{.src = tensors.src(parts[0]), .weights = tensors.weights(parts[1]), .dst = tensors.dst(dst)};
  if (options.bias_type != undef) matmul.bias = {masked_dims(dst, options.bias_mask), options.bias_type};
  return {counted(tensors.request(matmul), static_cast<double>(parts[0][dst.size() - 1]), matmul.dst),
          dims_list_text({parts[0], parts[1]})};
}

}  // namespace primjit::bench
