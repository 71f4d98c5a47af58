// The driver's objects. Every entry point holds one lock from start to end, so nothing here has its own.
#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "failure.hpp"
#include "machine/global_memory.hpp"
#include "machine/kernel.hpp"

namespace stand_in {

using Handle = std::uintptr_t;
using Task = std::function<void()>;

struct Context;
struct Stream;

// A point in a stream: the number of tasks before it.
struct Mark {
  std::shared_ptr<Stream> stream;
  std::uint64_t tasks = 0;
};

struct Graph {
  std::vector<Task> tasks;
  Context* context = nullptr;
  bool allocates = false;
  std::set<std::uint64_t> unfreed;
};

enum class CaptureMode : int { global, thread_only, relaxed };

struct Capture {
  CaptureMode mode;
  std::thread::id thread;
  std::shared_ptr<Graph> graph;
  bool invalidated = false;
};

// Work waits in its stream until something waits for it.
struct Stream : std::enable_shared_from_this<Stream> {
  struct Work {
    Task task;
    std::vector<Mark> after;
  };

  Stream(Context& owner, bool blocks) : context(owner), blocking(blocks) {}

  // Queues the task, or adds it to the graph that is being captured.
  void submit(Task task);
  Mark end() { return {shared_from_this(), completed + queue.size()}; }
  // Throws, and invalidates the captures, if this is the legacy stream and a blocking one is capturing.
  void check_implicit_capture();

  Context& context;
  const bool blocking;  // Whether it synchronizes with the legacy stream.
  bool destroyed = false;
  std::deque<Work> queue;
  std::uint64_t completed = 0;
  std::optional<Capture> capture;
};

// Runs the work before the mark. A fault poisons its context, and is thrown.
void wait_for(const Mark& mark);

// A device, and its primary context.
struct Context {
  int ordinal = 0;
  int capability = 0;
  bool retained = false;
  std::optional<Failure> poison;
  std::shared_ptr<Stream> legacy;
  std::map<std::thread::id, std::shared_ptr<Stream>> per_thread;
  std::vector<std::shared_ptr<Stream>> streams;  // All but the legacy one, until their work is done.

  unsigned max_shared_bytes() const;
  // Throws if it is poisoned.
  Context& checked();
  void synchronize();
};

struct Event {
  using Time = std::chrono::steady_clock::time_point;
  Context* context;
  bool timed;
  bool captured = false;
  Mark mark = {};
  std::shared_ptr<Time> time = {};
};

struct Executable {
  std::shared_ptr<Graph> graph;
  bool frees_on_launch;
  bool launched = false;
};

struct Pool {
  int device;
};

struct Function {
  Context* context;
  Kernel kernel;
  unsigned max_dynamic_shared_bytes;
  bool loaded = true;
};

struct Module {
  Context* context;
  std::map<std::string, Handle> functions;
  std::map<std::string, Word> variables;
};

// A handle is never reused, so that a stale one is refused.
Handle new_handle();

template <class T> class Handles {
 public:
  explicit Handles(const char* noun) : noun_(noun) {}

  Handle add(std::shared_ptr<T> object) {
    return objects_.emplace(new_handle(), std::move(object)).first->first;
  }
  Handle add(T object) { return add(std::make_shared<T>(std::move(object))); }
  const std::shared_ptr<T>& at(Handle handle) const {
    const auto found = objects_.find(handle);
    if (found == objects_.end()) fail(Status::invalid_handle, "{:#x} is not a live {}", handle, noun_);
    return found->second;
  }
  void remove(Handle handle) {
    at(handle);
    objects_.erase(handle);
  }
  long count() const { return objects_.size(); }

 private:
  const char* noun_;
  std::map<Handle, std::shared_ptr<T>> objects_;
};

struct Driver {
  bool initialized = false;
  std::deque<Context> contexts;
  GlobalMemory memory;
  Handles<Stream> streams{"stream"};
  Handles<Event> events{"event"};
  Handles<Graph> graphs{"graph"};
  Handles<Executable> executables{"executable graph"};
  Handles<Pool> pools{"memory pool"};
  Handles<Module> modules{"module"};
  Handles<Function> functions{"function"};
};

Driver& driver();
Context& device_at(int ordinal);
Context* current_context_if_any();
// Throws if there is none, or if it is poisoned.
Context& current_context();
// Also takes the null, legacy and per-thread handles, which need a current context.
Stream& stream_at(Handle handle);
// For a call that the capture modes may forbid: throws, and invalidates the captures that forbid it.
void check_safe_during_capture();

template <class T> T& output(T* pointer) {
  require(pointer != nullptr, "a result pointer is null");
  return *pointer;
}

}  // namespace stand_in
