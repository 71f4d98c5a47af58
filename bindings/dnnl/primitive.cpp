// Primitives, and those that are made when an execution tells their run-time dimensions.

#include <oneapi/dnnl/dnnl.h>

#include <algorithm>
#include <atomic>
#include <optional>
#include <primjit/primitive.hpp>
#include <vector>

#include "bindings/dnnl/arguments.hpp"
#include "bindings/dnnl/boundary.hpp"

using namespace primjit;
using namespace primjit::dnnl;

struct dnnl_primitive {
  dnnl_primitive_desc pd;
  // With run-time dimensions, that of the last execution, for whichever thread takes the flag.
  mutable std::optional<Primitive> native;
  mutable std::vector<std::atomic<std::uint64_t>> checked =
      decltype(checked)(pd.translation->slots.size());  // For `native`.
  mutable std::atomic_flag is_taken = {};
};

namespace {

// What an argument is in this execution; absent if the primitive has no such argument.
const MemoryDesc& actual(const Translation& t, Args args, Arg arg) {
  const auto slot = std::ranges::find(t.slots, arg, &Slot::arg);
  if (slot == t.slots.end()) return no_tensor().native;
  if (!slot->desc->is_runtime) return slot->desc->native;
  const dnnl_memory* memory = find(args, slot->id);
  if (memory == nullptr) invalid("{} is missing, expected {}", to_string(arg), to_string(*slot->desc));
  return memory->desc.native;
}

bool has_its_sizes(const dnnl_primitive& primitive, Args args) {
  const std::vector<Slot>& slots = primitive.pd.translation->slots;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (!slots[i].desc->is_runtime) continue;
    const dnnl_memory* given = find(args, slots[i].id);
    if (given == nullptr) return false;
    if (!has_passed(primitive.checked, i, *given) &&
        given->desc.native != primitive.native->desc().arg_desc(slots[i].arg))
      return false;
  }
  return true;
}

// From the cache, which may have to generate its code.
Primitive with_sizes_of(const dnnl_primitive_desc& pd, Args args) {
  const Translation& t = *pd.translation;
  const auto of = [&](Arg arg) -> const MemoryDesc& { return actual(t, args, arg); };
  thread_local Attributes attributes;  // It keeps its room from call to call.
  attributes = pd.native.attributes();
  const auto added = attributes.post_ops.size() - t.attr.post_ops.entries.size();
  for (int i = 0; i < std::ssize(attributes.post_ops); ++i) {
    if (auto* op = std::get_if<BinaryPostOp>(&attributes.post_ops[i])) {
      op->operand = of(post_op_arg(i));
      op->condition = of(post_op_condition_arg(i));
    } else if (auto* leaky = std::get_if<PreluPostOp>(&attributes.post_ops[i])) {
      leaky->weights = prelu_weights(of(Arg::dst).dims(),
                                     std::get<dnnl_post_ops::Prelu>(t.attr.post_ops.entries[i - added]).mask);
    }
  }
  if (t.kind == dnnl_reorder)
    return Primitive({Reorder{of(Arg::src), of(Arg::dst)}, attributes, Engine::cpu()});
  return Primitive(
      {Matmul{of(Arg::src), of(Arg::weights), of(Arg::bias), of(Arg::dst)}, attributes, Engine::cpu()});
}

void execute_with_sizes(const dnnl_primitive& primitive, Args args) {
  if (primitive.is_taken.test_and_set(std::memory_order_acquire))
    return execute(primitive.pd, with_sizes_of(primitive.pd, args), args, {});
  const auto release = [](std::atomic_flag* flag) { flag->clear(std::memory_order_release); };
  const std::unique_ptr<std::atomic_flag, decltype(release)> taken(&primitive.is_taken);
  if (!primitive.native || !has_its_sizes(primitive, args)) {
    primitive.native = with_sizes_of(primitive.pd, args);
    for (std::atomic<std::uint64_t>& serial : primitive.checked) serial.store(0, std::memory_order_relaxed);
  }
  execute(primitive.pd, *primitive.native, args, primitive.checked);
}

}  // namespace

dnnl_status_t dnnl_primitive_create(dnnl_primitive_t* primitive, const_dnnl_primitive_desc_t pd) {
  return created(primitive, [&] {
    const bool is_runtime = required(pd, "primitive_desc").translation->is_runtime;
    return dnnl_primitive{*pd, is_runtime ? std::nullopt : std::optional(Primitive(pd->native))};
  });
}

dnnl_status_t dnnl_primitive_execute(const_dnnl_primitive_t primitive, dnnl_stream_t stream, int nargs,
                                     const dnnl_exec_arg_t* args) {
  return guarded([&] {
    const dnnl_primitive_desc& pd = required(primitive, "primitive").pd;
    if (stream == nullptr) invalid("stream is null");
    if (nargs < 0 || (nargs > 0 && args == nullptr))
      invalid("nargs is {}, expected the number of args, which may be null only if it is 0", nargs);
    const Args given(args, static_cast<std::size_t>(nargs));
    pd.translation->is_runtime ? execute_with_sizes(*primitive, given)
                               : execute(pd, *primitive->native, given, primitive->checked);
  });
}

dnnl_status_t dnnl_primitive_get_primitive_desc(const_dnnl_primitive_t primitive,
                                                const_dnnl_primitive_desc_t* pd) {
  return guarded([&] { required(pd, "primitive_desc") = &required(primitive, "primitive").pd; });
}

dnnl_status_t dnnl_primitive_destroy(dnnl_primitive_t primitive) { return destroyed(primitive); }
