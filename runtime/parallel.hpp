#pragma once

#include <primjit/engine.hpp>

#include <cstdint>

namespace primjit::detail {

using TaskFunction = void (*)(const void* context, std::int64_t task, int worker);
void share_tasks(Executor* executor, int threads, std::int64_t tasks, TaskFunction function,
                 const void* context);

// Calls body(task, worker) for each task in [0, tasks), on the executor or, if that is null, on the
// library's pool. `worker` is below `threads` and is not shared by two calls at once. Each worker
// starts on the same stretch of tasks every time, so that its cache keeps what they read.
template <class Body>
void parallel_for(Executor* executor, int threads, std::int64_t tasks, const Body& body) {
  if (threads <= 1 || tasks <= 1) {
    for (std::int64_t task = 0; task < tasks; ++task) body(task, 0);
    return;
  }
  const TaskFunction function = [](const void* context, std::int64_t task, int worker) {
    (*static_cast<const Body*>(context))(task, worker);
  };
  share_tasks(executor, threads, tasks, function, &body);
}

}  // namespace primjit::detail
