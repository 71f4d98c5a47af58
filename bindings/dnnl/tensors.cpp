// The descriptors of reorder, concat, sum, binary and reduction.

#include "bindings/dnnl/engine.hpp"
#include "bindings/dnnl/request.hpp"

using namespace primjit;
using namespace primjit::dnnl;

namespace {

std::vector<MemoryDesc> sources_of(Request& r, int count, const Desc* descs) {
  if (count < 1) invalid("n is {}, expected at least 1", count);
  if (count > max_sources) unimplemented("there are {} sources, but the limit is {}", count, max_sources);
  std::vector<MemoryDesc> sources;
  for (int i = 0; i < count; ++i) {
    sources.push_back(r.tensor(src_arg(i), (&required(descs, "src_descs"))[i], DNNL_ARG_MULTIPLE_SRC + i));
    if (!sources.back()) invalid("source {} describes no tensor", i);
  }
  return sources;
}

// Without a descriptor, dst has the type of the first source, and any layout.
MemoryDesc result_of(Request& r, Desc dst, const Dims& dims, const MemoryDesc& first) {
  return or_none(dst).native ? r.tensor(Arg::dst, dst)
                             : r.tensor(Arg::dst, MemoryDesc(dims, first.type(), "any"));
}

// A reorder quantises an rnn's tensors by the rnn's own attributes. Which of them apply shows only in dst:
// weights have five dimensions, and those of a projection four and a layout that the rnn chose.
void quantize_for_rnn(Request& r, const Reorder& op) {
  if ((op.dst.type() != s8 && op.dst.type() != u8) || op.dst.rank() < 3 || op.dst.rank() > 5) return;
  const dnnl_primitive_attr& attr = r.take_rnn_scales();
  if (op.src.type() == op.dst.type()) return;
  const bool is_data = op.dst.rank() < 5 && op.dst.format() != Format::packed;
  const auto& scales = is_data ? attr.rnn_data : op.dst.rank() == 4 ? attr.rnn_projection : attr.rnn_weights;
  if (scales.is_set()) r.add_scales(Arg::src, scales.mask, scales.values);
  if (scales.shift != 0) r.add_post_op(eltwise(EltwiseAlgorithm::linear, 1, scales.shift));
}

}  // namespace

dnnl_status_t dnnl_reorder_primitive_desc_create(dnnl_primitive_desc_t* pd, Desc src,
                                                 dnnl_engine_t src_engine, Desc dst, dnnl_engine_t dst_engine,
                                                 const_dnnl_primitive_attr_t attr) {
  return describe(pd, src_engine, dnnl_reorder, attr, nullptr, [&](Request& r) {
    check_engine(dst_engine);
    const Reorder op{r.tensor(Arg::src, src), r.tensor(Arg::dst, dst)};
    quantize_for_rnn(r, op);
    return op;
  });
}

dnnl_status_t dnnl_concat_primitive_desc_create(dnnl_primitive_desc_t* pd, dnnl_engine_t engine, Desc dst,
                                                int n, int axis, const Desc* sources,
                                                const_dnnl_primitive_attr_t attr) {
  return describe(pd, engine, dnnl_concat, attr, nullptr, [&](Request& r) {
    Concat op{.sources = sources_of(r, n, sources), .axis = r.axis(axis)};
    Dims dims = op.sources[0].dims();
    for (int i = 1; i < n && axis < std::ssize(dims); ++i) dims[axis] += op.sources[i].dims()[axis];
    op.dst = result_of(r, dst, dims, op.sources[0]);
    return op;
  });
}

dnnl_status_t dnnl_sum_primitive_desc_create(dnnl_primitive_desc_t* pd, dnnl_engine_t engine, Desc dst, int n,
                                             const float* scales, const Desc* sources,
                                             const_dnnl_primitive_attr_t attr) {
  return describe(pd, engine, dnnl_sum, attr, nullptr, [&](Request& r) {
    Sum op{.sources = sources_of(r, n, sources)};
    op.factors.assign(&required(scales, "scales"), scales + n);
    op.dst = result_of(r, dst, op.sources[0].dims(), op.sources[0]);
    return op;
  });
}

dnnl_status_t dnnl_binary_primitive_desc_create_v2(dnnl_primitive_desc_t* pd, dnnl_engine_t engine,
                                                   dnnl_alg_kind_t algorithm, Desc left, Desc right,
                                                   Desc condition, Desc dst,
                                                   const_dnnl_primitive_attr_t attr) {
  return describe(pd, engine, dnnl_binary, attr, nullptr, [&](Request& r) {
    Binary op{r.tensor(Arg::src, left), r.tensor(src_arg(1), right, DNNL_ARG_SRC_1), r.tensor(Arg::dst, dst),
              binary_algorithm(r.answer(dnnl_query_alg_kind, algorithm))};
    if (op.algorithm == BinaryAlgorithm::select)
      op.condition = r.tensor(src_arg(2), condition, DNNL_ARG_SRC_2);
    return op;
  });
}

dnnl_status_t dnnl_binary_primitive_desc_create(dnnl_primitive_desc_t* pd, dnnl_engine_t engine,
                                                dnnl_alg_kind_t algorithm, Desc left, Desc right, Desc dst,
                                                const_dnnl_primitive_attr_t attr) {
  return dnnl_binary_primitive_desc_create_v2(pd, engine, algorithm, left, right, nullptr, dst, attr);
}

dnnl_status_t dnnl_reduction_primitive_desc_create(dnnl_primitive_desc_t* pd, dnnl_engine_t engine,
                                                   dnnl_alg_kind_t algorithm, Desc src, Desc dst, float p,
                                                   float epsilon, const_dnnl_primitive_attr_t attr) {
  return describe(pd, engine, dnnl_reduction, attr, nullptr, [&](Request& r) {
    return Reduction{r.tensor(Arg::src, src), r.tensor(Arg::dst, dst),
                     reduction_algorithm(r.answer(dnnl_query_alg_kind, algorithm)),
                     r.answer(dnnl_query_p_f32, p), r.answer(dnnl_query_epsilon_f32, epsilon)};
  });
}
