#pragma once

#include <oneapi/dnnl/dnnl.h>

#include <functional>

#include "bindings/dnnl/algorithms.hpp"
#include "bindings/dnnl/boundary.hpp"
#include "bindings/dnnl/primitive_desc.hpp"

namespace primjit::dnnl {

using Desc = const_dnnl_memory_desc_t;

// Translates the parameters of one call that creates a primitive descriptor, and notes them for its queries.
class Request {
 public:
  // A `bare` request has f32 for every type, and no attributes.
  Request(dnnl_primitive_kind_t kind, const_dnnl_primitive_attr_t attr, bool bare);

  // `id` is oneDNN's name for the argument, where that is not the usual one.
  MemoryDesc tensor(Arg arg, const_dnnl_memory_desc_t desc, int id = DNNL_ARG_UNDEF);
  MemoryDesc tensor(Arg arg, const MemoryDesc& desc);
  Direction forward(dnnl_prop_kind_t kind);
  Direction backward(dnnl_prop_kind_t kind);
  // The same, for a layer from src to dst. They give it its direction and its two ends.
  template <class Op> Op forward(Op op, dnnl_prop_kind_t kind, Desc src, Desc dst) {
    op.direction = forward(kind);
    op.src = tensor(Arg::src, src);
    op.dst = tensor(Arg::dst, dst);
    return op;
  }
  template <class Op> Op backward(Op op, dnnl_prop_kind_t kind, Desc diff_src, Desc diff_dst) {
    op.direction = backward(kind);
    op.diff_src = tensor(Arg::diff_src, diff_src);
    op.diff_dst = tensor(Arg::diff_dst, diff_dst);
    return op;
  }

  // These note an answer, and return the value.
  template <class T> T answer(dnnl_query_t what, T value) {
    if constexpr (std::is_enum_v<T> || std::is_unsigned_v<T>) {
      translation_->answers[what] = static_cast<int>(value);
    } else {
      translation_->answers[what] = value;
    }
    return value;
  }
  Dims answer(dnnl_query_t what, const Dims& values);
  int axis(int value);

  // Notes the strides, dilation and padding of an operation whose tensors have this rank, and sets them.
  template <class Op>
  void windows(Op& op, std::size_t rank, const dnnl_dim_t* strides, const dnnl_dim_t* dilation,
               const dnnl_dim_t* padding, const dnnl_dim_t* padding_end) {
    const std::size_t count = std::max<std::size_t>(rank, 2) - 2;
    op.strides = answer(dnnl_query_strides, dims_of(strides, count, "strides"));
    op.dilation =
        answer(dnnl_query_dilations, dilation ? dims_of(dilation, count, "dilates") : Dims::filled(count, 0));
    for (std::int64_t& gap : op.dilation) gap = std::min(gap, max_elements) + 1;
    op.padding = answer(dnnl_query_padding_l, dims_of(padding, count, "padding_l"));
    op.padding_end =
        answer(dnnl_query_padding_r, padding_end ? dims_of(padding_end, count, "padding_r") : op.padding);
  }

  // An rnn's scales are in its attributes, and only it and the reorders of its tensors may take them.
  const dnnl_primitive_attr& take_rnn_scales();
  void add_scales(Arg tensor, int mask, std::span<const float> values);
  void add_zero_point(Arg tensor, int value);
  void add_post_op(const PostOp& post_op) { attributes_.post_ops.push_back(post_op); }

  dnnl_primitive_desc describe(const Operation& operation, const_dnnl_primitive_desc_t hint);

 private:
  int id_of(Arg arg) const;
  Arg quantized_arg(int id) const;
  void translate_attributes();
  void translate_dropout();
  void check_dropout_mask(const PrimitiveDesc& native) const;
  void translate_post_ops();
  void fill_slots(const PrimitiveDesc& native, const_dnnl_primitive_desc_t hint);

  std::shared_ptr<Translation> translation_;
  bool bare_;
  bool takes_rnn_scales_ = false;
  Attributes attributes_;
  std::map<Arg, int> ids_;
  std::map<Arg, Memory> constants_;
};

// The body of every function that creates a primitive descriptor.
dnnl_status_t describe(dnnl_primitive_desc_t* result, dnnl_engine_t engine, dnnl_primitive_kind_t kind,
                       const_dnnl_primitive_attr_t attr, const_dnnl_primitive_desc_t hint,
                       const std::function<Operation(Request&)>& translate,
                       const char* function = __builtin_FUNCTION());

}  // namespace primjit::dnnl
