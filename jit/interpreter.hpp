#pragma once

#include <cfenv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "jit/element.hpp"
#include "jit/plan.hpp"

namespace primjit::detail {

// Runs a stage with no generated code. It sums in extended precision and takes the elementary
// functions from the C library, which also makes it the judge of the other back ends.
class Interpreter {
 public:
  Interpreter(const Plan& plan, const Stage& stage);

  // The points of the parallel axes, which are numbered in row-major order.
  std::int64_t points() const { return points_; }
  std::size_t work_bytes() const { return (extents_.size() + 2 * value_count_) * sizeof(Scalar); }

  // The values that a correct implementation may store in one element.
  struct Expectation {
    int tensor = 0;
    Dims index;
    std::int64_t offset = 0;
    Scalar low = 0;
    Scalar high = 0;
    bool may_be_nan = false;
  };

  // One thread's place in the stage. `buffers` has a pointer for each of the plan's tensors, and
  // `work` is work_bytes() of aligned memory.
  class Cursor {
   public:
    Cursor(const Interpreter& interpreter, void* const* buffers, std::byte* work);
    ~Cursor();
    Cursor(const Cursor&) = delete;
    Cursor& operator=(const Cursor&) = delete;

    void run(std::int64_t point);
    // Writes nothing.
    Expectation expect(std::int64_t point, std::size_t store);

   private:
    struct Sum {
      Scalar value = 0;
      Scalar magnitude = 0;
    };
    struct Evaluation {
      Scalar reduced = 0;
      bool exact = false;  // Leave out the rounding of each step.
      Scalar error = 0;    // Added, relatively, to each elementary function.
      // Out: the signs of the divisors and of the other operands that may have a pole at 0.
      std::uint64_t signs = 0;
    };

    Sum reduce_at(std::int64_t point);
    std::optional<Scalar> evaluate(const Program& program, Evaluation& how);

    const Interpreter& self_;
    void* const* buffers_;
    Scalar* values_;
    Scalar* results_;
    std::int64_t* position_;
    std::fenv_t callers_environment_{};
  };

 private:
  struct Place {
    Access access;
    MemoryDesc desc;

    std::int64_t index(std::size_t dim, const std::int64_t* position) const;
    // Nothing for an element outside the tensor.
    std::optional<std::int64_t> offset(const std::int64_t* position) const;
  };

  std::vector<std::int64_t> extents_;
  std::vector<int> parallel_axes_;
  std::vector<int> reduction_axes_;
  std::int64_t points_ = 1;
  double terms_;
  std::vector<Place> loads_;
  std::vector<Place> stores_;
  std::optional<int> copied_load_;  // If all that the stage does is to copy its bits.
  Program body_;
  std::vector<Program> stored_values_;
  std::size_t value_count_;
};

}  // namespace primjit::detail
