// The descriptors of the layers between the products.

#include "bindings/dnnl/request.hpp"

using namespace primjit;
using namespace primjit::dnnl;

namespace {

Eltwise eltwise_of(Request& r, dnnl_alg_kind_t algorithm, float alpha, float beta) {
  return {.algorithm = eltwise_algorithm(r.answer(dnnl_query_alg_kind, algorithm)),
          .alpha = r.answer(dnnl_query_alpha_f32, alpha),
          .beta = r.answer(dnnl_query_beta_f32, beta)};
}

Softmax softmax_of(Request& r, dnnl_alg_kind_t algorithm, int axis) {
  return {.axis = r.axis(axis), .logarithm = is_log_softmax(r.answer(dnnl_query_alg_kind, algorithm))};
}

Pooling pooling_of(Request& r, dnnl_alg_kind_t algorithm, Desc src, const dnnl_dim_t* strides,
                   const dnnl_dim_t* kernel, const dnnl_dim_t* dilation, const dnnl_dim_t* padding,
                   const dnnl_dim_t* padding_end) {
  Pooling op{.algorithm = pooling_algorithm(r.answer(dnnl_query_alg_kind, algorithm))};
  r.windows(op, or_none(src).native.rank(), strides, dilation, padding, padding_end);
  op.kernel = r.answer(dnnl_query_kernel, dims_of(kernel, op.strides.size(), "kernel"));
  return op;
}

Lrn lrn_of(Request& r, dnnl_alg_kind_t algorithm, dnnl_dim_t size, float alpha, float beta, float k) {
  return {.algorithm = lrn_algorithm(r.answer(dnnl_query_alg_kind, algorithm)),
          .size = r.answer(dnnl_query_local_size_s64, size),
          .alpha = r.answer(dnnl_query_alpha_f32, alpha),
          .beta = r.answer(dnnl_query_beta_f32, beta),
          .k = r.answer(dnnl_query_k_f32, k)};
}

// oneDNN gives the size of a group, and we take their number.
Shuffle shuffle_of(Request& r, Desc data, int axis, dnnl_dim_t group_size) {
  const Dims& dims = or_none(data).native.dims();
  if (r.axis(axis) >= std::ssize(dims))
    invalid("axis is {}, expected one of the {} dimensions", axis, dims.size());
  if (r.answer(dnnl_query_group_size_s64, group_size) < 1 || dims[axis] % group_size != 0)
    invalid("group_size is {}, expected a divisor of {}", group_size, dims[axis]);
  return {.axis = axis, .groups = std::max<std::int64_t>(dims[axis] / group_size, 1)};
}

// The factors are those of the sizes, whatever the caller gave.
Resampling resampling_of(Request& r, dnnl_alg_kind_t algorithm, const MemoryDesc& src,
                         const MemoryDesc& dst) {
  std::array<float, max_rank> factors{};
  for (std::size_t d = 2; d < std::min(src.rank(), dst.rank()); ++d)
    factors[d - 2] =
        static_cast<float>(static_cast<double>(dst.dims()[d]) / static_cast<double>(src.dims()[d]));
  r.answer(dnnl_query_factors, factors);
  return {.algorithm = resampling_algorithm(r.answer(dnnl_query_alg_kind, algorithm)), .f32_positions = true};
}

dnnl_memory_desc resized(const MemoryDesc& src, const float* factors) {
  Dims dims = src.dims();
  for (std::size_t d = 2; d < dims.size(); ++d) {
    const float size = static_cast<float>(dims[d]) * (&required(factors, "factors"))[d - 2];
    if (!(size >= 0 && size <= static_cast<float>(max_elements)))
      invalid("factors make dimension {} {}", d, size);
    dims[d] = static_cast<std::int64_t>(size);
  }
  return wrap({dims, src.type(), "any"});
}

}  // namespace

dnnl_status_t dnnl_eltwise_forward_primitive_desc_create(dnnl_primitive_desc_t* pd, dnnl_engine_t engine,
                                                         dnnl_prop_kind_t kind, dnnl_alg_kind_t algorithm,
                                                         Desc src, Desc dst, float alpha, float beta,
                                                         const_dnnl_primitive_attr_t attr) {
  return describe(pd, engine, dnnl_eltwise, attr, nullptr, [&](Request& r) {
    return r.forward(eltwise_of(r, algorithm, alpha, beta), kind, src, dst);
  });
}

