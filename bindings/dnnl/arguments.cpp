#include "bindings/dnnl/arguments.hpp"

#include <algorithm>
#include <array>

#include "bindings/dnnl/boundary.hpp"
#include "bindings/dnnl/dropout.hpp"
#include "bindings/dnnl/settings.hpp"
#include "bindings/host_threads.hpp"

namespace primjit::dnnl {
namespace {

// Sources may each have scales and zero points, and post-ops two operands. No other primitive has as many.
constexpr std::size_t max_handles = 3 * (max_sources + 1) + 2 * max_post_ops + 1;

bool agree_but_for_ones(const Dims& a, const Dims& b) {
  const auto is_one = [](std::int64_t size) { return size == 1; };
  const std::int64_t* other = b.begin();
  for (const std::int64_t size : a) {
    if (size == 1) continue;
    other = std::find_if_not(other, b.end(), is_one);
    if (other == b.end() || *other != size) return false;
    ++other;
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

// Whether `part` is a submemory of `whole`.
bool is_parent(const dnnl_memory_desc& whole, const dnnl_memory_desc& part) {
  const MemoryDesc& window = part.native;
  bool result = whole.kind == dnnl_blocked && part.kind == dnnl_blocked &&
                whole.native.rank() == window.rank() &&
                std::ranges::equal(whole.block_sizes, part.block_sizes) &&
                std::ranges::equal(whole.block_dims, part.block_dims);
  for (std::size_t d = 0; result && d < window.rank(); ++d)
    result = whole.dims[d] >= part.dims[d] && (part.dims[d] == 1 || whole.strides[d] == part.strides[d]);
  return result && whole.native.size_bytes() >= window.size_bytes();
}

// oneDNN takes only the buffer of an argument. We take what programs pass on purpose, and refuse what is more
// likely a reorder that was forgotten.
bool serves(const Slot& slot, const dnnl_memory_desc& given, const MemoryDesc& ours) {
  const dnnl_memory_desc& expected = *slot.desc;
  if (expected.is_runtime) return completes(given, expected);
  if (given.native == ours) return true;
  if (slot.by_count) return given.is_dense && given.count >= ours.element_count();
  const bool is_reshaped =
      given.is_row_major && expected.is_row_major && given.count == expected.count &&
      (given.native.rank() != ours.rank() || agree_but_for_ones(given.native.dims(), ours.dims()));
  return is_reshaped || is_parent(given, expected) ||
         (trusts_layouts() && given.native.size_bytes() >= ours.size_bytes());
}

void check(const Slot& slot, const dnnl_memory_desc& given, const MemoryDesc& ours) {
  if (given.type == slot.desc->type && serves(slot, given, ours)) return;
  if (!slot.by_count)
    invalid("{} is {}, expected {}", to_string(slot.arg), to_string(given), to_string(*slot.desc));
  invalid("{}: got {}, expected {} values of type {} without gaps", to_string(slot.arg), to_string(given),
          ours.element_count(), to_string(ours.type()));
}

void* scratchpad_of(const dnnl_primitive_desc& pd, Args args) {
  const dnnl_memory* memory = pd.scratchpad.native ? find(args, DNNL_ARG_SCRATCHPAD) : nullptr;
  if (memory == nullptr) return nullptr;
  const std::int64_t bytes = pd.scratchpad.dims[0];
  if (!memory->desc.is_dense || memory->desc.count * bits_of(memory->desc.native.type()) / 8 < bytes)
    invalid("scratchpad is {}, expected at least {} bytes without gaps", to_string(memory->desc), bytes);
  return memory->handle;
}

}  // namespace

const dnnl_memory* find(Args args, int id) {
  const dnnl_memory* found = nullptr;
  for (const dnnl_exec_arg_t& given : args) {
    if (given.arg != id || given.memory == nullptr || !given.memory->desc.native) continue;
    if (found != nullptr) invalid("argument {} is given twice", id);
    found = given.memory;
  }
  return found;
}

// The library reports an argument that is missing, unless it is empty.
void execute(const dnnl_primitive_desc& pd, const Primitive& native, Args args, Checked checked) {
  const Translation& t = *pd.translation;
  std::array<void*, max_handles> handles;
  std::size_t count = 0;
  for (const Slot& slot : t.slots) {
    const dnnl_memory* given = slot.constant ? nullptr : find(args, slot.id);
    if (given != nullptr && !has_passed(checked, count, *given)) {
      check(slot, given->desc,
            t.is_runtime && slot.by_count ? native.desc().arg_desc(slot.arg) : slot.desc->native);
      if (!checked.empty()) checked[count].store(given->serial, std::memory_order_relaxed);
    }
    handles[count++] = given != nullptr ? given->handle
                       : slot.constant  ? slot.constant.data_handle()
                                        : nullptr;
  }
  handles[count++] = scratchpad_of(pd, args);
  float factor = 0;
  if (t.attr.dropout.is_set) draw_dropout(t, args, std::span(handles).first(t.slots.size()), factor);
  native.execute_on_handles(bindings::host_stream(), std::span(handles).first(count));
}

}  // namespace primjit::dnnl
