#include "tests/support/trace.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>

namespace primjit::test {
namespace {

constexpr int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};

std::atomic<const Trace*> innermost;
struct sigaction earlier[NSIG];

}  // namespace

Trace::Trace(std::string text, std::source_location place)
    : text_(std::move(text)),
      trace_(place.file_name(), static_cast<int>(place.line()), text_),
      outer_(innermost) {
  text_ += '\n';
  innermost = this;
  if (outer_ != nullptr) return;
  struct sigaction action = {};
  action.sa_handler = print_all;
  for (const int fault : faults) sigaction(fault, &action, &earlier[fault]);
}

Trace::~Trace() {
  innermost = outer_;
  if (outer_ != nullptr) return;
  for (const int fault : faults) sigaction(fault, &earlier[fault], nullptr);
}

// On return the instruction faults again and meets the earlier handler, or `abort` ends the process.
void Trace::print_all(int signal) {
  for (const Trace* trace = innermost; trace != nullptr; trace = trace->outer_) {
    if (write(STDERR_FILENO, trace->text_.data(), trace->text_.size()) < 0) break;
  }
  sigaction(signal, &earlier[signal], nullptr);
}

}  // namespace primjit::test
