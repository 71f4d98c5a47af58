#include "primitives/drivers/winograd.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "primitives/drivers/kernel_set.hpp"
#include "primitives/drivers/recorded.hpp"
#include "primitives/drivers/schedule.hpp"
#include "runtime/fail.hpp"
#include "runtime/parallel.hpp"
#include "runtime/run_sums.hpp"
#include "runtime/winograd.hpp"

namespace primjit::detail::winograd {
namespace {

constexpr int64_t f32_bytes = sizeof(float);
constexpr int64_t chunk = chunk_outputs;  // Inputs are transformed so many at a time too.
constexpr int width = panel_outputs;
constexpr int most_size = 6;
enum Slot { tiles_slot, weights_slot, products_slot };

// Where a worker keeps things, in floats. Points lie an odd number of cache lines apart, since a transform
// touches all of them at once.
struct Room {
  Room(const Problem& p, const Split& split)
      : input_row(round_up(p.words(), width)),
        input_point((split.block_tiles * input_row) | width),
        product_point((split.block_tiles * chunk) | width),
        products(inputs + p.points() * input_point),
        partials(products + p.points() * product_point),
        end(partials + 3 * (split.block_tiles + 12) * chunk) {}

  static constexpr int64_t inputs = most_size * most_size * chunk;  // After a tile that is half transformed.
  int64_t input_row;
  int64_t input_point;
  int64_t product_point;
  int64_t products;
  int64_t partials;
  int64_t end;
};

// One of the four passes of the transforms, for a chunk of channels.
struct Mixer {
  x64::Kernel whole = nullptr;
  x64::Kernel tail = nullptr;
  std::vector<int64_t> tile_bytes = {};  // How far each operand moves for a whole tile of channels.

  void operator()(x64::Run& run, const std::uintptr_t* bases, int64_t channels) const {
    run.row_tiles = 1;
    run.column_tiles = channels / width;
    std::fill_n(run.offsets.begin(), tile_bytes.size(), 0);
    if (run.column_tiles > 0) whole(&run, bases, nullptr);
    if (channels % width == 0) return;
    for (std::size_t v = 0; v < tile_bytes.size(); ++v) run.offsets[v] = run.column_tiles * tile_bytes[v];
    run.column_tiles = 1;
    tail(&run, bases, nullptr);
  }
};

x64::Operand in_scratch(int64_t row_stride, int64_t layer_stride) {
  return {f32, {row_stride}, {1}, layer_stride};
}

class WinogradDriver final : public Driver {
 public:
  WinogradDriver(std::shared_ptr<const Problem> problem, const Split& split, const Target& target)
      : problem_(std::move(problem)),
        p_(*problem_),
        split_(split),
        room_(p_, split),
        target_{target.isa, 1, target.deterministic, false},
        size_(p_.tile + 2),
        inputs_(p_.nest.extent(p_.input)),
        outputs_(p_.nest.extent(p_.output)) {
    for (std::size_t side = 0; side < 2; ++side) {
      // Only tiles near an end differ.
      const int64_t tiles = p_.sides[side].tiles;
      for (int64_t tile = 0; tile < tiles; tile = tile == 2 ? std::max<int64_t>(3, tiles - 3) : tile + 1)
        add_mixers(side, tile);
    }
    for (const int64_t block : {int64_t{0}, split.blocks - 1}) {
      for (int64_t first = 0; first < outputs_;) {
        const Piece piece = piece_at(block, first);
        if (auto& product = products_[piece]; !product) product = product_of(piece);
        first += piece.outputs;
      }
    }
  }

  void run(const Frame& frame) const override {
    parallel_for(frame.executor, split_.threads, split_.blocks * split_.groups,
                 [&](int64_t task, int worker) {
                   run_task(frame.slots, reinterpret_cast<float*>(frame.scratch) + worker * room_.end,
                            task % split_.blocks, task / split_.blocks);
                 });
  }

  std::size_t bytes() const override {
    std::size_t sum = sizeof *this + code_.bytes();
    for (const auto& [piece, product] : products_) sum += product->bytes();
    return sum;
  }

