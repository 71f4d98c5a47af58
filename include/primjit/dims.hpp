#pragma once

#include <primjit/export.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

namespace primjit {

inline constexpr std::size_t max_rank = 12;

/// Up to max_rank sizes, strides or offsets, held by value. Growing past that throws.
class PRIMJIT_API Dims {
 public:
  using value_type = std::int64_t;
  using const_iterator = const std::int64_t*;

  Dims() = default;
  Dims(std::span<const std::int64_t> values);
  Dims(std::initializer_list<std::int64_t> values) : Dims(std::span(values.begin(), values.size())) {}
  Dims(const std::vector<std::int64_t>& values) : Dims(std::span(values)) {}
  static Dims filled(std::size_t count, std::int64_t value);

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::int64_t& operator[](std::size_t i) { return values_[i]; }
  std::int64_t operator[](std::size_t i) const { return values_[i]; }
  std::int64_t* begin() { return values_.data(); }
  std::int64_t* end() { return values_.data() + size_; }
  const std::int64_t* begin() const { return values_.data(); }
  const std::int64_t* end() const { return values_.data() + size_; }
  void push_back(std::int64_t value);

  friend bool operator==(const Dims& a, const Dims& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  std::size_t size_ = 0;
  std::array<std::int64_t, max_rank> values_{};
};

/// "1x64x56x56"; "scalar" when there are no values.
PRIMJIT_API std::string to_string(const Dims& dims);

}  // namespace primjit
