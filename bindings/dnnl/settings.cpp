// oneDNN's controls of the process, as functions and as environment variables.

#include "bindings/dnnl/settings.hpp"

#include <oneapi/dnnl/dnnl.h>
#include <strings.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <primjit/settings.hpp>
#include <string>

#include "bindings/dnnl/boundary.hpp"
#include "bindings/dnnl/names.hpp"

namespace primjit::dnnl {
namespace {

// oneDNN counts primitives and we count bytes. At this rate the two defaults agree.
constexpr std::size_t bytes_per_primitive = 64 << 10;

std::atomic<dnnl_fpmath_mode_t> math_mode = dnnl_fpmath_mode_strict;
std::atomic<dnnl_cpu_isa_t> isa_limit = dnnl_cpu_isa_default;
std::atomic<dnnl_cpu_isa_hints_t> isa_hints = dnnl_cpu_isa_no_hints;
std::atomic<bool> is_verbosity_set = false;  // By the function, which overrides the variable.

// Null if it is unset or empty. oneDNN still honours the older prefix.
const char* variable(const char* name) {
  const std::string older = fmt::format("DNNL{}", std::strchr(name, '_'));
  for (const char* spelling : {name, older.c_str()}) {
    const char* value = std::getenv(spelling);
    if (value != nullptr && *value != '\0') return value;
  }
  return nullptr;
}

// As in oneDNN, a program still runs.
void pass_over(const char* name, const char* value) {
  refused(name, dnnl_invalid_arguments,
          fmt::format("\"{:.64}\" is none of its values, and is ignored", value).c_str());
}

template <class Enum> Enum enumerator_in(const char* name, const char* prefix, Enum otherwise) {
  const char* value = variable(name);
  if (value == nullptr) return otherwise;
  const std::string wanted = fmt::format("{}{}", prefix, value);
  for (const Enumerator<Enum>& each : enumerators<Enum>()) {
    if (strcasecmp(each.name, wanted.c_str()) == 0) return each.value;
  }
  if (!std::is_same_v<Enum, dnnl_cpu_isa_t> || strcasecmp(value, "all") != 0) pass_over(name, value);
  return otherwise;
}

// oneDNN's instruction sets are masks that include those before them.
bool includes(dnnl_cpu_isa_t isa, dnnl_cpu_isa_t part) {
  return isa == dnnl_cpu_isa_default || (isa & part) == part;
}

Isa isa_of(dnnl_cpu_isa_t isa) {
  return includes(isa, dnnl_cpu_isa_avx512_core) ? Isa::avx512
         : includes(isa, dnnl_cpu_isa_avx2)      ? Isa::avx2
                                                 : Isa::baseline;
}

dnnl_cpu_isa_t effective_isa() {
  const Isa used = max_cpu_isa();
  const bool has_words = used == Isa::avx512 && __builtin_cpu_supports("avx512vnni");
  for (const auto& [isa, is_there] :
       {std::pair<dnnl_cpu_isa_t, bool>(dnnl_cpu_isa_avx512_core_bf16,
                                        has_words && __builtin_cpu_supports("avx512bf16")),
        {dnnl_cpu_isa_avx512_core_vnni, has_words},
        {dnnl_cpu_isa_avx512_core, used == Isa::avx512},
        {dnnl_cpu_isa_avx2, used >= Isa::avx2}}) {
    if (is_there && includes(isa_limit, isa)) return isa;
  }
  return dnnl_cpu_isa_sse41;
}

void read_environment() {
  const auto isa = enumerator_in("ONEDNN_MAX_CPU_ISA", "dnnl_cpu_isa_", dnnl_cpu_isa_default);
  const auto mode = enumerator_in("ONEDNN_DEFAULT_FPMATH_MODE", "dnnl_fpmath_mode_", dnnl_fpmath_mode_strict);
  if (const char* value = variable("ONEDNN_PRIMITIVE_CACHE_CAPACITY")) {
    const std::string_view text(value);
    unsigned count = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
    if (error == std::errc() && end == text.end()) {
      set_cache_capacity(count * bytes_per_primitive);
    } else {
      pass_over("ONEDNN_PRIMITIVE_CACHE_CAPACITY", value);
    }
  }
  if (const char* value = variable("ONEDNN_VERBOSE")) {
    const std::string_view flags(value);
    const auto has = [&](std::string_view word) { return flags.find(word) != std::string_view::npos; };
    if (flags == "1" || flags == "2" || has("all") || has("profile")) set_verbose(true);
  }
  if (isa != dnnl_cpu_isa_default) set_max_cpu_isa(std::min(isa_of(isa), max_cpu_isa()));
  isa_limit = isa;
  math_mode = mode;
}

}  // namespace

// Threads that race here do the same. A lock could be inherited by a forked child.
void apply_environment() {
  static constinit std::atomic<bool> is_applied = false;
  if (is_applied.load(std::memory_order_acquire)) return;
  read_environment();
  is_applied.store(true, std::memory_order_release);
}

bool reports_refusals() noexcept {
  try {
    const char* value = is_verbosity_set ? nullptr : variable("ONEDNN_VERBOSE");
    return (value != nullptr && std::string_view(value) != "0" && std::string_view(value) != "none") ||
           verbose();
  } catch (const std::exception&) {
    return true;  // PRIMJIT_VERBOSE does not parse, and the reason says so.
  }
}

bool trusts_layouts() {
  const char* value = std::getenv("PRIMJIT_DNNL_TRUST_LAYOUTS");
  const std::string_view text = value != nullptr && *value != '\0' ? value : "0";
  if (text != "0" && text != "1") invalid("PRIMJIT_DNNL_TRUST_LAYOUTS is \"{:.64}\", expected 0 or 1", text);
  return text == "1";
}

dnnl_fpmath_mode_t default_math_mode() {
  apply_environment();
  return math_mode;
}

}  // namespace primjit::dnnl

