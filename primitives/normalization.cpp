// Batch, layer and group normalization, which differ in the elements that share their statistics.

#include <algorithm>

#include "primitives/builder.hpp"
#include "primitives/definition.hpp"

namespace primjit::detail {
namespace {

enum class Kind { batch, layer, group };

struct Form {
  Kind kind;
  std::int64_t groups = 1;
  bool rms = false;
  bool relu = false;
};

class Normalizer {
 public:
  template <class Op>
  Normalizer(Op& op, const Form& form)
      : form_(form),
        pass_(pass_of(op)),
        src_{Arg::src, op.src},
        scale_{Arg::scale, op.scale},
        shift_{Arg::shift, op.shift},
        mean_{Arg::mean, op.statistics, "statistics"},
        variance_{Arg::variance, op.statistics, "statistics"},
        epsilon_(op.epsilon),
        given_(op.given_statistics) {
    settle();
    if (form.relu && op.direction != Direction::forward) workspace_ = workspace_of(pass_, op.src, op.dst, u8);
  }

  Plan plan(const Attributes& attributes) {
    Builder b(attributes, type_, pass_.direction);
    if (!pass_.backward()) {
      add_forward(b);
      return b.finish();
    }
    // Where the rows are the channels, the sums for diff_src also give the other two gradients.
    const bool gives_all = pass_.direction == Direction::backward;
    const bool shares_sums = gives_all && form_.kind == Kind::batch && !given_;
    if (gives_all && !shares_sums && (scale_.desc || shift_.desc)) add_parameter_gradients(b);
    add_src_gradient(b, shares_sums);
    return b.finish();
  }

 private:
  // What a stage has one row for. It reduces the other axes.
  enum class Rows { elements, statistics, channels };

  struct Point {
    Indices element;
    Indices statistics;
    Indices channel;
  };

  std::size_t channel_dim() const { return form_.kind == Kind::layer ? src_.rank() - 1 : 1; }

  // Whether the statistics vary along a whole dimension of src.
  bool keeps(std::size_t d) const {
    return form_.kind == Kind::group ? d == 0 : (d == channel_dim()) == (form_.kind == Kind::batch);
  }

  void settle() {
    settle_alike(pass_, src_, form_.kind == Kind::layer ? Shape::general : Shape::image);
    require_rank(src_, 1, max_rank);
    require_groups(form_.groups, src_, channel_dim());
    require_at_least("epsilon", epsilon_, 0);
    Dims statistics;
    for (std::size_t d = 0; d < src_.rank(); ++d) {
      if (keeps(d)) statistics.push_back(src_.dims()[d]);
    }
    if (form_.kind == Kind::group) statistics.push_back(form_.groups);
    if (!mean_.desc) mean_.desc = MemoryDesc(statistics, src_.type() == f64 ? f64 : f32);

    Operands operands{src_, pass_.src, pass_.dst};
    const auto add = [&](const Operand& operand, const Dims& dims) {
      if (!operand.desc) return;
      require_dims(operand, dims, "for src " + to_string(src_.dims()));
      require_float(operand);
      resolve_row_major(operand.desc);
      operands.push_back(operand);
    };
    add(scale_, {src_.dims()[channel_dim()]});
    add(shift_, {src_.dims()[channel_dim()]});
    add(mean_, statistics);
    type_ = float_type(pass_.direction, operands);
  }

  Point add_axes(Builder& b, Rows rows) const {
    Point at;
    for (std::size_t d = 0; d < src_.rank(); ++d) {
      const auto axis = [&](std::int64_t extent, bool of_statistics) {
        const bool reduced =
            rows == Rows::statistics ? !of_statistics : rows == Rows::channels && d != channel_dim();
        const Index index = b.axis(extent, reduced);
        if (of_statistics) at.statistics.push_back(index);
        return index;
      };
      const bool grouped = form_.kind == Kind::group && d == 1;
      const std::int64_t size = src_.dims()[d] / (grouped ? form_.groups : 1);
      const Index start = grouped ? axis(form_.groups, true) * size : Index();
      at.element.push_back(start + axis(size, keeps(d)));
    }
    at.channel = {at.element[channel_dim()]};
    return at;
  }

  // The statistics of no elements are 0.
  static Expr average(const Builder& b, const Expr& total) { return total / std::max(b.terms(), 1.0); }
  Expr inverse_deviation(const Expr& variance) const { return 1 / sqrt(variance + epsilon_); }
  Expr load_scale(Builder& b, const Point& at) const { return scale_.desc ? b.load(scale_, at.channel) : 1; }

