#pragma once

#include <gtest/gtest.h>

#include <source_location>
#include <string>

namespace primjit::test {

// Like SCOPED_TRACE, but also printed when a guard page ends the process. For the test's own thread.
class Trace {
 public:
  explicit Trace(std::string text, std::source_location place = std::source_location::current());
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

 private:
  static void print_all(int signal);

  std::string text_;
  testing::ScopedTrace trace_;
  const Trace* outer_;
};

}  // namespace primjit::test
