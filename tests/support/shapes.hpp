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
Convolution convolution(const ConvolutionShape& shape, const Tags& tags = {"axb", "any", "axb"});

// The deconvolution that takes the convolution's dst back to its src, which may have more rows than it reads.
Deconvolution transposed(const Convolution& op, const Tags& tags = {"axb", "any", "axb"});
// The shape's outputs, groups and bias mean nothing here.
Pooling pooling(PoolingAlgorithm algorithm, ConvolutionShape shape, const std::string& tag = "axb");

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
