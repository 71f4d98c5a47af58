#pragma once

#include <cstdint>
#include <optional>

namespace primjit::test {

// The calls to the allocator so far, from all threads; nothing where a sanitizer has replaced it.
std::optional<std::int64_t> allocation_count();

}  // namespace primjit::test
