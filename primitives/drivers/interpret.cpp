#include <algorithm>

#include "jit/interpreter.hpp"
#include "primitives/drivers/driver.hpp"
#include "primitives/drivers/machine.hpp"
#include "runtime/arithmetic.hpp"
#include "runtime/parallel.hpp"

namespace primjit::detail {
namespace {

class InterpreterDriver final : public Driver {
 public:
  InterpreterDriver(std::shared_ptr<const Interpreter> interpreter, int threads, int64_t worker_bytes)
      : interpreter_(std::move(interpreter)), threads_(threads), worker_bytes_(worker_bytes) {}

  void run(const Frame& frame) const override {
    const int64_t rows = interpreter_->rows();
    const int64_t per_task = std::max<int64_t>(ceil_div(rows, 8 * threads_), 1);
    parallel_for(frame.executor, threads_, ceil_div(rows, per_task), [&](int64_t task, int worker) {
      interpreter_->run(task * per_task, std::min(rows, (task + 1) * per_task), frame.slots,
                        frame.scratch + worker * worker_bytes_);
    });
  }

  std::size_t bytes() const override { return sizeof *this; }

 private:
  std::shared_ptr<const Interpreter> interpreter_;
  int threads_;
  int64_t worker_bytes_;
};

}  // namespace

Step interpret(const Plan& plan, const Stage& stage, const Target& target) {
  constexpr double cycles_per_term = 200;
  auto terms = static_cast<double>(stage.folds.size()) * stage.points(true);
  for (const Store& store : stage.stores) terms += stage.is_elementwise(store) ? stage.points(true) : 1;
  const double cycles = stage.points(false) * terms * cycles_per_term;
  // Two threads must not write the halves of one byte.
  const bool shares_bytes = std::ranges::any_of(stage.stores, [&](const Store& store) {
    return bits_of(plan.tensors[store.access.tensor].desc.type()) < 8;
  });
  const int threads = shares_bytes ? 1 : machine::threads_for(cycles, target.threads);
  const auto interpreter = std::make_shared<const Interpreter>(plan, stage);
  const int64_t worker_bytes = round_up(static_cast<int64_t>(interpreter->work_bytes()), cache_line);
  return {
      .name = "ref:interpreter",
      .cost = machine::on_threads(machine::arithmetic(cycles), threads),
      .rank = machine::seconds(cycles, 1),
      .scratch_bytes = threads * worker_bytes,
      .build = [=] { return std::make_unique<const InterpreterDriver>(interpreter, threads, worker_bytes); },
      .threads = threads};
}

}  // namespace primjit::detail
