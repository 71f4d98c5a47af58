#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "runtime/fork.hpp"

namespace primjit::detail {

// A setting of the process that is too large for an atomic. Readers keep the value that they got. It is never
// destroyed, so a host's static destructors may still use it, and while it is null, reading takes no lock.
template <class T> class SharedSetting {
 public:
  std::shared_ptr<const T> get() {
    if (value_ == nullptr) return nullptr;
    const ForkGuard guard;
    const std::scoped_lock lock(mutex_);
    return value_ != nullptr ? *value_ : nullptr;
  }

  void set(std::shared_ptr<const T> value) {
    std::unique_ptr<Holder> holder = value ? std::make_unique<Holder>(std::move(value)) : nullptr;
    const ForkGuard guard;
    const std::scoped_lock lock(mutex_);
    // The old one dies outside the lock.
    holder.reset(value_.exchange(holder.release()));
  }

 private:
  using Holder = std::shared_ptr<const T>;

  std::mutex mutex_;
  std::atomic<Holder*> value_ = nullptr;
};

}  // namespace primjit::detail