  std::vector<int64_t> task_sizes() const override {
    std::vector<int64_t> sizes;
    const int64_t group = split_.group_outputs;
    for (int64_t first = 0; first < outputs_; first += group) {
      for (int64_t block = 0; block < split_.blocks; ++block)
        sizes.push_back(std::min(group, outputs_ - first) * tiles_in(block));
    }
    return sizes;
  }

 private:
  struct Place {
    int64_t image;
    std::array<int64_t, 2> tile;
  };

  // One product: a block's tiles by the outputs that lie in both one group and one chunk.
  struct Piece {
    int64_t tiles;
    int64_t outputs;
    int64_t chunk_panels;  // In the whole chunk, which sets the stride between the weights' points.

    auto operator<=>(const Piece&) const = default;
  };

  static std::uintptr_t address(const float* at) { return reinterpret_cast<std::uintptr_t>(at); }

  int64_t tiles_in(int64_t block) const {
    return std::min(split_.block_tiles, p_.tiles() - block * split_.block_tiles);
  }
  Piece piece_at(int64_t block, int64_t first) const {
    const int64_t chunk_start = first - first % chunk;
    const int64_t chunk_end = std::min(chunk_start + chunk, outputs_);
    const int64_t group_end = first - first % split_.group_outputs + split_.group_outputs;
    return {tiles_in(block), std::min(group_end, chunk_end) - first,
            ceil_div(chunk_end - chunk_start, width)};
  }
  Place place_of(int64_t tile) const {
    const int64_t line = tile / p_.sides[1].tiles;
    return {line / p_.sides[0].tiles, {line % p_.sides[0].tiles, tile % p_.sides[1].tiles}};
  }
  // Which of a tile's inputs along a side lie inside src, and how many of its results inside dst.
  Range inputs_of(std::size_t side, int64_t tile) const {
    const int64_t start = tile * p_.tile - p_.sides[side].padding;
    const int64_t first = std::max<int64_t>(-start, 0);
    return {first, std::min<int64_t>(p_.sides[side].inputs - start, size_) - first};
  }
  int results_of(std::size_t side, int64_t tile) const {
    return static_cast<int>(std::min<int64_t>(p_.sides[side].outputs - tile * p_.tile, p_.tile));
  }

  Mixer mixer(x64::MixSpec spec, const Matrix& matrix, Range terms, int64_t channels) {
    spec.terms = size_;
    for (int row = 0; row < spec.tile.rows; ++row) {
      for (int k = 0; k < size_; ++k)
        spec.factors.push_back(
            k >= terms.first && k < terms.first + terms.count ? static_cast<float>(matrix[row][k]) : 0);
    }
    Mixer result;
    for (const x64::Operand& operand : spec.tile.operands)
      result.tile_bytes.push_back(operand.bytes_of(operand.columns.at(width)));
    if (channels >= width) result.whole = code_.get(spec);
    spec.tile.columns = static_cast<int>(channels % width);
    if (spec.tile.columns > 0) result.tail = code_.get(spec);
    return result;
  }

