#include "primitives/process_cache.hpp"

#include <primjit/settings.hpp>
#include <primjit/unstable.hpp>

#include <optional>

#include "primitives/compiled_cache.hpp"
#include "runtime/environment.hpp"

namespace primjit {
namespace {

constexpr std::size_t disk_capacity = std::size_t{256} << 20;

// Neither is ever destroyed, so that a primitive can be made in any destructor.
detail::Cache& cache_with(std::optional<std::size_t> first_capacity) {
  static auto* const cache =
      new detail::Cache(first_capacity ? *first_capacity : detail::cache_capacity_from_environment(),
                        static_cast<std::size_t>(detail::CacheLevel::kernels));
  return *cache;
}

detail::DiskCache& disk_cache() {
  static auto* const cache = new detail::DiskCache(detail::cache_directory_from_environment(), disk_capacity);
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

std::string detail::compile_once(const DiskCache::Bytes& key, const DiskCache::Bytes& compile) {
  const ForkGuard guard;
  return disk_cache().get(key, compile);
}

std::string cache_directory() {
  const detail::ForkGuard guard;
  return disk_cache().directory();
}

void set_cache_directory(const std::string& path) {
  const detail::ForkGuard guard;
  disk_cache().set_directory(path);
}

std::string unstable::cache_directory_obstacle() {
  const detail::ForkGuard guard;
  return disk_cache().obstacle();
}

CacheStats cache_stats() {
  using enum detail::CacheLevel;
  const detail::ForkGuard guard;
  const auto counters = [](detail::CacheLevel level) {
    return detail::process_cache().counters(static_cast<std::size_t>(level));
  };
  CacheStats stats{counters(descriptors), counters(primitives), counters(kernels), disk_cache().counters()};
  stats.descriptors.bytes += counters(parts).bytes;
  return stats;
}

}  // namespace primjit
