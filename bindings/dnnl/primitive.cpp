#include <oneapi/dnnl/dnnl.h>

#include <algorithm>
#include <atomic>
#include <optional>
#include <primjit/primitive.hpp>

#include "bindings/dnnl/boundary.hpp"
#include "bindings/dnnl/primitive_desc.hpp"
#include "bindings/dnnl/threads.hpp"

using namespace primjit;
using namespace primjit::dnnl;

struct dnnl_primitive {
  dnnl_primitive_desc pd;
  // With run-time dimensions, that of the last execution, for whichever thread takes the flag.
  mutable std::optional<Primitive> native;
  mutable std::atomic_flag is_taken = {};
};

namespace {

using Args = std::span<const dnnl_exec_arg_t>;

// Sources may each have scales and zero points, and post-ops two operands. No other primitive has as many.
constexpr std::size_t max_handles = 3 * (max_sources + 1) + 2 * max_post_ops + 1;

const dnnl_memory* find(Args args, Arg arg, int id) {
  const dnnl_memory* found = nullptr;
  for (const dnnl_exec_arg_t& given : args) {
    if (given.arg != id || given.memory == nullptr || !given.memory->native) continue;
    if (found != nullptr) invalid("{} is given twice", to_string(arg));
    found = given.memory;
  }
  return found;
}

bool agree_but_for_ones(const Dims& a, const Dims& b) {
  const auto is_one = [](std::int64_t size) { return size == 1; };
  const std::int64_t* other = b.begin();
  for (const std::int64_t size : a) {
    if (size == 1) continue;
    other = std::find_if_not(other, b.end(), is_one);
    if (other == b.end() || *other++ != size) return false;
  }
  return std::all_of(other, b.end(), is_one);
}

// Whether it has all that was known of it beforehand.
bool completes(const dnnl_memory_desc& given, const dnnl_memory_desc& declared) {
  const auto fits = [](dnnl_dim_t value, dnnl_dim_t known) {
    return value == known || known == DNNL_RUNTIME_DIM_VAL;
  };
  bool result = given.kind == dnnl_blocked && given.native.rank() == declared.native.rank() &&
                std::ranges::equal(given.block_sizes, declared.block_sizes) &&
                std::ranges::equal(given.block_dims, declared.block_dims);
  for (std::size_t d = 0; result && d < given.native.rank(); ++d) {
    result = fits(given.dims[d], declared.dims[d]) &&
             (given.dims[d] == 1 || fits(given.strides[d], declared.strides[d]) ||
              given.native.element_count() == 0);
  }
  return result;
}

// oneDNN checks nothing here, and programs add or drop dimensions of size 1, which moves no element.
void check(const Slot& slot, const dnnl_memory_desc& given, const MemoryDesc& ours) {
  const dnnl_memory_desc& expected = *slot.desc;
  if (given.type == expected.type) {
    if (expected.is_runtime ? completes(given, expected) : given.native == ours) return;
    if (given.is_row_major && slot.by_count && given.native.element_count() == ours.element_count()) return;
    if (given.is_row_major && expected.is_row_major && !expected.is_runtime &&
        agree_but_for_ones(given.native.dims(), ours.dims()))
      return;
  }
  if (!slot.by_count)
    invalid("{} is {}, expected {}", to_string(slot.arg), to_string(given), to_string(expected));
  invalid("{}: got {}, expected {} values of type {} without gaps", to_string(slot.arg), to_string(given),
          ours.element_count(), to_string(ours.type()));
}

void* scratchpad_of(const dnnl_primitive_desc& pd, Args args) {
  const dnnl_memory* memory =
      pd.scratchpad.native ? find(args, Arg::scratchpad, DNNL_ARG_SCRATCHPAD) : nullptr;
  if (memory == nullptr) return nullptr;
  const MemoryDesc& given = memory->desc.native;
  const std::int64_t bytes = pd.scratchpad.dims[0];
  if (!memory->desc.is_row_major || given.element_count() * bits_of(given.type()) / 8 < bytes)
    invalid("scratchpad is {}, expected at least {} bytes without gaps", to_string(memory->desc), bytes);
  return memory->native.data_handle();
}

// The library reports an argument that is missing, unless it is empty.
void execute(const dnnl_primitive_desc& pd, const Primitive& native, Args args) {
  const Translation& t = *pd.translation;
  std::array<void*, max_handles> handles;
  std::size_t count = 0;
  for (const Slot& slot : t.slots) {
    const dnnl_memory* memory = slot.constant ? nullptr : find(args, slot.arg, slot.id);
    if (memory != nullptr)
      check(slot, memory->desc,
            t.is_runtime && slot.by_count ? native.desc().arg_desc(slot.arg) : slot.desc->native);
    handles[count++] = memory != nullptr ? memory->native.data_handle()
                       : slot.constant   ? slot.constant.data_handle()
                                         : nullptr;
  }
  handles[count++] = scratchpad_of(pd, args);
  native.execute_on_handles(current_stream(), std::span(handles).first(count));
}

// What an argument is in this execution; absent if the primitive has no such argument.
const MemoryDesc& actual(const Translation& t, Args args, Arg arg) {
  const auto slot = std::ranges::find(t.slots, arg, &Slot::arg);
  if (slot == t.slots.end()) return no_tensor().native;
  if (!slot->desc->is_runtime) return slot->desc->native;
  const dnnl_memory* memory = find(args, arg, slot->id);
  if (memory == nullptr) invalid("{} is missing, expected {}", to_string(arg), to_string(*slot->desc));
  return memory->desc.native;
}

bool has_sizes_of(const Translation& t, const Primitive& native, Args args) {
  return std::ranges::all_of(t.slots, [&](const Slot& slot) {
    return !slot.desc->is_runtime || actual(t, args, slot.arg) == native.desc().arg_desc(slot.arg);
  });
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
    return execute(primitive.pd, with_sizes_of(primitive.pd, args), args);
  const auto release = [](std::atomic_flag* flag) { flag->clear(std::memory_order_release); };
  const std::unique_ptr<std::atomic_flag, decltype(release)> taken(&primitive.is_taken);
  if (!primitive.native || !has_sizes_of(*primitive.pd.translation, *primitive.native, args))
    primitive.native = with_sizes_of(primitive.pd, args);
  execute(primitive.pd, *primitive.native, args);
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
                               : execute(pd, *primitive->native, given);
  });
}

dnnl_status_t dnnl_primitive_get_primitive_desc(const_dnnl_primitive_t primitive,
                                                const_dnnl_primitive_desc_t* pd) {
  return guarded([&] { required(pd, "primitive_desc") = &required(primitive, "primitive").pd; });
}

dnnl_status_t dnnl_primitive_destroy(dnnl_primitive_t primitive) { return destroyed(primitive); }
