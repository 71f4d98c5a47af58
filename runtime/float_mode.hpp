#pragma once

#include <xmmintrin.h>

namespace primjit::detail {

// Puts this thread in the default floating-point mode while it lives: rounding to nearest, with
// subnormals, and no traps. The elementary functions assume it, and the unused lanes of a vector
// may raise any exception.
class DefaultFloatMode {
 public:
  DefaultFloatMode() : callers_(_mm_getcsr()) {
    if (differs()) _mm_setcsr(default_control);
  }
  ~DefaultFloatMode() {
    if (differs()) _mm_setcsr(callers_);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
  static constexpr unsigned default_control = 0x1f80;
  static constexpr unsigned status_flags = 0x3f;

  bool differs() const { return (callers_ & ~status_flags) != default_control; }

  unsigned callers_;
};

}  // namespace primjit::detail
