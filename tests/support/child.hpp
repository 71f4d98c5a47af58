#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <functional>

namespace primjit::test {

// Whether `body` returns true in a forked child, which is killed if it hangs.
inline bool holds_in_child(const std::function<bool()>& body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    _exit(body() ? 0 : 1);
  }
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace primjit::test
