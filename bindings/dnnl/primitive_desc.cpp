#include "bindings/dnnl/primitive_desc.hpp"

#include <oneapi/dnnl/dnnl.h>

#include <algorithm>

#include "bindings/dnnl/boundary.hpp"
#include "bindings/dnnl/engine.hpp"

using namespace primjit;
using namespace primjit::dnnl;

dnnl_primitive_desc::dnnl_primitive_desc(std::shared_ptr<const Translation> request,
                                         const PrimitiveDesc& ours)
    : translation(std::move(request)),
      native(ours),
      scratchpad(native.scratchpad_desc().size_bytes() > 0 ? wrap(native.scratchpad_desc()) : no_tensor()) {}

namespace {

bool is_output(const dnnl_primitive_desc& pd, int id) {
  const std::span outputs = std::span(pd.translation->slots).last(pd.native.num_outputs());
  return std::ranges::count(outputs, id, &Slot::id) > 0;
}

// The arguments that a query like dnnl_query_src_md counts through, and then DNNL_ARG_UNDEF. They are not on
// the heap: dnnl_primitive_desc_query_md has no status, so a failure would read as an absent tensor.
using Ids = std::array<int, 5>;
static_assert(DNNL_ARG_UNDEF == 0);

Ids indexed_args(const dnnl_primitive_desc& pd, dnnl_query_t what) {
  const Translation& t = *pd.translation;
  const bool normalizes = t.kind == dnnl_batch_normalization || t.kind == dnnl_layer_normalization ||
                          t.kind == dnnl_group_normalization;
  const auto three_from = [](int first) { return Ids{first, first + 1, first + 2}; };
  const auto with_statistics = [&](int first, bool written) {
    if (!normalizes) return three_from(first);
    return is_output(pd, DNNL_ARG_VARIANCE) == written ? Ids{first, DNNL_ARG_MEAN, DNNL_ARG_VARIANCE}
                                                       : Ids{first};
  };
  // Those that are absent take no place, but a scale and a shift share their descriptor.
  const auto parameters = [&](int weights, int bias, int scale, int shift) {
    const int shared = t.descs.contains(scale) ? scale : shift;
    if (normalizes) return Ids{shared, shared};
    Ids ids{};
    std::ranges::copy_if(Ids{weights, weights + 1, weights + 2, weights + 3, bias}, ids.begin(),
                         [&](int id) { return t.descs.contains(id); });
    return ids;
  };
  switch (what) {
    case dnnl_query_src_md: return with_statistics(DNNL_ARG_SRC, false);
    case dnnl_query_dst_md: return with_statistics(DNNL_ARG_DST, true);
    case dnnl_query_diff_src_md: return three_from(DNNL_ARG_DIFF_SRC);
    case dnnl_query_diff_dst_md: return three_from(DNNL_ARG_DIFF_DST);
    case dnnl_query_weights_md:
      return parameters(DNNL_ARG_WEIGHTS, DNNL_ARG_BIAS, DNNL_ARG_SCALE, DNNL_ARG_SHIFT);
    case dnnl_query_diff_weights_md:
      return parameters(DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_BIAS, DNNL_ARG_DIFF_SCALE, DNNL_ARG_DIFF_SHIFT);
    case dnnl_query_workspace_md: return {DNNL_ARG_WORKSPACE};
    default: return {DNNL_ARG_SCRATCHPAD};
  }
}

bool asks_for_desc(dnnl_query_t what) {
  return (what > dnnl_query_some_md && what <= dnnl_query_scratchpad_md) || what == dnnl_query_exec_arg_md;
}

const dnnl_memory_desc* find_desc(const dnnl_primitive_desc& pd, dnnl_query_t what, int index) {
  const Translation& t = *pd.translation;
  int id = index;
  if (what == dnnl_query_src_md && (t.kind == dnnl_concat || t.kind == dnnl_sum)) {
    id = index >= 0 && index < max_sources ? DNNL_ARG_MULTIPLE_SRC + index : DNNL_ARG_UNDEF;
  } else if (what != dnnl_query_exec_arg_md) {
    const Ids ids = indexed_args(pd, what);
    id = index >= 0 && index < std::ssize(ids) ? ids[index] : DNNL_ARG_UNDEF;
  }
  if (id == DNNL_ARG_SCRATCHPAD) return &pd.scratchpad;
  if (std::ranges::any_of(t.slots, [&](const Slot& slot) { return slot.id == id && slot.by_count; }))
    return &no_tensor();
  const auto found = t.descs.find(id);
  return found != t.descs.end() ? &found->second : &no_tensor();
}

// oneDNN does not count scales and zero points.
int count_inputs(const dnnl_primitive_desc& pd) {
  const std::span inputs = std::span(pd.translation->slots).first(pd.native.num_inputs());
  return static_cast<int>(std::ranges::count_if(inputs, [](const Slot& slot) {
    return !slot.constant && (slot.id & (DNNL_ARG_ATTR_SCALES | DNNL_ARG_ATTR_ZERO_POINTS)) == 0;
  }));
}

// False where this kind of primitive has no answer, which is how programs find that out.
bool query(const dnnl_primitive_desc& pd, dnnl_query_t what, int index, void* result) {
  const Translation& t = *pd.translation;
  const auto answer = [result](auto value) {
    *static_cast<decltype(value)*>(result) = value;
    return true;
  };
  if (asks_for_desc(what)) return answer(find_desc(pd, what, index));
  switch (what) {
    case dnnl_query_engine:
    case dnnl_query_scratchpad_engine: return answer(cpu_engine());
    case dnnl_query_reorder_src_engine:
    case dnnl_query_reorder_dst_engine: return t.kind == dnnl_reorder && answer(cpu_engine());
    case dnnl_query_primitive_kind: return answer(t.kind);
    case dnnl_query_num_of_inputs_s32: return answer(count_inputs(pd));
    case dnnl_query_num_of_outputs_s32: return answer(pd.native.num_outputs());
    case dnnl_query_time_estimate_f64: return !t.is_runtime && answer(pd.native.time_estimate());
    case dnnl_query_memory_consumption_s64:
      return answer(static_cast<dnnl_dim_t>(pd.scratchpad.native ? 0 : pd.native.memory_consumption()));
    case dnnl_query_impl_info_str: return answer(pd.native.impl_info_str().c_str());
    case dnnl_query_alg_kind:
      if (pd.native.impl_info_str().starts_with("x64:winograd")) return answer(dnnl_convolution_winograd);
      break;
    case dnnl_query_cache_blob_id_size_s64: return answer(dnnl_dim_t{0});
    case dnnl_query_cache_blob_id: return answer(static_cast<const uint8_t*>(nullptr));
    default: break;
  }
  const auto found = t.answers.find(what);
  return found != t.answers.end() && std::visit(
                                         [&]<class T>(const T& value) {
                                           if constexpr (std::is_arithmetic_v<T>) {
                                             return answer(value);
                                           } else {
                                             return answer(value.data());
                                           }
                                         },
                                         found->second);
}

// A convolution's weights may change with the implementation.
std::shared_ptr<const Translation> translation_for(const PrimitiveDesc& next,
                                                   const dnnl_primitive_desc& before) {
  if (next.weights_desc() == before.native.weights_desc()) return before.translation;
  const auto copy = std::make_shared<Translation>(*before.translation);
  copy->descs[DNNL_ARG_WEIGHTS] = wrap(next.weights_desc());
  for (Slot& slot : copy->slots) slot.desc = slot.constant ? slot.desc : &copy->descs.at(slot.id);
  return copy;
}

}  // namespace

