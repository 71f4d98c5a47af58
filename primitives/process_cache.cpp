#include "primitives/process_cache.hpp"

#include <primjit/settings.hpp>

#include <optional>

#include "runtime/environment.hpp"

namespace primjit {
namespace {

// Never destroyed, so that a primitive can be made in any destructor.
detail::Cache& cache_with(std::optional<std::size_t> first_capacity) {
  static auto* const cache =
      new detail::Cache(first_capacity ? *first_capacity : detail::cache_capacity_from_environment());
  return *cache;
}

}  // namespace

detail::Cache& detail::process_cache() { return cache_with(std::nullopt); }

std::size_t cache_capacity() {
  const detail::ForkGuard guard;
  return detail::process_cache().capacity();
}

void set_cache_capacity(std::size_t bytes) {
  const detail::ForkGuard guard;
  cache_with(bytes).set_capacity(bytes);
}

CacheStats cache_stats() {
  using enum detail::CacheLevel;
  const detail::ForkGuard guard;
  const auto counters = [](detail::CacheLevel level) {
    return detail::process_cache().counters(static_cast<std::size_t>(level));
  };
  return {counters(descriptors), counters(primitives), counters(kernels)};
}

}  // namespace primjit
