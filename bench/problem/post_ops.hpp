#pragma once

#include "bench/problem/masks.hpp"

#include <primjit/attributes.hpp>

#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace primjit::bench {

/// A tensor that takes its dimensions from a dst that is not known yet.
struct MaskedTensor {
  DataType type = f32;
  std::string mask = "common";  ///< A number or a policy.
  std::string tag = "any";
};

struct MaskedBinary {
  BinaryAlgorithm algorithm = BinaryAlgorithm::add;
  MaskedTensor operand = {};
  MaskedTensor condition = {s8, "per_tensor"};  ///< For select only.
};

struct MaskedPrelu {
  MaskedTensor weights = {};
};

struct PostOpChain {
  std::vector<std::variant<EltwisePostOp, MaskedBinary, MaskedPrelu, SumPostOp>> steps = {};
  std::string text = {};     ///< In its usual spelling.
  std::string lacking = {};  ///< A post-op that benchdnn has and the library does not.
};

/// "sum:0.5+relu+add:f32:per_oc"
PostOpChain parse_post_ops(std::string_view text);

/// The chain for `dst`.
std::vector<PostOp> resolve_post_ops(const PostOpChain& chain, const MemoryDesc& dst,
                                     std::string_view dst_tag, const Policies& policies);

}  // namespace primjit::bench
