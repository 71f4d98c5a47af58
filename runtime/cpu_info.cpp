#include "runtime/cpu.hpp"
#include "runtime/fork.hpp"

#include <cpuid.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace primjit {
namespace {

struct Registers {
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
};

// All zeros for a leaf that the CPU lacks.
Registers cpuid(unsigned leaf, unsigned subleaf = 0) {
  Registers r;
  __get_cpuid_count(leaf, subleaf, &r.eax, &r.ebx, &r.ecx, &r.edx);
  return r;
}

std::string brand_name() {
  const std::array parts{cpuid(0x80000002), cpuid(0x80000003), cpuid(0x80000004)};
  std::array<char, sizeof parts + 1> text{};
  std::memcpy(text.data(), parts.data(), sizeof parts);
  std::string name = text.data();
  name.erase(name.find_last_not_of(' ') + 1);
  return name.erase(0, name.find_first_not_of(' '));
}

// The builtin also asks whether the operating system saves the registers.
Isa best_isa() {
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || (cpuid(1).ecx & bit_F16C) == 0) {
    return Isa::baseline;
  }
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return avx512 ? Isa::avx512 : Isa::avx2;
}

// Intel and AMD list their caches in the same form, under different leaves. sysconf would not do: on
// AMD it may add up every L3 of the package.
std::size_t data_cache_bytes(unsigned level) {
  constexpr unsigned most_caches = 16;
  constexpr unsigned instruction_cache = 2;
  for (const unsigned leaf : {4U, 0x8000001dU}) {
    for (unsigned i = 0; i < most_caches; ++i) {
      const Registers r = cpuid(leaf, i);
      const unsigned kind = r.eax & 0x1f;
      if (kind == 0) break;
      if (kind == instruction_cache || ((r.eax >> 5) & 7) != level) continue;
      const std::size_t ways = (r.ebx >> 22) + 1;
      const std::size_t partitions = ((r.ebx >> 12) & 0x3ff) + 1;
      const std::size_t line = (r.ebx & 0xfff) + 1;
      return ways * partitions * line * (std::size_t{r.ecx} + 1);
    }
  }
  return 0;
}

}  // namespace

CpuInfo detail::with_safe_defaults(CpuInfo info) {
  // A description with every field 0 decodes to one byte, so anything so small counts as silence.
  constexpr std::size_t kib = 1024;
  constexpr std::size_t least_credible = 4 * kib;
  if (info.name.empty()) info.name = "unknown x86-64 CPU";
  if (info.l1_bytes < least_credible) info.l1_bytes = 32 * kib;
  if (info.l2_bytes < least_credible) info.l2_bytes = 256 * kib;
  if (info.l3_bytes < least_credible) info.l3_bytes = std::max(info.l2_bytes, 2048 * kib);
  return info;
}

detail::DotProducts detail::dot_products_of(Isa isa) {
  if (isa > cpu_info().isa || isa == Isa::baseline) return {};
  const ForkGuard guard;
  static const Registers extended = cpuid(7, 1);
  if (isa == Isa::avx2) return {.bytes = (extended.eax & bit_AVXVNNI) != 0};
  // Intel's vdpbf16ps is several micro-operations.
  return {__builtin_cpu_supports("avx512vnni") != 0, (extended.eax & bit_AVX512BF16) != 0,
          __builtin_cpu_is("intel") != 0, __builtin_cpu_supports("avx512vbmi") != 0};
}

bool detail::halves_vectors(Isa isa) { return isa == Isa::avx512 && __builtin_cpu_is("amdfam19h") != 0; }

std::string detail::cpu_model() {
  const ForkGuard guard;
  static const unsigned signature = cpuid(1).eax;
  const unsigned family = ((signature >> 8) & 0xf) + ((signature >> 20) & 0xff);
  const unsigned model = ((signature >> 4) & 0xf) + ((signature >> 12) & 0xf0);
  return fmt::format("{} (family {}, model {})", cpu_info().name, family, model);
}

const CpuInfo& cpu_info() {
  const detail::ForkGuard guard;
  // Never destroyed, so that a host's static destructors may still use the library.
  static const CpuInfo* const info = new CpuInfo(detail::with_safe_defaults(
      {brand_name(), best_isa(), data_cache_bytes(1), data_cache_bytes(2), data_cache_bytes(3)}));
  return *info;
}

}  // namespace primjit
