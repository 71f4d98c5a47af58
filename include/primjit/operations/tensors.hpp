#pragma once

// The operations that copy, combine and reduce tensors. They have no backward pass.

#include <primjit/attributes.hpp>
#include <primjit/memory_desc.hpp>

#include <string_view>
#include <vector>

namespace primjit {

/// Copies src into the layout and type of dst. Neither may be `any`.
struct Reorder {
  MemoryDesc src = {};
  MemoryDesc dst = {};
};

/// dst = f(left, right). The operands broadcast to dst as in NumPy, and are src_arg(0), (1) and (2).
struct Binary {
  MemoryDesc left = {};
  MemoryDesc right = {};
  MemoryDesc dst = {};
  BinaryAlgorithm algorithm = BinaryAlgorithm::add;
  MemoryDesc condition = {};  ///< For select only.
};

enum class ReductionAlgorithm {
  sum,
  mean,
  product,
  min,
  max,
  norm,              ///< (sum of |src|^p + epsilon)^(1/p)
  norm_floor,        ///< max(sum of |src|^p, epsilon)^(1/p)
  norm_power,        ///< sum of |src|^p + epsilon
  norm_power_floor,  ///< max(sum of |src|^p, epsilon)
};

/// The enumerator's name, as static text that ends in a null character. Throws for other values.
PRIMJIT_API std::string_view to_string(ReductionAlgorithm algorithm);

/// Reduces src along each dimension in which dst has size 1. Its other dimensions are those of src.
struct Reduction {
  MemoryDesc src = {};
  MemoryDesc dst = {};
  ReductionAlgorithm algorithm = ReductionAlgorithm::sum;
  float p = 2;  ///< Of the norms: finite and at least 1.
  float epsilon = 0;
};

/// Joins up to max_sources tensors along one axis. Source i is src_arg(i).
struct Concat {
  std::vector<MemoryDesc> sources = {};
  MemoryDesc dst = {};
  int axis = 0;  ///< A negative one counts from the end.
};

/// dst = the sum of factors[i] sources[i], for up to max_sources tensors. Source i is src_arg(i).
struct Sum {
  std::vector<MemoryDesc> sources = {};
  MemoryDesc dst = {};
  std::vector<float> factors = {};  ///< All 1 by default.
};

}  // namespace primjit
