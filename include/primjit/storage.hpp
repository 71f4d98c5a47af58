#pragma once

#include <primjit/export.h>

#include <cstddef>

namespace primjit {

/// Where a block of storage lives.
struct Context {
  enum class Kind { cpu, pinned, gpu };
  Kind kind = Kind::cpu;
  int device = 0;  ///< The GPU's number. Pinned memory is allocated through one, and serves all.

  bool operator==(const Context&) const = default;
};

struct StorageUsage {
  std::size_t used_bytes = 0;    ///< In blocks that handles own.
  std::size_t pooled_bytes = 0;  ///< In freed blocks that are kept for reuse.
};

/// Owns a block of uninitialised bytes, aligned to 64 at least, and returns it to a pool.
class PRIMJIT_API Storage {
 public:
  Storage() = default;
  /// A size of 0 gives a null pointer. Throws for lack of memory, or of the GPU that the context needs.
  explicit Storage(std::size_t size, Context context = {});
  Storage(Storage&& other) noexcept;
  Storage& operator=(Storage&& other) noexcept;
  ~Storage();

  void* data() const { return data_; }
  std::size_t size() const { return size_; }
  Context context() const { return context_; }

  static StorageUsage usage(Context context = {});
  /// Gives the pooled blocks, and the calling thread's scratch memory, back to the system.
  static void release_pool(Context context = {});

 private:
  void* data_ = nullptr;
  std::size_t size_ = 0;
  Context context_;
};

}  // namespace primjit