  // A half transformed tile is rows x columns x channels. Side 0 goes first, both ways.
  void add_mixers(std::size_t side, int64_t tile) {
    const int64_t line = most_size * chunk;
    const auto plain = [&](int rows, x64::Operand to, x64::Operand from) {
      return x64::TileSpec{
          target_.isa, rows, width, {std::move(to), std::move(from)}, flatten(Expr(Op::reduced, f32, {}))};
    };
    const Range terms = inputs_of(side, tile);
    if (Mixer& into = input_mixers_[side][terms.first][terms.count]; into.tile_bytes.empty()) {
      const View& src = p_.nest.views[1];
      const x64::Operand given{src.type, src.steps[p_.sides[0].tap], src.steps[p_.input],
                               src.steps[p_.sides[1].tap].stride};
      x64::MixSpec spec{plain(size_, in_scratch(line, chunk), given)};
      if (side == 1) {
        const int64_t point = room_.input_point * p_.terms();
        spec.tile = plain(size_, in_scratch(point, size_ * point), in_scratch(chunk, line));
        spec.tile.operands[0].type = p_.multiplier.left;
      } else if (p_.zero_point != 0) {
        const View& zero_point = p_.nest.views[p_.zero_point];
        x64::Operand& operand = spec.tile.operands.emplace_back();
        operand.type = zero_point.type;
        operand.columns = zero_point.steps[p_.input];
        spec.zero_point = 2;
      }
      into = mixer(std::move(spec), input_transform(p_.tile), terms, inputs_);
    }
    const int results = results_of(side, tile);
    if (Mixer& into = output_mixers_[side][results]; into.tile_bytes.empty()) {
      x64::TileSpec spec = plain(results, in_scratch(line, chunk),
                                 in_scratch(size_ * room_.product_point, room_.product_point));
      if (side == 1) {
        spec = p_.nest.tile(target_.isa, p_.sides[1].position, results, p_.output, width);
        for (std::size_t v = 0; v < spec.operands.size(); ++v)
          spec.operands[v].layer_stride = p_.nest.views[v].steps[p_.sides[0].position].stride;
        spec.operands[1] = in_scratch(chunk, line);
        spec.operands[2] = {};
        if (p_.zero_point != 0) spec.operands[p_.zero_point] = {};
      }
      const bool bits = p_.multiplier.is_integer();
      into = mixer({.tile = std::move(spec), .takes_bits = bits, .gives_bits = bits && side == 0},
                   output_transform(p_.tile), {0, size_}, outputs_);
    }
  }

  std::unique_ptr<const Driver> product_of(const Piece& piece) const {
    const auto [tiles, outputs, chunk_panels] = piece;
    const int terms = p_.terms();
    const int64_t depth = p_.words() * terms;
    const int64_t panel = depth * width;
    const DataType type = p_.multiplier.left;
    const Layout in_panels{
        Format::strided, {chunk_panels * panel, width * terms, panel}, {2, 1}, {width, terms}};
    const Plan plan{{{{},
                      MemoryDesc::strided({p_.points(), tiles, depth}, type,
                                          {room_.input_point * terms, room_.input_row * terms, 1})},
                     {Arg::weights, MemoryDesc::from_layout({p_.points(), depth, outputs}, type, in_panels)},
                     {{},
                      MemoryDesc::strided({p_.points(), tiles, outputs}, terms > 1 ? s32 : f32,
                                          {room_.product_point, chunk, 1})}}};
    Stage stage;
    const std::vector<Index> at = stage.parallel({p_.points(), tiles, outputs});
    const Index k = stage.reduction(depth);
    const Expr left = plan.load(stage, {tiles_slot, {at[0], at[1], k}});
    const Expr sum = stage.sum(left * plan.load(stage, {weights_slot, {at[0], k, at[2]}}));
    stage.stores.push_back({{products_slot, at}, sum});
    const auto product =
        std::make_shared<const Product>(stage_product(plan, stage, Form::direct, p_.multiplier).product);
    std::vector<Schedule> schedules = schedules_for(*product, target_);
    std::erase_if(schedules, [&](const Schedule& each) {
      return each.worker_bytes() > (room_.end - room_.partials) * f32_bytes;
    });
    if (schedules.empty())
      fail(Status::runtime_error, "convolution: no kernel takes a block of {} tiles", tiles);
    return build_contraction(product, std::ranges::min(schedules, {}, &Schedule::cycles));
  }

