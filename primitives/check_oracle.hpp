#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "jit/flat_stage.hpp"
#include "primitives/check_interval.hpp"

namespace primjit::detail {

// Says what a plan may leave in an element, without running it: it goes back through the stages, and
// evaluates only the rows that the element depends on. It writes to no buffer, and reads no scratch tensor.
class Oracle {
 public:
  // `buffers` has a pointer for each tensor, with the contents that a run would start from.
  Oracle(const Plan& plan, std::vector<void*> buffers, Additions additions);

  Interval expect(int tensor, const Dims& index);
  // The instructions evaluated so far.
  std::int64_t work() const { return work_; }

 private:
  using Position = std::vector<std::int64_t>;

  // The time at which a store is made. A stage's folds come before its store 0.
  struct Moment {
    std::size_t stage = 0;
    std::size_t store = 0;

    auto operator<=>(const Moment&) const = default;
  };
  struct Writer {
    Moment moment;
    std::vector<Index> indices;  // With the largest coefficients first.
  };

  // What the last store before `now` put in an element, if there was one.
  std::optional<Interval> stored(int tensor, const Dims& index, Moment now);
  std::vector<Interval> reduce(std::size_t stage, Position position);
  bool evaluate(const Program& program, Moment now, const Position& position,
                const std::vector<Interval>& reduced, std::vector<Interval>& values);

  const Plan& plan_;
  std::vector<void*> buffers_;
  Additions additions_;
  std::vector<FlatStage> stages_;
  std::vector<std::vector<Writer>> writers_;  // Of each tensor, the last first.
  std::vector<std::unordered_map<std::int64_t, std::vector<Interval>>> folds_;  // Of each stage, by row.
  std::int64_t work_ = 0;
};

Dims index_at(const Access& access, const std::int64_t* position);
// In elements.
std::int64_t offset_of(const MemoryDesc& desc, const Dims& index);

}  // namespace primjit::detail
