// Convolution, and deconvolution, in which the window slides over dst in place of src.

#include <algorithm>

#include "primitives/definition.hpp"
#include "primitives/products.hpp"
#include "primitives/sliding.hpp"
#include "runtime/fail.hpp"

namespace primjit::detail {
namespace {

class Convolver {
 public:
  template <class Op>
  Convolver(Op& op, const Attributes& attributes)
      : pass_(product_pass_of(op)),
        sliding_{kernel_, op.strides, op.dilation, op.padding, op.padding_end},
        deconvolves_(std::is_same_v<Op, Deconvolution>) {
    if (op.algorithm != ConvolutionAlgorithm::automatic && op.algorithm != ConvolutionAlgorithm::direct)
      invalid("algorithm {} is unknown; expected automatic or direct", static_cast<int>(op.algorithm));
    check();
    resolve_layouts(terms_per_word(pass_, attributes));
  }

  Plan plan(const Attributes& attributes) const {
    Builder b(attributes, product_type(pass_, attributes), pass_.direction);
    if (pass_.direction == Direction::backward_weights) {
      add_weights_gradient(b);
      add_bias_gradient(b, pass_);
    } else {
      for (const Walks& walks :
           stages_of(sliding_, pass_.from(), pass_.to(), pass_.backward() != deconvolves_))
        add_data_stage(b, walks);
    }
    return b.finish();
  }

 private:
  void check() {
    const Operand& src = pass_.src;
    const Operand& weights = pass_.weights;
    require_rank(src, 3, 5);
    require_rank(weights, src.rank(), src.rank() + 1);
    if (weights.desc.element_count() == 0) {
      invalid("{} {} have no elements; each dimension must be at least 1", weights.name(),
              to_string(weights.dims()));
    }
    output_dim_ = weights.rank() - src.rank();
    groups_ = output_dim_ == 0 ? 1 : weights.dims()[0];
    outputs_ = weights.dims()[output_dim_];
    inputs_ = weights.dims()[output_dim_ + 1];
    kernel_ = std::span(weights.dims()).subspan(output_dim_ + 2);
    resolve_lists(sliding_, kernel_.size());
    if (groups_ * inputs_ != src.dims()[1]) {
      invalid("{} {} have {} input channels, but {} {} has {} (groups = {})", weights.name(),
              to_string(weights.dims()), groups_ * inputs_, src.name(), to_string(src.dims()), src.dims()[1],
              groups_);
    }
    (deconvolves_ ? require_widened : require_narrowed)(sliding_, src, pass_.dst, groups_ * outputs_);
    settle_channel_bias(pass_);
  }

  // The channel that lanes will lie along is innermost: the one that the pass writes, and for the weights'
  // gradient that of the tensor without the window.
  void resolve_layouts(int terms) const {
    resolve(pass_.src.desc, channels_last(pass_.src.rank()));
    resolve(pass_.dst.desc, channels_last(pass_.dst.rank()));
    MemoryDesc& weights = pass_.weights.desc;
    const Dims plain = row_major(weights.rank());
    if (groups_ > 1 && outputs_ == 1 && inputs_ == 1) return resolve(weights, moved_last(plain, 0));
    const bool is_gradient = pass_.direction == Direction::backward_weights;
    const bool along_inputs = is_gradient ? deconvolves_ : pass_.backward();
    const std::size_t lanes = output_dim_ + (along_inputs ? 1 : 0);
    const Dims order = moved_last(plain, output_dim_ + (along_inputs ? 0 : 1));
    if (is_gradient) return resolve(weights, moved_last(order, lanes));
    resolve_weights(weights, order, lanes, terms);
  }

  // The indices before the spatial ones.
  struct Point {
    Indices src;
    Indices weights;
    Indices dst;
  };

  Point add_channels(Builder& b) const {
    const Index image = b.axis(pass_.src.dims()[0], pass_.direction == Direction::backward_weights);
    const Index group = b.parallel(groups_);
    const Index output = b.axis(outputs_, pass_.direction == Direction::backward_data);
    const Index input = b.axis(inputs_, !pass_.backward());
    // Not by a conditional: when that throws, GCC 12 destroys the elements of its lists after their scope.
    Indices weights{output, input};
    if (output_dim_ != 0) weights.insert(weights.begin(), group);
    return {{image, group * inputs_ + input}, std::move(weights), {image, group * outputs_ + output}};
  }

  void add_data_stage(Builder& b, const Walks& walks) const {
    Point at = add_channels(b);
    Indices& from = pass_.backward() ? at.dst : at.src;
    Indices& to = pass_.backward() ? at.src : at.dst;
    add_walks(b, walks, from, to, at.weights);
    const Expr sum = b.sum_of_products(pass_.from(), from, pass_.weights, at.weights);
    const Indices channel{to[1]};
    b.store(pass_.to(), to, pass_.biased() ? plus_bias(sum, b.load(pass_.bias, channel)) : sum);
    b.end_stage();
  }

  // The taps are parallel, and the sum runs over the images and the window's positions.
  void add_weights_gradient(Builder& b) const {
    Point at = add_channels(b);
    const Operand& wide = deconvolves_ ? pass_.dst : pass_.src;
    const Operand& narrow = deconvolves_ ? pass_.src : pass_.dst;
    Indices& wide_at = deconvolves_ ? at.dst : at.src;
    Indices& narrow_at = deconvolves_ ? at.src : at.dst;
    for (std::size_t d = 0; d < kernel_.size(); ++d) {
      const Index tap = at.weights.emplace_back(b.parallel(kernel_[d]));
      const Index position = narrow_at.emplace_back(b.reduction(narrow.dims()[2 + d]));
      wide_at.push_back(tap * sliding_.dilation[d] + position * sliding_.strides[d] + -sliding_.padding[d]);
    }
    b.store(pass_.weights, at.weights, b.sum_of_products(wide, wide_at, narrow, narrow_at));
    b.end_stage();
  }

  ProductPass pass_;
  Dims kernel_;
  Sliding sliding_;
  bool deconvolves_;
  std::size_t output_dim_ = 0;  // Of the weights: 1 if they have a dimension for the groups.
  std::int64_t groups_ = 1;
  std::int64_t outputs_ = 0;  // In each group.
  std::int64_t inputs_ = 0;
};

}  // namespace

Definition define(Convolution op, const Attributes& attributes) {
  Plan plan = Convolver(op, attributes).plan(attributes);
  return {op, std::move(plan)};
}

Definition define(Deconvolution op, const Attributes& attributes) {
  Plan plan = Convolver(op, attributes).plan(attributes);
  return {op, std::move(plan)};
}

}  // namespace primjit::detail
