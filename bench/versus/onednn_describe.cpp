#include "bench/problem/text.hpp"
#include "bench/versus/onednn_convert.hpp"
#include "measure/arguments.hpp"

namespace primjit::bench::onednn {
namespace {

using Algorithm = dnnl::algorithm;
using Flags = dnnl::normalization_flags;

dnnl::prop_kind kind_of(Direction direction) {
  constexpr std::array kinds = {dnnl::prop_kind::forward_inference, dnnl::prop_kind::forward_training,
                                dnnl::prop_kind::backward_data, dnnl::prop_kind::backward_weights,
                                dnnl::prop_kind::backward};
  return kinds[static_cast<std::size_t>(direction)];
}

/// `algorithms` are in the order of primjit's enumerators.
template <class Ours> Algorithm pick(Ours ours, std::initializer_list<Algorithm> algorithms) {
  return algorithms.begin()[static_cast<std::size_t>(ours)];
}

template <class Layer> Flags flags_of(const Layer& layer) {
  return (layer.scale ? Flags::use_scale : Flags::none) | (layer.shift ? Flags::use_shift : Flags::none) |
         (layer.given_statistics ? Flags::use_global_stats : Flags::none);
}

/// Visits an operation. No problem gives a gradient a descriptor of its own, so each has its tensor's.
class Describer {
 public:
  Describer(const Request& request, Convert convert)
      : to_(convert), attributes_(convert.attributes_of(request)) {
    if (const auto forward = forward_pass_of(request)) hint_ = describer(*forward, convert)();
  }

  Describe operator()(const Convolution& op) const {
    return filter<dnnl::convolution_forward, dnnl::convolution_backward_data,
                  dnnl::convolution_backward_weights>(
        op, pick(op.algorithm, {Algorithm::convolution_auto, Algorithm::convolution_direct}));
  }

  Describe operator()(const Deconvolution& op) const {
    return filter<dnnl::deconvolution_forward, dnnl::deconvolution_backward_data,
                  dnnl::deconvolution_backward_weights>(op, Algorithm::deconvolution_direct);
  }

  Describe operator()(const InnerProduct& op) const {
    using Forward = dnnl::inner_product_forward;
    if (!hint_)
      return make<Forward>(kind_of(op.direction), to_(op.src), to_(op.weights), to_(op.bias), to_(op.dst));
    if (op.direction == Direction::backward_data)
      return make<dnnl::inner_product_backward_data>(to_(op.src), to_(op.weights), to_(op.dst),
                                                     hint<Forward>());
    return make<dnnl::inner_product_backward_weights>(to_(op.src), to_(op.weights), to_(op.bias), to_(op.dst),
                                                      hint<Forward>());
  }

  Describe operator()(const Matmul& op) const {
    return make<dnnl::matmul>(to_(op.src), to_(op.weights), to_(op.bias), to_(op.dst));
  }

  Describe operator()(const Gemm& /*op*/) const { reject("oneDNN has no gemm primitive"); }

  Describe operator()(const Eltwise& op) const {
    using Forward = dnnl::eltwise_forward;
    if (op.from_dst && hint_) reject("the comparison has no gradient from dst");
    if (!hint_)
      return make<Forward>(kind_of(op.direction), to_(op.algorithm), to_(op.src), to_(op.dst), op.alpha,
                           op.beta);
    return make<dnnl::eltwise_backward>(to_(op.algorithm), src(), dst(), src(), op.alpha, op.beta,
                                        hint<Forward>());
  }

  Describe operator()(const Prelu& op) const {
    using Forward = dnnl::prelu_forward;
    if (!hint_) return make<Forward>(kind_of(op.direction), to_(op.src), to_(op.weights), to_(op.dst));
    if (op.direction != Direction::backward) reject("oneDNN's prelu gives both gradients at once");
    const dnnl::memory::desc weights = hint_.weights_desc(0);
    return make<dnnl::prelu_backward>(src(), weights, src(), weights, dst(), hint<Forward>());
  }

  Describe operator()(const Softmax& op) const {
    using Forward = dnnl::softmax_forward;
    const Algorithm algorithm = op.logarithm ? Algorithm::softmax_log : Algorithm::softmax_accurate;
    if (!hint_) return make<Forward>(kind_of(op.direction), algorithm, to_(op.src), to_(op.dst), op.axis);
    return make<dnnl::softmax_backward>(algorithm, src(), dst(), dst(), op.axis, hint<Forward>());
  }

