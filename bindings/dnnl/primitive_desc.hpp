#pragma once

#include <array>
#include <map>
#include <memory>
#include <primjit/primitive_desc.hpp>
#include <variant>
#include <vector>

#include "bindings/dnnl/attributes.hpp"

namespace primjit::dnnl {

// Where an execution finds one of our arguments.
struct Slot {
  Arg arg;
  int id;                        // oneDNN's DNNL_ARG_*.
  const dnnl_memory_desc* desc;  // In Translation::descs.
  Memory constant = {};          // What oneDNN has in an attribute, and not in an argument.
  bool by_count = false;         // oneDNN says only how many values it has.
};

// A request in oneDNN's terms: what does not change with the implementation.
struct Translation {
  // Enumerators and flags are ints. A query points to an array.
  using Answer =
      std::variant<int, dnnl_dim_t, float, std::array<dnnl_dim_t, max_rank>, std::array<float, max_rank>>;

  dnnl_primitive_kind_t kind;
  dnnl_primitive_attr attr;
  std::map<dnnl_query_t, Answer> answers = {};
  std::map<int, dnnl_memory_desc> descs = {};  // By DNNL_ARG_*, also of tensors that the pass does not use.
  std::vector<Slot> slots = {};                // In the order of PrimitiveDesc::args().
  bool is_runtime = false;                     // Our descriptor is then that of a stand-in.
};

// The weights of a prelu post-op: f32 and channels-last.
MemoryDesc prelu_weights(Dims dst, int mask);

}  // namespace primjit::dnnl

struct dnnl_primitive_desc {
  dnnl_primitive_desc(std::shared_ptr<const primjit::dnnl::Translation> request,
                      const primjit::PrimitiveDesc& ours);

  std::shared_ptr<const primjit::dnnl::Translation> translation;
  primjit::PrimitiveDesc native;
  dnnl_memory_desc scratchpad;
};
