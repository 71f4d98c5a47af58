#include <primjit/tune.hpp>
#include <primjit/unstable.hpp>

#include <algorithm>
#include <numeric>

#include "measure/arguments.hpp"
#include "measure/trial.hpp"
#include "primitives/choices.hpp"
#include "runtime/fail.hpp"

namespace primjit {
namespace {

using namespace detail;
using Timing = TuneResult::Timing;

// Less than this is noise, and does not displace the one that is first already.
constexpr double least_gain = 1.01;

measure::Request request_of(const Choices& choices) {
  measure::Request request{choices.definition.operation, choices.attributes};
  for (const Stage& stage : choices.definition.plan.stages) {
    if (stage.is_contraction())
      request.products_per_output = std::max(request.products_per_output, stage.points(true));
  }
  return request;
}

std::vector<Primitive> entrants_of(const PrimitiveDesc& desc) {
  std::vector<Primitive> entrants;
  PrimitiveDesc each = Internals::first(desc);
  do {
    if (entrants.empty() || each.impl_info_str() != "ref:interpreter") entrants.emplace_back(each);
  } while (each.next_impl());
  return entrants;
}

// Its position. Those before it in speed are marked as wrong.
std::size_t fastest_right(std::span<const Primitive> entrants, std::vector<Timing>& timings,
                          measure::Trial& trial) {
  std::vector<std::size_t> order(entrants.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](std::size_t i) { return timings[i].seconds / (i == 0 ? least_gain : 1); });
  for (const std::size_t i : order) {
    const unstable::CheckReport report = trial.check(entrants[i]);
    if (report.wrong == 0) return i;
    timings[i].wrong = report.first_wrong;
  }
  fail(Status::runtime_error, "tune: no implementation gave the right result; from {}, {}",
       timings[order[0]].impl, timings[order[0]].wrong);
}

}  // namespace

void unstable::prepare_tuning_file(const std::string& path) { merge_into_tuning_file(path, nullptr); }

TuneResult tune(const PrimitiveDesc& desc, const Stream& stream, const std::string& path) {
  if (desc.attributes().deterministic)
    invalid("tune: the request is deterministic, so its implementation may not depend on tuning");
  if (stream.engine() != desc.engine()) invalid("tune: the stream is on another engine than the descriptor");
  if (!path.empty()) unstable::prepare_tuning_file(path);

  const unstable::Unlogged unlogged;
  const Choices& choices = Internals::choices(desc);
  measure::Trial trial(request_of(choices), stream);
  measure::require_memory(desc);
  const std::vector<Primitive> entrants = entrants_of(desc);
  std::vector<Timing> timings;
  for (const double seconds : trial.race(entrants))
    timings.push_back({entrants[timings.size()].desc().impl_info_str(), seconds});
  const std::size_t winner = fastest_right(entrants, timings, trial);
  TuneResult result{entrants[winner].desc(), std::move(timings)};
  if (path.empty()) return result;

  TuningEntry entry = entry_for(choices);
  entry.impl = result.winner.impl_info_str();
  entry.seconds = result.timings[winner].seconds;
  merge_into_tuning_file(path, &entry);
  follow_change(path);
  return result;
}

}  // namespace primjit
