#pragma once

#include "bench/versus/step.hpp"

#include <array>

namespace primjit::bench {

/// The memory of one encoder layer of BERT-base in f32, for one sequence of any length up to a limit.
class BertLayer {
 public:
  /// Packs the weights, once, in the layouts that choose_weights gives for a middling length.
  BertLayer(std::int64_t longest, MemoryDesc (*choose_weights)(const Request&));

  /// In order. They refer to this layer's buffers, and the last one's dst is the result.
  std::vector<Step> steps(std::int64_t length) const;

 private:
  struct Linear {
    Memory weights = {};
    Memory bias = {};
  };

  std::array<Linear, 4> linears_;
  Memory scale_;
  Memory shift_;
  std::array<Memory, 8> activations_;
  Memory scores_;  ///< For a library that does not fuse attention.
};

}  // namespace primjit::bench
