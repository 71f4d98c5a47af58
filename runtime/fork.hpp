#pragma once

namespace primjit::detail {

// Holds off fork() in other threads while it lives. Every lock of the library is taken inside one,
// so a child inherits no held lock and no half-built cache entry. Guards nest, and many threads may
// hold one at once.
class ForkGuard {
 public:
  ForkGuard();
  ~ForkGuard();
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
};

}  // namespace primjit::detail
