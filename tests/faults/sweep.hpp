#pragma once

#include <fcntl.h>
#include <fmt/format.h>
#include <gtest/gtest.h>
#include <unistd.h>
#include <primjit/primjit.hpp>

#include <functional>
#include <tuple>

#include "tests/faults/injection.hpp"

namespace primjit::test {

// Something that the library is asked to do.
struct Job {
  std::function<void()> act;
  std::function<bool()> is_done = [] { return true; };
  std::function<void()> undo = [] {};
  std::function<bool()> is_unharmed = [] { return true; };  // After an error.
};

inline void empty_caches() {
  const std::size_t capacity = cache_capacity();
  set_cache_capacity(0);
  set_cache_capacity(capacity);
  Storage::release_pool();
}

// Under the fault the job is done or gives the fitting error, and the next time it is done.
inline testing::AssertionResult survives(const Job& job, Resource resource, std::int64_t number,
                                         Effect effect) {
  Status status = Status::success;
  try {
    const Fault fault(resource, number, effect);
    job.act();
  } catch (const std::bad_alloc&) {
    status = Status::out_of_memory;
  } catch (const Error& error) {
    status = error.status();
    if (status != (resource == Resource::disk ? Status::runtime_error : Status::out_of_memory))
      return testing::AssertionFailure() << "another error: " << error.what();
  }
  if (status == Status::success && !job.is_done())
    return testing::AssertionFailure() << "it failed in silence";
  if (status != Status::success && !job.is_unharmed()) return testing::AssertionFailure() << "it did harm";
  job.undo();
  job.act();
  return job.is_done() ? testing::AssertionSuccess() : testing::AssertionFailure() << "the next call failed";
}

// For the figures in docs/reliability.md.
inline std::int64_t counted(std::int64_t faults, const char* kind = "failed calls") {
  fmt::print("{} {}\n", faults, kind);
  return faults;
}

// Fails each of the job's calls for a resource in turn, and expects no leak. Returns how many there are.
inline std::int64_t sweep(const Job& job, Resource resource, Effect effect) {
  const auto held = [&] {
    job.undo();
    empty_caches();
    const int first_free_file = dup(STDERR_FILENO);
    close(first_free_file);
    return std::tuple(live_allocations(), Storage::usage().used_bytes, first_free_file);
  };
  job.act();
  for (std::int64_t number = 0;; ++number) {
    const auto before = held();
    const testing::AssertionResult result = survives(job, resource, number, effect);
    const auto after = held();
    if (!result || after != before) {
      EXPECT_TRUE(result) << "at call " << number;
      EXPECT_EQ(after, before) << "a leak at call " << number;
      return number;
    }
    if (!Fault::has_struck()) return counted(number);
  }
}

}  // namespace primjit::test
