#include "primitives/drivers/turns.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "primitives/drivers/machine.hpp"
#include "runtime/parallel.hpp"
#include "runtime/relay.hpp"

namespace primjit::detail {
namespace {

constexpr int outer_axis = 0;  // The shared axes.
constexpr int row_axis = 1;
constexpr int lane_axis = 2;

constexpr int most_threads = 128;
constexpr int nominal_threads = 4;  // What a loop is cut for, where that may not depend on the threads.
constexpr double meeting_cycles = 400;

class Turns final : public Driver {
 public:
  Turns(const Step& body, Loop loop, std::size_t tensors)
      : body_(body.build()), loop_(std::move(loop)), tensors_(tensors) {}

  void run(const Frame& frame) const override {
    std::array<void*, max_slots> slots;
    std::copy_n(frame.slots, tensors_, slots.begin());
    for (int64_t turn = 0; turn < loop_.turns; ++turn) {
      for (const auto [tensor, bytes] : loop_.moves)
        slots[tensor] = static_cast<std::byte*>(frame.slots[tensor]) + turn * bytes;
      body_->run({slots.data(), frame.scratch, frame.executor, frame.stream});
    }
  }

  std::size_t bytes() const override { return sizeof *this + body_->bytes(); }
  void list(std::vector<const nvptx::Kernel*>& kernels) const override { body_->list(kernels); }

 private:
  std::unique_ptr<const Driver> body_;
  Loop loop_;
  std::size_t tensors_;
};

class TeamTurns final : public Driver {
 public:
  TeamTurns(const std::vector<Parts>& stages, const std::vector<std::vector<Step>>& steps, const Loop& loop,
            CutLoop::Teams teams, int64_t worker_bytes)
      : teams_(std::move(teams)),
        stages_(std::ssize(stages)),
        turns_(loop.turns),
        parts_(stages[0].count() / teams_.count),
        worker_bytes_(worker_bytes),
        calls_(stages_ * stages[0].count()) {
    for (int64_t s = 0; s < stages_; ++s) {
      const std::size_t first = drivers_.size();
      for (const Step& step : steps[s]) drivers_.push_back(step.build());
      for (int64_t part = 0; part < stages[s].count(); ++part) {
        calls_[part * stages_ + s] = {(stages[s].is_last(part) ? drivers_.back() : drivers_[first]).get(),
                                      places_of(stages[s], part, loop)};
      }
    }
  }

  void run(const Frame& frame) const override {
    std::array<Relay::Counter, 2 * most_threads> counters;
    const int each = teams_.members + 1;
    std::fill_n(counters.begin(), teams_.count * each, Relay::Counter{});
    parallel_for(
        frame.executor, teams_.threads, teams_.count * teams_.members, [&](int64_t task, int worker) {
          const int64_t team = task / teams_.members;
          const auto member = static_cast<int>(task % teams_.members);
          Relay relay({&counters[team * each], static_cast<std::size_t>(each)}, member, parts_);
          std::array<void*, max_slots> slots;
          const Frame own{slots.data(), frame.scratch + worker * worker_bytes_};
          // A phase goes from one stage that waits to the next, which may be in the next turn.
          for (Moment begin, end; begin.turn < turns_; begin = end) {
            advance(end);
            while (end.turn < turns_ && !teams_.waits[end.stage]) advance(end);
            // Going to and fro finds the last weights still in a cache that is too small for all.
            relay.run_phase(begin.turn % 2 != 0, [&](int64_t part) {
              for (Moment now = begin; now != end; advance(now)) {
                const Call& call = calls_[(team * parts_ + part) * stages_ + now.stage];
                for (const auto& [slot, offset, move] : call.places)
                  slots[slot] = static_cast<std::byte*>(frame.slots[slot]) + offset + now.turn * move;
                call.driver->run(own);
              }
            });
          }
        });
  }

  std::size_t bytes() const override {
    std::size_t sum = sizeof *this + calls_.size() * 256;
    for (const auto& driver : drivers_) sum += driver->bytes();
    return sum;
  }

 private:
  struct Place {
    int slot;
    int64_t offset;
    int64_t move;
  };
  struct Call {
    const Driver* driver = nullptr;
    std::vector<Place> places = {};
  };
  struct Moment {
    int64_t turn = 0;
    int64_t stage = 0;

    bool operator==(const Moment&) const = default;
  };