dnnl_status_t dnnl_eltwise_backward_primitive_desc_create(dnnl_primitive_desc_t* pd, dnnl_engine_t engine,
                                                          dnnl_alg_kind_t algorithm, Desc diff_src,
                                                          Desc diff_dst, Desc data, float alpha, float beta,
                                                          const_dnnl_primitive_desc_t hint,
                                                          const_dnnl_primitive_attr_t attr) {
  return describe(pd, engine, dnnl_eltwise, attr, hint, [&](Request& r) {
    Eltwise op = r.backward(eltwise_of(r, algorithm, alpha, beta), dnnl_backward_data, diff_src, diff_dst);
    // clip_v2 differs from clip in its slope at beta, where it is that of a clip seen from its result.
    const bool is_dst = algorithm >= dnnl_eltwise_relu_use_dst_for_bwd;
    op.from_dst = is_dst || algorithm == dnnl_eltwise_clip_v2;
    (op.from_dst ? op.dst : op.src) =
        r.tensor(op.from_dst ? Arg::dst : Arg::src, data, is_dst ? DNNL_ARG_DST : DNNL_ARG_SRC);
    return op;
  });
}

dnnl_status_t dnnl_softmax_forward_primitive_desc_create(dnnl_primitive_desc_t* pd, dnnl_engine_t engine,
                                                         dnnl_prop_kind_t kind, dnnl_alg_kind_t algorithm,
                                                         Desc src, Desc dst, int axis,
                                                         const_dnnl_primitive_attr_t attr) {
  return describe(pd, engine, dnnl_softmax, attr, nullptr,
                  [&](Request& r) { return r.forward(softmax_of(r, algorithm, axis), kind, src, dst); });
}

dnnl_status_t dnnl_softmax_backward_primitive_desc_create(dnnl_primitive_desc_t* pd, dnnl_engine_t engine,
                                                          dnnl_alg_kind_t algorithm, Desc diff_src,
                                                          Desc diff_dst, Desc dst, int axis,
                                                          const_dnnl_primitive_desc_t hint,
                                                          const_dnnl_primitive_attr_t attr) {
  return describe(pd, engine, dnnl_softmax, attr, hint, [&](Request& r) {
    Softmax op = softmax_of(r, algorithm, axis);
    op.dst = r.tensor(Arg::dst, dst);
    return r.backward(op, dnnl_backward_data, diff_src, diff_dst);
  });
}

dnnl_status_t dnnl_pooling_forward_primitive_desc_create(
    dnnl_primitive_desc_t* pd, dnnl_engine_t engine, dnnl_prop_kind_t kind, dnnl_alg_kind_t algorithm,
    Desc src, Desc dst, const dnnl_dims_t strides, const dnnl_dims_t kernel, const dnnl_dims_t dilation,
    const dnnl_dims_t padding, const dnnl_dims_t padding_end, const_dnnl_primitive_attr_t attr) {
  return describe(pd, engine, dnnl_pooling, attr, nullptr, [&](Request& r) {
    return r.forward(pooling_of(r, algorithm, src, strides, kernel, dilation, padding, padding_end), kind,
                     src, dst);
  });
}

dnnl_status_t dnnl_pooling_backward_primitive_desc_create(
    dnnl_primitive_desc_t* pd, dnnl_engine_t engine, dnnl_alg_kind_t algorithm, Desc diff_src, Desc diff_dst,
    const dnnl_dims_t strides, const dnnl_dims_t kernel, const dnnl_dims_t dilation,
    const dnnl_dims_t padding, const dnnl_dims_t padding_end, const_dnnl_primitive_desc_t hint,
    const_dnnl_primitive_attr_t attr) {
  return describe(pd, engine, dnnl_pooling, attr, hint, [&](Request& r) {
    return r.backward(pooling_of(r, algorithm, diff_src, strides, kernel, dilation, padding, padding_end),
                      dnnl_backward_data, diff_src, diff_dst);
  });
}

dnnl_status_t dnnl_prelu_forward_primitive_desc_create(dnnl_primitive_desc_t* pd, dnnl_engine_t engine,
                                                       dnnl_prop_kind_t kind, Desc src, Desc weights,
                                                       Desc dst, const_dnnl_primitive_attr_t attr) {
  return describe(pd, engine, dnnl_prelu, attr, nullptr, [&](Request& r) {
    return r.forward(Prelu{.weights = r.tensor(Arg::weights, weights)}, kind, src, dst);
  });
}