  void transform_inputs(void* const* slots, float* scratch, const Place& place, float* to) const {
    const View& src = p_.nest.views[1];
    const View& zero_point = p_.nest.views[p_.zero_point];
    const Range rows = inputs_of(0, place.tile[0]);
    const Range columns = inputs_of(1, place.tile[1]);
    const std::uintptr_t corner = src.origin(slots) + src.bytes_at(p_.image, place.image) +
                                  src.bytes_at(p_.sides[0].position, place.tile[0] * p_.tile) +
                                  src.bytes_at(p_.sides[1].position, place.tile[1] * p_.tile) +
                                  src.bytes_at(p_.sides[1].tap, columns.first);
    x64::Run run;
    for (int64_t first = 0; first < inputs_; first += chunk) {
      const int64_t count = std::min(chunk, inputs_ - first);
      run.layers = columns.count;
      const std::array down{address(scratch + columns.first * chunk), corner + src.bytes_at(p_.input, first),
                            zero_point.origin(slots) + zero_point.bytes_at(p_.input, first)};
      input_mixers_[0][rows.first][rows.count](run, down.data(), count);
      run.layers = size_;
      const std::array across{address(to + first / p_.terms()), address(scratch)};
      input_mixers_[1][columns.first][columns.count](run, across.data(), count);
    }
  }

  void transform_products(const Addresses& origins, float* scratch, const Place& place, const float* from,
                          int64_t count) const {
    const int rows = results_of(0, place.tile[0]);
    x64::Run run;
    run.layers = size_;
    const std::array down{address(scratch), address(from)};
    output_mixers_[0][rows](run, down.data(), count);
    Addresses bases;
    for (std::size_t v = 0; v < p_.nest.views.size(); ++v) {
      const View& view = p_.nest.views[v];
      bases[v] = origins[v] + view.bytes_at(p_.image, place.image) +
                 view.bytes_at(p_.sides[0].position, place.tile[0] * p_.tile) +
                 view.bytes_at(p_.sides[1].position, place.tile[1] * p_.tile);
    }
    bases[1] = address(scratch);
    run.layers = rows;
    output_mixers_[1][results_of(1, place.tile[1])](run, bases.data(), count);
  }

  void run_task(void* const* slots, float* scratch, int64_t block, int64_t group) const {
    const int64_t first_tile = block * split_.block_tiles;
    const int64_t tiles = tiles_in(block);
    for (int64_t t = 0; t < tiles; ++t)
      transform_inputs(slots, scratch, place_of(first_tile + t),
                       scratch + Room::inputs + t * room_.input_row);

    std::array<void*, max_slots> own;
    own[tiles_slot] = scratch + Room::inputs;
    own[products_slot] = scratch + room_.products;
    const int64_t end = std::min((group + 1) * split_.group_outputs, outputs_);
    for (int64_t first = group * split_.group_outputs; first < end;) {
      const Piece piece = piece_at(block, first);
      own[weights_slot] = static_cast<std::byte*>(slots[p_.nest.views[2].slot]) +
                          (first / chunk * chunk * p_.points() + first % chunk) * p_.words() * f32_bytes;
      products_.at(piece)->run({own.data(), reinterpret_cast<std::byte*>(scratch + room_.partials)});
      Addresses origins;
      for (std::size_t v = 0; v < p_.nest.views.size(); ++v)
        origins[v] = p_.nest.views[v].origin(slots) + p_.nest.views[v].bytes_at(p_.output, first);
      for (int64_t t = 0; t < tiles; ++t) {
        transform_products(origins, scratch, place_of(first_tile + t), scratch + room_.products + t * chunk,
                           piece.outputs);
      }
      first += piece.outputs;
    }
  }

  std::shared_ptr<const Problem> problem_;
  const Problem& p_;
  Split split_;
  Room room_;
  Target target_;
  int size_;
  int64_t inputs_;
  int64_t outputs_;
  KernelSet code_;
  Mixer input_mixers_[2][3][most_size + 1];  // By side, and the first and the number of the inputs.
  Mixer output_mixers_[2][most_size - 1];    // By side, and the number of the results.
  std::map<Piece, std::unique_ptr<const Driver>> products_;
};

}  // namespace

std::int64_t worker_bytes(const Problem& problem, const Split& split) {
  return Room(problem, split).end * f32_bytes;
}

std::unique_ptr<const Driver> build(std::shared_ptr<const Problem> problem, const Split& split,
                                    const Target& target) {
  return std::make_unique<const WinogradDriver>(std::move(problem), split, target);
}

}  // namespace primjit::detail::winograd