  Describe operator()(const Pooling& op) const {
    const Algorithm algorithm =
        pick(op.algorithm, {Algorithm::pooling_max, Algorithm::pooling_avg_exclude_padding,
                            Algorithm::pooling_avg_include_padding});
    return alike<dnnl::pooling_forward, dnnl::pooling_backward>(op, algorithm, to_(op.strides),
                                                                to_(op.kernel), to_(op.dilation, -1),
                                                                to_(op.padding), to_(op.padding_end));
  }

  Describe operator()(const Resampling& op) const {
    return alike<dnnl::resampling_forward, dnnl::resampling_backward>(
        op, pick(op.algorithm, {Algorithm::resampling_nearest, Algorithm::resampling_linear}));
  }

  Describe operator()(const Lrn& op) const {
    using Forward = dnnl::lrn_forward;
    const Algorithm algorithm =
        pick(op.algorithm, {Algorithm::lrn_across_channels, Algorithm::lrn_within_channel});
    if (!hint_)
      return make<Forward>(kind_of(op.direction), algorithm, to_(op.src), to_(op.dst), op.size, op.alpha,
                           op.beta, op.k);
    return make<dnnl::lrn_backward>(algorithm, src(), dst(), src(), op.size, op.alpha, op.beta, op.k,
                                    hint<Forward>());
  }

  Describe operator()(const Shuffle& op) const {
    using Forward = dnnl::shuffle_forward;
    const auto group_size = static_cast<int>(op.src.dims()[static_cast<std::size_t>(op.axis)] / op.groups);
    if (!hint_) return make<Forward>(kind_of(op.direction), to_(op.src), to_(op.dst), op.axis, group_size);
    return make<dnnl::shuffle_backward>(src(), dst(), op.axis, group_size, hint<Forward>());
  }

  Describe operator()(const BatchNormalization& op) const {
    return normalization<dnnl::batch_normalization_forward, dnnl::batch_normalization_backward>(
        op, op.epsilon, flags_of(op) | (op.relu ? Flags::fuse_norm_relu : Flags::none));
  }

  Describe operator()(const LayerNormalization& op) const {
    return normalization<dnnl::layer_normalization_forward, dnnl::layer_normalization_backward>(
        op, op.epsilon, flags_of(op) | (op.rms ? Flags::rms_norm : Flags::none));
  }

  Describe operator()(const GroupNormalization& op) const {
    return normalization<dnnl::group_normalization_forward, dnnl::group_normalization_backward>(
        op, op.groups, op.epsilon, flags_of(op));
  }

  Describe operator()(const Binary& op) const {
    if (!op.condition) return make<dnnl::binary>(to_(op.algorithm), to_(op.left), to_(op.right), to_(op.dst));
    return make<dnnl::binary>(to_(op.algorithm), to_(op.left), to_(op.right), to_(op.condition), to_(op.dst));
  }

  Describe operator()(const Reduction& op) const {
    using enum dnnl::algorithm;
    const Algorithm algorithm =
        pick(op.algorithm, {reduction_sum, reduction_mean, reduction_mul, reduction_min, reduction_max,
                            reduction_norm_lp_sum, reduction_norm_lp_max, reduction_norm_lp_power_p_sum,
                            reduction_norm_lp_power_p_max});
    return make<dnnl::reduction>(algorithm, to_(op.src), to_(op.dst), op.p, op.epsilon);
  }

  Describe operator()(const Reorder& op) const {
    return make<dnnl::reorder>(to_(op.src), cpu(), to_(op.dst));
  }
  Describe operator()(const Concat& op) const {
    return make<dnnl::concat>(to_(op.dst), op.axis, to_(op.sources));
  }
  Describe operator()(const Sum& op) const {
    return make<dnnl::sum>(to_(op.dst), op.factors, to_(op.sources));
  }

  Describe operator()(const Rnn& op) const {
    if (op.direction == Direction::backward_data) reject("oneDNN's rnn gives all gradients at once");
    if (op.peephole_weights || op.projection_weights || op.attention)
      reject("the comparison has no rnn with a peephole, a projection or attention");
    if (op.algorithm == RnnAlgorithm::vanilla)
      return recurrent<dnnl::vanilla_rnn_forward, dnnl::vanilla_rnn_backward>(op, to_(op.activation));
    if (op.algorithm == RnnAlgorithm::lstm) return recurrent<dnnl::lstm_forward, dnnl::lstm_backward>(op);
    if (op.algorithm == RnnAlgorithm::gru) return recurrent<dnnl::gru_forward, dnnl::gru_backward>(op);
    return recurrent<dnnl::lbr_gru_forward, dnnl::lbr_gru_backward>(op);
  }

