#include <fmt/format.h>

#include <algorithm>

#include "primitives/compiled_cache.hpp"
#include "primitives/drivers/driver.hpp"
#include "primitives/drivers/kernel_set.hpp"
#include "primitives/drivers/loops_schedule.hpp"
#include "primitives/drivers/machine.hpp"
#include "runtime/parallel.hpp"

namespace primjit::detail {
namespace {

// A long fold with fewer tasks than this is cut into stretches that threads can share.
constexpr int64_t enough_tasks = 32;
constexpr double stretch_cycles = 50000;

struct Pass {
  llvm::LoopsSpec spec;
  int threads = 1;
};

class LoopsDriver final : public Driver {
 public:
  explicit LoopsDriver(const std::vector<Pass>& passes) {
    for (const auto& [spec, threads] : passes)
      calls_.push_back(
          {code_.get<llvm::Kernel>(spec, compile_once), spec.block_count(spec.parallel), threads});
  }

  void run(const Frame& frame) const override {
    for (const Call& call : calls_) {
      const int64_t share = ceil_div(call.tasks, call.threads == 1 ? 1 : 8 * call.threads);
      parallel_for(frame.executor, call.threads, ceil_div(call.tasks, share), [&](int64_t part, int) {
        call.kernel(frame.slots, frame.scratch, part * share, std::min(call.tasks, (part + 1) * share));
      });
    }
  }

  std::size_t bytes() const override { return sizeof *this + code_.bytes(); }

 private:
  struct Call {
    llvm::Kernel kernel;
    int64_t tasks;
    int threads;
  };

  KernelSet code_;
  std::vector<Call> calls_;
};

std::string stage_obstacle(const Stage& stage) {
  if (stage.folds.size() > 1 || stage.stores.size() != 1 || stage.is_elementwise(stage.stores[0]))
    return "the stage is not one fold and one store of its result";
  return stage.points(true) > 0x1p56 ? "each fold has more than 2^56 terms" : "";
}

// One nest, or two if its fold is cut. That depends on the problem alone, as the order of a sum must.
std::vector<LoopSchedule> schedules_of(const Plan& plan, const Stage& stage, Isa isa) {
  if (stage.points(false) == 0) return {};
  LoopSchedule whole = schedule_loops(llvm::lower(plan, stage), isa);
  const llvm::LoopsSpec& spec = whole.spec;
  const auto stretches = static_cast<int64_t>(
      std::min<double>(machine::cycles_of(whole.cost) / stretch_cycles, 2 * enough_tasks) /
      static_cast<double>(spec.block_count(spec.parallel)));
  for (const int axis : spec.reduction) {
    const int64_t step = spec.tile.extents[axis];
    const auto moves = [&](const llvm::View* view) { return view->offset.stride(axis) > 0; };
    if (stretches < 3 || spec.nest.extent(axis) < stretches * step ||
        std::ranges::none_of(spec.nest.loads_of(spec.nest.term), moves))
      continue;
    auto [first, second] =
        llvm::split_fold(spec.nest, axis, round_up(ceil_div(spec.nest.extent(axis), stretches), step));
    return {schedule_loops(std::move(first), isa), schedule_loops(std::move(second), isa)};
  }
  return {std::move(whole)};
}

std::string describe(const llvm::LoopsSpec& spec) {
  return fmt::format("loops: tiles of {} x {} in vectors of {}, which lie along the {}; blocks: {}",
                     spec.tile.rows(), spec.tile.row_points(), spec.tile.width,
                     spec.tile.folds_lanes(spec.nest) ? "terms" : "outputs", spec.block_count(spec.parallel));
}

}  // namespace

void offer_loops(const Plan& plan, const Stage& stage, const Target& target, Offers& offers) {
  const Isa isa = std::min(target.isa, cpu_info().isa);
  Step step{.name = fmt::format("llvm:loops:{}", llvm::cpu_name(isa))};
  std::string obstacle = llvm::obstacle();
  if (obstacle.empty()) obstacle = stage_obstacle(stage);
  if (!obstacle.empty()) return offers.declined.push_back({step.name, obstacle});

  auto passes = std::make_shared<std::vector<Pass>>();
  for (auto& [spec, work] : schedules_of(plan, stage, isa)) {
    const double cycles = machine::cycles_of(work);
    const llvm::View& store = spec.nest.store;
    const bool shares_bytes = bits_of(store.type) < 8 && !llvm::owns_its_bytes(spec.nest, spec.tile);
    const int64_t most =
        shares_bytes ? 1 : std::min<int64_t>(target.threads, spec.block_count(spec.parallel));
    const int threads = machine::threads_for(cycles, static_cast<int>(most));
    step.cost += machine::on_threads(work, threads);
    step.threads = std::max(step.threads, threads);
    if (target.explains) step.tiling.push_back(describe(spec));
    step.rank += machine::seconds(cycles, target.deterministic ? 1 : threads);
    if (store.slot == llvm::View::scratch) {
      int64_t elements = 1;
      for (const int axis : spec.parallel) elements *= spec.nest.extent(axis);
      step.scratch_bytes = static_cast<int64_t>(size_of(store.type, elements));
    }
    passes->push_back({std::move(spec), threads});
  }
  step.build = [passes] { return std::make_unique<const LoopsDriver>(*passes); };
  offers.steps.push_back(std::move(step));
}

}  // namespace primjit::detail
