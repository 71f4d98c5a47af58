#include <fmt/core.h>

#include <algorithm>

#include "primitives/drivers/driver.hpp"
#include "runtime/arithmetic.hpp"

namespace primjit::detail {
namespace {

struct Temporary {
  std::size_t slot;
  int64_t offset;
};

class Sequence final : public Driver {
 public:
  Sequence(const std::vector<Step>& steps, std::vector<Temporary> temporaries, int64_t temporary_bytes)
      : temporaries_(std::move(temporaries)), temporary_bytes_(temporary_bytes) {
    for (const Step& step : steps) drivers_.push_back(step.build());
  }

  void run(const Frame& frame) const override {
    for (const Temporary& temporary : temporaries_)
      frame.slots[temporary.slot] = frame.scratch + temporary.offset;
    const Frame rest{frame.slots, frame.scratch + temporary_bytes_, frame.executor, frame.stream};
    for (const auto& driver : drivers_) driver->run(rest);
  }

  std::size_t bytes() const override {
    std::size_t sum = sizeof *this;
    for (const auto& driver : drivers_) sum += driver->bytes();
    return sum;
  }

  void list(std::vector<const nvptx::Kernel*>& kernels) const override {
    for (const auto& driver : drivers_) driver->list(kernels);
  }

 private:
  std::vector<std::unique_ptr<const Driver>> drivers_;
  std::vector<Temporary> temporaries_;
  int64_t temporary_bytes_;
};

// Steps that read alike, as those of an rnn's layers do, stand once.
std::vector<std::string> lines_of(const std::vector<Step>& steps) {
  std::vector<std::string> lines;
  for (const Step& step : steps) {
    if (step.tiling.empty() || &*std::ranges::find(steps, step.tiling, &Step::tiling) != &step) continue;
    const std::size_t first = lines.size();
    lines.insert(lines.end(), step.tiling.begin(), step.tiling.end());
    if (const auto count = std::ranges::count(steps, step.tiling, &Step::tiling); count > 1)
      lines[first].insert(0, fmt::format("{} times ", count));
  }
  return lines;
}

}  // namespace

void Step::explain(std::string heading, const Step& inner) {
  tiling.push_back(std::move(heading));
  for (const std::string& line : inner.tiling) tiling.push_back("  " + line);
}

Step in_sequence(std::string name, std::vector<Step> steps, const Plan& plan, std::size_t first_tensor) {
  std::vector<Temporary> temporaries;
  int64_t temporary_bytes = 0;
  for (std::size_t slot = first_tensor; slot < plan.tensors.size(); ++slot) {
    if (plan.tensors[slot].arg) continue;
    temporaries.push_back({slot, temporary_bytes});
    temporary_bytes += round_up(static_cast<int64_t>(plan.tensors[slot].desc.size_bytes()), cache_line);
  }
  Step all{.name = std::move(name)};
  for (const Step& step : steps) {
    all.cost += step.cost;
    all.threads = std::max(all.threads, step.threads);
    all.rank += step.rank;
    all.rounding = std::max(all.rounding, step.rounding);
    all.scratch_bytes = std::max(all.scratch_bytes, step.scratch_bytes);
  }
  all.scratch_bytes += temporary_bytes;
  all.tiling = lines_of(steps);
  if (steps.size() == 1 && temporaries.empty()) {
    all.build = std::move(steps.front().build);
  } else {
    all.build = [steps = std::move(steps), temporaries, temporary_bytes] {
      return std::make_unique<const Sequence>(steps, temporaries, temporary_bytes);
    };
  }
  return all;
}

}  // namespace primjit::detail
