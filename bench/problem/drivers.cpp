#include "bench/problem/drivers.hpp"

#include "bench/problem/shapes.hpp"
#include "bench/problem/text.hpp"

#include <algorithm>
#include <array>

namespace primjit::bench {
namespace {

/// Lays out a driver's tensors by their tags or strides.
class Tensors {
 public:
  Tensors(const Options& options, bool has_weights)
      : options_(options), count_(has_weights ? 3 : 2), default_tag_(has_weights ? "any" : "abx") {
    if (!options.strides.empty() && options.strides.size() != count_) {
      reject("--strides needs {}, any of which may be empty", has_weights ? "SRC:WEIGHTS:DST" : "SRC:DST");
    }
  }

  MemoryDesc src(const Dims& dims) const {
    return make(0, "--stag", options_.src_tag, dims, options_.src_type);
  }
  MemoryDesc weights(const Dims& dims) const {
    return make(1, "--wtag", options_.weights_tag, dims, options_.weights_type);
  }
  MemoryDesc dst(const Dims& dims) const {
    return make(count_ - 1, "--dtag", options_.dst_tag, dims, options_.dst_type);
  }

 private:
  MemoryDesc make(std::size_t position, std::string_view key, std::string_view tag, const Dims& dims,
                  DataType type) const {
    const bool strided = !options_.strides.empty() && !options_.strides[position].empty();
    if (strided && !tag.empty() && tag != "any")
      reject("{}={} and --strides describe the same tensor", key, tag);
    try {
      if (strided) return MemoryDesc::strided(dims, type, options_.strides[position]);
      return tagged_desc(dims, type, tag.empty() ? default_tag_ : tag);
    } catch (const Error& error) {
      if (!strided && tag.empty()) throw;
      reject("{}: {}", strided ? "--strides" : key, error.what());
    }
  }

