#include <primjit/dims.hpp>

#include "runtime/fail.hpp"

namespace primjit {
namespace {

std::size_t checked_count(std::size_t count) {
  if (count > max_rank)
    detail::invalid("a list of dimensions has {} values, expected at most {}", count, max_rank);
  return count;
}

}  // namespace

Dims::Dims(std::span<const std::int64_t> values) : size_(checked_count(values.size())) {
  std::copy(values.begin(), values.end(), values_.begin());
}

Dims Dims::filled(std::size_t count, std::int64_t value) {
  Dims dims;
  dims.size_ = checked_count(count);
  std::fill(dims.begin(), dims.end(), value);
  return dims;
}

void Dims::push_back(std::int64_t value) {
  size_ = checked_count(size_ + 1);
  values_[size_ - 1] = value;
}

std::string to_string(const Dims& dims) {
  return dims.empty() ? "scalar" : fmt::format("{}", fmt::join(dims, "x"));
}

}  // namespace primjit
