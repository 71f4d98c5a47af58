#include "bindings/dnnl/attributes.hpp"

#include <oneapi/dnnl/dnnl.h>

#include "bindings/dnnl/names.hpp"
#include "bindings/dnnl/settings.hpp"

using namespace primjit;
using namespace primjit::dnnl;

namespace {

using Attr = dnnl_primitive_attr;

template <class T, class Body>
dnnl_status_t with(T* attr, const Body& body, const char* function = __builtin_FUNCTION()) {
  return guarded([&] { body(required(attr, "attr")); }, function);
}

Attr::Quantization quantization(int mask, int rank, const dnnl_dim_t* groups, dnnl_data_type_t type) {
  if (mask < 0) invalid("mask is {}, expected at least 0", mask);
  if (rank < 0 || rank > DNNL_MAX_NDIMS)
    invalid("there are {} groups, expected 0 to {}", rank, DNNL_MAX_NDIMS);
  return {mask, dims_of(groups, static_cast<std::size_t>(rank), "group_dims"), known(type, "the data type")};
}

Attr::RnnScales rnn_scales(dnnl_dim_t count, int mask, const float* scales) {
  if (count < 1 || mask < 0) invalid("count is {} and mask is {}, expected at least 1 and 0", count, mask);
  return {mask, {&required(scales, "scales"), scales + count}};
}

void give_rnn_scales(const Attr::RnnScales& from, dnnl_dim_t* count, int* mask, const float** scales) {
  give(count, std::ssize(from.values));
  give(mask, from.mask);
  give(scales, from.values.data());
}

}  // namespace

dnnl_status_t dnnl_primitive_attr_create(dnnl_primitive_attr_t* attr) {
  return created(attr, [] { return Attr{default_math_mode()}; });
}

dnnl_status_t dnnl_primitive_attr_clone(dnnl_primitive_attr_t* attr, const_dnnl_primitive_attr_t existing) {
  return created(attr, [&] { return required(existing, "existing_attr"); });
}

dnnl_status_t dnnl_primitive_attr_destroy(dnnl_primitive_attr_t attr) { return destroyed(attr); }

dnnl_status_t dnnl_primitive_attr_get_fpmath_mode_v2(const_dnnl_primitive_attr_t attr,
                                                     dnnl_fpmath_mode_t* mode, int* apply_to_int) {
  return with(attr, [&](const Attr& a) {
    give(mode, a.math_mode);
    give(apply_to_int, a.converts_integers);
  });
}

dnnl_status_t dnnl_primitive_attr_set_fpmath_mode_v2(dnnl_primitive_attr_t attr, dnnl_fpmath_mode_t mode,
                                                     int apply_to_int) {
  return with(attr, [&](Attr& a) {
    a.math_mode = known(mode, "mode");
    a.converts_integers = apply_to_int != 0;
  });
}

dnnl_status_t dnnl_primitive_attr_get_fpmath_mode(const_dnnl_primitive_attr_t attr,
                                                  dnnl_fpmath_mode_t* mode) {
  return with(attr, [&](const Attr& a) { required(mode, "mode") = a.math_mode; });
}

dnnl_status_t dnnl_primitive_attr_set_fpmath_mode(dnnl_primitive_attr_t attr, dnnl_fpmath_mode_t mode) {
  return dnnl_primitive_attr_set_fpmath_mode_v2(attr, mode, 0);
}

dnnl_status_t dnnl_primitive_attr_get_deterministic(const_dnnl_primitive_attr_t attr, int* value) {
  return with(attr, [&](const Attr& a) { required(value, "value") = a.deterministic; });
}

dnnl_status_t dnnl_primitive_attr_set_deterministic(dnnl_primitive_attr_t attr, int value) {
  return with(attr, [&](Attr& a) { a.deterministic = value != 0; });
}

dnnl_status_t dnnl_primitive_attr_get_accumulation_mode(const_dnnl_primitive_attr_t attr,
                                                        dnnl_accumulation_mode_t* mode) {
  return with(attr, [&](const Attr& a) { required(mode, "mode") = a.accumulation; });
}

dnnl_status_t dnnl_primitive_attr_set_accumulation_mode(dnnl_primitive_attr_t attr,
                                                        dnnl_accumulation_mode_t mode) {
  return with(attr, [&](Attr& a) { a.accumulation = known(mode, "mode"); });
}

