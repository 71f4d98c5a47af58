#include "bindings/c/handles.hpp"

#include <primjit/tune.hpp>

#include <algorithm>
#include <cstring>

using namespace primjit;
using namespace primjit::c;

static_assert(primjit_query_attention_d - primjit_query_op_d == std::variant_size_v<Operation>);

namespace {

class Query {
 public:
  Query(const primjit_primitive_desc& handle, int index, void* result)
      : handle_(handle), desc_(handle.value), index_(index), result_(result) {}

  void answer(primjit_query_t what) const {
    if (what >= primjit_query_op_d && what <= primjit_query_attention_d) {
      const bool matches = what == primjit_query_op_d || what - primjit_query_op_d == to_c(desc_.kind());
      return only(matches ? handle_.answers.of(desc_.operation()).get() : nullptr);
    }
    switch (what) {
      case primjit_query_engine: return only(&handle_.engine);
      case primjit_query_scratchpad_engine: return only(&handle_.scratchpad_engine);
      case primjit_query_attr: return only(handle_.answers.of(desc_.attributes()).get());
      case primjit_query_primitive_kind: return only(to_c(desc_.kind()));
      case primjit_query_num_of_inputs_s32: return only(desc_.num_inputs());
      case primjit_query_num_of_outputs_s32: return only(desc_.num_outputs());
      case primjit_query_time_estimate_f64: return only(desc_.time_estimate());
      case primjit_query_memory_consumption_s64:
        return only(static_cast<int64_t>(desc_.memory_consumption()));
      case primjit_query_impl_info_str: return only(desc_.impl_info_str().c_str());
      case primjit_query_num_of_declined_s32: return only(static_cast<int>(desc_.declined().size()));

      case primjit_query_arg_s32: return give(static_cast<int>(element(desc_.args())));
      case primjit_query_declined_name_str: return give(element(desc_.declined()).name.c_str());
      case primjit_query_declined_reason_str: return give(element(desc_.declined()).reason.c_str());

      case primjit_query_exec_arg_md: return tensor(desc_.arg_desc(static_cast<Arg>(index_)));
      case primjit_query_src_md: return tensor(desc_.src_desc(index_));
      case primjit_query_diff_src_md: return tensor(desc_.diff_src_desc(index_));
      case primjit_query_weights_md: return tensor(desc_.weights_desc(index_));
      case primjit_query_diff_weights_md: return tensor(desc_.diff_weights_desc(index_));
      case primjit_query_dst_md: return tensor(desc_.dst_desc(index_));
      case primjit_query_diff_dst_md: return tensor(desc_.diff_dst_desc(index_));
      case primjit_query_workspace_md: return tensor(desc_.workspace_desc(index_));
      case primjit_query_scratchpad_md: return tensor(desc_.scratchpad_desc(index_));
      default: invalid("what is {}, expected a primjit_query_t other than undef", static_cast<int>(what));
    }
  }

 private:
  // NOLINTNEXTLINE(bugprone-sizeof-expression): many answers are pointers.
  template <class T> void give(T value) const { std::memcpy(result_, &value, sizeof(T)); }

  // For a query that has one answer.
  template <class T> void only(T value) const {
    if (index_ != 0) invalid("index is {}, expected 0 for this query", index_);
    give(value);
  }

  template <class T> const T& element(const std::vector<T>& list) const {
    return list[checked_index(index_, list.size())];
  }
  void tensor(const MemoryDesc& desc) const { give(&handle_.answers.of(desc)); }

  const primjit_primitive_desc& handle_;
  const PrimitiveDesc& desc_;
  int index_;
  void* result_;
};

}  // namespace

primjit_status_t primjit_primitive_desc_create(primjit_primitive_desc_t* desc,
                                               const_primjit_op_desc_t operation,
                                               const primjit_primitive_attr_t* attr,
                                               const_primjit_engine_t engine,
                                               const_primjit_primitive_desc_t hint_forward) {
  return create(__func__, desc, "desc", [&] {
    const Operation op = operation_from_c(operation);
    const Attributes attributes = from_c(attr);
    const Engine& on = deref(engine, "engine").value;
    return hint_forward != nullptr ? PrimitiveDesc(op, attributes, on, hint_forward->value)
                                   : PrimitiveDesc(op, attributes, on);
  });
}

primjit_status_t primjit_primitive_desc_clone(primjit_primitive_desc_t* clone,
                                              const_primjit_primitive_desc_t desc) {
  return create(__func__, clone, "clone", [&] { return deref(desc, "desc").value; });
}

primjit_status_t primjit_primitive_desc_next_impl(primjit_primitive_desc_t desc) {
  bool ended = false;
  const primjit_status_t status = guarded(__func__, [&] { ended = !deref(desc, "desc").value.next_impl(); });
  return ended ? primjit_iterator_ends : status;
}

primjit_status_t primjit_primitive_desc_select_impl(primjit_primitive_desc_t desc, const char* name) {
  return guarded(__func__, [&] { deref(desc, "desc").value.select_impl(non_null(name, "name")); });
}

primjit_status_t primjit_primitive_desc_explain(const_primjit_primitive_desc_t desc, char* buffer,
                                                size_t size, size_t* length) {
  return guarded(__func__, [&] { write_text(deref(desc, "desc").value.explain(), buffer, size, length); });
}

// The winner is a position in the same list, so earlier answers stay good.
primjit_status_t primjit_primitive_desc_tune(primjit_primitive_desc_t desc, const_primjit_stream_t stream,
                                             const char* path, double* seconds) {
  return guarded(__func__, [&] {
    PrimitiveDesc& value = deref(desc, "desc").value;
    const TuneResult result = tune(value, deref(stream, "stream").value, non_null(path, "path"));
    value = result.winner;
    if (seconds != nullptr)
      *seconds = std::ranges::find(result.timings, value.impl_info_str(), &TuneResult::Timing::impl)->seconds;
  });
}

void primjit_primitive_desc_destroy(primjit_primitive_desc_t desc) { delete desc; }

primjit_status_t primjit_primitive_desc_query(const_primjit_primitive_desc_t desc, primjit_query_t what,
                                              int index, void* result) {
  return guarded(__func__,
                 [&] { Query(deref(desc, "desc"), index, non_null(result, "result")).answer(what); });
}
