// The descriptors of convolution, deconvolution, inner product and matmul.

#include "bindings/dnnl/request.hpp"

using namespace primjit;
using namespace primjit::dnnl;

namespace {

// The four tensors of a pass, each of which may be a gradient.
struct Pass {
  dnnl_prop_kind_t kind;
  Desc src;
  Desc weights;
  Desc bias;
  Desc dst;
};

struct Windows {
  dnnl_alg_kind_t algorithm;
  const dnnl_dim_t* strides;
  const dnnl_dim_t* dilation;
  const dnnl_dim_t* padding;
  const dnnl_dim_t* padding_end;
};

template <class Op> Op product(Request& r, const Pass& pass, bool is_forward) {
  Op op;
  op.direction = is_forward ? r.forward(pass.kind) : r.backward(pass.kind);
  const auto put = [&](bool is_gradient, Arg arg, MemoryDesc& tensor, Arg gradient_arg, MemoryDesc& gradient,
                       Desc desc) {
    (is_gradient ? gradient : tensor) = r.tensor(is_gradient ? gradient_arg : arg, desc);
  };
  const bool of_weights = op.direction == Direction::backward_weights;
  put(op.direction == Direction::backward_data, Arg::src, op.src, Arg::diff_src, op.diff_src, pass.src);
  put(of_weights, Arg::weights, op.weights, Arg::diff_weights, op.diff_weights, pass.weights);
  put(of_weights, Arg::bias, op.bias, Arg::diff_bias, op.diff_bias, pass.bias);
  put(!is_forward, Arg::dst, op.dst, Arg::diff_dst, op.diff_dst, pass.dst);
  return op;
}

// oneDNN rounds a deconvolution's sizes as it does a convolution's, so dst may have up to stride - 1 more.
void extend_to_dst(Deconvolution& op, const Pass& pass) {
  const Dims& dst = or_none(pass.dst).native.dims();
  const Dims& weights = or_none(pass.weights).native.dims();
  if (dst.size() != op.strides.size() + 2 || weights.size() < dst.size()) return;
  for (std::size_t d = 0; d < op.strides.size(); ++d) {
    const std::int64_t taps = weights[weights.size() - op.strides.size() + d];
    const auto room = static_cast<__int128>(dst[2 + d]) + op.padding[d] + op.padding_end[d] -
                      (static_cast<__int128>(taps - 1) * op.dilation[d] + 1);
    if (op.strides[d] > 0 && room > 0) op.padding_end[d] -= static_cast<std::int64_t>(room % op.strides[d]);
  }
}

template <class Op>
dnnl_status_t filter(dnnl_primitive_desc_t* pd, dnnl_engine_t engine, bool is_forward, const Pass& pass,
                     const Windows& w, const_dnnl_primitive_desc_t hint, const_dnnl_primitive_attr_t attr,
                     const char* function = __builtin_FUNCTION()) {
  constexpr bool is_transposed = std::is_same_v<Op, Deconvolution>;
  const auto translate = [&](Request& r) {
    Op op = product<Op>(r, pass, is_forward);
    op.algorithm = (is_transposed ? deconvolution_algorithm : convolution_algorithm)(w.algorithm);
    r.answer(dnnl_query_alg_kind, is_transposed ? dnnl_deconvolution_direct : dnnl_convolution_direct);
    r.windows(op, or_none(pass.src).native.rank(), w.strides, w.dilation, w.padding, w.padding_end);
    if constexpr (is_transposed) extend_to_dst(op, pass);
    return op;
  };
  return describe(pd, engine, is_transposed ? dnnl_deconvolution : dnnl_convolution, attr, hint, translate,
                  function);
}

}  // namespace

dnnl_status_t dnnl_convolution_forward_primitive_desc_create(
    dnnl_primitive_desc_t* pd, dnnl_engine_t engine, dnnl_prop_kind_t kind, dnnl_alg_kind_t algorithm,
    Desc src, Desc weights, Desc bias, Desc dst, const dnnl_dims_t strides, const dnnl_dims_t dilation,
    const dnnl_dims_t padding, const dnnl_dims_t padding_end, const_dnnl_primitive_attr_t attr) {
  return filter<Convolution>(pd, engine, true, {kind, src, weights, bias, dst},
                             {algorithm, strides, dilation, padding, padding_end}, nullptr, attr);
}

dnnl_status_t dnnl_convolution_backward_data_primitive_desc_create(
    dnnl_primitive_desc_t* pd, dnnl_engine_t engine, dnnl_alg_kind_t algorithm, Desc diff_src, Desc weights,
    Desc diff_dst, const dnnl_dims_t strides, const dnnl_dims_t dilation, const dnnl_dims_t padding,
    const dnnl_dims_t padding_end, const_dnnl_primitive_desc_t hint, const_dnnl_primitive_attr_t attr) {
  return filter<Convolution>(pd, engine, false, {dnnl_backward_data, diff_src, weights, nullptr, diff_dst},
                             {algorithm, strides, dilation, padding, padding_end}, hint, attr);
}

