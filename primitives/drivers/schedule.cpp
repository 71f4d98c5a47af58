#include "primitives/drivers/schedule.hpp"

#include <fmt/core.h>

#include <bit>
#include <numeric>

#include "primitives/drivers/estimate.hpp"
#include "primitives/drivers/machine.hpp"

namespace primjit::detail {
namespace {

constexpr int64_t f32_bytes = sizeof(float);
constexpr int64_t very_long_sum = 1 << 15;  // Beyond it, passes are shorter for accuracy's sake.

int64_t power_of_two_above(int64_t x) { return static_cast<int64_t>(std::bit_ceil<std::uint64_t>(x)); }

// `extent` in equal blocks of at most about `limit`, each a multiple of `grain`.
int64_t even_block(int64_t extent, int64_t limit, int64_t grain) {
  return round_up(even_size(extent, std::max(limit, grain)), grain);
}

class Scheduler {
 public:
  Scheduler(const Product& product, const Target& target, int tile_rows, int tile_columns)
      : p_(product),
        target_(target),
        s_{.isa = target.isa,
           .tile_rows = tile_rows,
           .tile_columns = tile_columns,
           .may_chain = !target.deterministic,
           .multiplier = product.multiplier,
           .group = product.group},
        lanes_(x64::lanes_of(target.isa)),
        rows_(p_.points(p_.rows)),
        columns_(p_.nest.extent(p_.column)),
        depth_(p_.nest.extent(p_.depth)),
        taps_(p_.points(p_.taps)),
        batch_(p_.points(p_.batch)),
        l1_(static_cast<int64_t>(cpu_info().l1_bytes)),
        l2_(static_cast<int64_t>(cpu_info().l2_bytes)) {}

  Schedule run() {
    s_.packs_right = should_pack();
    if (s_.packs_right && p_.multiplier.terms() == 1) {
      s_.multiplier = {};
      s_.group = 0;
    }
    block_depth();
    const double kernel_cycles = kernel_cycles_of(p_, s_);
    s_.threads = machine::threads_for(kernel_cycles, target_.threads);
    share_work(kernel_cycles);
    size_scratch();
    choose_prefetch();
    estimate(p_, kernel_cycles, s_);
    return s_;
  }

 private:
  // Packing is for operands that vectors cannot load or that have another type, and for rows so far apart
  // that they would fall into a few cache sets and pages, if enough tiles share the cost.
  bool should_pack() const {
    if (p_.form == Form::dot || depth_ == 0 || p_.multiplier.run_sums != 0 || p_.multiplier.decodes_pairs())
      return false;
    // For a few rows it costs less to decode whole vectors as they are loaded.
    // Widening 16 bits takes one operation, which with AVX2 mostly finds a unit that does not multiply.
    const View& right = p_.nest.views[Product::right];
    const int tiles = right.element_bytes() < 2 ? 4 : s_.isa == Isa::avx2 ? 24 : 8;
    if (right.type != f32 && rows_ > tiles * s_.tile_rows) return true;
    const Steps& along_depth = p_.steps(Product::right, p_.depth);
    if (!p_.right_is_contiguous(lanes_) || along_depth.period() > longest_depth_period ||
        p_.splits_a_tap(Product::right))
      return true;
    const Steps& along_terms = p_.steps(Product::right, p_.term_axis());
    const int64_t row_bytes =
        right.bytes_of(std::abs(right.in_words ? along_terms.stride : along_terms.innermost_stride()));
    const int64_t span = (depth_ > 1 ? depth_ : taps_) * row_bytes;
    return row_bytes > (depth_ > 1 ? 512 : 128) && rows_ >= (span > 2 * l2_ ? 3 : 24) && span > 2 * l1_;
  }

