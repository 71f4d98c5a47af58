#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

namespace primjit::detail {

// Machine code in whole pages of its own. They are written and then sealed, so that no page is ever
// writable and executable at once, and are reused only when this object is gone.
class Code {
 public:
  // `entry` is where execution starts, as an offset into `bytes`. Constants lie before it.
  Code(std::span<const std::uint8_t> bytes, std::size_t entry);
  ~Code();
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;

  // A function that is got inside seal_together may be called only once that has returned.
  template <class Function> Function entry() const {
    return reinterpret_cast<Function>(sealed_pages() + entry_);
  }
  std::size_t size() const { return size_; }
  std::span<const std::uint8_t> instructions() const { return {pages_ + entry_, pages_ + end_}; }

 private:
  std::uint8_t* sealed_pages() const;

  std::size_t size_;
  std::size_t entry_;
  std::size_t end_;
  std::uint8_t* pages_;
};

// Puts off sealing until `make` has made all its code, so that neighbouring pages share a system call.
void seal_together(const std::function<void()>& make);

// For entries that were got earlier, by a seal_together that may have failed or not yet returned. Seals all
// code, now or at the end of this thread's seal_together.
void require_sealed_code();

// Why this process may not execute generated code; empty if it may.
std::string executable_memory_denial();

// Whether a denial has been met. It can turn true late, when a process restricts itself.
bool executable_memory_denied();

}  // namespace primjit::detail