  void add_forward(Builder& b) {
    const Point at = add_axes(b, given_ ? Rows::elements : Rows::statistics);
    const auto statistic = [&](const Operand& operand, const Expr& term) {
      if (given_) return b.load(operand, at.statistics);
      const Expr value = average(b, b.sum(term));
      if (pass_.direction == Direction::forward_training) b.store(operand, at.statistics, value);
      return value;
    };
    const Expr x = b.load(src_, at.element);
    const Expr centred = form_.rms ? x : x - statistic(mean_, x);
    Expr y = centred * inverse_deviation(statistic(variance_, centred * centred));
    const Expr scale = load_scale(b, at);
    if (shift_.desc) {
      const Expr shift = b.load(shift_, at.channel);
      y = scale_.desc ? fma(y, scale, shift) : y + shift;
    } else {
      y = y * scale;
    }
    if (workspace_) b.store({Arg::workspace, workspace_}, at.element, select(y > 0, 1, 0));
    b.store(pass_.dst, at.element, form_.relu ? max(y, 0) : y);
  }

  // What a backward stage reads at one element.
  struct Inputs {
    Expr centred;
    Expr inverse;  // 1 / sqrt(variance + epsilon)
    Expr dy;       // Before the relu.
  };

  Inputs load_inputs(Builder& b, const Point& at) {
    const Expr x = b.load(src_, at.element);
    Inputs in{form_.rms ? x : x - b.load(mean_, at.statistics),
              inverse_deviation(b.load(variance_, at.statistics)), b.load(pass_.dst, at.element)};
    if (workspace_) in.dy = select(b.load({Arg::workspace, workspace_}, at.element) > 0, in.dy, 0);
    return in;
  }

  void add_parameter_gradients(Builder& b) {
    const Point at = add_axes(b, Rows::channels);
    const auto [centred, inverse, dy] = load_inputs(b, at);
    if (scale_.desc) b.store({Arg::diff_scale, scale_.desc}, at.channel, b.sum(dy * (centred * inverse)));
    if (shift_.desc) b.store({Arg::diff_shift, shift_.desc}, at.channel, b.sum(dy));
    b.end_stage();
  }

  // diff_src = inverse (g - mean of g - centred inverse^2 mean of g centred), where g = scale diff_dst.
  // Given statistics are constants, which leaves inverse g.
  void add_src_gradient(Builder& b, bool gives_parameter_gradients) {
    const Point at = add_axes(b, given_ ? Rows::elements : Rows::statistics);
    const auto [centred, inverse, dy] = load_inputs(b, at);
    const Expr scale = load_scale(b, at);
    const bool scale_is_shared = form_.kind == Kind::batch;
    Expr g = scale_is_shared ? dy : dy * scale;
    if (!given_) {
      const Expr total = form_.rms ? Expr() : b.sum(g);
      const Expr moment = b.sum(g * centred) * inverse;
      if (gives_parameter_gradients && scale_.desc)
        b.store({Arg::diff_scale, scale_.desc}, at.channel, moment);
      if (gives_parameter_gradients && shift_.desc)
        b.store({Arg::diff_shift, shift_.desc}, at.channel, total);
      g = fma(centred, -(average(b, moment) * inverse), total ? g - average(b, total) : g);
    }
    b.store(pass_.src, at.element, g * (scale_is_shared ? inverse * scale : inverse));
  }

  Form form_;
  LayerPass pass_;
  Operand src_;
  Operand scale_;
  Operand shift_;
  Operand mean_;
  Operand variance_;
  float epsilon_;
  bool given_;
  MemoryDesc workspace_;
  DataType type_ = f32;
};

}  // namespace

Definition define(BatchNormalization op, const Attributes& attributes) {
  Plan plan = Normalizer(op, {.kind = Kind::batch, .relu = op.relu}).plan(attributes);
  return {op, std::move(plan)};
}

Definition define(LayerNormalization op, const Attributes& attributes) {
  Plan plan = Normalizer(op, {.kind = Kind::layer, .rms = op.rms}).plan(attributes);
  return {op, std::move(plan)};
}

Definition define(GroupNormalization op, const Attributes& attributes) {
  Plan plan = Normalizer(op, {.kind = Kind::group, .groups = op.groups}).plan(attributes);
  return {op, std::move(plan)};
}

}  // namespace primjit::detail