dnnl_status_t dnnl_convolution_backward_weights_primitive_desc_create(
    dnnl_primitive_desc_t* pd, dnnl_engine_t engine, dnnl_alg_kind_t algorithm, Desc src, Desc diff_weights,
    Desc diff_bias, Desc diff_dst, const dnnl_dims_t strides, const dnnl_dims_t dilation,
    const dnnl_dims_t padding, const dnnl_dims_t padding_end, const_dnnl_primitive_desc_t hint,
    const_dnnl_primitive_attr_t attr) {
  return filter<Convolution>(pd, engine, false,
                             {dnnl_backward_weights, src, diff_weights, diff_bias, diff_dst},
                             {algorithm, strides, dilation, padding, padding_end}, hint, attr);
}

dnnl_status_t dnnl_deconvolution_forward_primitive_desc_create(
    dnnl_primitive_desc_t* pd, dnnl_engine_t engine, dnnl_prop_kind_t kind, dnnl_alg_kind_t algorithm,
    Desc src, Desc weights, Desc bias, Desc dst, const dnnl_dims_t strides, const dnnl_dims_t dilation,
    const dnnl_dims_t padding, const dnnl_dims_t padding_end, const_dnnl_primitive_attr_t attr) {
  return filter<Deconvolution>(pd, engine, true, {kind, src, weights, bias, dst},
                               {algorithm, strides, dilation, padding, padding_end}, nullptr, attr);
}

dnnl_status_t dnnl_deconvolution_backward_data_primitive_desc_create(
    dnnl_primitive_desc_t* pd, dnnl_engine_t engine, dnnl_alg_kind_t algorithm, Desc diff_src, Desc weights,
    Desc diff_dst, const dnnl_dims_t strides, const dnnl_dims_t dilation, const dnnl_dims_t padding,
    const dnnl_dims_t padding_end, const_dnnl_primitive_desc_t hint, const_dnnl_primitive_attr_t attr) {
  return filter<Deconvolution>(pd, engine, false, {dnnl_backward_data, diff_src, weights, nullptr, diff_dst},
                               {algorithm, strides, dilation, padding, padding_end}, hint, attr);
}

dnnl_status_t dnnl_deconvolution_backward_weights_primitive_desc_create(
    dnnl_primitive_desc_t* pd, dnnl_engine_t engine, dnnl_alg_kind_t algorithm, Desc src, Desc diff_weights,
    Desc diff_bias, Desc diff_dst, const dnnl_dims_t strides, const dnnl_dims_t dilation,
    const dnnl_dims_t padding, const dnnl_dims_t padding_end, const_dnnl_primitive_desc_t hint,
    const_dnnl_primitive_attr_t attr) {
  return filter<Deconvolution>(pd, engine, false,
                               {dnnl_backward_weights, src, diff_weights, diff_bias, diff_dst},
                               {algorithm, strides, dilation, padding, padding_end}, hint, attr);
}

dnnl_status_t dnnl_inner_product_forward_primitive_desc_create(dnnl_primitive_desc_t* pd,
                                                               dnnl_engine_t engine, dnnl_prop_kind_t kind,
                                                               Desc src, Desc weights, Desc bias, Desc dst,
                                                               const_dnnl_primitive_attr_t attr) {
  return describe(pd, engine, dnnl_inner_product, attr, nullptr, [&](Request& r) {
    return product<InnerProduct>(r, {kind, src, weights, bias, dst}, true);
  });
}

dnnl_status_t dnnl_inner_product_backward_data_primitive_desc_create(dnnl_primitive_desc_t* pd,
                                                                     dnnl_engine_t engine, Desc diff_src,
                                                                     Desc weights, Desc diff_dst,
                                                                     const_dnnl_primitive_desc_t hint,
                                                                     const_dnnl_primitive_attr_t attr) {
  return describe(pd, engine, dnnl_inner_product, attr, hint, [&](Request& r) {
    return product<InnerProduct>(r, {dnnl_backward_data, diff_src, weights, nullptr, diff_dst}, false);
  });
}

dnnl_status_t dnnl_inner_product_backward_weights_primitive_desc_create(
    dnnl_primitive_desc_t* pd, dnnl_engine_t engine, Desc src, Desc diff_weights, Desc diff_bias,
    Desc diff_dst, const_dnnl_primitive_desc_t hint, const_dnnl_primitive_attr_t attr) {
  return describe(pd, engine, dnnl_inner_product, attr, hint, [&](Request& r) {
    return product<InnerProduct>(r, {dnnl_backward_weights, src, diff_weights, diff_bias, diff_dst}, false);
  });
}

dnnl_status_t dnnl_matmul_primitive_desc_create(dnnl_primitive_desc_t* pd, dnnl_engine_t engine, Desc src,
                                                Desc weights, Desc bias, Desc dst,
                                                const_dnnl_primitive_attr_t attr) {
  return describe(pd, engine, dnnl_matmul, attr, nullptr, [&](Request& r) {
    return Matmul{r.tensor(Arg::src, src), r.tensor(Arg::weights, weights), r.tensor(Arg::bias, bias),
                  r.tensor(Arg::dst, dst)};
  });
}