dnnl_status_t dnnl_primitive_attr_get_scratchpad_mode(const_dnnl_primitive_attr_t attr,
                                                      dnnl_scratchpad_mode_t* mode) {
  return with(attr, [&](const Attr& a) { required(mode, "mode") = a.scratchpad; });
}

dnnl_status_t dnnl_primitive_attr_set_scratchpad_mode(dnnl_primitive_attr_t attr,
                                                      dnnl_scratchpad_mode_t mode) {
  return with(attr, [&](Attr& a) { a.scratchpad = known(mode, "mode"); });
}

dnnl_status_t dnnl_primitive_attr_get_post_ops(const_dnnl_primitive_attr_t attr,
                                               const_dnnl_post_ops_t* post_ops) {
  return with(attr, [&](const Attr& a) { required(post_ops, "post_ops") = &a.post_ops; });
}

dnnl_status_t dnnl_primitive_attr_set_post_ops(dnnl_primitive_attr_t attr, const_dnnl_post_ops_t post_ops) {
  return with(attr, [&](Attr& a) { a.post_ops = required(post_ops, "post_ops"); });
}

dnnl_status_t dnnl_primitive_attr_get_rounding(dnnl_primitive_attr_t attr, int arg,
                                               dnnl_rounding_mode_t* mode) {
  return with(attr, [&](const Attr& a) {
    required(mode, "mode") = a.rounding.contains(arg) ? a.rounding.at(arg) : dnnl_rounding_mode_environment;
  });
}

dnnl_status_t dnnl_primitive_attr_set_rounding(dnnl_primitive_attr_t attr, int arg,
                                               dnnl_rounding_mode_t mode) {
  return with(attr, [&](Attr& a) { a.rounding.insert_or_assign(arg, known(mode, "mode")); });
}

// On the CPU every value is on the host.
dnnl_status_t dnnl_primitive_attr_set_scales_v3(dnnl_primitive_attr_t attr, int arg, int mask, int ndims,
                                                const dnnl_dims_t groups, dnnl_data_type_t type,
                                                int /*is_on_host*/, dnnl_quantization_mode_t mode) {
  return with(attr, [&](Attr& a) {
    Attr::Quantization scales = quantization(mask, ndims, groups, type);
    scales.mode = known(mode, "qmode");
    a.scales.insert_or_assign(arg, scales);
  });
}

dnnl_status_t dnnl_primitive_attr_set_scales_v2(dnnl_primitive_attr_t attr, int arg, int mask, int ndims,
                                                const dnnl_dims_t groups, dnnl_data_type_t type,
                                                int is_on_host) {
  return dnnl_primitive_attr_set_scales_v3(attr, arg, mask, ndims, groups, type, is_on_host,
                                           dnnl_quantization_mode_static_sazp);
}

dnnl_status_t dnnl_primitive_attr_set_scales(dnnl_primitive_attr_t attr, int arg, int mask, int ndims,
                                             const dnnl_dims_t groups, dnnl_data_type_t type) {
  return dnnl_primitive_attr_set_scales_v2(attr, arg, mask, ndims, groups, type, 0);
}

dnnl_status_t dnnl_primitive_attr_set_scales_mask(dnnl_primitive_attr_t attr, int arg, int mask) {
  return dnnl_primitive_attr_set_scales(attr, arg, mask, 0, nullptr, dnnl_f32);
}

dnnl_status_t dnnl_primitive_attr_set_zero_points_v2(dnnl_primitive_attr_t attr, int arg, int mask, int ndims,
                                                     const dnnl_dims_t groups, dnnl_data_type_t type,
                                                     int /*is_on_host*/) {
  return with(attr,
              [&](Attr& a) { a.zero_points.insert_or_assign(arg, quantization(mask, ndims, groups, type)); });
}

dnnl_status_t dnnl_primitive_attr_set_zero_points(dnnl_primitive_attr_t attr, int arg, int mask, int ndims,
                                                  const dnnl_dims_t groups, dnnl_data_type_t type) {
  return dnnl_primitive_attr_set_zero_points_v2(attr, arg, mask, ndims, groups, type, 0);
}

