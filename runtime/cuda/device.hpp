#pragma once

#include <primjit/settings.hpp>

#include <atomic>
#include <exception>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/cuda/architecture.hpp"
#include "runtime/cuda/driver.hpp"
#include "runtime/cuda/pool.hpp"

namespace primjit::detail::cuda {

class Module;

// A GPU with its primary context, which is the one that the CUDA runtime and the frameworks use. It lives
// until the process ends.
class Device {
 public:
  // Throws an Error that says what is missing.
  static Device& open(int index);
  static Device& of(const Engine& engine);

  explicit Device(int index);
  ~Device();

  int index() const { return index_; }
  Handle context() const { return context_; }
  const Architecture& architecture() const { return architecture_; }
  Pool& pool(Context::Kind kind) { return kind == Context::Kind::pinned ? pinned_pool_ : device_pool_; }
  // The kernel of box.cuh.
  const Module& box_kernel() const { return *box_kernel_; }

  std::shared_ptr<void> create_stream() const;
  // Each throws unless this device can use what the caller gave.
  void require_own(Handle stream) const;
  void require_reachable(const void* pointer) const;

  // For all of its work, or for one stream's.
  void wait() const;
  void wait(Handle stream) const;
  void release_scratch() const;
  // Each wait for all of its work begins an epoch.
  std::uint64_t epoch() const { return epoch_; }
  bool has_finished(std::uint64_t epoch) const { return epoch < done_before_; }

  // A module that is no longer wanted may still have work queued. It is unloaded later, with others.
  void retire(Handle module) const;
  void unload_retired() const;

 private:
  friend class Current;
  friend class Scratch;

  int index_;
  Architecture architecture_;
  Handle context_ = nullptr;
  Handle scratch_pool_ = nullptr;
  Pool device_pool_{*this, false};
  Pool pinned_pool_{*this, true};
  std::unique_ptr<const Module> box_kernel_;

  mutable std::atomic<std::uint64_t> epoch_ = 0;
  mutable std::atomic<std::uint64_t> done_before_ = 0;
  mutable std::mutex mutex_;
  mutable std::vector<Handle> retired_;
  mutable std::string loss_;  // Written once, before `is_lost_`.
  mutable std::atomic<bool> is_lost_ = false;
};

// While any thread captures a graph, CUDA refuses calls like cuMemAlloc, unless their thread relaxes that.
enum class Capture { unchanged, relaxed };

// Makes a device's context current while it lives, and then puts back the caller's. Throws if it is lost.
class Current {
 public:
  explicit Current(const Device& device, Capture capture = Capture::unchanged);
  ~Current();
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;

  // Remembers that this thread's current device is lost, and throws. Does nothing if it has none.
  static void lose(const std::string& cause);

 private:
  const Device* outer_;
  int callers_mode_ = -1;
};

// Device memory for the work that a stream is given meanwhile. A graph can capture it.
class Scratch {
 public:
  Scratch(const Device& device, std::size_t bytes, Handle stream);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  std::byte* data() const { return static_cast<std::byte*>(data_); }

 private:
  const Device& device_;
  Handle stream_;
  void* data_ = nullptr;
};

// For destructors, which have nobody to tell of a failure. A lost device is remembered all the same.
template <class Release> void release_quietly(const Release& release) noexcept {
  try {
    if (!is_exiting()) release();
  } catch (const std::exception&) {
    return;
  }
}

}  // namespace primjit::detail::cuda