dnnl_status_t dnnl_prelu_backward_primitive_desc_create(dnnl_primitive_desc_t* pd, dnnl_engine_t engine,
                                                        Desc src, Desc weights, Desc diff_src,
                                                        Desc diff_weights, Desc diff_dst,
                                                        const_dnnl_primitive_desc_t hint,
                                                        const_dnnl_primitive_attr_t attr) {
  return describe(pd, engine, dnnl_prelu, attr, hint, [&](Request& r) {
    const Prelu op{.src = r.tensor(Arg::src, src),
                   .weights = r.tensor(Arg::weights, weights),
                   .diff_weights = r.tensor(Arg::diff_weights, diff_weights)};
    return r.backward(op, dnnl_backward, diff_src, diff_dst);
  });
}

dnnl_status_t dnnl_lrn_forward_primitive_desc_create(dnnl_primitive_desc_t* pd, dnnl_engine_t engine,
                                                     dnnl_prop_kind_t kind, dnnl_alg_kind_t algorithm,
                                                     Desc src, Desc dst, dnnl_dim_t size, float alpha,
                                                     float beta, float k, const_dnnl_primitive_attr_t attr) {
  return describe(pd, engine, dnnl_lrn, attr, nullptr, [&](Request& r) {
    return r.forward(lrn_of(r, algorithm, size, alpha, beta, k), kind, src, dst);
  });
}

dnnl_status_t dnnl_lrn_backward_primitive_desc_create(dnnl_primitive_desc_t* pd, dnnl_engine_t engine,
                                                      dnnl_alg_kind_t algorithm, Desc diff_src, Desc diff_dst,
                                                      Desc src, dnnl_dim_t size, float alpha, float beta,
                                                      float k, const_dnnl_primitive_desc_t hint,
                                                      const_dnnl_primitive_attr_t attr) {
  return describe(pd, engine, dnnl_lrn, attr, hint, [&](Request& r) {
    Lrn op = lrn_of(r, algorithm, size, alpha, beta, k);
    op.src = r.tensor(Arg::src, src);
    return r.backward(op, dnnl_backward_data, diff_src, diff_dst);
  });
}

dnnl_status_t dnnl_shuffle_forward_primitive_desc_create(dnnl_primitive_desc_t* pd, dnnl_engine_t engine,
                                                         dnnl_prop_kind_t kind, Desc src, Desc dst, int axis,
                                                         dnnl_dim_t group_size,
                                                         const_dnnl_primitive_attr_t attr) {
  return describe(pd, engine, dnnl_shuffle, attr, nullptr, [&](Request& r) {
    return r.forward(shuffle_of(r, src, axis, group_size), kind, src, dst);
  });
}

dnnl_status_t dnnl_shuffle_backward_primitive_desc_create(dnnl_primitive_desc_t* pd, dnnl_engine_t engine,
                                                          Desc diff_src, Desc diff_dst, int axis,
                                                          dnnl_dim_t group_size,
                                                          const_dnnl_primitive_desc_t hint,
                                                          const_dnnl_primitive_attr_t attr) {
  return describe(pd, engine, dnnl_shuffle, attr, hint, [&](Request& r) {
    return r.backward(shuffle_of(r, diff_src, axis, group_size), dnnl_backward_data, diff_src, diff_dst);
  });
}

dnnl_status_t dnnl_resampling_forward_primitive_desc_create(dnnl_primitive_desc_t* pd, dnnl_engine_t engine,
                                                            dnnl_prop_kind_t kind, dnnl_alg_kind_t algorithm,
                                                            const float* factors, Desc src, Desc dst,
                                                            const_dnnl_primitive_attr_t attr) {
  return describe(pd, engine, dnnl_resampling, attr, nullptr, [&](Request& r) {
    const dnnl_memory_desc result = or_none(dst).native ? *dst : resized(or_none(src).native, factors);
    return r.forward(resampling_of(r, algorithm, or_none(src).native, result.native), kind, src, &result);
  });
}

dnnl_status_t dnnl_resampling_backward_primitive_desc_create(dnnl_primitive_desc_t* pd, dnnl_engine_t engine,
                                                             dnnl_alg_kind_t algorithm,
                                                             const float* /*factors*/, Desc diff_src,
                                                             Desc diff_dst, const_dnnl_primitive_desc_t hint,
                                                             const_dnnl_primitive_attr_t attr) {
  return describe(pd, engine, dnnl_resampling, attr, hint, [&](Request& r) {
    return r.backward(resampling_of(r, algorithm, or_none(diff_src).native, or_none(diff_dst).native),
                      dnnl_backward_data, diff_src, diff_dst);
  });
}
