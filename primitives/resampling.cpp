#include <numeric>

#include "primitives/builder.hpp"
#include "primitives/definition.hpp"
#include "runtime/arithmetic.hpp"
#include "runtime/fail.hpp"

namespace primjit::detail {
namespace {

// Positions are fractions whose numerators, up to twice the product of two sizes, must fit in 64 bits.
constexpr int64_t max_size = int64_t{1} << 30;

// (axis factor + constant) / divisor, undivided where it can be.
Index quotient(const Index& axis, int64_t factor, int64_t constant, int64_t divisor) {
  if (factor % divisor == 0) return axis * (factor / divisor) + floor_div(constant, divisor);
  return (axis * factor + constant) / divisor;
}

// One spatial dimension. With its sizes as the fraction a / b in lowest terms, element y of dst lies at
// ((2 y + 1) a - b) / 2b in src, so integers say exactly which elements meet and with what weight.
class Resampler {
 public:
  Resampler(int64_t src_size, int64_t dst_size, const Resampling& op)
      : src_size_(src_size),
        dst_size_(dst_size),
        rounds_(op.f32_positions && src_size * dst_size <= 1 << 23) {
    if (dst_size > 0) {
      a_ = src_size / std::gcd(src_size, dst_size);
      b_ = dst_size / std::gcd(src_size, dst_size);
    }
    linear_ = op.algorithm == ResamplingAlgorithm::linear && a_ != b_;
  }

  // Adds the axes that write dst, or in a backward pass src, and gives the index in src and the one in dst.
  std::pair<Index, Index> add_axes(Builder& b, bool backward) const {
    if (backward) {
      const Index i = b.parallel(src_size_);
      if (dst_size_ == 0) return {i, b.reduction(0)};
      if (a_ == b_) return {i, i};
      const Index first = quotient(i, 2 * b_, linear_ ? a_ - b_ : a_ - 1, 2 * a_);
      return {i, first + b.reduction(ceil_div(linear_ ? 2 * b_ : b_, a_))};
    }
    if (!linear_ && a_ == 1 && b_ > 1) {
      const Index i = b.parallel(src_size_);
      return {i, i * b_ + b.parallel(b_)};
    }
    const Index y = b.parallel(dst_size_);
    return {linear_ ? quotient(y, 2 * a_, a_ - b_, 2 * b_) + b.reduction(2) : quotient(y, 2 * a_, a_, 2 * b_),
            y};
  }

  // How much of element i of src goes into element y of dst. Absent where
  // add_axes gives only pairs of weight 1.
  Expr weight(Builder& b, const Index& i, const Index& y, bool backward) const {
    if (!linear_ && (!backward || a_ == 1)) return {};
    if (linear_ && rounds_) return rounded_weight(b, i, y);
    const DataType exact = 2 * (dst_size_ + 2) * a_ + 8 * b_ <= 1 << 24 ? b.type() : s64;
    const auto [a, half] = std::pair(static_cast<double>(a_), static_cast<double>(b_));
    const Expr centre = b.value_of(i, exact) * (2 * half);
    const Expr position = b.value_of(y, exact) * (2 * a) + (a - half);
    if (!linear_) {
      const Expr offset = position - centre;
      return cast(select(offset < -half, 0, select(offset < half, 1, 0)), b.type());
    }
    const Expr inside = min(max(position, 0), b.value_of(2 * b_ * (src_size_ - 1), exact));
    return cast(max(2 * half - abs(inside - centre), 0), b.type()) / (2 * half);
  }

 private:
  // Only the division rounds, which takes no position past an element: its neighbours stay the same.
  Expr rounded_weight(Builder& b, const Index& i, const Index& y) const {
    const auto [from, to] = std::pair(static_cast<double>(src_size_), static_cast<double>(dst_size_));
    const Expr position = (b.value_of(y, f32) + 0.5) * from / to - 0.5;
    return cast(max(1 - abs(min(max(position, 0), from - 1) - b.value_of(i, f32)), 0), b.type());
  }

  int64_t src_size_;
  int64_t dst_size_;
  bool rounds_;
  int64_t a_ = 1;
  int64_t b_ = 1;
  bool linear_;
};

void check(const LayerPass& pass) {
  require_rank(pass.src, 3, 5);
  require_rank(pass.dst, pass.src.rank(), pass.src.rank());
  Dims expected = pass.dst.dims();
  std::copy_n(pass.src.dims().begin(), 2, expected.begin());
  require_dims(pass.dst, expected, "for the batch and the channels of " + pass.src.name());
  for (std::size_t d = 2; d < expected.size(); ++d) {
    const int64_t size = pass.src.dims()[d];
    if (std::max(size, expected[d]) <= max_size && (size > 0 || expected[d] == 0)) continue;
    invalid("dimension {} goes from {} in {} {} to {} in {} {}, expected sizes up to 2^30, and 0 only to 0",
            d, size, pass.src.name(), to_string(pass.src.dims()), expected[d], pass.dst.name(),
            to_string(expected));
  }
}

}  // namespace

Definition define(Resampling op, const Attributes& attributes) {
  const LayerPass pass = pass_of(op);
  to_string(op.algorithm);  // Throws for an unknown one.
  check(pass);
  resolve_alike({pass.src, pass.dst}, channels_last(pass.src.rank()));

  Builder b(attributes, float_type(op.direction, {pass.src, pass.dst}), op.direction);
  Indices src = b.parallel({pass.src.dims()[0], pass.src.dims()[1]});
  Indices dst = src;
  Expr weight;
  for (std::size_t d = 2; d < pass.src.rank(); ++d) {
    const Resampler along(pass.src.dims()[d], pass.dst.dims()[d], op);
    const auto [i, y] = along.add_axes(b, pass.backward());
    src.push_back(i);
    dst.push_back(y);
    if (const Expr own = along.weight(b, i, y, pass.backward())) weight = weight ? weight * own : own;
  }
  const Expr x = b.load(pass.from(), pass.backward() ? dst : src);
  // A NaN must not spread through a tap of weight 0.
  b.store(pass.to(), pass.backward() ? src : dst, b.sum(weight ? select(weight > 0, x * weight, 0) : x));
  return {op, b.finish()};
}

}  // namespace primjit::detail