  // None of this may depend on the threads, since it decides how each sum is rounded.
  void block_depth() {
    const int in_place =
        static_cast<int>(std::max(p_.steps(Product::left, p_.depth).period(),
                                  s_.packs_right ? 1 : p_.steps(Product::right, p_.depth).period()));
    // A turn of the loop is long enough to hide its own cost. More would only take longer to generate.
    const double operations = step_operations(p_, s_, s_.tile_rows, p_.vectors_in(s_.tile_columns, s_.isa));
    const int unroll = depth_ >= 128 && operations < 9 ? 8 : s_.tile_rows == 1 && operations > 16 ? 2 : 4;
    s_.unroll = p_.form == Form::dot
                    ? 2 * lanes_
                    : std::max(in_place, p_.nest.views[Product::right].has_nibbles() ? 8 : unroll);
    // With few rows, packing is the main cost, and it streams best from a shallow, wide block.
    const bool shallow = s_.packs_right && p_.steps(Product::right, p_.column).innermost_stride() == 1;
    int64_t terms = shallow ? std::clamp<int64_t>(4 * rows_, 64, 1024) : 1024;
    // A left operand that has a line for each term must keep them in L1 for the next tile of rows.
    if (p_.left_crosses_lines()) terms = std::min(terms, std::max<int64_t>(128, 64 * taps_));
    if (depth_ * taps_ > very_long_sum) terms = std::min<int64_t>(terms, 256);
    if (p_.form == Form::dot) terms *= lanes_ / 2;
    const int64_t grain =
        std::lcm(std::max<int64_t>({s_.unroll, p_.depth_period(), 16}), std::max(p_.group, 1));
    s_.depth_block = depth_ == 0 ? 1 : std::min(depth_, even_block(depth_, terms / taps_, grain));
    // Taps are cut only where the shortest depth block leaves a pass far too long.
    int64_t room = std::max<int64_t>((depth_ * taps_ > very_long_sum ? terms : 2048) / s_.depth_block, 1);
    for (std::size_t t = p_.taps.size(); t-- > 0;) {
      const int64_t extent = p_.nest.extent(p_.taps[t]);
      s_.tap_blocks[t] = even_block(extent, room, 1);
      s_.tap_passes *= ceil_div(extent, s_.tap_blocks[t]);
      room /= s_.tap_blocks[t];
    }
    s_.passes = std::max<int64_t>(ceil_div(depth_, s_.depth_block), 1) * s_.tap_passes;
  }

  // Starts from the largest blocks that the caches like, and cuts the longer side until each thread
  // has a few tasks, so that one which falls behind can be helped.
  void share_work(double cycles) {
    const int64_t column_grain = std::lcm<int64_t>(
        s_.tile_columns, s_.packs_right ? power_of_two_above(p_.nest.period(p_.column)) : 1);
    const int64_t column_bytes = s_.depth_block * taps_ * f32_bytes;
    int64_t column_parts =
        ceil_div(columns_, std::max<int64_t>(l2_ / 2 / column_bytes / column_grain, 1) * column_grain);
    column_parts = std::min<int64_t>(column_parts, 1 << 30);  // columns_of multiplies two such numbers.
    int64_t row_parts = ceil_div(rows_, 1024);
    const int64_t most_column_parts = ceil_div(columns_, column_grain);
    const int64_t most_row_parts = ceil_div(rows_, s_.tile_rows);
    const auto per_thread = static_cast<int64_t>(
        std::clamp<double>(cycles / s_.threads / 100000, 1, p_.left_crosses_lines() ? 4 : 8));
    const int64_t wanted = s_.threads == 1 ? 1 : ceil_div(s_.threads * per_thread, batch_);
    const auto uneven = [&] {
      return row_parts * column_parts * batch_ % s_.threads != 0 && row_parts * column_parts < 2 * wanted;
    };
    while (row_parts * column_parts < wanted || uneven()) {
      // Each further block of rows reads the right operand again, for every tap, and may pack it again.
      const int64_t weight = s_.packs_right ? 32 : std::min<int64_t>(taps_, 4);
      const bool rows_longer = rows_ / row_parts > weight * (columns_ / column_parts);
      // So a few rows stay whole, once every thread has the same number of several tasks.
      const int64_t tasks = row_parts * column_parts * batch_;
      if (!rows_longer && column_parts == most_column_parts && tasks >= 4 * s_.threads &&
          tasks % s_.threads == 0)
        break;
      // With a task for each thread, none can make up for a short last block of columns.
      const int64_t block = round_up(ceil_div(columns_, column_parts + 1), column_grain);
      const bool lopsided = per_thread == 1 && !s_.packs_right && most_row_parts >= 4 * (row_parts + 1) &&
                            9 * block * (column_parts + 1) > 10 * columns_;
      if (row_parts < most_row_parts && (rows_longer || lopsided || column_parts == most_column_parts)) {
        ++row_parts;
      } else if (column_parts < most_column_parts) {
        ++column_parts;
      } else {
        break;
      }
    }
    // A few blocks of two grains among many of one would be the last to end.
    if (2 * most_column_parts < 3 * column_parts) column_parts = most_column_parts;
    s_.column_grain = column_grain;
    s_.column_block = ceil_div(most_column_parts, column_parts) * column_grain;
    s_.column_blocks = column_parts;
    split_rows(ceil_div(rows_, row_parts));
    s_.columns_outer = s_.column_blocks > 1 && columns_ * taps_ > rows_;
    size_chunks();
    s_.tasks = batch_ * s_.row_blocks * s_.column_blocks;
    s_.threads = static_cast<int>(std::min<int64_t>(s_.threads, s_.tasks));
  }

