// How fused attention is cut into blocks and tasks, and what that costs.

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "jit/x64/kernel.hpp"
#include "primitives/drivers/attention.hpp"
#include "primitives/drivers/machine.hpp"
#include "runtime/cpu.hpp"

namespace primjit::detail {
namespace {

constexpr int64_t most_rows = 128;
constexpr int64_t usual_keys = 256;  // In a block, whose scores then stay in the second-level cache.
// A few rows take more keys, for longer streams, within the first level.
constexpr int64_t few_scores = 8192;
constexpr int64_t most_keys = 2048;
constexpr int64_t row_gap = 32;        // Keeps the rows of scores in different sets of the cache.
constexpr double softmax_cycles = 12;  // For a vector of scores.
constexpr int nominal_threads = 16;  // What the keys are split for, where that may not depend on the threads.

}  // namespace

attention::Blocking::Blocking(const AttentionForm& form, const Target& target) {
  const Attention& op = form.op;
  const int64_t group = form.leading == 0 ? 1 : form.group(form.leading - 1);
  // With few queries, heads that share their keys also share a block.
  heads = std::clamp<int64_t>(most_rows / form.queries, 1, group);
  while (group % heads != 0) --heads;
  queries = std::min(form.queries, most_rows);
  query_blocks = ceil_div(form.queries, queries);
  row_blocks = op.dst.element_count() / form.value_size / form.queries / heads * query_blocks;

  const int64_t rows = heads * padded(queries);
  keys = static_cast<int64_t>(
      std::bit_floor<std::uint64_t>(rows > 8 ? usual_keys : std::min(few_scores / rows, most_keys)));
  const DotProducts dots = dot_products_of(target.isa);
  const bool pairs = dots.bf16 && !dots.bf16_is_slow && rows >= 16;
  frames = {target.isa,
            target.deterministic,
            rows,
            form.key_size,
            form.value_size,
            keys + row_gap,
            pairs && op.src.type() == bf16 && op.keys.type() == bf16 ? bf16 : f32,
            pairs && op.values.type() == bf16 ? bf16 : f32};

  const auto seen =
      static_cast<double>(std::clamp<int64_t>(form.ahead + (form.queries + queries) / 2, 1, form.keys));
  const auto size = static_cast<double>(form.key_size + form.value_size);
  const double products_per_cycle =
      0.9 * machine::multiply_adds_per_cycle(target.isa) * (frames.weight_type == bf16 ? 2 : 1);
  const double per_vector = size / products_per_cycle + softmax_cycles;
  const double key_bytes = size * bits_of(op.keys.type()) / 8;
  const Cost per_key = std::max(
      machine::arithmetic(static_cast<double>(rows) * per_vector / x64::lanes_of(target.isa)),
      machine::traffic(key_bytes, static_cast<double>(op.keys.size_bytes() + op.values.size_bytes())));
  work = (per_key * seen + machine::cost(Limit::overhead, 8 * machine::call_cycles)) *
         static_cast<double>(row_blocks);
  const double cycles = machine::cycles_of(work);
  threads = machine::threads_for(cycles, target.threads);

  // Too few blocks of queries leave the threads to share the keys.
  const int sharing = target.deterministic ? machine::threads_for(cycles, nominal_threads) : threads;
  const int64_t wanted = row_blocks % sharing == 0 ? 1 : ceil_div(4 * sharing, row_blocks);
  stretch = round_up(ceil_div(form.keys, wanted), keys);
  stretches = ceil_div(form.keys, stretch);
  threads = static_cast<int>(std::min<int64_t>(threads, row_blocks * stretches));
  longest = std::min(keys, form.keys);
}

Step fused_attention(const AttentionForm& form, const Target& target) {
  const attention::Blocking blocking(form, target);
  Step step{
      .name = fmt::format("x64:fused:{}{}", to_string(target.isa), blocking.stretches > 1 ? ":split" : ""),
      .cost = machine::on_threads(blocking.work, blocking.threads),
      .scratch_bytes = blocking.shared_bytes() + blocking.threads * blocking.worker_bytes(),
      .build = [shared = std::make_shared<const AttentionForm>(form),
                blocking] { return attention::build(shared, blocking); },
      .threads = blocking.threads};
  if (target.explains) {
    step.tiling = {fmt::format(
        "online softmax: {} blocks of {} x {} heads and queries, against {} keys at a time, {} in a task",
        blocking.row_blocks, blocking.heads, blocking.queries, blocking.longest,
        std::min(blocking.stretch, form.keys))};
  }
  return step;
}

}  // namespace primjit::detail