using namespace primjit;
using namespace primjit::dnnl;

namespace {

// A function overrides the environment, so that is read first.
template <class Body> dnnl_status_t control(const Body& body, const char* function = __builtin_FUNCTION()) {
  return guarded([&] { apply_environment(), body(); }, function);
}

}  // namespace

const dnnl_version_t* dnnl_version() {
  static constexpr dnnl_version_t result{DNNL_VERSION_MAJOR,         DNNL_VERSION_MINOR, DNNL_VERSION_PATCH,
                                         "primjit-" PRIMJIT_VERSION, DNNL_RUNTIME_OMP,   DNNL_RUNTIME_NONE};
  return &result;
}

dnnl_status_t dnnl_set_verbose(int level) {
  return control([&] {
    if (level < 0 || level > 2) invalid("level is {}, expected 0, 1 or 2", level);
    set_verbose(level > 0);
    is_verbosity_set = true;
  });
}

dnnl_status_t dnnl_verbose_profiling_enabled(int* enabled) {
  return control([&] { required(enabled, "enabled") = verbose() ? 1 : 0; });
}

dnnl_status_t dnnl_get_default_fpmath_mode(dnnl_fpmath_mode_t* mode) {
  return control([&] { required(mode, "mode") = math_mode; });
}

dnnl_status_t dnnl_set_default_fpmath_mode(dnnl_fpmath_mode_t mode) {
  return control([&] { math_mode = known(mode, "mode"); });
}

dnnl_status_t dnnl_get_primitive_cache_capacity(int* capacity) {
  return control([&] {
    const std::size_t bytes = std::min(cache_capacity(), INT_MAX * bytes_per_primitive);
    required(capacity, "capacity") =
        static_cast<int>((bytes + bytes_per_primitive - 1) / bytes_per_primitive);
  });
}

dnnl_status_t dnnl_set_primitive_cache_capacity(int capacity) {
  return control([&] {
    if (capacity < 0) invalid("capacity is {}, expected at least 0", capacity);
    set_cache_capacity(static_cast<std::size_t>(capacity) * bytes_per_primitive);
  });
}

dnnl_status_t dnnl_set_max_cpu_isa(dnnl_cpu_isa_t isa) {
  return control([&] {
    set_max_cpu_isa(isa_of(known(isa, "isa")));
    isa_limit = isa;
  });
}

dnnl_cpu_isa_t dnnl_get_effective_cpu_isa() {
  dnnl_cpu_isa_t isa = dnnl_cpu_isa_default;
  control([&] { isa = effective_isa(); });
  return isa;
}

// A hint binds no implementation, and ours go by their estimates.
dnnl_status_t dnnl_set_cpu_isa_hints(dnnl_cpu_isa_hints_t hints) {
  return guarded([&] { isa_hints = known(hints, "hints"); });
}

dnnl_cpu_isa_hints_t dnnl_get_cpu_isa_hints() { return isa_hints; }

dnnl_status_t dnnl_set_jit_dump(int enable) {
  return guarded([&] {
    if (enable != 0) unimplemented("kernels are not dumped to files; the primjit command prints them");
  });
}

dnnl_status_t dnnl_set_jit_profiling_flags(unsigned flags) {
  return guarded([&] {
    if ((flags & ~DNNL_JIT_PROFILE_LINUX_PERFMAP) != 0)
      unimplemented("flags are {:#x}, but only DNNL_JIT_PROFILE_LINUX_PERFMAP is supported", flags);
    set_perf_map(flags != 0);
  });
}
