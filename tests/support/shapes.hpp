#pragma once

#include <primjit/attributes.hpp>
#include <primjit/operations.hpp>

#include <string>
#include <vector>

// Short ways to state problems, which are in f32 unless in_types changes that.
namespace primjit::test {

MemoryDesc tensor(const Dims& dims, std::string_view tag = "ax");
// A window of a tensor that reaches `before` and `after` elements further in every dimension.
MemoryDesc window(const Dims& dims, std::string_view tag = "ax", int before = 1, int after = 2);

// A tag of "window" stands for a window of a row-major tensor, and "axb window" likewise.
struct Tags {
  std::string src = "abx";
  std::string weights = "any";
  std::string dst = "abx";
};

Matmul matmul(std::int64_t m, std::int64_t k, std::int64_t n, const Tags& tags = {});
InnerProduct inner_product(const Dims& src, std::int64_t outputs, const Tags& tags = {});

struct ConvolutionShape {
  Dims src = {};
  std::int64_t outputs = 1;
  Dims kernel = {};
  std::int64_t groups = 0;  // 0 for weights without that dimension.
  Dims strides = {};
  Dims dilation = {};
  Dims padding = {};
  Dims padding_end = {};
  bool bias = true;
};
// With the direct algorithm, whose sums can be judged term by term.
Convolution convolution(const ConvolutionShape& shape, const Tags& tags = {"axb", "any", "axb"});

// The deconvolution that takes the convolution's dst back to its src, which may have more rows than it reads.
Deconvolution transposed(const Convolution& op, const Tags& tags = {"axb", "any", "axb"});
// The shape's outputs, groups and bias mean nothing here.
Pooling pooling(PoolingAlgorithm algorithm, ConvolutionShape shape, const std::string& tag = "axb");

struct RnnShape {
  RnnAlgorithm algorithm = RnnAlgorithm::lstm;
  RnnOrder order = RnnOrder::left_to_right;
  std::int64_t layers = 1;
  std::int64_t steps = 3;
  std::int64_t batch = 2;
  std::int64_t units = 5;
  std::int64_t inputs = 0;  // 0 for as many as there are units.
  DataType type = f32;      // Of all but the bias and the cells, which have f32 unless this is f64.
  bool states = true;
  bool peephole = false;
  std::int64_t projected = 0;    // The size of the state after a projection; 0 for none.
  std::int64_t first_state = 0;  // Its size before the first step; 0 for the same.
  bool attention = false;
};
// The states are laid out like src and dst.
Rnn rnn(const RnnShape& shape, const Tags& tags = {});
// For a layer of 8-bit integers: s8 weights with a scale for each unit of each gate.
Attributes rnn_quantization(const Rnn& op);

struct AttentionShape {
  Dims heads = {};
  std::int64_t queries = 1;
  std::int64_t keys = 1;
  std::int64_t key_size = 8;
  std::int64_t value_size = 0;  // 0 for that of a key.
  Dims shared_heads = {};       // Of the keys and values, if they have fewer.
  CausalMask causal = CausalMask::none;
  DataType type = f32;
};
// The tag of the weights is for the keys and values.
Attention attention(const AttentionShape& shape, const Tags& tags = {});

// The same dimensions and layout, which may be "any".
MemoryDesc typed(const MemoryDesc& desc, DataType type);
// The bias keeps its type.
template <class Product> Product in_types(Product op, DataType src, DataType weights, DataType dst) {
  op.src = typed(op.src, src);
  op.weights = typed(op.weights, weights);
  op.dst = typed(op.dst, dst);
  return op;
}

// Every eltwise function, some of them with several parameters.
const std::vector<EltwisePostOp>& eltwise_functions();
// All but select.
const std::vector<BinaryAlgorithm>& binary_algorithms();

}  // namespace primjit::test