dnnl_status_t dnnl_primitive_attr_set_zero_points_mask(dnnl_primitive_attr_t attr, int arg, int mask) {
  return dnnl_primitive_attr_set_zero_points(attr, arg, mask, 0, nullptr, dnnl_s32);
}

dnnl_status_t dnnl_primitive_attr_set_precomputed_reductions(dnnl_primitive_attr_t attr, int /*arg*/,
                                                             int mask, int ndims, const dnnl_dims_t groups,
                                                             dnnl_data_type_t type) {
  return with(attr, [&](Attr& a) {
    quantization(mask, ndims, groups, type);
    a.has_precomputed_reductions = true;
  });
}

dnnl_status_t dnnl_primitive_attr_get_dropout_v2(const_dnnl_primitive_attr_t attr,
                                                 const_dnnl_memory_desc_t* mask, dnnl_data_type_t* seed_type,
                                                 int* use_offset, int* use_host_scalars) {
  return with(attr, [&](const Attr& a) {
    give(mask, &a.dropout.mask);
    give(seed_type, a.dropout.seed_type);
    give(use_offset, a.dropout.has_offset);
    give(use_host_scalars, a.dropout.has_host_scalars);
  });
}

dnnl_status_t dnnl_primitive_attr_set_dropout_v2(dnnl_primitive_attr_t attr, const_dnnl_memory_desc_t mask,
                                                 dnnl_data_type_t seed_type, int use_offset,
                                                 int use_host_scalars) {
  return with(attr, [&](Attr& a) {
    if (seed_type != dnnl_s32 && seed_type != dnnl_s64)
      invalid("seed_dt is {}, expected s32 or s64", static_cast<int>(seed_type));
    a.dropout = {true, or_none(mask), seed_type, use_offset != 0, use_host_scalars != 0};
  });
}

dnnl_status_t dnnl_primitive_attr_get_dropout(const_dnnl_primitive_attr_t attr,
                                              const_dnnl_memory_desc_t* mask) {
  return dnnl_primitive_attr_get_dropout_v2(attr, mask, nullptr, nullptr, nullptr);
}

dnnl_status_t dnnl_primitive_attr_set_dropout(dnnl_primitive_attr_t attr, const_dnnl_memory_desc_t mask) {
  return dnnl_primitive_attr_set_dropout_v2(attr, mask, dnnl_s32, 0, 0);
}

dnnl_status_t dnnl_primitive_attr_get_rnn_data_qparams(const_dnnl_primitive_attr_t attr, float* scale,
                                                       float* shift) {
  return with(attr, [&](const Attr& a) {
    give(scale, a.rnn_data.values[0]);
    give(shift, a.rnn_data.shift);
  });
}

dnnl_status_t dnnl_primitive_attr_set_rnn_data_qparams(dnnl_primitive_attr_t attr, const float scale,
                                                       const float shift) {
  return with(attr, [&](Attr& a) {
    a.rnn_data.values[0] = scale;
    a.rnn_data.shift = shift;
  });
}

dnnl_status_t dnnl_primitive_attr_get_rnn_weights_qparams(const_dnnl_primitive_attr_t attr, dnnl_dim_t* count,
                                                          int* mask, const float** scales) {
  return with(attr, [&](const Attr& a) { give_rnn_scales(a.rnn_weights, count, mask, scales); });
}

dnnl_status_t dnnl_primitive_attr_set_rnn_weights_qparams(dnnl_primitive_attr_t attr, dnnl_dim_t count,
                                                          int mask, const float* scales) {
  return with(attr, [&](Attr& a) { a.rnn_weights = rnn_scales(count, mask, scales); });
}

dnnl_status_t dnnl_primitive_attr_get_rnn_weights_projection_qparams(const_dnnl_primitive_attr_t attr,
                                                                     dnnl_dim_t* count, int* mask,
                                                                     const float** scales) {
  return with(attr, [&](const Attr& a) { give_rnn_scales(a.rnn_projection, count, mask, scales); });
}

dnnl_status_t dnnl_primitive_attr_set_rnn_weights_projection_qparams(dnnl_primitive_attr_t attr,
                                                                     dnnl_dim_t count, int mask,
                                                                     const float* scales) {
  return with(attr, [&](Attr& a) { a.rnn_projection = rnn_scales(count, mask, scales); });
}
