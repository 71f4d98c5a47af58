// The descriptors of batch, layer and group normalization.

#include "bindings/dnnl/request.hpp"

using namespace primjit;
using namespace primjit::dnnl;

namespace {

struct Options {
  float epsilon;
  unsigned flags;
  dnnl_data_type_t scale_type = dnnl_f32;
};

template <class Op> Op normalization(Request& r, Desc src, const Options& options) {
  constexpr bool is_layer = std::is_same_v<Op, LayerNormalization>;
  const unsigned flags = r.answer(dnnl_query_flags, options.flags);
  const unsigned own_flag = is_layer                                 ? dnnl_rms_norm
                            : std::is_same_v<Op, BatchNormalization> ? dnnl_fuse_norm_relu
                                                                     : 0;
  if ((flags & dnnl_fuse_norm_add_relu) != 0)
    unimplemented(
        "fuse_norm_add_relu is not supported; for inference, a binary and a relu post-op do the same");
  if ((flags & ~(dnnl_use_global_stats | dnnl_use_scale | dnnl_use_shift | own_flag)) != 0)
    invalid("flags are {:#x}, which has some that this normalization lacks", flags);
  const Dims& dims = or_none(src).native.dims();
  if (dims.size() < 2) invalid("src has {} dimensions, expected at least 2", dims.size());

  Op op;
  op.src = r.tensor(Arg::src, src);
  op.epsilon = r.answer(dnnl_query_epsilon_f32, options.epsilon);
  op.given_statistics = (flags & dnnl_use_global_stats) != 0;
  const auto vector = [&](Arg arg, unsigned flag) {
    if ((flags & flag) == 0) return MemoryDesc();
    return r.tensor(arg, MemoryDesc({dims[is_layer ? dims.size() - 1 : 1]}, type_of(options.scale_type)));
  };
  op.scale = vector(Arg::scale, dnnl_use_scale);
  op.shift = vector(Arg::shift, dnnl_use_shift);
  return op;
}

// oneDNN's statistics are f32, also beside f64.
BatchNormalization batch(Request& r, Desc src, const Options& options) {
  auto op = normalization<BatchNormalization>(r, src, options);
  op.statistics = {{op.src.dims()[1]}, f32};
  op.relu = (options.flags & dnnl_fuse_norm_relu) != 0;
  return op;
}

GroupNormalization group(Request& r, Desc src, dnnl_dim_t groups, const Options& options) {
  auto op = normalization<GroupNormalization>(r, src, options);
  op.groups = r.answer(dnnl_query_group_size_s64, groups);
  op.statistics = {{op.src.dims()[0], std::max<dnnl_dim_t>(groups, 0)}, f32};
  return op;
}

// Unless the caller lays them out, oneDNN's are in the order of src.
MemoryDesc statistics_like(const MemoryDesc& src, const MemoryDesc& given) {
  const Dims dims = given ? given.dims() : Dims(std::span(src.dims().begin(), src.rank() - 1));
  const bool follows = src.format() == Format::strided && dims.size() < src.rank();
  return {dims, given ? given.type() : f32,
          follows ? tag_by_strides(std::span(src.layout().strides).first(dims.size())) : "abx"};
}

LayerNormalization layer(Request& r, Desc src, Desc statistics, const Options& options) {
  auto op = normalization<LayerNormalization>(r, src, options);
  op.rms = (options.flags & dnnl_rms_norm) != 0;
  if (or_none(statistics).is_runtime) unimplemented("the statistics have run-time dimensions or strides");
  const MemoryDesc& given = or_none(statistics).native;
  if (given) type_of(statistics->type);
  op.statistics = given.format() == Format::strided ? given : statistics_like(op.src, given);
  return op;
}

}  // namespace

dnnl_status_t dnnl_batch_normalization_forward_primitive_desc_create(dnnl_primitive_desc_t* pd,
                                                                     dnnl_engine_t engine,
                                                                     dnnl_prop_kind_t kind, Desc src,
                                                                     Desc dst, float epsilon, unsigned flags,
                                                                     const_dnnl_primitive_attr_t attr) {
  return describe(pd, engine, dnnl_batch_normalization, attr, nullptr,
                  [&](Request& r) { return r.forward(batch(r, src, {epsilon, flags}), kind, src, dst); });
}

