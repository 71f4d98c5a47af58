#include "tests/support/random_shapes.hpp"

#include <algorithm>

#include "tests/support/shapes.hpp"

namespace primjit::test {
namespace {

// Adds spatial dimensions to `shape.src`, with their kernels.
void add_windows(ConvolutionShape& shape, int pointwise_once_in, Draw& draw) {
  const int spatial = draw.pick({1, 2, 2, 2, 3});
  const bool pointwise = draw.one_in(pointwise_once_in);
  for (int d = 0; d < spatial; ++d) {
    const std::int64_t kernel = pointwise ? 1 : draw.pick({1, 2, 3, 3, 3, 5});
    const std::int64_t dilation = draw.pick({1, 1, 1, 2, 3});
    const std::int64_t reach = (kernel - 1) * dilation + 1;
    const std::int64_t before = draw.one_in(4) ? draw.between(-2, reach + 1) : draw.one_in(4) ? 0 : reach / 2;
    const std::int64_t after = draw.one_in(4) ? draw.between(-2, reach + 1) : before;
    shape.src.push_back(std::max(draw.extent(d + 1 == spatial ? 40 : 8), reach - before - after));
    shape.kernel.push_back(kernel);
    shape.strides.push_back(draw.pick({1, 1, 1, 2, 2, 3}));
    shape.dilation.push_back(dilation);
    shape.padding.push_back(before);
    shape.padding_end.push_back(after);
  }
}

Convolution random_convolution(Draw& draw) {
  ConvolutionShape shape;
  const bool depthwise = draw.one_in(4);
  shape.groups = depthwise ? draw.extent(140) : draw.one_in(4) ? draw.extent(9) : 0;
  const std::int64_t groups = std::max<std::int64_t>(shape.groups, 1);
  shape.outputs = groups * (depthwise ? draw.pick({1, 1, 1, 2}) : draw.extent(80 / groups));
  shape.src = {draw.between(1, 3), groups * (depthwise ? 1 : draw.extent(48 / groups))};
  add_windows(shape, 5, draw);
  return convolution(shape);
}

InnerProduct random_inner_product(Draw& draw) {
  Dims src{draw.extent(draw.one_in(10) ? 3000 : 30), draw.extent(100)};
  for (int more = draw.pick({0, 0, 1, 2, 3}); more > 0; --more) src.push_back(draw.between(1, 4));
  return inner_product(src, draw.extent(140));
}

// A large one may have few results with sums so long that threads share them.
Matmul random_matmul(bool is_large, Draw& draw) {
  Dims src;
  for (int batches = draw.pick({0, 0, 1, 2, 3}); batches > 0; --batches) src.push_back(draw.between(1, 3));
  Dims weights = src;
  const bool is_long = is_large && src.size() < 2 && draw.one_in(2);
  src.push_back(draw.extent(is_long ? 4 : 50));
  src.push_back(is_long ? draw.between(32'768, 45'000) : draw.extent(draw.one_in(10) ? 3000 : 70));
  weights.push_back(src[src.size() - 1]);
  weights.push_back(draw.extent(is_long ? 20 : 140));
  Dims dst = src;
  dst[dst.size() - 1] = weights[weights.size() - 1];
  Dims& broadcast = draw.one_in(2) ? src : weights;
  broadcast = draw.shrunk(broadcast, 2);
  return {.src = {src, f32}, .weights = {weights, f32}, .bias = {draw.shrunk(dst), f32}, .dst = {dst, f32}};
}

Gemm random_gemm(Draw& draw) {
  Gemm op{.column_major = draw.one_in(2),
          .transpose_a = draw.one_in(2),
          .transpose_b = draw.one_in(2),
          .m = draw.extent(80),
          .n = draw.extent(140),
          .k = draw.extent(draw.one_in(10) ? 3000 : 70),
          .alpha = draw.pick({1.0f, 1.0f, -2.0f, 0.3f}),
          .beta = draw.pick({0.0f, 1.0f, -0.7f}),
          .type = draw.pick({f32, f32, f32, f64, f16, bf16})};
  const auto leading = [&](std::int64_t rows, std::int64_t columns, bool transposed) {
    return draw.one_in(2) ? 0 : (transposed != op.column_major ? rows : columns) + draw.between(0, 9);
  };
  op.lda = leading(op.m, op.k, op.transpose_a);
  op.ldb = leading(op.k, op.n, op.transpose_b);
  op.ldc = leading(op.m, op.n, false);
  return op;
}

Pooling random_pooling(Draw& draw) {
  using enum PoolingAlgorithm;
  ConvolutionShape shape{.src = {draw.between(1, 3), draw.extent(140)}};
  add_windows(shape, 20, draw);
  if (draw.one_in(8)) shape = {.src = shape.src, .kernel = slice(shape.src, 2, shape.src.size())};
  return pooling(draw.pick({max, max, average, average_with_padding}), shape);
}

Resampling random_resampling(const Dims& src, Draw& draw) {
  Dims dst = src;
  const std::int64_t factor = draw.pick({0, 0, 2, 2, 3});
  for (std::size_t d = 2; d < src.size(); ++d) {
    dst[d] = factor != 0      ? src[d] * factor
             : draw.one_in(4) ? (src[d] + 1) / 2
                              : draw.between(1, 2 * src[d] + 3);
  }
  Resampling op{
      {src, f32}, {dst, f32}, draw.pick({ResamplingAlgorithm::nearest, ResamplingAlgorithm::linear})};
  if (draw.one_in(5)) std::swap(op.src, op.dst);
  return op;
}

// Rounds `size` up to a number of equal groups, and returns that.
std::int64_t split_into_groups(std::int64_t& size, Draw& draw) {
  const std::int64_t groups =
      draw.one_in(6) ? size : std::min<std::int64_t>(size, draw.pick({1, 2, 2, 3, 4, 8, 32}));
  size += (groups - size % groups) % groups;
  return groups;
}

template <class Normalization>
Normalization normalizing(Normalization op, const Dims& dims, std::size_t axis, const Dims& statistics,
                          Draw& draw) {
  op.src = op.dst = {dims, f32};
  if (!draw.one_in(4)) op.scale = tensor({dims[axis]});
  if (!draw.one_in(4)) op.shift = tensor({dims[axis]});
  if (draw.one_in(3)) op.statistics = {statistics, f32};
  op.epsilon = draw.pick({1e-5f, 1e-5f, 0.3f});
  op.given_statistics = draw.one_in(3);
  return op;
}

Binary random_binary(const Dims& dims, Draw& draw) {
  using enum BinaryAlgorithm;
  Binary op{{dims, f32},
            {dims, f32},
            {dims, f32},
            draw.pick({add, mul, select, draw.pick_from(binary_algorithms())})};
  if (draw.one_in(2)) op.algorithm = draw.pick_from(binary_algorithms());
  if (op.algorithm == select) op.condition = {draw.one_in(2) ? dims : draw.shrunk(dims), f32};
  if (draw.one_in(3)) return op;
  op.right = {draw.shrunk(dims), f32};
  if (draw.one_in(3)) {
    // Each broadcasts along dimensions that the other has.
    Dims left = dims;
    for (std::size_t back = 1; back <= op.right.rank(); ++back) {
      if (op.right.dims()[op.right.rank() - back] > 1 && draw.one_in(2)) left[dims.size() - back] = 1;
    }
    op.left = {left, f32};
  }
  if (draw.one_in(5)) std::swap(op.left, op.right);
  return op;
}

Reduction random_reduction(const Dims& dims, Draw& draw) {
  using enum ReductionAlgorithm;
  Dims kept = dims;
  kept[draw.between(0, std::ssize(dims) - 1)] = 1;
  for (std::int64_t& size : kept) size = draw.one_in(3) ? 1 : size;
  const ReductionAlgorithm any_norm = draw.pick({norm, norm_floor, norm_power, norm_power_floor});
  return {{dims, f32},
          {kept, f32},
          draw.pick({sum, sum, mean, product, min, max, any_norm, any_norm}),
          draw.pick({1.0f, 2.0f, 2.0f, 3.0f, 1.5f}),
          draw.pick({0.0f, 0.3f, 20.0f})};
}

Concat random_concat(Dims dims, Draw& draw) {
  const std::size_t axis = dims.size() > 1 && draw.one_in(2) ? 1 : draw.between(0, std::ssize(dims) - 1);
  Concat op{.axis = draw.axis(axis, dims.size())};
  const std::int64_t most = dims[axis] + 2;
  std::int64_t total = 0;
  for (int count = draw.pick({1, 2, 2, 2, 3, 5}); count > 0; --count) {
    total += dims[axis] = draw.one_in(4) ? draw.pick({8, 16, 32}) : draw.extent(most);
    op.sources.emplace_back(dims, f32);
  }
  dims[axis] = total;
  op.dst = {dims, f32};
  return op;
}

Sum random_sum(const MemoryDesc& desc, Draw& draw) {
  Sum op{std::vector(draw.pick({1, 2, 2, 3, 5, 9}), desc), desc};
  if (draw.one_in(3)) return op;
  while (op.factors.size() < op.sources.size()) op.factors.push_back(draw.pick({1.0f, -1.0f, 0.5f, 0.3f}));
  return op;
}

// A large one has sequences enough for threads to share them.
Rnn random_rnn(bool is_large, Draw& draw) {
  using enum EltwiseAlgorithm;
  const std::int64_t layers = draw.pick({1, 1, 1, 2, 3});
  RnnShape shape{.algorithm = static_cast<RnnAlgorithm>(draw.between(0, 3)),
                 .order = static_cast<RnnOrder>(draw.between(0, 3)),
                 .layers = layers,
                 .steps = draw.between(1, 5),
                 .batch = is_large ? draw.between(8, 40) : draw.extent(9),
                 .units = draw.extent(70),
                 .inputs = layers == 1 ? draw.extent(40) : 0};
  // The rarer options go by the sizes, which are random.
  shape.peephole = shape.algorithm == RnnAlgorithm::lstm && shape.units % 2 == 0;
  if (shape.algorithm == RnnAlgorithm::lstm && shape.batch % 2 == 0)
    shape.projected = shape.units * shape.steps / 3;
  Rnn op = rnn(shape);
  op.accumulate = shape.steps % 2 == 0;
  if (op.algorithm == RnnAlgorithm::vanilla) op.activation = draw.pick({tanh, logistic, relu});
  for (MemoryDesc* optional : {&op.bias, &op.src_state, &op.src_cell, &op.dst_state, &op.dst_cell}) {
    if (draw.one_in(3)) *optional = {};
  }
  return op;
}

Attention random_attention(Draw& draw) {
  AttentionShape shape{.queries = draw.extent(draw.one_in(5) ? 300 : 40),
                       .keys = draw.extent(draw.one_in(5) ? 1200 : 90),
                       .key_size = draw.extent(80),
                       .value_size = draw.one_in(2) ? 0 : draw.extent(80),
                       .causal = static_cast<CausalMask>(draw.between(0, 2))};
  for (int more = draw.pick({0, 1, 2, 2, 2, 3}); more > 0; --more) {
    const std::int64_t shared = draw.between(1, 2);
    shape.shared_heads.push_back(shared);
    shape.heads.push_back(shared * draw.pick({1, 1, 2, 3}));
  }
  Attention op = attention(shape);
  op.scale = draw.pick({0.0f, 0.0f, 0.125f, -0.3f});
  Dims scores = op.src.dims();
  scores[scores.size() - 1] = shape.keys;
  if (draw.one_in(2)) op.mask = {draw.shrunk(scores, draw.between(0, 2)), f32};
  return op;
}

}  // namespace

Convolution random_3x3_convolution(Draw& draw) {
  ConvolutionShape shape{.src = {draw.between(1, 2), 7 + draw.extent(64)},
                         .outputs = 7 + draw.extent(140),
                         .kernel = {3, 3},
                         .groups = draw.between(0, 1)};
  for (int d = 0; d < 2; ++d) {
    shape.padding.push_back(draw.between(0, 2));
    shape.padding_end.push_back(draw.between(0, 2));
    shape.src.push_back(std::max(draw.extent(30), 3 - shape.padding[d] - shape.padding_end[d]));
  }
  Convolution op = convolution(shape);
  op.algorithm = ConvolutionAlgorithm::automatic;
  return op;
}

Operation random_shape(PrimitiveKind kind, std::int64_t elements, Draw& draw) {
  Dims dims = draw.shape(draw.pick({1, 2, 2, 3, 3, 4, 4, 4, 5, 6}), elements);
  Dims image = draw.shape(draw.pick({2, 3, 4, 4, 4, 5}), elements);
  const MemoryDesc desc(dims, f32);
  const std::size_t axis =
      draw.one_in(3) ? draw.between(0, std::ssize(dims) - 1) : std::ranges::max_element(dims) - dims.begin();
  const bool is_large = elements >= large_elements;
  switch (kind) {
    case PrimitiveKind::convolution:
      return draw.one_in(3) ? random_3x3_convolution(draw) : random_convolution(draw);
    case PrimitiveKind::deconvolution: return transposed(random_convolution(draw));
    case PrimitiveKind::inner_product: return random_inner_product(draw);
    case PrimitiveKind::matmul: return random_matmul(is_large, draw);
    case PrimitiveKind::gemm: return random_gemm(draw);
    case PrimitiveKind::reorder: return Reorder{desc, desc};
    case PrimitiveKind::eltwise: {
      const EltwisePostOp function = draw.pick_from(eltwise_functions());
      return Eltwise{desc, desc, function.algorithm, function.alpha, function.beta};
    }
    case PrimitiveKind::softmax: return Softmax{desc, desc, draw.axis(axis, dims.size()), draw.one_in(3)};
    case PrimitiveKind::pooling: return random_pooling(draw);
    case PrimitiveKind::lrn:
      return Lrn{
          {image, f32},
          {image, f32},
          image.size() > 2 && draw.one_in(3) ? LrnAlgorithm::within_channel : LrnAlgorithm::across_channels,
          draw.pick({1, 2, 3, 3, 4, 5, 5}),
          draw.pick({1e-4f, 0.3f, 2.0f}),
          draw.pick({0.75f, 0.75f, 0.5f, 1.0f, 1.3f}),
          draw.pick({1.0f, 2.0f})};
    case PrimitiveKind::batch_normalization:
      return normalizing(BatchNormalization{.relu = draw.one_in(3)}, image, 1, {image[1]}, draw);
    case PrimitiveKind::layer_normalization:
      return normalizing(LayerNormalization{.rms = draw.one_in(3)}, dims, dims.size() - 1,
                         slice(dims, 0, dims.size() - 1), draw);
    case PrimitiveKind::group_normalization: {
      const std::int64_t groups = split_into_groups(image[1], draw);
      return normalizing(GroupNormalization{.groups = groups}, image, 1, {image[0], groups}, draw);
    }
    case PrimitiveKind::shuffle: {
      const std::int64_t groups = split_into_groups(dims[axis], draw);
      return Shuffle{{dims, f32}, {dims, f32}, draw.axis(axis, dims.size()), groups};
    }
    case PrimitiveKind::prelu: return Prelu{desc, {draw.shrunk(dims), f32}, desc};
    case PrimitiveKind::resampling:
      return random_resampling(draw.shape(draw.pick({3, 4, 4, 5}), elements / 4), draw);
    case PrimitiveKind::binary: return random_binary(dims, draw);
    case PrimitiveKind::reduction: return random_reduction(dims, draw);
    case PrimitiveKind::concat: return random_concat(dims, draw);
    case PrimitiveKind::rnn: return random_rnn(is_large, draw);
    case PrimitiveKind::attention: return random_attention(draw);
    case PrimitiveKind::sum: break;
  }
  return random_sum(desc, draw);
}

}  // namespace primjit::test
