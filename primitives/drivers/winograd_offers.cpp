// Which convolutions Winograd's algorithm takes, how it shares them out, and what that costs.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "primitives/drivers/decoding.hpp"
#include "primitives/drivers/machine.hpp"
#include "primitives/drivers/winograd.hpp"
#include "primitives/drivers/words.hpp"
#include "primitives/operands.hpp"
#include "runtime/arithmetic.hpp"
#include "runtime/layout.hpp"
#include "runtime/run_sums.hpp"
#include "runtime/winograd.hpp"

namespace primjit::detail::winograd {
namespace {

constexpr int64_t least_channels = 8;
constexpr int64_t most_channels = 1 << 14;

std::string obstacle_of(const Convolution& op, bool chooses_weights) {
  const Dims& dims = op.weights.dims();
  if (op.algorithm != ConvolutionAlgorithm::automatic) return "the algorithm is direct";
  if (op.direction != Direction::forward && op.direction != Direction::forward_training)
    return "has no backward pass";
  const Dims kernel = std::span(dims).last(op.strides.size());
  if (kernel != Dims{3, 3}) return fmt::format("needs a kernel of 3x3, got {}", to_string(kernel));
  if (op.strides != Dims{1, 1}) return fmt::format("needs stride 1, got {}", to_string(op.strides));
  if (op.dilation != Dims{1, 1}) return fmt::format("needs dilation 1, got {}", to_string(op.dilation));
  if (dims.size() == 5 && dims[0] > 1) return fmt::format("needs one group, got {}", dims[0]);
  const auto is_usual = [](int64_t padding) { return padding >= 0 && padding <= 2; };
  if (!std::ranges::all_of(op.padding, is_usual) || !std::ranges::all_of(op.padding_end, is_usual))
    return "needs a padding of 0 to 2";
  const auto [fewer, more] = std::minmax({op.src.dims()[1], op.dst.dims()[1]});
  if (fewer < least_channels || more > most_channels)
    return fmt::format("needs {} to {} channels on both sides", least_channels, most_channels);
  if (op.src.element_count() == 0 || op.dst.element_count() == 0) return "a tensor has no elements";
  if (!chooses_weights && tile_of(op.weights) == 0) return "needs the layout any for the weights";
  if (!can_carry(op.weights) || (op.weights.type() == s8 && has_infinity(op.src.type())))
    return "needs weights of f32, f16 or bf16, or bytes by weights of s8";
  return {};
}

std::string factor_obstacle(const Plan& plan, const Stage& stage, bool bytes) {
  const Factor src(stage, 0);
  if (!Factor(stage, 1).is_plain() || src.scale != Factor::none || (!bytes && !src.is_plain()))
    return "takes no scales along the sum, and no zero point but that of bytes by bytes in src";
  if (!bytes) return {};
  if (!src.is_plain()) {
    const Dims& dims = plan.tensors[stage.loads[src.zero_point].tensor].desc.dims();
    if (dims[0] * dims[2] * dims[3] > 1) return "needs a zero point that varies at most with the channel";
  }
  // The sums of the transformed bytes wrap, which does no harm if the results fit.
  const int64_t most = INT32_MAX / (9 * greatest_byte(stage, 0) * 128 * whole_factor);
  if (const double inputs = stage.points(true) / 9; inputs > static_cast<double>(most))
    return fmt::format("needs at most {} input channels for its sums to fit 32 bits, got {}", most, inputs);
  return stage.stores[0].value->type == f32 ? ""
                                            : "needs an epilogue in f32, which rules out a dst of s32 or f64";
}

std::string obstacle_of(const Plan& plan, const Stage& stage, Isa isa) {
  const auto separable = [&](const Access& access) { return is_separable(plan, stage, access); };
  if (!std::ranges::all_of(stage.loads, separable) || !separable(stage.stores[0].access))
    return "an index crosses the blocks of a layout";
  return x64_obstacle(plan, stage, isa);
}

// The axis of an index's last term that is, or is not, summed over.
int axis_in(const Stage& stage, const Index& index, bool reduction) {
  int found = 0;
  for (const Index::Term& term : index.terms)
    found = stage.axes[term.axis].reduction == reduction ? term.axis : found;
  return found;
}

Problem problem_of(const Convolution& op, const Plan& plan, const Stage& stage, Isa isa) {
  const std::vector<Index>& from = stage.loads[0].indices;
  Problem p{.nest = lower_axis_by_axis(plan, stage),
            .image = axis_in(stage, from[0], false),
            .input = axis_in(stage, from[1], true),
            .output = axis_in(stage, stage.stores[0].access.indices[1], false)};
  const int weights = 1 + stage.factor(1);
  p.nest.swap_views(2, weights);
  if (const int load = Factor(stage, 0).zero_point; load != Factor::none)
    p.zero_point = load == 1 ? weights : 1 + load;
  if (op.weights.type() == s8) {
    p.multiplier = {s16, s16, dot_products_of(isa).bytes};
    p.nest.epilogue = flatten(rebuild(
        p.nest.epilogue, [](const Expr& x) { return x->op == Op::reduced ? x * (1.0 / whole_factor) : x; }));
  }
  for (std::size_t d = 0; d < 2; ++d) {
    p.sides[d] = {axis_in(stage, from[2 + d], false), axis_in(stage, from[2 + d], true), op.padding[d],
                  op.src.dims()[2 + d], op.dst.dims()[2 + d]};
  }
  return p;
}

bool has_even_tiles(const Problem& p) {
  return std::ranges::all_of(p.nest.views, [&](const View& view) {
    const auto divides_a_panel = [&](int axis) { return panel_outputs % view.steps[axis].period() == 0; };
    return !view.has_nibbles() && divides_a_panel(p.input) && divides_a_panel(p.output) &&
           std::ranges::all_of(
               p.sides, [&](const Problem::Side& side) { return view.steps[side.position].blocks.empty(); });
  });
}

Cost cost_of(const Problem& p, const Split& split, Isa isa) {
  const auto real = [](int64_t n) { return static_cast<double>(n); };
  const int64_t inputs = p.nest.extent(p.input);
  const int64_t outputs = std::min(split.group_outputs, p.nest.extent(p.output));
  const double rate = machine::multiply_adds_per_cycle(isa);
  const double input_vectors = real(ceil_div(inputs, x64::lanes_of(isa)));
  const double output_vectors = real(ceil_div(outputs, x64::lanes_of(isa)));
  const double tiles = real(split.block_tiles);
  const double points = real(p.points());
  // A group that starts within a chunk may reach into one more.
  const int64_t latest_start = split.groups > 1 ? chunk_outputs - std::gcd(outputs, chunk_outputs) : 0;
  const int64_t pieces = ceil_div(latest_start + outputs, chunk_outputs);
  const double calls = real(ceil_div(inputs, chunk_outputs) + pieces);
  const double transforms =
      tiles * (points * (7 * input_vectors + 6 * output_vectors) / rate + 2 * machine::call_cycles * calls +
               p.tile * p.tile * output_vectors * machine::program_cycles(p.nest.epilogue));
  // A short run of rows leaves the multiply-adds waiting, for their own results or for the weights.
  const double rows = std::max(tiles, 4.0) + 0.3 * real(ceil_div(split.block_tiles, 6)) + 0.5;
  const double step = p.terms() > 1 && !p.multiplier.has_dot ? 1.4 : 1;
  // AVX-512's best tile is as wide as a chunk. A narrower one loads more for each multiply-add.
  const double missing_vectors =
      isa == Isa::avx512 ? real(pieces * chunk_outputs - outputs) / x64::lanes_of(isa) : 0;
  const Cost products = machine::arithmetic(points * (output_vectors + 0.1 * missing_vectors) * rows *
                                            (step * real(p.words()) + 8) / rate);
  const double bytes = points * real(p.words() * outputs) * sizeof(float);
  const Cost rest = machine::arithmetic(transforms) +
                    machine::traffic(points * tiles * real(p.words() + outputs) * sizeof(float),
                                     real(worker_bytes(p, split)));
  // In a network, the first block finds the weights in no cache. So would the direct sum, whose estimate
  // leaves that out.
  const double direct_bytes = 9 * real(inputs * outputs) * p.nest.views[2].element_bytes();
  const Cost first =
      overlapped(products, machine::cost(Limit::memory, bytes / machine::memory_bytes_per_cycle),
                 0.3 * (1 - direct_bytes / bytes));
  const Cost later = overlapped(products, machine::traffic(bytes, bytes * real(split.groups)), 0.3);
  const double turns = real(ceil_div(split.blocks * split.groups, split.threads));
  const double firsts = std::min(real(ceil_div(split.groups, split.threads)), turns);
  return machine::on_threads((first * firsts + later * (turns - firsts) + rest * turns) * split.threads,
                             split.threads);
}

std::pair<Split, Cost> best_split(const Problem& p, Isa isa, int threads) {
  const int64_t outputs = p.nest.extent(p.output);
  const int64_t chunks = ceil_div(outputs, chunk_outputs);
  std::optional<std::pair<Split, Cost>> best;
  for (int64_t groups = 1; groups <= std::min<int64_t>(chunks, threads); ++groups) {
    if (threads % groups != 0 && groups != chunks) continue;
    for (const int64_t wanted : {6, 12, 18, 24, 36, 48, 72}) {
      Split split{.group_outputs = round_up(ceil_div(outputs, groups), panel_outputs)};
      split.groups = ceil_div(outputs, split.group_outputs);
      split.block_tiles = ceil_div(
          p.tiles(), round_up(ceil_div(p.tiles(), wanted), std::max<int64_t>(threads / split.groups, 1)));
      split.blocks = ceil_div(p.tiles(), split.block_tiles);
      split.threads = static_cast<int>(std::min<int64_t>(threads, split.blocks * split.groups));
      if (const Cost cost = cost_of(p, split, isa); !best || cost < best->second) best = {split, cost};
    }
  }
  return *best;
}

std::shared_ptr<const Definition> with_transformed_weights(Definition definition, int slot, int tile) {
  MemoryDesc& weights = std::get<Convolution>(definition.operation).weights;
  definition.plan.tensors[slot].desc = weights = with_room(weights, tile);
  return std::make_shared<const Definition>(std::move(definition));
}

Step step_for(Problem problem, const Target& target) {
  const Cost alone = best_split(problem, target.isa, 1).second;
  const auto [split, cost] =
      best_split(problem, target.isa, machine::threads_for(machine::cycles_of(alone), target.threads));
  Step step{.cost = cost,
            .rank = (target.deterministic ? alone : cost).seconds(),
            .scratch_bytes = split.threads * worker_bytes(problem, split),
            .threads = split.threads};
  if (target.explains) {
    step.tiling = {
        fmt::format("winograd: {0} tiles of {1} x {1} in blocks of {2}; {3} groups of the outputs",
                    problem.tiles(), problem.tile, split.block_tiles, split.groups),
        fmt::format("  a block is {} products on contract, between two transforms on mix", problem.points())};
  }
  step.build = [shared = std::make_shared<const Problem>(std::move(problem)), split, target] {
    return build(shared, split, target);
  };
  return step;
}

}  // namespace

void offer(const Definition& definition, bool chooses_weights, const Target& target, Offers& offers) {
  const auto& op = std::get<Convolution>(definition.operation);
  const std::string family = fmt::format("x64:winograd:{}", to_string(target.isa));
  const auto decline = [&](std::string reason) { offers.declined.push_back({family, std::move(reason)}); };
  if (std::string reason = obstacle_of(op, chooses_weights); !reason.empty())
    return decline(std::move(reason));

  Plan plan{.tensors = definition.plan.tensors};
  Stage stage = definition.plan.stages[0];
  const bool bytes = op.weights.type() == s8;
  if (std::string reason = factor_obstacle(plan, stage, bytes); !reason.empty())
    return decline(std::move(reason));
  if (bytes) stage = IntegerProduct(plan, stage).stage;
  Offers copies;
  const Layout& given = op.src.layout();
  if (offset_along(given, 1, least_channels - 1) != least_channels - 1 ||
      panel_outputs % block_of(given, 1) != 0 || block_of(given, 2) > 1 || block_of(given, 3) > 1) {
    const int copy = plan.add_tensor({}, dense_desc(op.src.dims(), f32, channels_last(4)));
    offer_sweeps(plan, copy_stage(plan, stage.loads[0].tensor, copy), target, copies);
    if (copies.steps.empty()) return decline(copies.declined[0].reason);
    copies.steps.resize(1);
    stage.loads[0].tensor = copy;
  }
  if (std::string reason = obstacle_of(plan, stage, target.isa); !reason.empty())
    return decline(std::move(reason));
  Problem problem = problem_of(op, plan, stage, target.isa);
  if (!has_even_tiles(problem))
    return decline("takes no blocks along the width or the height, nor of over 16 channels");

  for (const int tile : {4, 2}) {
    if (chooses_weights ? bytes && tile == 4 : tile != tile_of(op.weights)) continue;
    problem.tile = tile;
    for (Problem::Side& side : problem.sides) side.tiles = ceil_div(side.outputs, tile);
    std::vector<Step> steps = copies.steps;
    steps.push_back(step_for(problem, target));
    Step& step = offers.steps.emplace_back(in_sequence(
        fmt::format("{0}:{1}x{1}", family, tile), std::move(steps), plan, definition.plan.tensors.size()));
    if (!bytes) step.rounding = Rounding::elsewhere;
    if (chooses_weights)
      step.definition = with_transformed_weights(definition, stage.loads[stage.factor(1)].tensor, tile);
  }
}

}  // namespace primjit::detail::winograd
