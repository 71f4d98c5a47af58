#include <fmt/ranges.h>
#include <primjit/unstable.hpp>

#include <algorithm>
#include <cmath>
#include <random>

#include "jit/interpreter.hpp"
#include "primitives/choices.hpp"
#include "runtime/fail.hpp"

namespace primjit::unstable {
namespace {

using detail::Interpreter;

// All points of a small stage. Of a large one, as many as the budget allows: in half of them each
// axis is at or next to one of its ends two times in three, which finds borders, corners and tails.
std::vector<std::int64_t> sample(const detail::Stage& stage, std::int64_t points) {
  constexpr double term_budget = 4e6;
  const auto count =
      static_cast<std::int64_t>(std::clamp(term_budget / (stage.points(true) + 20), 512.0, 65536.0));
  std::vector<std::int64_t> chosen;
  std::mt19937_64 random(points);
  for (std::int64_t i = 0; i < std::min(count, points); ++i) {
    std::int64_t point = 0;
    for (const detail::Axis& axis : stage.axes) {
      if (axis.reduction) continue;
      auto position = static_cast<std::int64_t>(random() % axis.extent);
      if (i % 2 == 0 && random() % 3 != 0) {
        position %= std::min<std::int64_t>(axis.extent, 2);
        if (random() % 2 == 0) position = axis.extent - 1 - position;
      }
      point = point * axis.extent + position;
    }
    chosen.push_back(points <= count ? i : point);
  }
  return chosen;
}

}  // namespace

CheckReport execute_and_check(const Primitive& primitive, const Stream& stream,
                              std::span<const Argument> args) {
  const BoundCall call = primitive.bind(stream, args);
  const detail::Plan& plan = detail::Internals::choices(primitive.desc()).definition.plan;
  if (plan.stages.size() != 1) detail::fail(Status::unimplemented, "only plans of one stage can be checked");
  const detail::Stage& stage = plan.stages[0];
  std::vector<void*> buffers;
  for (const detail::Tensor& tensor : plan.tensors) {
    const auto given = [&](const Argument& each) { return each.arg == tensor.arg && each.memory; };
    buffers.push_back(std::ranges::find_if(args, given)->memory.data_handle());
  }

  // The expectations come first, since the outputs may be inputs too.
  const Interpreter interpreter(plan, stage);
  const Storage work(interpreter.work_bytes());
  std::vector<Interpreter::Expectation> expectations;
  {
    Interpreter::Cursor cursor(interpreter, buffers.data(), static_cast<std::byte*>(work.data()));
    for (const std::int64_t point : sample(stage, interpreter.points())) {
      for (std::size_t store = 0; store < stage.stores.size(); ++store)
        expectations.push_back(cursor.expect(point, store));
    }
  }
  call();
  stream.wait();

  CheckReport report{.compared = std::ssize(expectations)};
  for (const Interpreter::Expectation& expected : expectations) {
    const detail::Tensor& tensor = plan.tensors[expected.tensor];
    const detail::Scalar value =
        detail::read_element(buffers[expected.tensor], expected.offset, tensor.desc.type());
    if (std::isnan(value) ? expected.may_be_nan : value >= expected.low && value <= expected.high) continue;
    if (report.wrong++ > 0) continue;
    report.first_wrong = fmt::format(
        "{}[{}] is {:.9g}, expected {}", to_string(*tensor.arg), fmt::join(expected.index, ", "), value,
        expected.low > expected.high ? "NaN" : fmt::format("{:.9g} to {:.9g}", expected.low, expected.high));
  }
  return report;
}

}  // namespace primjit::unstable
