#include "primitives/inspect/verbose.hpp"

#include <fmt/format.h>
#include <primjit/unstable.hpp>

#include <cstdio>

#include "measure/timing.hpp"
#include "runtime/shared_setting.hpp"

namespace primjit {
namespace detail {
namespace {

using Callback = std::function<void(std::string_view)>;

constinit SharedSetting<Callback> taker;
thread_local int silencers = 0;

}  // namespace

void log_event(std::string_view event, const PrimitiveDesc& desc, double seconds) {
  if (silencers > 0) return;
  const Engine& engine = desc.engine();
  std::string line =
      fmt::format("primjit_verbose,v1,{},{},{},{},{:.6f}", event,
                  engine.kind() == Engine::Kind::cpu ? "cpu" : fmt::format("gpu:{}", engine.index()),
                  desc.impl_info_str(), unstable::problem_text(desc), seconds * 1e3);
  if (const std::shared_ptr<const Callback> callback = taker.get()) return (*callback)(line);
  // In one call, so that the lines of several threads do not mix.
  line += '\n';
  static_cast<void>(std::fputs(line.c_str(), stderr));
}

void run_logged(const Executable& executable, Executable::Buffers& buffers, const Stream& stream) {
  if (silencers > 0) return executable.run(buffers, stream);
  stream.wait();
  const measure::Stopwatch watch;
  executable.run(buffers, stream);
  stream.wait();
  log_event("exec", executable.desc, watch.seconds());
}

}  // namespace detail

unstable::Unlogged::Unlogged() { ++detail::silencers; }
unstable::Unlogged::~Unlogged() { --detail::silencers; }

void set_verbose_callback(std::function<void(std::string_view line)> callback) {
  detail::taker.set(callback ? std::make_shared<const detail::Callback>(std::move(callback)) : nullptr);
}

}  // namespace primjit