  static std::vector<Place> places_of(const Parts& parts, int64_t part, const Loop& loop) {
    std::vector<Place> places;
    const auto add = [&](const Access& access) {
      if (std::ranges::find(places, access.tensor, &Place::slot) != places.end()) return;
      const auto move = std::ranges::find(loop.moves, access.tensor, &Loop::Move::tensor);
      places.push_back(
          {access.tensor, parts.offset(part, access.tensor), move == loop.moves.end() ? 0 : move->bytes});
    };
    const Stage& stage = parts.shapes()[0].stages[0];
    std::ranges::for_each(stage.loads, add);
    std::ranges::for_each(stage.stores, add, &Store::access);
    return places;
  }

  void advance(Moment& moment) const {
    if (++moment.stage == stages_) moment = {moment.turn + 1, 0};
  }

  CutLoop::Teams teams_;
  int64_t stages_;
  int64_t turns_;
  int64_t parts_;  // Of each team.
  int64_t worker_bytes_;
  std::vector<std::unique_ptr<const Driver>> drivers_;
  std::vector<Call> calls_;  // For each part and stage.
};

std::span<const Stage> body_of(const Plan& plan, const Loop& loop) {
  return std::span(plan.stages).subspan(loop.first, loop.end - loop.first);
}

// Whether it loads what the loop stores at other points of an axis.
bool reads_across(const Stage& stage, std::span<const Stage> body, int axis) {
  return std::ranges::any_of(stage.loads, [&](const Access& load) {
    return !load.uses(axis) && std::ranges::any_of(body, [&](const Stage& other) {
      return std::ranges::any_of(other.stores,
                                 [&](const Store& store) { return store.access.tensor == load.tensor; });
    });
  });
}

}  // namespace

Step in_turns(Step body, const Plan& plan, const Loop& loop) {
  const auto turns = static_cast<double>(loop.turns);
  Step all{body.name, body.cost * turns, turns * body.rank, body.scratch_bytes};
  all.threads = body.threads;
  all.rounding = body.rounding;
  if (!body.tiling.empty()) all.explain(fmt::format("in {} turns, each:", loop.turns), body);
  all.build = [body = std::move(body), loop, tensors = plan.tensors.size()] {
    return std::make_unique<const Turns>(body, loop, tensors);
  };
  return all;
}

CutLoop::CutLoop(const Plan& plan, const Loop& loop, const Target& target)
    : loop_(loop), deterministic_(target.deterministic) {
  for (const Stage& stage : body_of(plan, loop)) stages_.emplace_back(plan, stage);
  teams_.count = cut(outer_axis, most_threads, 1);
  teams_.waits.resize(stages_.size());
  for (const Parts& parts : stages_) {
    const Stage& stage = parts.shapes()[0].stages[0];
    if (!stage.is_contraction()) continue;
    const Access& weights = stage.loads[stage.factor(1)];
    double bytes = bits_of(plan.tensors[weights.tensor].desc.type()) / 8.0;
    for (int axis = 0; axis < std::ssize(stage.axes); ++axis)
      bytes *= weights.uses(axis) ? static_cast<double>(stage.axes[axis].extent) : 1;
    weights_bytes_ += bytes;
  }
}

int64_t CutLoop::cut(int axis, int64_t parts, int64_t grain) {
  for (const Parts& stage : stages_) grain = std::lcm(grain, stage.grain(axis));
  if (grain == 0) return 1;
  const auto extent_of = [&](const Parts& stage) { return stage.shapes()[0].stages[0].axes[axis].extent; };
  const auto length_of = [&](const Parts& stage) {
    return round_up(ceil_div(extent_of(stage), parts), grain);
  };
  const auto count_of = [&](const Parts& stage) { return ceil_div(extent_of(stage), length_of(stage)); };
  // Stages of different widths, as around a projection, need the same number of parts.
  for (; parts > 1 && extent_of(stages_[0]) > 0; --parts) {
    const int64_t count = count_of(stages_[0]);
    if (count == 1) break;
    if (std::ranges::count(stages_, count, count_of) != std::ssize(stages_)) continue;
    for (Parts& stage : stages_) stage.cut(axis, length_of(stage));
    return count;
  }
  return 1;
}

std::vector<CutLoop> CutLoop::of(const Plan& plan, const Loop& loop, const Target& target) {
  const std::span<const Stage> body = body_of(plan, loop);
  CutLoop by_units(plan, loop, target);
  const auto teams = static_cast<double>(by_units.teams_.count);
  double turn_cycles = 0;
  for (const Stage& stage : body) turn_cycles += stage.points() / 16 / teams;
  turn_cycles = std::max(turn_cycles, machine::cycles_of(machine::streaming(by_units.weights_bytes_)));
  const int most = std::min(target.deterministic ? nominal_threads : target.threads, most_threads);
  const int threads = machine::threads_for(teams * turn_cycles * static_cast<double>(loop.turns), most);
  const int64_t for_each = std::max<int64_t>(threads / by_units.teams_.count, 1);

  std::vector<CutLoop> ways;
  if (CutLoop by_rows = by_units; for_each > 1 && by_rows.cut(row_axis, for_each, 1) > 1) {
    by_rows.teams_.count = by_rows.stages_[0].count();
    by_rows.kind_ = "rows";
    ways.push_back(std::move(by_rows));
  }

  for (std::size_t s = 0; s < body.size(); ++s)
    by_units.teams_.waits[s] = reads_across(body[s], body, lane_axis);
  // As in machine::threads_for, a member is worth a few times what meeting it costs.
  const auto meetings = static_cast<double>(std::ranges::count(by_units.teams_.waits, true));
  const auto members = static_cast<int64_t>(
      std::clamp(turn_cycles / (2.5 * meeting_cycles * meetings), 1.0, static_cast<double>(for_each)));
  // A member's weights go in parts of a quarter of its cache, if they nearly fill it. A part of 64 units
  // fills the widest tile.
  const double share =
      by_units.weights_bytes_ / static_cast<double>(members) / static_cast<double>(cpu_info().l2_bytes);
  const int64_t units = body[0].axes[lane_axis].extent;
  const int64_t most_each = std::clamp<int64_t>(units / members / 64, 1, 16);
  const int64_t each =
      share < 0.6 ? 1 : static_cast<int64_t>(std::min(4 * share + 1, static_cast<double>(most_each)));
  const int64_t parts =
      by_units.cut(lane_axis, members * each, each > 1 && units % (64 * members) == 0 ? 64 : 16);
  by_units.teams_.members = static_cast<int>(std::min(members, parts));
  by_units.kind_ = "units";
  ways.push_back(std::move(by_units));

  for (CutLoop& way : ways)
    way.teams_.threads =
        static_cast<int>(std::min<int64_t>({threads, target.threads, way.teams_.count * way.teams_.members}));
  return ways;
}

Step CutLoop::run(const std::string& name, std::vector<std::vector<Step>> steps) const {
  const int64_t parts = stages_[0].count() / teams_.count;
  Step part;
  int64_t worker_bytes = 0;
  for (const std::vector<Step>& shapes : steps) {
    part.cost += shapes[0].cost;
    part.tiling.insert(part.tiling.end(), shapes[0].tiling.begin(), shapes[0].tiling.end());
    for (const Step& step : shapes)
      worker_bytes = std::max(worker_bytes, round_up(step.scratch_bytes, cache_line));
  }
  const auto meetings = static_cast<double>(teams_.members > 1 ? std::ranges::count(teams_.waits, true) : 0);
  const Cost turn = std::max(part.cost * static_cast<double>(ceil_div(parts, teams_.members)),
                             machine::streaming(weights_bytes_ / teams_.members)) +
                    machine::cost(Limit::overhead, meetings * meeting_cycles);
  const int64_t tasks = teams_.count * teams_.members;
  const auto cost_on = [&](int threads) {
    return machine::on_threads(turn * static_cast<double>(loop_.turns * round_up(tasks, threads)), threads);
  };
  Step all{name + ':' + std::string(kind_), cost_on(teams_.threads),
           cost_on(deterministic_ ? 1 : teams_.threads).seconds(), teams_.threads * worker_bytes};
  all.threads = teams_.threads;
  all.rounding = part.rounding;
  if (!part.tiling.empty()) {
    all.explain(fmt::format("in {} turns inside one parallel region, cut by {} into {} parts, each:",
                            loop_.turns, kind_, stages_[0].count()),
                part);
  }
  all.build = [stages = stages_, steps = std::move(steps), loop = loop_, teams = teams_, worker_bytes] {
    return std::make_unique<const TeamTurns>(stages, steps, loop, teams, worker_bytes);
  };
  return all;
}

}  // namespace primjit::detail
