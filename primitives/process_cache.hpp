#pragma once

#include <primjit/memory_desc.hpp>

#include <memory>
#include <type_traits>

#include "cache/cache.hpp"
#include "cache/key.hpp"
#include "jit/executable_memory.hpp"
#include "jit/plan.hpp"
#include "primitives/inspect/kernels.hpp"
#include "runtime/float_mode.hpp"
#include "runtime/fork.hpp"

namespace primjit::detail {

class Driver;

// Parts are what descriptors of different sizes have in common. Users see them only in the descriptors'
// bytes.
enum class CacheLevel { descriptors, primitives, kernels, parts };

inline void add_to_key(Key& key, const MemoryDesc& desc) { key.add(desc.dims(), desc.type(), desc.layout()); }

inline void add_to_key(Key& key, const Index& index) { key.add(index.terms, index.constant, index.divisor); }
inline void add_to_key(Key& key, const Expr& expr) { key.add(flatten(expr)); }

// Use it inside a ForkGuard.
Cache& process_cache();

// The value of `key`, from build() on a miss. What is built is shared, so it must not depend on the
// floating-point mode of the thread that happens to build it.
template <class T, class Build>
std::shared_ptr<const T> cached(CacheLevel level, std::string_view key, const Build& build) {
  const ForkGuard guard;
  if (level == CacheLevel::kernels && is_dumping()) return std::static_pointer_cast<const T>(build().value);
  auto found = process_cache().get<T>(static_cast<std::size_t>(level), key, [&]() -> Cache::Built {
    const DefaultFloatMode mode;
    return build();
  });
  // A driver holds entries, and the build that got them may have failed later, or still be going on.
  if constexpr (std::is_same_v<T, Driver>) require_sealed_code();
  return found;
}

}  // namespace primjit::detail
