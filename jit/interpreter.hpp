#pragma once

#include <cstddef>
#include <cstdint>

#include "jit/flat_stage.hpp"

namespace primjit::detail {

// Runs a stage with no generated code. It folds in extended precision and takes the elementary
// functions from the C library.
class Interpreter {
 public:
  Interpreter(const Plan& plan, const Stage& stage) : stage_(plan, stage) {}

  std::int64_t rows() const { return stage_.rows; }
  std::size_t work_bytes() const;

  // Runs the rows from `first` to before `end`. `buffers` has a pointer for each of the plan's tensors, and
  // `work` is work_bytes() of aligned memory that no other thread uses.
  void run(std::int64_t first, std::int64_t end, void* const* buffers, std::byte* work) const;

 private:
  FlatStage stage_;
};

}  // namespace primjit::detail
