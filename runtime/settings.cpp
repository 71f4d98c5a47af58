#include <primjit/settings.hpp>

#include "runtime/cpu.hpp"
#include "runtime/environment.hpp"
#include "runtime/names.hpp"

#include <algorithm>
#include <array>
#include <atomic>

namespace primjit {
namespace {

constexpr auto isa_names = std::to_array<std::string_view>({"baseline", "avx2", "avx512"});

// A value that is worked out at first use, unless it was set before. It takes no lock: threads that
// race to be first all work it out, and one wins.
template <class T> class Setting {
 public:
  T get(T (*initial)()) {
    int value = value_.load(std::memory_order_relaxed);
    if (value != unset) return static_cast<T>(value);
    const T first = initial();
    return value_.compare_exchange_strong(value, static_cast<int>(first)) ? first : static_cast<T>(value);
  }
  void set(T value) { value_ = static_cast<int>(value); }

 private:
  static constexpr int unset = -1;
  std::atomic<int> value_ = unset;
};

constinit Setting<int> thread_limit;
constinit Setting<Isa> isa_limit;
constinit Setting<bool> logs_lines;
constinit Setting<bool> names_kernels;

}  // namespace

int num_threads() {
  return thread_limit.get([] {
    const std::optional<int> given = detail::num_threads_from_environment();
    return given ? *given : detail::available_cpus();
  });
}

void set_num_threads(int count) {
  if (count < 1 || count > max_threads)
    detail::invalid("thread count is {}, expected 1 to {}", count, max_threads);
  thread_limit.set(count);
}

std::string_view to_string(Isa isa) { return detail::name_of(isa, isa_names, "instruction set"); }

Isa parse_isa(std::string_view name) {
  return static_cast<Isa>(detail::position_of(detail::lower_case(name), isa_names, "instruction set"));
}

Isa max_cpu_isa() {
  return isa_limit.get([] {
    const Isa best = cpu_info().isa;
    return std::min(best, detail::max_cpu_isa_from_environment().value_or(best));
  });
}

void set_max_cpu_isa(Isa isa) {
  to_string(isa);
  isa_limit.set(std::min(isa, cpu_info().isa));
}

bool verbose() {
  return logs_lines.get([] { return detail::switch_from_environment("PRIMJIT_VERBOSE"); });
}

void set_verbose(bool on) { logs_lines.set(on); }

bool perf_map() {
  return names_kernels.get([] { return detail::switch_from_environment("PRIMJIT_PERF_MAP"); });
}

void set_perf_map(bool on) { names_kernels.set(on); }

std::string_view version() { return PRIMJIT_VERSION; }

}  // namespace primjit