  Describe operator()(const Attention& /*op*/) const { reject("oneDNN has no attention primitive"); }

 private:
  /// Every constructor of a descriptor begins with the engine and ends with the attributes.
  template <class Kind, class... Arguments> Describe make(const Arguments&... arguments) const {
    return [arguments..., attributes = attributes_] {
      return typename Kind::primitive_desc(cpu(), arguments..., attributes);
    };
  }

  template <class Forward> typename Forward::primitive_desc hint() const { return {hint_.get()}; }
  /// The layouts that the forward pass chose.
  dnnl::memory::desc src() const { return hint_.src_desc(0); }
  dnnl::memory::desc dst() const { return hint_.dst_desc(0); }

  template <class Forward, class BackwardData, class BackwardWeights, class Filter>
  Describe filter(const Filter& op, Algorithm algorithm) const {
    const auto with_window = [&](const auto&... window) {
      if (!hint_)
        return make<Forward>(kind_of(op.direction), algorithm, to_(op.src), to_(op.weights), to_(op.bias),
                             to_(op.dst), window...);
      if (op.direction == Direction::backward_data)
        return make<BackwardData>(algorithm, to_(op.src), to_(op.weights), to_(op.dst), window...,
                                  hint<Forward>());
      return make<BackwardWeights>(algorithm, to_(op.src), to_(op.weights), to_(op.bias), to_(op.dst),
                                   window..., hint<Forward>());
    };
    return with_window(to_(op.strides), to_(op.dilation, -1), to_(op.padding), to_(op.padding_end));
  }

  /// For the layers whose two passes take the same arguments.
  template <class Forward, class Backward, class Layer, class... Rest>
  Describe alike(const Layer& op, Algorithm algorithm, const Rest&... rest) const {
    if (!hint_) return make<Forward>(kind_of(op.direction), algorithm, to_(op.src), to_(op.dst), rest...);
    return make<Backward>(algorithm, src(), dst(), rest..., hint<Forward>());
  }

  template <class Forward, class Backward, class Layer, class... Rest>
  Describe normalization(const Layer& op, const Rest&... rest) const {
    if (!hint_) return make<Forward>(kind_of(op.direction), to_(op.src), to_(op.dst), rest...);
    if (op.direction == Direction::backward_data && (op.scale || op.shift))
      reject("with a scale or a shift, oneDNN has only --dir=BWD_DW");
    return make<Backward>(kind_of(op.direction), src(), dst(), src(), rest..., hint<Forward>());
  }

  template <class Forward, class Backward, class... Activation>
  Describe recurrent(const Rnn& op, const Activation&... activation) const {
    const auto tensors = [&](Convert to) {
      if constexpr (std::is_same_v<Forward, dnnl::lstm_forward>) {
        return std::array{to(op.src),     to(op.src_state),     to(op.src_cell),
                          to(op.weights), to(op.state_weights), to(op.bias),
                          to(op.dst),     to(op.dst_state),     to(op.dst_cell)};
      } else {
        return std::array{to(op.src),  to(op.src_state), to(op.weights),  to(op.state_weights),
                          to(op.bias), to(op.dst),       to(op.dst_state)};
      }
    };
    using enum dnnl::rnn_direction;
    constexpr std::array orders = {unidirectional_left2right, unidirectional_right2left, bidirectional_concat,
                                   bidirectional_sum};
    const auto head =
        std::tuple(kind_of(op.direction), activation..., orders[static_cast<std::size_t>(op.order)]);
    if (!hint_)
      return std::apply([this](const auto&... all) { return this->make<Forward>(all...); },
                        std::tuple_cat(head, tensors(to_)));
    // Its gradients are f32 for every type.
    return std::apply([this](const auto&... all) { return this->make<Backward>(all..., hint<Forward>()); },
                      std::tuple_cat(head, tensors(to_), tensors({.widens = true})));
  }

  Convert to_;
  dnnl::primitive_attr attributes_;
  dnnl::primitive_desc_base hint_;  ///< Empty unless the pass is a backward one.
};

}  // namespace

Describe describer(const Request& request, Convert convert) {
  return std::visit(Describer(request, convert), request.operation);
}

Convert conversion_for(const Request& request) {
  try {
    describer(request, Convert())();
    return {};
  } catch (const dnnl::error& error) {
    if (error.status != dnnl_unimplemented) throw;
    return {.widens = true};
  }
}

}  // namespace primjit::bench::onednn
