#include <algorithm>

#include "tests/support/dot.hpp"
#include "tests/support/formulas.hpp"

namespace primjit::test {
namespace {

class Attending {
 public:
  Attending(const Attention& op, const Given& given)
      : op_(op),
        type_(given.floats),
        mode_(given.problem.attributes.math_mode),
        heads_(slice(op.src.dims(), 0, op.src.rank() - 2)),
        query_count_(op.src.dims()[heads_.size()]),
        key_count_(op.keys.dims()[heads_.size()]),
        key_size_(op.keys.dims()[heads_.size() + 1]),
        value_size_(op.values.dims()[heads_.size() + 1]),
        queries_(given.ranges(Arg::src)),
        keys_(given.ranges(Arg::keys)),
        values_(given.ranges(Arg::values)) {
    Dims scores = op.src.dims();
    scores[scores.size() - 1] = key_count_;
    if (op.mask) mask_ = given.broadcast(Arg::mask, scores);
    const auto fits_bf16 = [](const Range& x) { return x.low == x.high && convert(bf16, x.low) == x.low; };
    if (!std::ranges::all_of(queries_, fits_bf16) || !std::ranges::all_of(keys_, fits_bf16))
      score_mode_ = mode_;
  }

  Ranges result() const {
    Ranges dst;
    for (std::int64_t row = 0; row < volume(heads_) * query_count_; ++row) {
      const std::int64_t first_key = shared_head(row / query_count_) * key_count_;
      const Ranges weights = weights_of(scores_of(row, first_key));
      Total total(type_);
      for (const Range& weight : weights) total.add(weight);
      for (std::int64_t e = 0; e < value_size_; ++e) {
        dst.push_back(weights.empty() ? Range::of(0)
                                      : (weighted(weights, first_key, e) / total.value()).range);
      }
    }
    return dst;
  }

 private:
  std::int64_t shared_head(std::int64_t head) const {
    const Dims own = index_at(head, heads_);
    std::int64_t shared = 0;
    for (std::size_t d = 0; d < own.size(); ++d)
      shared = shared * op_.keys.dims()[d] + own[d] * op_.keys.dims()[d] / heads_[d];
    return shared;
  }

  bool sees(std::int64_t i, std::int64_t j) const {
    return op_.causal == CausalMask::none ||
           j <= (op_.causal == CausalMask::top_left ? i : i + key_count_ - query_count_);
  }

  Ranges scores_of(std::int64_t row, std::int64_t first_key) const {
    const Real scale = op_.scale != 0 ? op_.scale : 1 / std::sqrt(std::max<Real>(key_size_, 1));
    Ranges scores(key_count_, Range::of(-INFINITY));
    for (std::int64_t j = 0; j < key_count_ && sees(row % query_count_, j); ++j) {
      Dot dot(type_, score_mode_);
      for (std::int64_t k = 0; k < key_size_; ++k)
        dot.add(queries_[row * key_size_ + k], keys_[(first_key + j) * key_size_ + k]);
      const Inexact scaled = dot.value() * scale;
      scores[j] = (mask_.empty() ? scaled : scaled + Inexact(mask_[row * key_count_ + j], type_)).range;
    }
    return scores;
  }

  // Before they are divided by their total. There are none if no key is seen.
  Ranges weights_of(const Ranges& scores) const {
    Real greatest = -INFINITY;
    for (const Range& score : scores) greatest = std::max(greatest, score.high);
    if (greatest == -INFINITY && std::ranges::none_of(scores, &Range::nan)) return {};
    // An online softmax may scale a weight once more for each later block of keys.
    const int rescalings = static_cast<int>(key_count_ / 16 + 1);
    const DataType values = op_.values.type();
    const Real narrowing = values == bf16 ? 0x1p-8 : values == f16 ? 0x1p-11 : 0;
    const Real underflow = values == f16 ? 0x1p-25 : 0;
    Ranges weights;
    for (const Range& score : scores) {
      const Inexact exponent(widened((Inexact(score, type_) - greatest).range, type_, 2), type_);
      Range weight = widened(apply(EltwiseAlgorithm::exp, exponent).range, type_, 8 * rescalings);
      if (weight.has_numbers()) {
        weight.low =
            exponent.range.low < -79 ? 0 : std::max<Real>(weight.low * (1 - narrowing) - underflow, 0);
        weight.high = exponent.range.high == -INFINITY ? 0 : weight.high * (1 + narrowing) + underflow;
      }
      weights.push_back(weight);
    }
    return weights;
  }

  Inexact weighted(const Ranges& weights, std::int64_t first_key, std::int64_t e) const {
    Dot dot(type_, mode_);
    bool hides_no_number = false;
    for (std::int64_t j = 0; j < key_count_; ++j) {
      const Range& value = values_[(first_key + j) * value_size_ + e];
      if (weights[j].high == 0) {
        hides_no_number = hides_no_number || !std::isfinite(value.low);
      } else {
        dot.add(weights[j], value);
      }
    }
    Inexact sum = dot.value();
    sum.range.nan = sum.range.nan || hides_no_number;
    return sum;
  }

  const Attention& op_;
  DataType type_;
  MathMode mode_;
  MathMode score_mode_ = MathMode::strict;
  Dims heads_;
  std::int64_t query_count_;
  std::int64_t key_count_;
  std::int64_t key_size_;
  std::int64_t value_size_;
  Ranges queries_;
  Ranges keys_;
  Ranges values_;
  Ranges mask_;
};

}  // namespace

Expected compute(const Attention& op, const Given& given) {
  return {{Arg::dst, Attending(op, given).result()}};
}

}  // namespace primjit::test
