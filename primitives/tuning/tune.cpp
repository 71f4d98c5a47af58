#include <primjit/tune.hpp>
#include <primjit/unstable.hpp>

#include <algorithm>

#include "measure/timing.hpp"
#include "measure/trial.hpp"
#include "primitives/choices.hpp"
#include "runtime/fail.hpp"

namespace primjit {
namespace {

using namespace detail;

constexpr double seconds_per_turn = 0.03;
// Those this close to the fastest take further turns in rotation, so that a busy moment does not decide.
constexpr double final_margin = 1.25;
constexpr int final_turns = 4;
// Less than this is noise, and does not displace the one that is first already.
constexpr double least_gain = 1.01;

struct Entrant {
  Primitive primitive;
  std::vector<double> samples = {};
  std::string wrong = {};

  double seconds() const { return measure::median_of(samples); }
};

measure::Request request_of(const Choices& choices) {
  measure::Request request{choices.definition.operation, choices.attributes};
  for (const Stage& stage : choices.definition.plan.stages) {
    if (stage.is_contraction())
      request.products_per_output = std::max(request.products_per_output, stage.points(true));
  }
  return request;
}

std::vector<Entrant> timed_entrants(const PrimitiveDesc& desc, measure::Trial& trial) {
  std::vector<Entrant> entrants;
  PrimitiveDesc each = Internals::first(desc);
  do {
    if (entrants.empty() || each.impl_info_str() != "ref:interpreter") entrants.push_back({Primitive(each)});
  } while (each.next_impl());

  const auto take_turn = [&](Entrant& entrant) {
    entrant.samples.push_back(trial.seconds(entrant.primitive, seconds_per_turn));
  };
  std::ranges::for_each(entrants, take_turn);
  const double best = std::ranges::min_element(entrants, {}, &Entrant::seconds)->seconds();
  std::vector<Entrant*> finalists;
  for (Entrant& entrant : entrants) {
    // The first may have found the caches cold and the threads asleep.
    if (&entrant == entrants.data() || entrant.seconds() <= final_margin * best)
      finalists.push_back(&entrant);
  }
  for (int turn = 0; turn < final_turns && finalists.size() > 1 && best < measure::long_call; ++turn) {
    for (Entrant* entrant : finalists) take_turn(*entrant);
  }
  return entrants;
}

const Entrant& fastest_right(std::vector<Entrant>& entrants, measure::Trial& trial) {
  std::vector<Entrant*> order;
  order.reserve(entrants.size());
  for (Entrant& entrant : entrants) order.push_back(&entrant);
  std::ranges::stable_sort(order, {}, [&](const Entrant* entrant) {
    return entrant->seconds() / (entrant == entrants.data() ? least_gain : 1);
  });
  for (Entrant* entrant : order) {
    const unstable::CheckReport report = trial.check(entrant->primitive);
    if (report.wrong == 0) return *entrant;
    entrant->wrong = report.first_wrong;
  }
  fail(Status::runtime_error, "tune: no implementation gave the right result; from {}, {}",
       order[0]->primitive.desc().impl_info_str(), order[0]->wrong);
}

}  // namespace

void unstable::prepare_tuning_file(const std::string& path) { merge_into_tuning_file(path, nullptr); }

TuneResult tune(const PrimitiveDesc& desc, const Stream& stream, const std::string& path) {
  if (desc.attributes().deterministic)
    invalid("tune: the request is deterministic, so its implementation may not depend on tuning");
  if (stream.engine() != desc.engine()) invalid("tune: the stream is on another engine than the descriptor");
  if (!path.empty()) unstable::prepare_tuning_file(path);

  const Choices& choices = Internals::choices(desc);
  measure::Trial trial(request_of(choices), stream);
  std::vector<Entrant> entrants = timed_entrants(desc, trial);
  const Entrant& winner = fastest_right(entrants, trial);
  TuneResult result{winner.primitive.desc()};
  for (const Entrant& entrant : entrants)
    result.timings.push_back({entrant.primitive.desc().impl_info_str(), entrant.seconds(), entrant.wrong});
  if (path.empty()) return result;

  TuningEntry entry = entry_for(choices);
  entry.impl = result.winner.impl_info_str();
  entry.seconds = winner.seconds();
  merge_into_tuning_file(path, &entry);
  follow_change(path);
  return result;
}

}  // namespace primjit
