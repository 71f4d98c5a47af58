#include "primitives/executable.hpp"

#include <algorithm>
#include <optional>

#include "jit/executable_memory.hpp"
#include "primitives/aliasing.hpp"
#include "primitives/quantization.hpp"
#include "runtime/arithmetic.hpp"
#include "runtime/derived.hpp"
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

bool may_lie_elsewhere(const PrimitiveDesc& desc, Arg arg) {
  return desc.kind() == PrimitiveKind::reorder && desc.engine().kind() == Engine::Kind::gpu &&
         arg != Arg::scratchpad;
}

void* buffer_of(const PrimitiveDesc& desc, const Stream& stream, Arg arg, const Memory& memory, bool needed) {
  if (memory.engine() != stream.engine() && !may_lie_elsewhere(desc, arg))
    refuse(desc, arg, "is on another engine than the primitive");
  void* handle = memory.data_handle();
  if (handle == nullptr && needed) {
    refuse(desc, arg, "has a null data handle, expected a buffer of {} bytes", memory.desc().size_bytes());
  }
  return handle;
}

// For a descriptor that is not the expected one. Scales and zero points may come in any shape.
[[gnu::noinline]] void check_other_desc(const PrimitiveDesc& desc, const Tensor& tensor,
                                        const MemoryDesc& given) {
  const MemoryDesc& expected = tensor.desc;
  if (!is_quantization_arg(*tensor.arg))
    refuse(desc, *tensor.arg, "is {}, expected {}", to_string(given), to_string(expected));
  if (given.element_count() == expected.element_count() && given == MemoryDesc(given.dims(), expected.type()))
    return;
  refuse(desc, *tensor.arg, "are {}, expected {} values of type {}, row-major and without gaps",
         to_string(given), expected.element_count(), to_string(expected.type()));
}

std::byte* aligned(void* start) {
  return static_cast<std::byte*>(start) + -reinterpret_cast<std::uintptr_t>(start) % cache_line;
}

}  // namespace

Executable::Executable(const PrimitiveDesc& primitive_desc)
    : desc(primitive_desc),
      tensors(Internals::definition(desc).plan.tensors),
      candidate(Internals::candidate(desc)) {
  seal_together([this] { driver = candidate.step.build(); });
  const Plan& plan = Internals::definition(desc).plan;
  kept_apart = pairs_kept_apart(plan);
  for (int slot = 0; slot < std::ssize(tensors); ++slot) {
    needed[slot] = needs_buffer(plan, slot);
    stored[slot] = plan.writes(slot);
    const std::optional<Arg> arg = tensors[slot].arg;
    positions.push_back(arg ? static_cast<int>(std::ranges::find(desc.args(), *arg) - desc.args().begin())
                            : -1);
    const MemoryDesc& layout = tensors[slot].desc;
    if (stored[slot] && tensors[slot].arg && (has_padding(layout) || has_derived_bytes(layout)))
      padded_outputs.push_back(slot);
  }
  for (const Stage& stage : plan.stages) {
    for (const Access& load : stage.loads) loaded[load.tensor] = true;
  }
}

void Executable::require_engine(const Stream& stream) const {
  if (stream.engine() != Internals::choices(desc).engine)
    invalid("{}: the stream is on another engine than the primitive", to_string(desc.kind()));
}

void Executable::require_apart(const Buffers& buffers) const {
  for (const auto& [input, output] : kept_apart) {
    if (buffers.slots[input] != buffers.slots[output]) continue;
    refuse(desc, *tensors[output].arg, "has the data handle of {}, expected a buffer of its own",
           to_string(*tensors[input].arg));
  }
}

// A view whose offset lies past the scratchpad may share its handle.
std::byte* Executable::own_scratchpad(const Buffers& buffers, void* handle) const {
  for (std::size_t slot = 0; slot < tensors.size(); ++slot) {
    if (buffers.slots[slot] != handle || !needed[slot]) continue;
    const Tensor& tensor = tensors[slot];
    if (size_of(tensor.desc.type(), tensor.desc.layout().offset) < candidate.scratchpad.size_bytes())
      refuse(desc, Arg::scratchpad, "has the data handle of {}, expected a buffer of its own",
             to_string(*tensor.arg));
  }
  return aligned(handle);
}

