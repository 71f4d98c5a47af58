#pragma once

#include "bench/problem/drivers.hpp"

#include <map>

namespace primjit::bench {

/// Gives a problem's tensors the types and layouts that the options name, and then fits the attributes
/// to them. Everything throws Error for options that do not suit the tensors.
class Tensors {
 public:
  /// The usual tags are for tensors that have none: the first source, and all others.
  explicit Tensors(const Options& options, std::size_t sources = 1, std::string_view usual_src_tag = "abx",
                   std::string_view usual_tag = "any");

  MemoryDesc src(const Dims& dims, std::size_t index = 0);
  /// For a tensor that the options count among the sources, and the library does not. `key` gives its tag.
  MemoryDesc source_as(Arg arg, const Dims& dims, std::size_t index, std::string_view key = "--stag");
  MemoryDesc weights(const Dims& dims);
  MemoryDesc dst(const Dims& dims);

  /// For an operation whose tensors were made here.
  Request request(const Operation& operation) const;

 private:
  MemoryDesc make(Arg arg, std::size_t position, std::string_view key, std::string_view tag, const Dims& dims,
                  DataType type);
  Policies policies(const Operation& operation, Arg arg) const;

  const Options& options_;
  std::size_t count_;
  std::string_view usual_src_tag_;
  std::string_view usual_tag_;
  std::map<Arg, MemoryDesc> made_;
};

/// The value for source `index` in a list that has one for each source, or one for all.
template <class Value> const Value& for_source(const std::vector<Value>& values, std::size_t index) {
  return values[values.size() == 1 ? 0 : index];
}
void require_one_for_each(std::string_view key, std::size_t values, std::size_t sources);

/// --axis, counted from the front.
std::size_t axis_of(const Options& options, const Dims& dims);

}  // namespace primjit::bench
