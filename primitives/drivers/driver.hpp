#pragma once

#include <primjit/attributes.hpp>
#include <primjit/engine.hpp>
#include <primjit/primitive_desc.hpp>
#include <primjit/settings.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "jit/plan.hpp"
#include "primitives/drivers/cost.hpp"

namespace primjit::detail {

struct Definition;
namespace nvptx {
struct Kernel;
}

// A slot for each of a plan's tensors, and for the scratch tensors that a driver adds.
inline constexpr std::size_t max_slots = 1024;

// What one execution works on.
struct Frame {
  void** slots = nullptr;        // Each tensor's data handle.
  std::byte* scratch = nullptr;  // Aligned to a cache line.
  Executor* executor = nullptr;  // Null for the library's pool.
  void* stream = nullptr;        // On a GPU, whose context is current.
};

// A run on fixed buffers with nothing left to decide. It sets the floating-point mode itself.
struct DirectCall {
  void (*function)(const void* state) = nullptr;
  std::shared_ptr<const void> state = {};
};

// The loops around the kernels of some stages. It is immutable, allocates nothing and takes no lock.
class Driver {
 public:
  virtual ~Driver() = default;
  virtual void run(const Frame& frame) const = 0;
  // Only a driver whose run is short enough for it to matter has one. It is good while the driver lives.
  virtual DirectCall bind(void* const* /*slots*/) const { return {}; }
  // The memory that it keeps alive, with its code.
  virtual std::size_t bytes() const = 0;
  // How much work each of the tasks that its threads share is, in any one unit. Of a sequence there are none.
  virtual std::vector<std::int64_t> task_sizes() const { return {}; }
  // Adds the kernels that it launches on a GPU.
  virtual void list(std::vector<const nvptx::Kernel*>& /*kernels*/) const {}
};

// How a step's results may differ from those of its stages, apart from the order of sums. From least to most.
enum class Rounding {
  as_defined,
  cut_sums,   // Tensor cores cut their partial sums off.
  elsewhere,  // Another algorithm, or a math mode, rounds other values.
};

// A decided way to run some stages, whose code does not exist yet.
struct Step {
  std::string name = {};
  Cost cost = {};
  double rank = 0;  // Lower is better. The estimate, for one thread if the choice may not depend on threads.
  std::int64_t scratch_bytes = 0;
  std::function<std::unique_ptr<const Driver>()> build = {};
  int threads = 1;                       // The most that it uses at once.
  std::vector<std::string> tiling = {};  // Lines for people, if the target asks for them.
  // Of a candidate that resolves `any` in a way of its own.
  std::shared_ptr<const Definition> definition = {};
  Rounding rounding = Rounding::as_defined;

  double seconds() const { return cost.seconds(); }
  // Takes the lines of a step that it runs, under a line of its own.
  void explain(std::string heading, const Step& inner);
};

// The machine that a descriptor is made for.
struct Target {
  Isa isa = Isa::baseline;
  int threads = 1;
  bool deterministic = false;
  bool wants_all = true;  // Or only those that may be first.
  bool explains = false;

  Target with(Isa other) const { return {other, threads, deterministic, wants_all, explains}; }
  // For a part that one thread runs.
  Target alone() const { return {isa, 1, deterministic, true, explains}; }
};

// What a family of implementations has to say about one stage.
struct Offers {
  std::vector<Step> steps;
  std::vector<Declined> declined;
};

// Runs steps in order. The plan's scratch tensors from number `first_tensor` on live across them.
Step in_sequence(std::string name, std::vector<Step> steps, const Plan& plan, std::size_t first_tensor);

// Each adds its implementations of a simple stage, or its reasons for having none.
void offer_contractions(const Plan& plan, const Stage& stage, const Target& target, Offers& offers);
void offer_sweeps(const Plan& plan, const Stage& stage, const Target& target, Offers& offers);
void offer_loops(const Plan& plan, const Stage& stage, const Target& target, Offers& offers);
Step interpret(const Plan& plan, const Stage& stage, const Target& target);

}  // namespace primjit::detail
