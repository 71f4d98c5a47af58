// What the library exports: cuGetProcAddress_v2 and the hooks.
#include "driver/entry_points.hpp"

#include <mutex>

#include "driver/driver.hpp"

#pragma GCC visibility push(default)
#include "hooks.h"
#pragma GCC visibility pop

namespace stand_in {
namespace {

struct Injection {
  int skip;
  Status status;
};

struct Gate {
  Gate() {
    for (const auto add :
         {add_error_functions, add_device_functions, add_stream_functions, add_graph_functions,
          add_memory_functions, add_module_functions, add_tensor_map_functions}) {
      add(table);
    }
  }

  std::mutex mutex;
  EntryPoints table;
  std::map<std::string_view, long> calls;
  std::map<std::string, Injection, std::less<>> injections;
  std::string last_fault;
};

// Never destroyed, like the driver, since other static destructors may still call it.
Gate& gate() {
  static auto& instance = *new Gate;
  return instance;
}

bool is_sticky(Status status) {
  const int code = static_cast<int>(status);
  return code == 214 || code == 700 || code == 702 || code == 710 || (code >= 714 && code <= 719);
}

void fail_if_injected(std::string_view name) {
  const auto found = gate().injections.find(name);
  if (found == gate().injections.end() || found->second.skip-- > 0) return;
  const Status status = found->second.status;
  gate().injections.erase(found);
  const Context* current = current_context_if_any();
  for (Context& context : driver().contexts) {
    if (is_sticky(status) && (current == nullptr || current == &context)) context.poison.emplace(status, "");
  }
  throw Failure(status, "");
}

bool works_uninitialized(std::string_view name) {
  return name == "cuInit" || name == "cuDriverGetVersion" || name.starts_with("cuGet");
}

void find_function(const char* name, void** address, int version, std::uint64_t flags, int* found) {
  constexpr int present = 0, absent = 1;
  output(address) = nullptr;
  if (found != nullptr) *found = absent;
  require(name != nullptr, "the name is null");
  require(version == 12000, "the stand-in has the functions of version 12000 only");
  require(flags <= 1, "the stand-in has no per-thread variants");
  const auto entry = gate().table.addresses.find(name);
  // As cuda.h says, an unknown name is a success with a null address.
  if (entry == gate().table.addresses.end()) fail(Status::success, "the stand-in has no {}", name);
  *address = entry->second;
  if (found != nullptr) *found = present;
}

}  // namespace

Driver& driver() {
  static auto& instance = *new Driver;
  return instance;
}

Handle new_handle() {
  static Handle last = Handle{1} << 52;
  return last += 64;
}

int enter(std::string_view name, const std::function<void()>& body) {
  const std::lock_guard lock(gate().mutex);
  ++gate().calls[name];
  try {
    fail_if_injected(name);
    require(driver().initialized || works_uninitialized(name), "cuInit has not succeeded",
            Status::not_initialized);
    body();
    return 0;
  } catch (const Failure& failure) {
    // A failure without text is an ordinary answer. A kernel's fault is not that of the call that reports it.
    const std::string_view text = failure.what();
    if (!text.empty())
      gate().last_fault = is_sticky(failure.status) ? text : fmt::format("{}: {}", name, text);
    return static_cast<int>(failure.status);
  } catch (const std::exception& error) {
    gate().last_fault = fmt::format("{}: {}", name, error.what());
    return static_cast<int>(Status::unknown);
  }
}

}  // namespace stand_in

using stand_in::driver;
using stand_in::gate;

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] int cuGetProcAddress_v2(const char* name, void** address,
                                                                  int version, std::uint64_t flags,
                                                                  int* found) {
  return stand_in::enter("cuGetProcAddress",
                         [&] { stand_in::find_function(name, address, version, flags, found); });
}

void stand_in_fail(const char* function, int skip, int error) {
  const std::lock_guard lock(gate().mutex);
  gate().injections[function] = {skip, static_cast<stand_in::Status>(error)};
}

const char* stand_in_last_fault() {
  thread_local std::string copy;
  const std::lock_guard lock(gate().mutex);
  copy = gate().last_fault;
  return copy.c_str();
}

void stand_in_reset() {
  const std::lock_guard lock(gate().mutex);
  gate().injections.clear();
  gate().last_fault.clear();
  for (stand_in::Context& context : driver().contexts) {
    if (!context.poison) continue;
    // What was queued behind a fault never runs.
    const auto drop = [](stand_in::Stream& stream) {
      stream.completed += stream.queue.size();
      stream.queue.clear();
    };
    drop(*context.legacy);
    for (const auto& stream : context.streams) drop(*stream);
    context.poison.reset();
  }
}

long stand_in_count(const char* what) {
  const std::lock_guard lock(gate().mutex);
  const std::string_view name = what;
  if (name == "allocations") return driver().memory.count();
  if (name == "modules") return driver().modules.count();
  if (name == "streams") return driver().streams.count();
  if (name == "events") return driver().events.count();
  if (name == "graphs") return driver().graphs.count() + driver().executables.count();
  if (const auto found = gate().calls.find(name); found != gate().calls.end()) return found->second;
  return gate().table.addresses.contains(name) || name == "cuGetProcAddress" ? 0 : -1;
}
