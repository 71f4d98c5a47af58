#include "bindings/c/handles.hpp"

#include <array>
#include <limits>
#include <memory_resource>

using namespace primjit;
using namespace primjit::c;

static_assert(PRIMJIT_ARG_SRC == static_cast<int>(Arg::src));
static_assert(PRIMJIT_ARG_SCRATCHPAD == static_cast<int>(Arg::scratchpad));
static_assert(PRIMJIT_ARG_DIFF_PROJECTION_WEIGHTS == static_cast<int>(Arg::diff_projection_weights));
static_assert(PRIMJIT_ARG_SRC_AT(1) == static_cast<int>(src_arg(1)));
static_assert(PRIMJIT_ARG_SCALES(PRIMJIT_ARG_DST) == static_cast<int>(scales_arg(Arg::dst)));
static_assert(PRIMJIT_ARG_ZERO_POINTS(PRIMJIT_ARG_DST) == static_cast<int>(zero_points_arg(Arg::dst)));
static_assert(PRIMJIT_ARG_POST_OP(1) == static_cast<int>(post_op_arg(1)));
static_assert(PRIMJIT_ARG_POST_OP_CONDITION(1) == static_cast<int>(post_op_condition_arg(1)));

namespace {

// Calls `use` with the arguments in C++ form. As many as a primitive can take fit on the stack, so that
// a warm execution allocates nothing.
template <class Use> auto with_arguments(int num_args, const primjit_exec_arg_t* args, const Use& use) {
  constexpr size_t on_stack = 1024;
  const size_t count = checked_count(num_args, std::numeric_limits<int>::max(), "num_args");
  if (count > 0) non_null(args, "args");
  alignas(Argument) std::array<std::byte, on_stack * sizeof(Argument)> buffer;
  std::pmr::monotonic_buffer_resource arena(buffer.data(), buffer.size());
  std::pmr::vector<Argument> arguments(&arena);
  arguments.reserve(count);
  for (const auto& [arg, memory] : std::span(args, count)) {
    if (memory != nullptr) arguments.push_back({static_cast<Arg>(arg), memory->value});
  }
  return use(std::span<const Argument>(arguments));
}

}  // namespace

primjit_status_t primjit_arg_to_string(int arg, char* buffer, size_t size, size_t* length) {
  return guarded(__func__, [&] { write_text(to_string(static_cast<Arg>(arg)), buffer, size, length); });
}

primjit_status_t primjit_primitive_create(primjit_primitive_t* primitive,
                                          const_primjit_primitive_desc_t desc) {
  return create(__func__, primitive, "primitive", [&] { return Primitive(deref(desc, "desc").value); });
}

primjit_status_t primjit_primitive_get_primitive_desc(const_primjit_primitive_t primitive,
                                                      const_primjit_primitive_desc_t* desc) {
  return guarded(__func__, [&] { deref(desc, "desc") = &deref(primitive, "primitive").desc; });
}

primjit_status_t primjit_primitive_execute(const_primjit_primitive_t primitive, const_primjit_stream_t stream,
                                           int num_args, const primjit_exec_arg_t* args) {
  return guarded(__func__, [&] {
    with_arguments(num_args, args, [&](std::span<const Argument> arguments) {
      deref(primitive, "primitive").value.execute(deref(stream, "stream").value, arguments);
    });
  });
}

void primjit_primitive_destroy(primjit_primitive_t primitive) { delete primitive; }

primjit_status_t primjit_primitive_bind(primjit_bound_call_t* call, const_primjit_primitive_t primitive,
                                        const_primjit_stream_t stream, int num_args,
                                        const primjit_exec_arg_t* args) {
  return create(__func__, call, "call", [&] {
    return with_arguments(num_args, args, [&](std::span<const Argument> arguments) {
      return deref(primitive, "primitive").value.bind(deref(stream, "stream").value, arguments);
    });
  });
}

primjit_status_t primjit_bound_call_execute(const_primjit_bound_call_t call) {
  return guarded(__func__, [&] { deref(call, "call").value(); });
}

void primjit_bound_call_destroy(primjit_bound_call_t call) { delete call; }

primjit_status_t primjit_memory_reorder(primjit_memory_t* reordered, const_primjit_stream_t stream,
                                        const_primjit_memory_t memory, const primjit_memory_desc_t* desc) {
  return create(__func__, reordered, "reordered", [&] {
    return reorder(deref(stream, "stream").value, deref(memory, "memory").value, from_c(desc, "desc"));
  });
}

primjit_status_t primjit_memory_reorder_to_engine(primjit_memory_t* reordered, const_primjit_stream_t stream,
                                                  const_primjit_memory_t memory,
                                                  const primjit_memory_desc_t* desc,
                                                  const_primjit_engine_t engine) {
  return create(__func__, reordered, "reordered", [&] {
    return reorder(deref(stream, "stream").value, deref(memory, "memory").value, from_c(desc, "desc"),
                   deref(engine, "engine").value);
  });
}

primjit_status_t primjit_gemm_execute(const_primjit_stream_t stream, const primjit_gemm_desc_t* operation,
                                      const void* a, const void* b, void* c) {
  return guarded(
      __func__, [&] { gemm(deref(stream, "stream").value, from_c(deref(operation, "operation")), a, b, c); });
}
