#pragma once

#include <primjit/engine.hpp>
#include <primjit/memory_desc.hpp>
#include <primjit/storage.hpp>

#include <memory>

namespace primjit {

/// A descriptor, an engine and a buffer. Copies refer to the same memory, as pointers do.
///
/// The padding of a blocked layout always holds zeros. Giving a memory a buffer zeroes it, writing
/// only what is not zero yet, so that a buffer which is already right may be read-only.
class PRIMJIT_API Memory {
 public:
  /// No memory: it converts to false, and as an argument it counts as missing.
  Memory() = default;
  /// Allocates and owns a buffer, whose elements are uninitialised. `desc` may not be `any`.
  Memory(const MemoryDesc& desc, const Engine& engine);
  /// Uses the caller's buffer, which needs no alignment and is not owned. Null means none yet.
  /// On a GPU it is a CUDA pointer, and runs fastest at a multiple of 16.
  Memory(const MemoryDesc& desc, const Engine& engine, void* handle);

  explicit operator bool() const { return state_ != nullptr; }
  const MemoryDesc& desc() const { return state().desc; }
  const Engine& engine() const { return state().engine; }
  void* data_handle() const { return state().handle; }
  /// Points the memory at the caller's buffer. One that it allocated lives on as long as the memory.
  /// On a GPU it waits for the device if there is padding to zero.
  void set_data_handle(void* handle) const;
  /// The same without waiting: the padding is zeroed on the stream.
  void set_data_handle(void* handle, const Stream& stream) const;

  /// The buffer as the host sees it, until unmap. On the CPU this is the data handle. On a GPU it is a copy,
  /// made once the device is idle, which the last unmap writes back.
  template <class T = void> T* map() const { return static_cast<T*>(map_bytes()); }
  /// Throws unless `mapped` is what map returned.
  void unmap(const void* mapped) const;

 private:
  struct State {
    MemoryDesc desc;
    Engine engine;
    void* handle = nullptr;
    Storage owned = {};
    Storage mapped = {};  // A GPU's buffer on the host,
    int maps = 0;         // and how many maps have had no unmap yet.
  };

  State& state() const {
    if (!state_) throw_empty();
    return *state_;
  }
  [[noreturn]] static void throw_empty();
  void* map_bytes() const;

  std::shared_ptr<State> state_;
};

}  // namespace primjit
