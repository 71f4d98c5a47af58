#pragma once

#include <string_view>
#include <vector>

#include "primitives/drivers/parts.hpp"

// The drivers of a plan's loops.
namespace primjit::detail {

// Runs the body turn after turn, on any engine.
Step in_turns(Step body, const Plan& plan, const Loop& loop);

// A loop that is cut along its shared axes into parts, for threads that stay in one parallel region. Parts
// that need nothing of each other go to different teams. Each member of a team keeps to its own parts, whose
// weights so stay in its cache, and waits for the others only before a stage that reads what they stored.
class CutLoop {
 public:
  // The ways that are worth an estimate.
  static std::vector<CutLoop> of(const Plan& plan, const Loop& loop, const Target& target);

  // For each of the loop's stages.
  const std::vector<Parts>& stages() const { return stages_; }
  // Takes a step of one thread for each shape of each stage.
  Step run(const std::string& name, std::vector<std::vector<Step>> steps) const;

  struct Teams {
    std::int64_t count = 1;
    int members = 1;
    int threads = 1;
    std::vector<bool> waits = {};  // For each stage.
  };

 private:
  CutLoop(const Plan& plan, const Loop& loop, const Target& target);
  // Into about so many parts, each a multiple of `grain`. Returns how many there are.
  std::int64_t cut(int axis, std::int64_t parts, std::int64_t grain);

  Loop loop_;
  bool deterministic_;
  std::vector<Parts> stages_;
  Teams teams_;
  double weights_bytes_ = 0;  // Of one team.
  std::string_view kind_;
};

}  // namespace primjit::detail
