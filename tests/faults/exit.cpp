// Usage: primjit_exit_test [gpu]
// Returns from main while other threads make primitives, and gives them time after all other exit handlers.

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <primjit/primjit.hpp>
#include <thread>

namespace {

std::atomic<int> made;

void await_more() {
  for (const int goal = made + 4; made < goal;) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void linger() { std::this_thread::sleep_for(std::chrono::seconds(1)); }

}  // namespace

int main(int argc, char** /*argv*/) {
  using namespace primjit;
  const bool on_gpu = argc > 1;
  if (std::atexit(on_gpu ? linger : await_more) != 0) return 1;
  set_cache_capacity(0);
  const Engine engine = on_gpu ? Engine::gpu() : Engine::cpu();
  for (const int rows : {4, 5}) {
    std::thread([engine, rows] {
      const MemoryDesc x({rows, 9}, f64);
      for (;; ++made) const Primitive primitive({Softmax{x, x}, engine});
    }).detach();
  }
  await_more();
}
