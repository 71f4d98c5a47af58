#pragma once

#include <cstdint>
#include <vector>

#include "primitives/builder.hpp"

// A window that slides over the spatial dimensions of a wide tensor, with one position for each element of
// a narrow one: wide index = position stride + tap dilation - padding.
namespace primjit::detail {

// The most stages that a transposed window may take, and the greatest stride of one that is also dilated.
inline constexpr std::int64_t max_phases = 1024;

struct Sliding {
  const Dims& kernel;
  Dims& strides;
  Dims& dilation;
  Dims& padding;
  Dims& padding_end;
};

// Checks the lists, and fills in those that are empty.
void resolve_lists(const Sliding& sliding, std::size_t spatial);

// `narrow` has the batch of `wide`, `channels`, and as many positions as fit.
void require_narrowed(const Sliding& sliding, const Operand& wide, const Operand& narrow,
                      std::int64_t channels);
// The converse: `wide` is just what the windows cover, less the padding.
void require_widened(const Sliding& sliding, const Operand& narrow, const Operand& wide,
                     std::int64_t channels);

// Along one dimension, the elements that a stage writes and the taps that it gathers for each.
struct Walk {
  struct Line {
    std::int64_t start = 0;
    std::int64_t step = 1;
  };

  std::int64_t positions = 0;
  std::int64_t phases = 1;  // Neighbours that read the same elements, each with the next tap of the kernel.
  std::int64_t taps = 0;
  Line to = {};    // For each position.
  Line from = {};  // Likewise.
  std::int64_t from_tap_step = 1;
  Line kernel = {};  // For each tap.
};
using Walks = std::vector<Walk>;

// The stages that write `to`. The narrow tensor takes one. The wide one is `transposed`, and takes one for
// each set of stride phases that have the same taps, so that nothing scatters.
std::vector<Walks> stages_of(const Sliding& sliding, const Operand& from, const Operand& to, bool transposed);

// Adds a stage's spatial axes, and appends their indices to those of the three tensors.
void add_walks(Builder& builder, const Walks& walks, Indices& from, Indices& to, Indices& kernel);

}  // namespace primjit::detail