dnnl_status_t dnnl_batch_normalization_backward_primitive_desc_create(
    dnnl_primitive_desc_t* pd, dnnl_engine_t engine, dnnl_prop_kind_t kind, Desc diff_src, Desc diff_dst,
    Desc src, float epsilon, unsigned flags, const_dnnl_primitive_desc_t hint,
    const_dnnl_primitive_attr_t attr) {
  return describe(pd, engine, dnnl_batch_normalization, attr, hint, [&](Request& r) {
    return r.backward(batch(r, src, {epsilon, flags}), kind, diff_src, diff_dst);
  });
}

dnnl_status_t dnnl_group_normalization_forward_primitive_desc_create(
    dnnl_primitive_desc_t* pd, dnnl_engine_t engine, dnnl_prop_kind_t kind, Desc src, Desc dst,
    dnnl_dim_t groups, float epsilon, unsigned flags, const_dnnl_primitive_attr_t attr) {
  return describe(pd, engine, dnnl_group_normalization, attr, nullptr, [&](Request& r) {
    return r.forward(group(r, src, groups, {epsilon, flags}), kind, src, dst);
  });
}

dnnl_status_t dnnl_group_normalization_backward_primitive_desc_create(
    dnnl_primitive_desc_t* pd, dnnl_engine_t engine, dnnl_prop_kind_t kind, Desc diff_src, Desc diff_dst,
    Desc src, dnnl_dim_t groups, float epsilon, unsigned flags, const_dnnl_primitive_desc_t hint,
    const_dnnl_primitive_attr_t attr) {
  return describe(pd, engine, dnnl_group_normalization, attr, hint, [&](Request& r) {
    return r.backward(group(r, src, groups, {epsilon, flags}), kind, diff_src, diff_dst);
  });
}

dnnl_status_t dnnl_layer_normalization_forward_primitive_desc_create_v2(
    dnnl_primitive_desc_t* pd, dnnl_engine_t engine, dnnl_prop_kind_t kind, Desc src, Desc dst,
    Desc statistics, dnnl_data_type_t scale_type, float epsilon, unsigned flags,
    const_dnnl_primitive_attr_t attr) {
  return describe(pd, engine, dnnl_layer_normalization, attr, nullptr, [&](Request& r) {
    return r.forward(layer(r, src, statistics, {epsilon, flags, scale_type}), kind, src, dst);
  });
}

dnnl_status_t dnnl_layer_normalization_backward_primitive_desc_create_v2(
    dnnl_primitive_desc_t* pd, dnnl_engine_t engine, dnnl_prop_kind_t kind, Desc diff_src, Desc diff_dst,
    Desc src, Desc statistics, dnnl_data_type_t diff_scale_type, dnnl_data_type_t scale_type, float epsilon,
    unsigned flags, const_dnnl_primitive_desc_t hint, const_dnnl_primitive_attr_t attr) {
  return describe(pd, engine, dnnl_layer_normalization, attr, hint, [&](Request& r) {
    if (kind == dnnl_backward && (flags & (dnnl_use_scale | dnnl_use_shift)) != 0 &&
        diff_scale_type != scale_type)
      unimplemented("the gradients of scale and shift need the type of those tensors");
    return r.backward(layer(r, src, statistics, {epsilon, flags, scale_type}), kind, diff_src, diff_dst);
  });
}

dnnl_status_t dnnl_layer_normalization_forward_primitive_desc_create(
    dnnl_primitive_desc_t* pd, dnnl_engine_t engine, dnnl_prop_kind_t kind, Desc src, Desc dst,
    Desc statistics, float epsilon, unsigned flags, const_dnnl_primitive_attr_t attr) {
  return dnnl_layer_normalization_forward_primitive_desc_create_v2(pd, engine, kind, src, dst, statistics,
                                                                   dnnl_f32, epsilon, flags, attr);
}

dnnl_status_t dnnl_layer_normalization_backward_primitive_desc_create(
    dnnl_primitive_desc_t* pd, dnnl_engine_t engine, dnnl_prop_kind_t kind, Desc diff_src, Desc diff_dst,
    Desc src, Desc statistics, float epsilon, unsigned flags, const_dnnl_primitive_desc_t hint,
    const_dnnl_primitive_attr_t attr) {
  return dnnl_layer_normalization_backward_primitive_desc_create_v2(
      pd, engine, kind, diff_src, diff_dst, src, statistics, dnnl_f32, dnnl_f32, epsilon, flags, hint, attr);
}
