#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <functional>
#include <string>

namespace primjit::test {

#ifdef __SANITIZE_THREAD__
inline constexpr bool threads_after_fork = false;
#else
inline constexpr bool threads_after_fork = true;
#endif

// GCC's AddressSanitizer does not hold its allocator's locks during a fork, and a new thread allocates before
// it runs any code of ours. This waits, for a second at most, until the other threads sleep.
inline void let_threads_settle() {
  const auto count_running = [] {
    int running = 0;
    for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
      std::string status;
      std::getline(std::ifstream(thread.path() / "stat"), status);
      running += status.find(") S ") == std::string::npos ? 1 : 0;
    }
    return running;
  };
  for (int tries = 0; tries < 1000 && count_running() > 1; ++tries) usleep(1000);
}

// As waitpid gives it, of a forked child that exits with 0 if `body` returns true. It is killed if it hangs.
inline int status_of_child(const std::function<bool()>& body) {
#ifdef __SANITIZE_ADDRESS__
  let_threads_settle();
#endif
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    // An exception must not reach the test's runner.
    [&]() noexcept { _exit(body() ? 0 : 1); }();
  }
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child ? status : -1;
}

inline bool holds_in_child(const std::function<bool()>& body) { return status_of_child(body) == 0; }

}  // namespace primjit::test
