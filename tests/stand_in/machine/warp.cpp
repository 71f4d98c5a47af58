#include "machine/warp.hpp"

#include "failure.hpp"
#include "machine/block.hpp"

namespace stand_in {
namespace {

// A block that loops more often than this is taken to loop for ever.
constexpr std::uint64_t max_iterations = 1 << 26;
// A loop gives way this often, since it may be polling for another warp.
constexpr std::uint64_t iterations_per_turn = 1 << 14;

}  // namespace

Warp::Warp(Block& owner, unsigned position, Word* registers)
    : block(owner),
      index(position),
      registers_(registers),
      code_(owner.kernel.code.data()),
      agent_(owner.agents.warp(position)) {
  for (const auto& [row, value] : block.kernel.constants) std::fill_n((*this)[row], warp_size, value);
}

void Warp::reset() {
  const Word threads = volume(block.launch.block) - thread(0);
  alive_ = threads >= warp_size ? all_lanes : (Mask{1} << threads) - 1;
  paths_ = {{alive_, 0, false}};
  known.assign(block.agents.count(), 0);
  known[agent_] = time = 1;
  local.assign(std::size_t{block.kernel.local_bytes} * warp_size, 0xff);
  copies.fill({});
  products.issued = products.retired = 0;
  products.groups.clear();
  products.writer.clear();
  products.fenced = false;
  barrier_state = running;
  hardware_registers = round_up(block.kernel.hardware_registers, 8);
  for (const auto& [row, value_of] : block.kernel.specials) {
    for (unsigned lane = 0; lane < warp_size; ++lane) (*this)[row][lane] = value_of(*this, lane);
  }
}

void Warp::run() {
  for (Path& path : paths_) path.waiting = false;
  try {
    while (resume()) {
      do {
        step();
      } while (active_ != 0 && paths_.empty());
      if (active_ != 0) park(active_, pc_, false);
    }
  } catch (const Failure& failure) {
    fail(failure.status, "thread {}, PTX line {} `{:.160}`: {}", thread(lane_), line(), current_->text,
         failure.what());
  }
}

inline void Warp::step() {
  const Instruction& instruction = *(current_ = code_ + pc_);
  next_pc_ = pc_ + 1;
  const Mask lanes = instruction.guard ? active_ & where(*instruction.guard) : active_;
  if (lanes != 0) {
    lane_ = std::countr_zero(lanes);
    if (products.issued > products.retired) track_accumulators(instruction);
    instruction.action(*this, lanes);
  }
  pc_ = next_pc_;
}

// The compiler copies accumulators between virtual registers while a wgmma is in flight, and ptxas
// removes those copies. So a copy passes the debt on, and only another use is a fault.
void Warp::track_accumulators(const Instruction& instruction) {
  std::uint32_t writer = 0;
  for (const Row row : instruction.sources) writer = std::max(writer, products.writer[row]);
  require(instruction.is_copy || writer <= products.retired,
          "an accumulator is used before its wgmma.wait_group", Status::launch_failed);
  for (const Row row : instruction.targets) products.writer[row] = writer;
}

bool Warp::resume() {
  auto first = paths_.end();
  for (auto path = paths_.begin(); path != paths_.end(); ++path) {
    if (!path->waiting && (first == paths_.end() || path->pc < first->pc)) first = path;
  }
  if (first == paths_.end()) return false;
  active_ = first->lanes;
  pc_ = first->pc;
  paths_.erase(first);
  return true;
}

void Warp::park(Mask lanes, unsigned pc, bool waiting) {
  active_ &= ~lanes;
  for (Path& path : paths_) {
    if (path.pc != pc) continue;
    path = {path.lanes | lanes, pc, path.waiting && waiting};
    return;
  }
  paths_.push_back({lanes, pc, waiting});
}

void Warp::branch(Mask lanes, unsigned target) {
  if (target <= pc_ && ++block.iterations % iterations_per_turn == 0) {
    require(block.iterations < max_iterations, "the loop does not end", Status::launch_timeout);
    block.note_progress();
    park(lanes, target, true);
  } else if (lanes == active_) {
    next_pc_ = target;
  } else {
    park(lanes, target, false);
  }
}

void Warp::exit(Mask lanes) {
  active_ &= ~lanes;
  alive_ &= ~lanes;
  block.note_progress();
  if (alive_ == 0) block.barriers.leave(*this);
}

bool Warp::converge(Mask lanes, Mask members) {
  if ((members & alive_ & ~lanes) == 0) return true;
  retry_later(lanes);
  return false;
}

bool Warp::converge_whole(Mask lanes) {
  require(alive_ == all_lanes, "the instruction needs all 32 lanes, but some have exited",
          Status::illegal_instruction);
  return converge(lanes);
}

Mask Warp::where(Predicate predicate) const {
  const Word* values = (*this)[predicate.row];
  Mask lanes = 0;
#pragma GCC unroll 32
  for (unsigned lane = 0; lane < warp_size; ++lane) lanes |= static_cast<Mask>(values[lane] & 1) << lane;
  return predicate.negated ? ~lanes : lanes;
}

Word Warp::uniform(Row row, Mask lanes, Type type) const {
  const Word* values = (*this)[row];
  const Word first = values[std::countr_zero(lanes)];
  Word differences = 0;
  for (; lanes != 0; lanes &= lanes - 1) differences |= values[std::countr_zero(lanes)] ^ first;
  require((differences & type.mask()) == 0, "the lanes disagree on an operand", Status::illegal_instruction);
  return first & type.mask();
}

void Warp::release(Mask lanes, Clock& clock) {
  join(clock, known);
  for (; lanes != 0; lanes &= lanes - 1) clock[thread(std::countr_zero(lanes))] = time;
  known[agent_] = ++time;
}

std::string Warp::describe_wait() const {
  std::string text;
  for (const Path& path : paths_) {
    // A path that polls has already passed its failed try_wait.
    const bool polls = path.pc > 0 && code_[path.pc - 1].text.find("_wait") != std::string::npos;
    const Instruction& instruction = code_[path.pc - polls];
    text += fmt::format("\n  thread {} and {} more of its warp wait at PTX line {} `{:.160}`",
                        thread(std::countr_zero(path.lanes)), std::popcount(path.lanes) - 1, instruction.line,
                        instruction.text);
  }
  return text;
}

}  // namespace stand_in