  // A chunk of the left operand stays in L2 while the columns go by. Rows whose distance is a
  // multiple of a large power of two share their cache sets, and so take as much room as that.
  void size_chunks() {
    const int64_t stride =
        p_.nest.views[Product::left].bytes_of(p_.steps(Product::left, p_.rows.back()).stride);
    const int64_t row_bytes = std::max(s_.depth_block * f32_bytes, std::min(stride & -stride, l2_ / 8));
    s_.chunk_rows = std::clamp<int64_t>(l2_ * 3 / 8 / row_bytes / s_.tile_rows, 1, 40) * s_.tile_rows;
  }

  void split_rows(int64_t wanted_rows) {
    int64_t inner = rows_;
    for (s_.split = 0;; ++s_.split) {
      inner /= p_.nest.extent(p_.rows[s_.split]);
      if (inner <= wanted_rows) break;
    }
    const int axis = p_.rows[s_.split];
    const int64_t extent = p_.nest.extent(axis);
    const int64_t wanted = ceil_div(wanted_rows, inner);
    const int64_t even = even_block(extent, wanted, 1);
    const int64_t in_tiles = even_block(extent, wanted, height_along(p_, axis, s_.tile_rows));
    // Whole tiles are not worth a last block that is much shorter than the others.
    const bool tiled =
        p_.nest.period(axis) > 1 || (inner == 1 && (7 * in_tiles <= 8 * even || even <= s_.tile_rows));
    s_.split_block = tiled ? in_tiles : even;
    s_.row_blocks = rows_ / inner / extent * ceil_div(extent, s_.split_block);
    block_rows_ = std::min(s_.split_block, extent) * inner;
  }

  void size_scratch() {
    const int64_t tiles = ceil_div(std::min(s_.column_block, columns_), s_.tile_columns);
    if (s_.packs_right)
      s_.packed_bytes = round_up(tiles * s_.tile_columns * s_.depth_block * taps_ * f32_bytes, cache_line);
    if (s_.passes > 1)
      s_.partial_bytes =
          round_up(tiles * x64::partial_bytes(s_.isa, block_rows_, s_.tile_columns), cache_line);
    if (s_.passes > Schedule::passes_per_fold && !p_.multiplier.is_integer())
      s_.total_bytes = 2 * s_.partial_bytes;
  }

  // While a chunk's tiles work through one panel of the right operand, they fetch the next between them.
  void choose_prefetch() {
    const int64_t tiles = ceil_div(std::min(block_rows_, s_.chunk_rows), s_.tile_rows);
    double right_bytes = static_cast<double>(columns_ * f32_bytes) * static_cast<double>(depth_ * taps_);
    for (const int axis : p_.batch)
      right_bytes *= p_.nest.moves(Product::right, axis) ? static_cast<double>(p_.nest.extent(axis)) : 1;
    if (!s_.packs_right && p_.form != Form::dot && tiles > 1 && right_bytes > static_cast<double>(l2_) / 2) {
      s_.prefetch_period =
          static_cast<int>(std::bit_floor<std::uint64_t>(std::min<int64_t>(tiles, s_.unroll)));
    }
    // A lone tile on one panel is a single stream, which the hardware does not fetch far enough ahead.
    // Narrower weights take too long to decode for that to matter.
    const View& right = p_.nest.views[Product::right];
    if (!s_.packs_right && tiles == 1 && right_bytes > 2 * static_cast<double>(l2_) &&
        right.element_bytes() >= 2 && p_.steps(Product::right, p_.column).period() == s_.tile_columns) {
      s_.prefetch_period = static_cast<int>(f32_bytes / right.bytes_of(1));
      s_.prefetch_bytes = 2048;
    }
    s_.prefetch_result = p_.steps(Product::result, p_.column).innermost_stride() == 1 &&
                         batch_ * rows_ * columns_ * f32_bytes > l2_ / 2;
  }