  const Options& options_;
  std::size_t count_;
  std::string_view default_tag_;
};

Dims joined(Dims front, const Dims& back) {
  for (const std::int64_t value : back) front.push_back(value);
  return front;
}

double product_of(const Dims& dims) {
  double product = 1;
  for (const std::int64_t value : dims) product *= static_cast<double>(value);
  return product;
}

bool all_are(const Dims& values, std::int64_t expected) {
  return std::ranges::all_of(values, [&](std::int64_t value) { return value == expected; });
}

std::int64_t batch_of(const KeyedShape& shape, const Options& options) {
  return options.batch != 0 ? options.batch : shape.value_or("mb", 2);
}

MemoryDesc channel_bias(std::int64_t channels, const Options& options) {
  if (options.bias_type != undef) return {{channels}, options.bias_type};
  if (!options.direction_has_bias) return {};
  return {{channels}, has_infinity(options.weights_type) ? options.weights_type : f32};
}

/// `summed` are the dimensions that the operation sums over, if any.
template <class Kind>
Request request_for(const Kind& operation, const Options& options, const Dims& summed,
                    std::size_t channel_dim = 1) {
  Request request{.operation = operation, .attributes = options.attributes};
  const std::string_view dst_tag = options.dst_tag.empty() ? "any" : std::string_view(options.dst_tag);
  request.attributes.post_ops = resolve_post_ops(options.post_ops, operation.dst, dst_tag, channel_dim);
  request.products_per_output = summed.empty() ? 0 : product_of(summed);
  request.flops = 2 * request.products_per_output * product_of(operation.dst.dims());
  return request;
}

/// With one group the weights may have a dimension for it or not, so the tag or strides decide.
MemoryDesc convolution_weights(const Tensors& tensors, const KeyedShape& shape, const Dims& per_group) {
  if (!shape.has("g")) return tensors.weights(per_group);
  try {
    return tensors.weights(joined({shape.required("g")}, per_group));
  } catch (const Error&) {
    if (shape.required("g") != 1) throw;
    return tensors.weights(per_group);
  }
}

Built build_convolution(std::string_view text, const Options& options) {
  const KeyedShape shape(text, "g mb ic id ih iw oc od oh ow kd kh kw sd sh sw pd ph pw dd dh dw");
  const std::int64_t batch = batch_of(shape, options);
  const std::int64_t groups = shape.value_or("g", 1);
  const std::int64_t inputs = shape.required("ic");
  const std::int64_t outputs = shape.required("oc");
  if (groups == 0 || inputs % groups != 0 || outputs % groups != 0) {
    reject("g{} must divide ic{} and oc{}", groups, inputs, outputs);
  }
  const std::vector<Window> windows = windows_of(shape);
  const auto each = [&](std::int64_t Window::* field, std::int64_t offset = 0) {
    Dims values;
    for (const Window& window : windows) values.push_back(window.*field + offset);
    return values;
  };

  const Tensors tensors(options, true);
  const Dims summed = joined({inputs / groups}, each(&Window::kernel));
  const Convolution convolution{
      .src = tensors.src(joined({batch, inputs}, each(&Window::input))),
      .weights = convolution_weights(tensors, shape, joined({outputs / groups}, summed)),
      .bias = channel_bias(outputs, options),
      .dst = tensors.dst(joined({batch, outputs}, each(&Window::output))),
      .strides = each(&Window::stride),
      .dilation = each(&Window::dilation),
      .padding = each(&Window::padding),
      .padding_end = each(&Window::padding_end),
      .algorithm = options.algorithm};

  const bool alike = std::ranges::count(windows, windows[0]) == std::ssize(windows);
  std::string usual = convolution.weights.rank() > convolution.src.rank() ? fmt::format("g{}", groups) : "";
  usual += fmt::format("mb{}ic{}{}oc{}{}{}", batch, inputs, spatial_text('i', each(&Window::input), alike),
                       outputs, spatial_text('o', each(&Window::output), alike),
                       spatial_text('k', each(&Window::kernel), alike));
  if (!all_are(convolution.strides, 1)) usual += spatial_text('s', convolution.strides, alike);
  usual += spatial_text('p', convolution.padding, alike);
  if (!all_are(convolution.dilation, 1)) usual += spatial_text('d', each(&Window::dilation, -1), alike);
  return {request_for(convolution, options, summed), usual};
}

Built build_inner_product(std::string_view text, const Options& options) {
  const KeyedShape shape(text, "mb ic id ih iw oc");
  const std::int64_t batch = batch_of(shape, options);
  const std::int64_t outputs = shape.required("oc");
  Dims spatial;
  for (const char letter : shape.spatial_letters())
    spatial.push_back(shape.required(std::string{'i', letter}));
  const Dims summed = joined({shape.required("ic")}, spatial);

  const Tensors tensors(options, true);
  const InnerProduct product{.src = tensors.src(joined({batch}, summed)),
                             .weights = tensors.weights(joined({outputs}, summed)),
                             .bias = channel_bias(outputs, options),
                             .dst = tensors.dst({batch, outputs})};
  return {request_for(product, options, summed),
          fmt::format("mb{}ic{}{}oc{}", batch, summed[0],
                      spatial_text('i', spatial, all_are(spatial, spatial[0])), outputs)};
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
  for (std::size_t i = 0; i + 2 < rank; ++i) {
    if (src[i] == 1) dst[i] = weights[i];
    if (weights[i] != 1 && weights[i] != dst[i])
      reject("batches of {} and {} do not broadcast", src[i], weights[i]);
  }
  return dst;
}

Built build_matmul(std::string_view text, const Options& options) {
  const auto parts = split(text, ':');
  if (parts.size() != 2 && parts.size() != 3) reject("expected a matmul as MxK:KxN, like 128x768:768x3072");
  const Dims src = parse_dims(parts[0]);
  const Dims weights = parse_dims(parts[1]);
  const Dims dst = matmul_result(src, weights);
  if (parts.size() == 3 && parse_dims(parts[2]) != dst)
    reject("the product is {}, not {}", to_string(dst), parts[2]);

  const Tensors tensors(options, true);
  Matmul matmul{.src = tensors.src(src), .weights = tensors.weights(weights), .dst = tensors.dst(dst)};
  if (options.bias_type != undef) matmul.bias = {masked_dims(dst, options.bias_mask), options.bias_type};
  const std::size_t last = dst.size() - 1;
  return {request_for(matmul, options, {src[last]}, last), to_string(src) + ':' + to_string(weights)};
}

Built build_reorder(std::string_view text, const Options& options) {
  const Dims dims = parse_dims(text);
  const Tensors tensors(options, false);
  return {request_for(Reorder{.src = tensors.src(dims), .dst = tensors.dst(dims)}, options, {}),
          to_string(dims)};
}

constexpr auto drivers = std::to_array<Driver>({
    {"conv", build_convolution},
    {"ip", build_inner_product},
    {"matmul", build_matmul},
    {"reorder", build_reorder},
    {"deconv"},
    {"pool"},
    {"softmax"},
    {"eltwise"},
    {"binary"},
    {"reduction"},
    {"concat"},
    {"sum"},
    {"shuffle"},
    {"lrn"},
    {"bnorm"},
    {"lnorm"},
    {"gnorm"},
    {"prelu"},
    {"resampling"},
    {"rnn"},
    {"sdpa"},
});

}  // namespace

const Driver* find_driver(std::string_view word) {
  for (const Driver& driver : drivers) {
    if (word.starts_with("--") && word.substr(2) == driver.name) return &driver;
  }
  return nullptr;
}

}  // namespace primjit::bench
