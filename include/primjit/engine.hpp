#pragma once

#include <primjit/export.h>

#include <memory>

namespace primjit {

namespace detail {
struct Engines;
}

/// Where primitives run, the CPU or one CUDA device: a small value.
class PRIMJIT_API Engine {
 public:
  enum class Kind { cpu, gpu };

  /// Throws when there is no such device. For a GPU the message says what is missing: the driver, the
  /// device or NVRTC.
  explicit Engine(Kind kind, int index = 0);
  static Engine cpu() { return Engine(Kind::cpu); }
  static Engine gpu(int index = 0) { return Engine(Kind::gpu, index); }
  /// 0 for GPUs where there is no driver.
  static int count(Kind kind);

  Kind kind() const { return kind_; }
  int index() const { return index_; }
  bool operator==(const Engine&) const = default;

 private:
  friend struct detail::Engines;
  Engine() = default;

  Kind kind_ = Kind::cpu;
  int index_ = 0;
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
  /// On the CPU, parallel work runs on the executor, or else on the library's pool. On a GPU this makes a
  /// CUDA stream that does not wait for the default one, and there may be no executor.
  explicit Stream(const Engine& engine, std::shared_ptr<Executor> executor = nullptr);
  /// The caller's CUstream or cudaStream_t, which is not owned; null is the default stream. It must belong
  /// to the primary context of the engine's GPU, as those of the CUDA runtime do.
  static Stream from_native(const Engine& engine, void* handle);

  const Engine& engine() const { return engine_; }
  const std::shared_ptr<Executor>& executor() const { return executor_; }
  /// The CUstream; null on the CPU.
  void* native_handle() const { return native_.get(); }
  /// Returns when all work given so far is done, and throws if it failed. On the CPU it is done when
  /// `execute` returns.
  void wait() const;

 private:
  Engine engine_;
  std::shared_ptr<Executor> executor_;
  std::shared_ptr<void> native_;
};

}  // namespace primjit
