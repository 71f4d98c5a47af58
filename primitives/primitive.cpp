#include <primjit/primitive.hpp>

#include <algorithm>
#include <optional>

#include "measure/timing.hpp"
#include "primitives/executable.hpp"
#include "primitives/inspect/verbose.hpp"
#include "primitives/process_cache.hpp"

namespace primjit {
namespace {

using detail::Executable;

struct Bound {
  std::shared_ptr<const Executable> executable;
  Stream stream;
  std::vector<Argument> args;
  Executable::Buffers buffers = {};
  detail::DirectCall direct = {};
  bool may_log = verbose();
};

void run(const Executable& executable, Executable::Buffers& buffers, const Stream& stream, bool may_log) {
  if (may_log && verbose()) [[unlikely]]
    return detail::run_logged(executable, buffers, stream);
  executable.run(buffers, stream);
}

// A driver with scratch fills further slots, so each call needs its own.
void run_bound(const void* state) {
  const auto& bound = *static_cast<const Bound*>(state);
  Executable::Buffers buffers;
  std::copy_n(bound.buffers.slots.begin(), bound.executable->tensors.size(), buffers.slots.begin());
  std::copy_n(bound.buffers.engines.begin(), bound.executable->tensors.size(), buffers.engines.begin());
  buffers.scratchpad = bound.buffers.scratchpad;
  run(*bound.executable, buffers, bound.stream, bound.may_log);
}

}  // namespace

Primitive::Primitive(const PrimitiveDesc& desc) : desc_(desc) {
  std::optional<measure::Stopwatch> watch;
  if (verbose()) watch.emplace();
  bool is_hit = true;
  const detail::Choices& choices = detail::Internals::choices(desc);
  const detail::Key key(choices.key, detail::Internals::position(desc));
  executable_ = detail::cached<Executable>(detail::CacheLevel::primitives, key.bytes(), [&] {
    is_hit = false;
    const auto executable = std::make_shared<const Executable>(desc);
    // It keeps its kernels and its descriptor alive after their own entries have gone.
    return detail::Cache::Built{executable,
                                sizeof(Executable) + executable->driver->bytes() + choices.bytes()};
  });
  if (watch) detail::log_event(is_hit ? "create:cache_hit" : "create:cache_miss", desc, watch->seconds());
}

void Primitive::execute(const Stream& stream, std::span<const Argument> args) const {
  Executable::Buffers buffers;
  executable_->gather(stream, args, buffers);
  run(*executable_, buffers, stream, true);
}

void Primitive::execute_on_handles(const Stream& stream, std::span<void* const> handles) const {
  Executable::Buffers buffers;
  executable_->gather(stream, handles, buffers);
  run(*executable_, buffers, stream, true);
}

BoundCall Primitive::bind(const Stream& stream, std::span<const Argument> args) const {
  const auto bound = std::make_shared<Bound>(executable_, stream, std::vector(args.begin(), args.end()));
  executable_->gather(stream, args, bound->buffers);
  if (executable_->padded_outputs.empty() && !bound->may_log)
    bound->direct = executable_->driver->bind(bound->buffers.slots.data());
  if (bound->direct.function == nullptr) return {run_bound, bound};
  return {bound->direct.function, std::shared_ptr<const void>(bound, bound->direct.state.get())};
}

Memory reorder(const Stream& stream, const Memory& memory, const MemoryDesc& desc, const Engine& engine) {
  if (memory.desc() == desc && memory.engine() == engine) return memory;
  const Primitive primitive(PrimitiveDesc(Reorder{memory.desc(), desc}, stream.engine()));
  Memory result(desc, engine);
  primitive.execute(stream, {{Arg::src, memory}, {Arg::dst, result}});
  return result;
}

void gemm(const Stream& stream, const Gemm& operation, const void* a, const void* b, void* c) {
  const PrimitiveDesc desc(operation, stream.engine());
  std::array<void*, 3> handles{};
  std::ranges::transform(desc.args(), handles.begin(), [&](Arg arg) {
    return const_cast<void*>(arg == Arg::src ? a : arg == Arg::weights ? b : c);
  });
  Primitive(desc).execute_on_handles(stream, std::span(handles).first(desc.args().size()));
}

}  // namespace primjit
