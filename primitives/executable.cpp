#include "primitives/executable.hpp"

#include <optional>

#include "runtime/arithmetic.hpp"
#include "runtime/fail.hpp"
#include "runtime/float_mode.hpp"
#include "runtime/layout.hpp"
#include "runtime/scratch.hpp"

namespace primjit::detail {
namespace {

template <class... Args>
[[noreturn, gnu::cold]] void refuse(const PrimitiveDesc& desc, Arg arg, fmt::format_string<Args...> format,
                                    Args&&... args) {
  invalid("{}: {} {}", to_string(desc.kind()), to_string(arg),
          fmt::format(format, std::forward<Args>(args)...));
}

const Memory* find(const PrimitiveDesc& desc, std::span<const Argument> args, Arg arg) {
  const Memory* found = nullptr;
  for (const Argument& given : args) {
    if (given.arg != arg || !given.memory) continue;
    if (found != nullptr) refuse(desc, arg, "is given twice");
    found = &given.memory;
  }
  return found;
}

void* buffer_of(const PrimitiveDesc& desc, const Stream& stream, Arg arg, const Memory& memory) {
  if (memory.engine() != stream.engine()) refuse(desc, arg, "is on another engine than the primitive");
  void* handle = memory.data_handle();
  if (handle == nullptr && memory.desc().element_count() > 0) {
    refuse(desc, arg, "has a null data handle, expected a buffer of {} bytes", memory.desc().size_bytes());
  }
  return handle;
}

// An output may be an input only where each element is read at the place and time that it is written.
// Views of one parent share a handle, so only tensors that start at the same element are known to overlap.
void find_kept_apart(const Plan& plan, std::vector<std::pair<int, int>>& pairs) {
  for (const Stage& stage : plan.stages) {
    for (int i = 0; i < std::ssize(stage.loads); ++i) {
      const bool summed = stage.is_contraction() && (i == stage.factor(0) || i == stage.factor(1));
      const Tensor& input = plan.tensors[stage.loads[i].tensor];
      for (const Store& store : stage.stores) {
        const Tensor& output = plan.tensors[store.access.tensor];
        if (!input.arg || !output.arg || input.desc.layout().offset != output.desc.layout().offset) continue;
        if (stage.points(false) * stage.points(true) > 0 && input.desc.element_count() > 0 &&
            (summed || input.desc != output.desc)) {
          pairs.emplace_back(stage.loads[i].tensor, store.access.tensor);
        }
      }
    }
  }
}

}  // namespace

Executable::Executable(const PrimitiveDesc& primitive_desc)
    : desc(primitive_desc),
      tensors(Internals::choices(desc).definition.plan.tensors),
      candidate(Internals::choices(desc).candidates[Internals::position(desc)]),
      driver(candidate.step.build()) {
  find_kept_apart(Internals::choices(desc).definition.plan, kept_apart);
  for (int slot = 0; slot < std::ssize(tensors); ++slot) {
    const bool written = Internals::choices(desc).definition.plan.writes(slot);
    if (written && tensors[slot].arg && has_padding(tensors[slot].desc)) padded_outputs.push_back(slot);
  }
}

void Executable::gather(const Stream& stream, std::span<const Argument> args, Buffers& buffers) const {
  if (stream.engine() != Internals::choices(desc).engine) {
    invalid("{}: the stream is on another engine than the primitive", to_string(desc.kind()));
  }
  void** slot = buffers.slots.data();
  for (const Tensor& tensor : tensors) {
    void*& handle = *slot++;
    if (!tensor.arg) continue;
    const Memory* memory = find(desc, args, *tensor.arg);
    if (memory == nullptr) refuse(desc, *tensor.arg, "is missing, expected {}", to_string(tensor.desc));
    if (memory->desc() != tensor.desc) {
      refuse(desc, *tensor.arg, "is {}, expected {}", to_string(memory->desc()), to_string(tensor.desc));
    }
    handle = buffer_of(desc, stream, *tensor.arg, *memory);
  }

  for (const auto& [input, output] : kept_apart) {
    if (buffers.slots[input] != buffers.slots[output]) continue;
    refuse(desc, *tensors[output].arg, "has the data handle of {}, expected a buffer of its own",
           to_string(*tensors[input].arg));
  }

  buffers.scratchpad = nullptr;
  if (!candidate.scratchpad || candidate.step.scratch_bytes == 0) return;
  const std::size_t needed = candidate.scratchpad.size_bytes();
  const Memory* memory = find(desc, args, Arg::scratchpad);
  if (memory == nullptr) refuse(desc, Arg::scratchpad, "is missing, expected {} bytes", needed);
  // A view's gaps and what lies before its offset are not the library's to write.
  const MemoryDesc& given = memory->desc();
  if (given.size_bytes() < needed || given.size_bytes() != size_of(given.type(), given.element_count())) {
    refuse(desc, Arg::scratchpad, "is {}, expected at least {} bytes without gaps", to_string(given), needed);
  }
  auto* start = static_cast<std::byte*>(buffer_of(desc, stream, Arg::scratchpad, *memory));
  buffers.scratchpad = start + -reinterpret_cast<std::uintptr_t>(start) % cache_line;
}

void Executable::run(Buffers& buffers, Executor* executor) const {
  const DefaultFloatMode mode;
  if (candidate.step.scratch_bytes == 0 || buffers.scratchpad != nullptr) {
    driver->run({buffers.slots.data(), buffers.scratchpad, executor});
  } else {
    const ThreadScratch scratch(candidate.step.scratch_bytes);
    driver->run({buffers.slots.data(), scratch.data(), executor});
  }
  // No kernel writes padding, but another tensor may have had the buffer since its handle was set.
  for (const int slot : padded_outputs) zero_padding(tensors[slot].desc, buffers.slots[slot]);
}

}  // namespace primjit::detail
