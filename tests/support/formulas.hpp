#pragma once

#include "tests/support/inexact.hpp"
#include "tests/support/reference.hpp"

// The reference's formula for each operation. It gives the outputs before attributes and conversions.
namespace primjit::test {

// A problem's inputs as a formula sees them, after their zero points and scales.
class Given {
 public:
  Given(const Problem& stated, const Inputs& stored);

  bool has(Arg arg) const { return inputs.contains(arg); }
  Values values(Arg arg) const;
  // With the rounding that a scale may bring.
  Ranges ranges(Arg arg) const;
  std::vector<Inexact> numbers(Arg arg) const;
  Ranges broadcast(Arg arg, const Dims& dims) const;
  // What is stored in `arg` for these values, before the conversion.
  void quantize(Arg arg, Ranges& values) const;

  const Problem& problem;
  const Descs descs;
  const Inputs& inputs;  // As they are stored.
  // The least precision that is promised: for any step, and for one that integers can take exactly.
  DataType floats = f32;
  DataType arithmetic = f32;

 private:
  // One for each element of `tensor`, or none.
  Values spread(const std::vector<Quantization>& list, Arg tensor, Arg arg) const;
};

Expected compute(const Convolution& op, const Given& given);
Expected compute(const Deconvolution& op, const Given& given);
Expected compute(const InnerProduct& op, const Given& given);
Expected compute(const Matmul& op, const Given& given);
Expected compute(const Gemm& op, const Given& given);
void widen_for_winograd(const Given& given, int tile, Ranges& sums);

Expected compute(const Eltwise& op, const Given& given);
Expected compute(const Prelu& op, const Given& given);
Expected compute(const Softmax& op, const Given& given);
Expected compute(const Pooling& op, const Given& given);
Expected compute(const Lrn& op, const Given& given);
Expected compute(const Resampling& op, const Given& given);
Expected compute(const Shuffle& op, const Given& given);

Expected compute(const BatchNormalization& op, const Given& given);
Expected compute(const LayerNormalization& op, const Given& given);
Expected compute(const GroupNormalization& op, const Given& given);

Expected compute(const Reorder& op, const Given& given);
Expected compute(const Binary& op, const Given& given);
Expected compute(const Reduction& op, const Given& given);
Expected compute(const Concat& op, const Given& given);
Expected compute(const Sum& op, const Given& given);

Expected compute(const Rnn& op, const Given& given);
Expected compute(const Attention& op, const Given& given);

struct Tap {
  std::int64_t pixel;
  std::int64_t weight;
};

struct Windows {
  Dims kernel;
  Dims strides = {};
  Dims dilation = {};
  Dims padding = {};

  // For each pixel of `output`, the taps that fall inside `image`.
  std::vector<std::vector<Tap>> taps(const Dims& image, const Dims& output) const;
};

inline Dims spatial(const MemoryDesc& desc) { return slice(desc.dims(), 2, desc.rank()); }
inline std::size_t axis_of(int axis, const MemoryDesc& desc) { return axis < 0 ? axis + desc.rank() : axis; }
// The elements from one index along `axis` to the next, in row-major order.
inline std::int64_t step_along(std::size_t axis, const Dims& dims) {
  return volume(slice(dims, axis + 1, dims.size()));
}
Ranges ranges_of(const std::vector<Total>& totals);
// `if_positive` where x > 0, and `otherwise` elsewhere.
Range by_sign(const Range& x, const Range& if_positive, const Range& otherwise);
Range leaky(const Range& x, const Range& slope, DataType type);

}  // namespace primjit::test