  const Product& p_;
  const Target& target_;
  Schedule s_;
  int lanes_;
  int64_t rows_;
  int64_t columns_;
  int64_t depth_;
  int64_t taps_;
  int64_t batch_;
  int64_t l1_;
  int64_t l2_;
  int64_t block_rows_ = 1;
};

}  // namespace

Box Schedule::block(const Product& product, int64_t row_block, int64_t tap_pass) const {
  const auto take = [&](int axis, int64_t size, int64_t& index) {
    const int64_t extent = product.nest.extent(axis);
    const int64_t blocks = ceil_div(extent, size);
    const int64_t first = index % blocks * size;
    index /= blocks;
    return Range{first, std::min(size, extent - first)};
  };
  Box box;
  for (std::size_t i = product.rows.size(); i-- > 0;) {
    const int axis = product.rows[i];
    box.rows[i] = take(axis, i > split ? product.nest.extent(axis) : i == split ? split_block : 1, row_block);
  }
  for (std::size_t t = product.taps.size(); t-- > 0;)
    box.taps[t] = take(product.taps[t], tap_blocks[t], tap_pass);
  return box;
}

Range Schedule::columns_of(const Product& product, int64_t block) const {
  const int64_t columns = product.nest.extent(product.column);
  const int64_t grains = ceil_div(columns, column_grain);
  const auto start = [&](int64_t i) {
    return (grains / column_blocks * i + grains % column_blocks * i / column_blocks) * column_grain;
  };
  return {start(block), std::min(start(block + 1), columns) - start(block)};
}

std::array<int64_t, 3> Schedule::column_widths(const Product& product) const {
  const int64_t wider = ceil_div(product.nest.extent(product.column), column_grain) % column_blocks;
  const int64_t first_wider = wider == 0 ? 0 : ceil_div(column_blocks, wider) - 1;
  return {columns_of(product, 0).count, columns_of(product, first_wider).count,
          columns_of(product, column_blocks - 1).count};
}

// Two multiply-add units with a latency of 4 need 8 sums under way.
int Schedule::chains(const Product& product, int rows, int columns) const {
  // A short sum has no use for them.
  if (product.nest.extent(product.depth) * product.points(product.taps) < 16) return 1;
  const int vectors = product.vectors_in(columns, isa);
  int count = 1;
  while (may_chain && count < (product.form == Form::dot ? 2 : 4) && rows * vectors * count < 8 &&
         multiplier.registers(rows, vectors, 2 * count) <= x64::registers_of(isa)) {
    count *= 2;
  }
  return count;
}

std::vector<std::string> describe(const Product& p, const Schedule& s) {
  const int64_t columns = p.nest.extent(p.column);
  const int64_t along_lanes = p.form == Form::dot ? std::max<int64_t>(p.nest.extent(p.depth), 1) : columns;
  const int64_t terms = p.nest.extent(p.depth) * p.points(p.taps);
  const int in_word = s.multiplier.terms();
  return {
      fmt::format("contract: {} x {} sums of {} {}{}, in tiles of {} x {} that fill {}% of the lanes",
                  p.points(p.rows), columns, terms,
                  in_word > 1 ? fmt::format("words of {} terms", in_word) : "terms",
                  p.batch.empty() ? "" : fmt::format(", a batch of {}", p.points(p.batch)), s.tile_rows,
                  s.tile_columns, 100 * along_lanes / round_up(along_lanes, x64::lanes_of(s.isa))),
      fmt::format("  {} x {} blocks; passes over each sum: {}; the operand in the lanes is {}", s.row_blocks,
                  s.column_blocks, s.passes, s.packs_right ? "packed in each call" : "read in place")};
}

std::vector<Schedule> schedules_for(const Product& product, const Target& target) {
  const int64_t columns = product.nest.extent(product.column);
  int64_t most_rows = 1;
  for (const int axis : product.rows) most_rows = std::max(most_rows, product.nest.extent(axis));
  // Tiles are taller than any axis only where those are too short to keep two vectors busy.
  const auto spanned = [&](int height) {
    return product.rows.size() > 1 && most_rows < std::min(height, 6)
               ? cut_box(product, middle_box(product), height).shape.rows()
               : 0;
  };
  const bool dot = product.form == Form::dot;
  const int lanes = dot ? 1 : x64::lanes_of(target.isa);

  std::vector<Schedule> schedules;
  schedules.reserve(4);
  for (const int vectors : {1, 2, 3, 4, 6, 8, 12}) {
    if ((dot && vectors > 4) || (vectors > 6 && most_rows > 2)) break;
    const auto width = static_cast<int>(std::min<int64_t>(vectors * lanes, columns));
    // Past a dozen rows there is no load left to save.
    int height = 12;
    const int used = product.vectors_in(width, target.isa);
    while (height > 0 && product.multiplier.registers(height, used, 1) > x64::registers_of(target.isa))
      --height;
    if (height == 0) break;
    height = std::max(static_cast<int>(std::min<int64_t>(most_rows, height)), spanned(height));
    if (product.rows.size() == 1 && height < most_rows)
      height = height_along(product, product.rows[0], height);
    if (width == columns || product.nest.fits(product.column, width)) {
      schedules.push_back(Scheduler(product, target, height, width).run());
    }
    if (width == columns) break;
  }
  return schedules;
}

}  // namespace primjit::detail
