// Judges a run by another back end's. Intervals would say nothing of a recurrence, which widens them at every
// step, and would wrong a fused algorithm, which rounds in other places than its plan.

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <ranges>

#include "primitives/check.hpp"
#include "primitives/check_oracle.hpp"
#include "primitives/families.hpp"
#include "runtime/float_mode.hpp"

namespace primjit::detail {
namespace {

constexpr double patience_seconds = 5;

// The most independent one that does not take too long.
Step witness_for(const Plan& plan, std::string_view accused) {
  std::vector<Step> steps = offers_for(plan, Target{max_cpu_isa(), num_threads()}).steps;
  const std::string_view family = accused.substr(0, accused.find(':'));
  const auto other =
      std::ranges::find_if(steps, [&](const Step& step) { return !step.name.starts_with(family); });
  return other == steps.end() || steps.back().seconds() <= patience_seconds ? steps.back() : *other;
}

// Of the largest magnitude in an output. The narrowest type that anything is rounded to decides.
double tolerance_of(const Plan& plan, MathMode mode) {
  double tolerance = mode == MathMode::bf16 ? 0x1p-5 : mode == MathMode::tf32 ? 0x1p-8 : 0;
  for (int tensor = 0; tensor < std::ssize(plan.tensors); ++tensor) {
    if (!plan.writes(tensor) && plan.tensors[tensor].arg != Arg::values) continue;
    const DataType type = plan.tensors[tensor].desc.type();
    tolerance = std::max(tolerance, type == f64   ? 0x1p-40
                                    : type == f32 ? 0x1p-14
                                    : type == f16 ? 0x1p-8
                                                  : 0x1p-5);
  }
  return tolerance;
}

template <class Visit> void for_each_index(const Dims& dims, std::int64_t count, const Visit& visit) {
  Dims index = Dims::filled(dims.size(), 0);
  for (std::int64_t i = 0; i < count; ++i) {
    visit(index);
    for (std::size_t d = dims.size(); d-- > 0; index[d] = 0) {
      if (++index[d] < dims[d]) break;
    }
  }
}

void compare(const Tensor& tensor, const void* expected, const void* actual, double tolerance,
             unstable::CheckReport& report) {
  const MemoryDesc& desc = tensor.desc;
  const auto read = [&](const void* buffer, const Dims& index) {
    return read_element(buffer, offset_of(desc, index), desc.type());
  };
  Scalar largest = 0;
  for_each_index(desc.dims(), desc.element_count(), [&](const Dims& index) {
    if (const Scalar x = read(expected, index); std::isfinite(x)) largest = std::max(largest, std::abs(x));
  });
  const Scalar allowed = std::max<Scalar>(tolerance * largest, has_infinity(desc.type()) ? 0 : 1);
  for_each_index(desc.dims(), desc.element_count(), [&](const Dims& index) {
    const Scalar x = read(expected, index);
    const Scalar y = read(actual, index);
    ++report.compared;
    if (x == y || std::abs(x - y) <= allowed || (std::isnan(x) && std::isnan(y)) || report.wrong++ > 0)
      return;
    report.first_wrong =
        fmt::format("{}[{}] is {:.9g}, expected {:.9g} within {:.2g}",
                    to_string(tensor.arg.value_or(Arg::dst)), fmt::join(index, ", "), y, x, allowed);
  });
}

}  // namespace

unstable::CheckReport check_by_rerun(const Plan& plan, const PrimitiveDesc& desc,
                                     const std::vector<void*>& buffers, const std::function<void()>& run) {
  const Step witness = witness_for(plan, desc.impl_info_str());
  std::array<void*, max_slots> slots{};
  std::vector<Storage> expected(plan.tensors.size());
  for (int slot = 0; slot < std::ssize(plan.tensors); ++slot) {
    slots[slot] = buffers[slot];
    if (buffers[slot] == nullptr || !plan.writes(slot)) continue;
    const std::size_t bytes = plan.tensors[slot].desc.size_bytes();
    expected[slot] = Storage(bytes);
    if (bytes > 0) slots[slot] = std::memcpy(expected[slot].data(), buffers[slot], bytes);
  }
  {
    const DefaultFloatMode mode;
    const Storage scratch(witness.scratch_bytes);
    witness.build()->run({slots.data(), static_cast<std::byte*>(scratch.data())});
  }
  run();

  const DefaultScalarMode mode;
  const double tolerance = tolerance_of(plan, desc.attributes().math_mode);
  unstable::CheckReport report;
  for (std::size_t slot = 0; slot < plan.tensors.size(); ++slot) {
    if (expected[slot].data() != nullptr && plan.tensors[slot].arg != Arg::workspace)
      compare(plan.tensors[slot], expected[slot].data(), buffers[slot], tolerance, report);
  }
  return report;
}

}  // namespace primjit::detail
