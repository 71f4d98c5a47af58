#pragma once

#include <primjit/engine.hpp>

#include "tests/support/guarded_buffer.hpp"

namespace primjit::test {

// A GPU's copy of the open bytes of a guarded buffer, in an allocation that ends where the buffer does.
class Mirror {
 public:
  // The copy starts `lead` bytes after an aligned address.
  Mirror(const GuardedBuffer& host, const Engine& engine, std::size_t lead);
  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;
  ~Mirror();

  std::byte* data() const { return static_cast<std::byte*>(allocation_) + lead_; }
  // Each waits for all of the device's work.
  void upload() const { copy(true); }
  void download() const { copy(false); }

 private:
  void copy(bool to_device) const;

  const GuardedBuffer& host_;
  Engine engine_;
  std::size_t lead_;
  void* allocation_ = nullptr;
};

}  // namespace primjit::test