void Executable::gather(const Stream& stream, std::span<const Argument> args, Buffers& buffers) const {
  require_engine(stream);
  std::size_t next = 0;
  for (const Tensor& tensor : tensors) {
    const std::size_t slot = next++;
    buffers.slots[slot] = nullptr;
    if (!tensor.arg) continue;
    const Memory* memory = find(desc, args, *tensor.arg);
    if (memory == nullptr) {
      if (!needed[slot]) continue;
      refuse(desc, *tensor.arg, "is missing, expected {}", to_string(tensor.desc));
    }
    if (memory->desc() != tensor.desc) check_other_desc(desc, tensor, memory->desc());
    buffers.slots[slot] = buffer_of(desc, stream, *tensor.arg, *memory, needed[slot]);
    buffers.engines[slot] = &memory->engine();
  }
  require_apart(buffers);

  buffers.scratchpad = nullptr;
  if (!needs_scratchpad()) return;
  const std::size_t bytes = candidate.scratchpad.size_bytes();
  const Memory* memory = find(desc, args, Arg::scratchpad);
  if (memory == nullptr) refuse(desc, Arg::scratchpad, "is missing, expected {} bytes", bytes);
  // A view's gaps and what lies before its offset are not the library's to write.
  const MemoryDesc& given = memory->desc();
  if (given.size_bytes() < bytes || given.size_bytes() != size_of(given.type(), given.element_count())) {
    refuse(desc, Arg::scratchpad, "is {}, expected at least {} bytes without gaps", to_string(given), bytes);
  }
  buffers.scratchpad = own_scratchpad(buffers, buffer_of(desc, stream, Arg::scratchpad, *memory, true));
}

void Executable::gather(const Stream& stream, std::span<void* const> handles, Buffers& buffers) const {
  require_engine(stream);
  const std::size_t count = Internals::choices(desc).args.size();
  if (handles.size() != count + 1 && (handles.size() != count || needs_scratchpad())) {
    invalid("{}: there are {} handles, expected one for each of the {} arguments{}", to_string(desc.kind()),
            handles.size(), count, needs_scratchpad() ? ", and the scratchpad" : "");
  }
  for (std::size_t slot = 0; slot < tensors.size(); ++slot) {
    buffers.slots[slot] = positions[slot] < 0 ? nullptr : handles[positions[slot]];
    buffers.engines[slot] = &stream.engine();
    if (buffers.slots[slot] == nullptr && positions[slot] >= 0 && needed[slot])
      refuse(desc, *tensors[slot].arg, "has no buffer, expected {}", to_string(tensors[slot].desc));
  }
  require_apart(buffers);
  if (needs_scratchpad() && handles[count] == nullptr)
    refuse(desc, Arg::scratchpad, "has no buffer, expected {} bytes", candidate.scratchpad.size_bytes());
  buffers.scratchpad = needs_scratchpad() ? own_scratchpad(buffers, handles[count]) : nullptr;
}

void Executable::run(Buffers& buffers, const Stream& stream) const {
  if (stream.engine().kind() == Engine::Kind::gpu) return run_on_gpu(buffers, stream);
  Executor* executor = stream.executor().get();
  const DefaultFloatMode mode;
  if (candidate.step.scratch_bytes == 0 || buffers.scratchpad != nullptr) {
    driver->run({buffers.slots.data(), buffers.scratchpad, executor});
  } else {
    const ThreadScratch scratch(candidate.step.scratch_bytes);
    driver->run({buffers.slots.data(), scratch.data(), executor});
  }
  // No kernel writes padding, but another tensor may have had the buffer since its handle was set.
  for (const int slot : padded_outputs) {
    zero_padding(tensors[slot].desc, buffers.slots[slot]);
    write_derived_bytes(tensors[slot].desc, buffers.slots[slot], executor,
                        Internals::choices(desc).target.threads);
  }
}

}  // namespace primjit::detail
