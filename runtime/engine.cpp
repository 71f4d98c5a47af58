#include <primjit/engine.hpp>

#include "runtime/names.hpp"

#include <array>

namespace primjit {

Engine::Engine(Kind kind, int index) : kind_(kind), index_(index) {
  if (count(kind) == 0) {
    detail::fail(Status::unimplemented, "engine kind is gpu, expected cpu: this build has no GPU back end");
  }
  if (index != 0) detail::invalid("engine index is {}, expected 0 for the CPU", index);
}

int Engine::count(Kind kind) {
  static constexpr auto kinds = std::to_array<std::string_view>({"cpu", "gpu"});
  detail::name_of(kind, kinds, "engine kind");
  return kind == Kind::cpu ? 1 : 0;
}

Stream::Stream(const Engine& engine, std::shared_ptr<Executor> executor)
    : engine_(engine), executor_(std::move(executor)) {}

// CPU work is done by the time that it has been given.
void Stream::wait() const {}

}  // namespace primjit
