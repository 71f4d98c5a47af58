#pragma once

#include "cache/disk_cache.hpp"

namespace primjit::detail {

// What compile() returns, or returned to an earlier process that had the same key and cache directory. The
// key must hold all that decides the result: the source, the options, the target and the compiler's version.
std::string compile_once(const DiskCache::Bytes& key, const DiskCache::Bytes& compile);

}  // namespace primjit::detail
