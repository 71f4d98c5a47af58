#pragma once

#include <primjit/export.h>

#include <memory>

namespace primjit {

/// Where primitives run: a small value.
class PRIMJIT_API Engine {
 public:
  enum class Kind { cpu, gpu };

  /// Throws when there is no such device, or no back end for it.
  explicit Engine(Kind kind, int index = 0);
  static Engine cpu() { return Engine(Kind::cpu); }
  static int count(Kind kind);

  Kind kind() const { return kind_; }
  int index() const { return index_; }
  bool operator==(const Engine&) const = default;

 private:
  Kind kind_;
  int index_;
};

/// The host's own threads, for a stream to use in place of the library's pool.
class PRIMJIT_API Executor {
 public:
  using Job = void (*)(void* context, int index);

  virtual ~Executor() = default;
  /// How many jobs can run at once. A primitive never uses more than its descriptor was made for.
  virtual int num_threads() const = 0;
  /// Calls job(context, i) once for each i in [0, count), on any threads and in any order, and
  /// returns when all have. Jobs neither throw nor wait for each other.
  virtual void parallel_for(int count, Job job, void* context) = 0;
};

/// An ordered queue of work on an engine. Copies refer to the same queue.
class PRIMJIT_API Stream {
 public:
  /// Without an executor, parallel work runs on the library's pool.
  explicit Stream(const Engine& engine, std::shared_ptr<Executor> executor = nullptr);

  const Engine& engine() const { return engine_; }
  const std::shared_ptr<Executor>& executor() const { return executor_; }
  /// Returns when all work given so far is done. On the CPU it is done when `execute` returns.
  void wait() const;

 private:
  Engine engine_;
  std::shared_ptr<Executor> executor_;
};

}  // namespace primjit