dnnl_status_t dnnl_primitive_desc_query(const_dnnl_primitive_desc_t pd, dnnl_query_t what, int index,
                                        void* result) {
  bool is_answered = true;
  const dnnl_status_t status = guarded([&] {
    is_answered =
        query(required(pd, "primitive_desc"), what, index, &required(static_cast<char*>(result), "result"));
  });
  return is_answered ? status : dnnl_unimplemented;
}

const_dnnl_memory_desc_t dnnl_primitive_desc_query_md(const_dnnl_primitive_desc_t pd, dnnl_query_t what,
                                                      int index) {
  const_dnnl_memory_desc_t desc = nullptr;
  if (asks_for_desc(what)) dnnl_primitive_desc_query(pd, what, index, &desc);
  return desc;
}

int dnnl_primitive_desc_query_s32(const_dnnl_primitive_desc_t pd, dnnl_query_t what, int index) {
  int value = 0;
  if (what == dnnl_query_num_of_inputs_s32 || what == dnnl_query_num_of_outputs_s32 ||
      what == dnnl_query_axis_s32)
    dnnl_primitive_desc_query(pd, what, index, &value);
  return value;
}

// With run-time dimensions, each execution takes the best implementation for its sizes.
dnnl_status_t dnnl_primitive_desc_next_impl(dnnl_primitive_desc_t pd) {
  bool is_last = false;
  const dnnl_status_t status = guarded([&] {
    PrimitiveDesc next = required(pd, "primitive_desc").native;
    is_last = pd->translation->is_runtime || !next.next_impl();
    if (!is_last) *pd = {translation_for(next, *pd), next};
  });
  return is_last ? dnnl_last_impl_reached : status;
}

dnnl_status_t dnnl_primitive_desc_clone(dnnl_primitive_desc_t* pd, const_dnnl_primitive_desc_t existing) {
  return created(pd, [&] { return required(existing, "existing_primitive_desc"); });
}

dnnl_status_t dnnl_primitive_desc_get_attr(const_dnnl_primitive_desc_t pd,
                                           const_dnnl_primitive_attr_t* attr) {
  return guarded([&] { required(attr, "attr") = &required(pd, "primitive_desc").translation->attr; });
}

dnnl_status_t dnnl_primitive_desc_destroy(dnnl_primitive_desc_t pd) { return destroyed(pd); }
