#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <exception>

namespace primjit::python {

// At exit, Python before 3.14 ends a daemon thread that asks for the GIL by unwinding its stack, which aborts
// in nanobind's frames. Such a thread waits for the end of the process instead, as in later versions. `work`
// may have no local with a destructor.
template <class Work> void or_wait_for_exit(const Work& work) {
  try {
    work();
  } catch (...) {
    if (std::current_exception()) throw;  // That unwinding has no C++ object.
    for (;;) pause();
  }
}

class WithoutGil {
 public:
  WithoutGil() = default;
  ~WithoutGil() {
    or_wait_for_exit([this] { PyEval_RestoreThread(thread_); });
  }
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

template <class Work> void with_gil(const Work& work) {
  or_wait_for_exit([&] {
    const PyGILState_STATE before = PyGILState_Ensure();
    work();
    PyGILState_Release(before);
  });
}

}  // namespace primjit::python
