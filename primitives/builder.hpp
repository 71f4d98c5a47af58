#pragma once

#include <primjit/attributes.hpp>

#include <vector>

#include "jit/plan.hpp"

namespace primjit::detail {

// Writes a plan of one stage, in which a primitive's result goes through its attributes to dst.
class Builder {
 public:
  Index parallel(std::int64_t extent) { return stage_.parallel(extent); }
  std::vector<Index> parallel(const Dims& extents) { return stage_.parallel(extents); }
  Index reduction(std::int64_t extent) { return stage_.reduction(extent); }
  Expr sum(const Expr& term) { return stage_.sum(term); }
  Expr load(Arg arg, const MemoryDesc& desc, std::vector<Index> indices);

  // Applies the post-ops and the store mode to `value`, in its type, and stores it. `dst_scale` times
  // what dst held is added first.
  Plan store(const MemoryDesc& dst, const std::vector<Index>& indices, Expr value,
             const Attributes& attributes, double dst_scale = 0);

 private:
  Plan plan_;
  Stage stage_;
};

}  // namespace primjit::detail
