#include "primitives/sliding.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "runtime/arithmetic.hpp"
#include "runtime/fail.hpp"

namespace primjit::detail {
namespace {

void require_list(std::string_view name, const Dims& list, std::size_t spatial, int64_t least) {
  if (list.size() != spatial) {
    invalid("{} ({}) has {} values, expected one for each of the {} spatial dimensions", name,
            fmt::join(list, ", "), list.size(), spatial);
  }
  if (std::ranges::min(list) < least || std::ranges::max(list) > max_elements)
    invalid("{} is ({}), expected values from {} to {}", name, fmt::join(list, ", "), least, max_elements);
}

int64_t narrow_size(const Sliding& sliding, const Operand& wide, std::size_t d) {
  const int64_t padded = wide.dims()[2 + d] + sliding.padding[d] + sliding.padding_end[d];
  const int64_t kernel = sliding.kernel[d];
  if (padded < 1 || kernel - 1 > (padded - 1) / sliding.dilation[d]) {
    if (wide.dims()[2 + d] == 0) return 0;
    invalid(
        "a kernel of {} with dilation {} does not fit in spatial dimension {} of {} {}, which is {} with its "
        "padding",
        kernel, sliding.dilation[d], d, wide.name(), to_string(wide.dims()), padded);
  }
  return (padded - 1 - (kernel - 1) * sliding.dilation[d]) / sliding.strides[d] + 1;
}

int64_t wide_size(const Sliding& sliding, const Operand& narrow, std::size_t d) {
  const int64_t positions = narrow.dims()[2 + d];
  if (positions == 0) return 0;
  // Exact wherever the result can be in range.
  const long double size = (positions - 1.0L) * sliding.strides[d] +
                           (sliding.kernel[d] - 1.0L) * sliding.dilation[d] + 1 - sliding.padding[d] -
                           sliding.padding_end[d];
  if (size < 0 || size > max_elements) {
    invalid(
        "spatial dimension {} of {} {} grows to {} with a kernel of {}, stride {}, dilation {} and padding "
        "{} "
        "and {}, expected 0 to 2^56",
        d, narrow.name(), to_string(narrow.dims()), size, sliding.kernel[d], sliding.strides[d],
        sliding.dilation[d], sliding.padding[d], sliding.padding_end[d]);
  }
  return static_cast<int64_t>(size);
}

void require_sizes(const Sliding& sliding, const Operand& from, const Operand& to, int64_t channels,
                   int64_t (*size)(const Sliding&, const Operand&, std::size_t)) {
  Dims expected{from.dims()[0], channels};
  for (std::size_t d = 0; d < sliding.kernel.size(); ++d) expected.push_back(size(sliding, from, d));
  std::string because;
  if (to.dims() != expected) {
    because = fmt::format("from {} {}, kernel {}, strides ({}), dilation ({}) and padding ({}) and ({})",
                          from.name(), to_string(from.dims()), to_string(sliding.kernel),
                          fmt::join(sliding.strides, ", "), fmt::join(sliding.dilation, ", "),
                          fmt::join(sliding.padding, ", "), fmt::join(sliding.padding_end, ", "));
  }
  require_dims(to, expected, because);
}

[[noreturn]] void refuse_phases(const Sliding& sliding) {
  invalid("strides ({}) with dilation ({}) have too many phases, expected at most {}",
          fmt::join(sliding.strides, ", "), fmt::join(sliding.dilation, ", "), max_phases);
}

// Element `phase` + position stride is reached by the taps k with k dilation = phase + padding, modulo the
// stride. They are walked backwards, so that the narrow index grows with the tap as a window's does.
Walks phases_of(const Sliding& sliding, std::size_t d, int64_t size, int64_t windows) {
  if (size == 0) return {Walk{}};
  const int64_t kernel = sliding.kernel[d];
  const int64_t dilation = kernel == 1 ? 1 : sliding.dilation[d];
  // A single window is the same under any stride, and under one as long as itself each element has one tap.
  const int64_t stride =
      windows == 1 && dilation == 1 ? std::max(sliding.strides[d], kernel) : sliding.strides[d];
  if (dilation > 1 && stride > max_phases) refuse_phases(sliding);
  const int64_t common = std::gcd(stride, dilation);
  const int64_t period = stride / common;
  Walks walks;
  for (int64_t phase = 0; phase < std::min(stride, size); phase += walks.back().phases) {
    Walk& walk = walks.emplace_back(Walk{.positions = ceil_div(size - phase, stride), .to = {phase, stride}});
    const int64_t shifted = phase + sliding.padding[d];
    const int64_t residue = shifted - floor_div(shifted, stride) * stride;
    int64_t first = residue;
    if (dilation == 1) {
      // Up to where the first tap wraps, or there is one tap or one position fewer.
      walk.phases = stride - std::max(phase, first);
      for (const int64_t ahead : {kernel % stride - first, size % stride - phase}) {
        if (ahead > 0) walk.phases = std::min(walk.phases, ahead);
      }
    } else {
      for (first = 0; first < period && first * (dilation % stride) % stride != residue;) ++first;
    }
    if (first >= std::min(kernel, period)) continue;
    walk.taps = ceil_div(kernel - first, period);
    const int64_t last = first + (walk.taps - 1) * period;
    walk.from.start = (shifted - last * dilation) / stride;
    walk.from_tap_step = walk.taps > 1 ? dilation / common : 1;
    walk.kernel = {last, walk.taps > 1 ? -period : -1};
  }
  return walks;
}

}  // namespace

void resolve_lists(const Sliding& sliding, std::size_t spatial) {
  if (sliding.strides.empty()) sliding.strides = Dims::filled(spatial, 1);
  if (sliding.dilation.empty()) sliding.dilation = Dims::filled(spatial, 1);
  if (sliding.padding.empty()) sliding.padding = Dims::filled(spatial, 0);
  if (sliding.padding_end.empty()) sliding.padding_end = sliding.padding;
  require_list("kernel", sliding.kernel, spatial, 1);
  require_list("strides", sliding.strides, spatial, 1);
  require_list("dilation", sliding.dilation, spatial, 1);
  require_list("padding", sliding.padding, spatial, -max_elements);
  require_list("padding_end", sliding.padding_end, spatial, -max_elements);
}

void require_narrowed(const Sliding& sliding, const Operand& wide, const Operand& narrow, int64_t channels) {
  require_sizes(sliding, wide, narrow, channels, narrow_size);
}

void require_widened(const Sliding& sliding, const Operand& narrow, const Operand& wide, int64_t channels) {
  require_sizes(sliding, narrow, wide, channels, wide_size);
}

std::vector<Walks> stages_of(const Sliding& sliding, const Operand& from, const Operand& to,
                             bool transposed) {
  std::vector<Walks> stages(1);
  for (std::size_t d = 0; d < sliding.kernel.size(); ++d) {
    const int64_t size = to.dims()[2 + d];
    const Walks choices = transposed ? phases_of(sliding, d, size, from.dims()[2 + d])
                                     : Walks{{.positions = size,
                                              .taps = sliding.kernel[d],
                                              .from = {-sliding.padding[d], sliding.strides[d]},
                                              .from_tap_step = sliding.dilation[d]}};
    if (std::ssize(stages) * std::ssize(choices) > max_phases) refuse_phases(sliding);
    std::vector<Walks> longer;
    for (const Walks& stage : stages) {
      for (const Walk& walk : choices) longer.emplace_back(stage).push_back(walk);
    }
    stages = std::move(longer);
  }
  return stages;
}

void add_walks(Builder& builder, const Walks& walks, Indices& from, Indices& to, Indices& kernel) {
  for (const Walk& walk : walks) {
    const Index position = builder.parallel(walk.positions);
    const Index phase = walk.phases > 1 ? builder.parallel(walk.phases) : Index();
    const Index tap = builder.reduction(walk.taps);
    from.push_back(position * walk.from.step + tap * walk.from_tap_step + walk.from.start);
    to.push_back(position * walk.to.step + phase + walk.to.start);
    kernel.push_back(tap * walk.kernel.step + phase + walk.kernel.start);
  }
}

}  // namespace primjit::detail
