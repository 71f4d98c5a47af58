// Runs a Schedule on the contract generator's kernels.

#include <algorithm>
#include <array>

#include "primitives/drivers/contraction_code.hpp"
#include "primitives/drivers/recorded.hpp"
#include "runtime/parallel.hpp"

namespace primjit::detail {
namespace {

// A run of tiles of one height.
struct Strip {
  const KernelPair* kernels;
  int64_t rows;
  x64::Run run;
};

class ContractionDriver final : public Driver {
 public:
  ContractionDriver(std::shared_ptr<const Product> product, const Schedule& schedule)
      : product_(std::move(product)),
        p_(*product_),
        s_(schedule),
        depth_(p_.nest.extent(p_.depth)),
        code_(p_, s_),
        right_(code_.right()) {
    for (std::size_t v = 0; v < p_.nest.views.size(); ++v) {
      const auto moves = [&](int axis) { return view(v).steps[axis].moves(); };
      if (std::ranges::any_of(p_.rows, moves) || std::ranges::any_of(p_.taps, moves)) placed_.push_back(v);
    }
  }

  int64_t tasks() const { return s_.tasks; }

  void run(const Frame& frame) const override {
    parallel_for(frame.executor, s_.threads, tasks(), [&](int64_t task, int worker) {
      run_task(frame.slots, frame.scratch + worker * s_.worker_bytes(), task,
               [](x64::Kernel kernel, const x64::Run& run, const Addresses& bases, const x64::Pass& pass) {
                 kernel(&run, bases.data(), &pass);
               });
    });
  }

  std::size_t bytes() const override { return sizeof *this + code_.bytes(); }

  std::vector<int64_t> task_sizes() const override {
    std::vector<int64_t> sizes;
    for (int64_t task = 0; task < tasks(); ++task) {
      const Box box = s_.block(p_, task_at(task).row_block, 0);
      sizes.push_back(task_at(task).columns.count);
      for (std::size_t i = 0; i < p_.rows.size(); ++i) sizes.back() *= box.rows[i].count;
    }
    return sizes;
  }

  // Hands each of a task's kernel calls to `call`.
  template <class Call>
  void run_task(void* const* slots, std::byte* scratch, int64_t task, const Call& call) const {
    const auto [point, row_block, columns] = task_at(task);

    Addresses starts;
    for (std::size_t v = 0; v < p_.nest.views.size(); ++v) starts[v] = p_.nest.views[v].origin(slots);
    add_point(p_.nest, p_.batch, point, starts.data());

    Addresses origins;
    int64_t used = 0;  // Bytes of partial sums.
    for (int64_t index = 0; index < s_.passes; ++index) {
      const int64_t first_term = index / s_.tap_passes * s_.depth_block;
      const Range depth{first_term, std::min(s_.depth_block, depth_ - first_term)};
      const Box block = s_.block(p_, row_block, index % s_.tap_passes);
      if (index % s_.tap_passes == 0) {
        for (std::size_t v = 0; v < p_.nest.views.size(); ++v)
          origins[v] = starts[v] + (depth.first == 0 ? 0 : p_.nest.views[v].bytes_at(p_.depth, depth.first));
        if (s_.packs_right) origins[Product::right] = code_.pack(origins, depth, columns, scratch);
      }
      x64::Pass pass{.steps = p_.whole_steps(depth.count, s_.step(), depth.first + depth.count == depth_),
                     .partials = scratch + s_.packed_bytes,
                     .first = index == 0,
                     .last = index + 1 == s_.passes,
                     .starts_depth = depth.first == 0,
                     .remainder = depth.first + depth.count == depth_};
      if (s_.total_bytes > 0 && index > 0) pass.first = fold(index, pass.partials, used);
      for_each_chunk(block,
                     [&](std::span<const Strip> chunk) { run_chunk(chunk, columns, origins, pass, call); });
      used = pass.partials - (scratch + s_.packed_bytes);
    }
  }

 private:
  static constexpr std::size_t max_strips = 32;

  struct Task {
    int64_t point;  // Of the batch.
    int64_t row_block;
    Range columns;
  };
  Task task_at(int64_t task) const {
    const int64_t inner = s_.columns_outer ? s_.row_blocks : s_.column_blocks;
    const int64_t outer = s_.columns_outer ? s_.column_blocks : s_.row_blocks;
    return {task / inner / outer, s_.columns_outer ? task % inner : task / inner % outer,
            s_.columns_of(p_, s_.columns_outer ? task / inner % outer : task % inner)};
  }

  const View& view(std::size_t v) const { return v == Product::right ? right_ : p_.nest.views[v]; }

  // Before pass `index`, moves the partial sums into the totals if it is time to, or before the last
  // pass moves the totals back. Returns whether the partial sums start from zero again.
  bool fold(int64_t index, std::byte* partials, int64_t bytes) const {
    const bool last = index + 1 == s_.passes;
    if (!last && index % Schedule::passes_per_fold != 0) return false;
    const std::span sums(reinterpret_cast<float*>(partials), bytes / sizeof(float));
    auto* total = reinterpret_cast<double*>(partials + s_.partial_bytes);
    for (float& sum : sums) {
      *total = (index > Schedule::passes_per_fold ? *total : 0) + sum;
      sum = static_cast<float>(*total++);
    }
    return !last;
  }

  void place(x64::Run& run, const Box& box, const std::array<int64_t, max_rank>& position) const {
    bool empty = false;
    for (std::size_t t = 0; t < p_.taps.size(); ++t) {
      run.tap_counts[t] = box.taps[t].count;
      empty |= box.taps[t].count == 0;
    }
    if (empty) run.tap_counts[0] = 0;
    std::fill_n(run.offsets.begin(), p_.nest.views.size(), 0);
    for (const std::size_t v : placed_) {
      const View& each = view(v);
      int64_t offset = 0;
      for (std::size_t i = 0; i < p_.rows.size(); ++i) offset += each.steps[p_.rows[i]].at(position[i]);
      for (std::size_t t = 0; t < p_.taps.size(); ++t) offset += each.steps[p_.taps[t]].at(box.taps[t].first);
      run.offsets[v] = each.bytes_of(offset);
    }
  }

  // Calls visit(strips) for each chunk of a block's rows, in the same order every time.
  template <class Visit> void for_each_chunk(const Box& block, const Visit& visit) const {
    std::array<Strip, max_strips> strips;
    std::size_t count = 0;
    int64_t rows = 0;
    int64_t rows_left = 1;
    for (std::size_t i = 0; i < p_.rows.size(); ++i) rows_left *= block.rows[i].count;
    const int64_t chunk_rows = even_size(rows_left, s_.chunk_rows);

    for_each_box(p_, block, [&](const Box& box) {
      const Cut cut = cut_box(p_, box, s_.tile_rows);
      std::array<int64_t, max_rank> position;
      for (std::size_t i = 0; i < p_.rows.size(); ++i) position[i] = box.rows[i].first;
      const std::size_t along = cut.shape.along;
      const auto add_tiles = [&](const TileShape& shape, int64_t tiles) {
        while (tiles > 0) {
          Strip& strip = strips[count++];
          strip.kernels = &code_.kernels(shape);
          const int64_t even =
              std::max<int64_t>(p_.nest.even_run(p_.rows[along], position[along], shape.height), 1);
          strip.run.row_tiles = std::min({tiles, even, ceil_div(chunk_rows - rows, shape.rows())});
          strip.rows = strip.run.row_tiles * shape.rows();
          place(strip.run, box, position);
          position[along] += strip.run.row_tiles * shape.height;
          tiles -= strip.run.row_tiles;
          rows += strip.rows;
          rows_left -= strip.rows;
          if (rows < chunk_rows && count < max_strips && rows_left > 0) continue;
          visit(std::span(strips).first(count));
          count = rows = 0;
        }
      };
      do {
        position[along] = box.rows[along].first;
        add_tiles(cut.shape, cut.tall);
        add_tiles(cut.rest_shape(), cut.rest);
      } while (next_line(box, cut.shape, position));
    });
  }

  // Moves to the box's next point on the axes that the tiles do not lie along.
  bool next_line(const Box& box, const TileShape& shape, std::array<int64_t, max_rank>& position) const {
    for (std::size_t i = p_.rows.size(); i-- > 0;) {
      if (i == shape.along || i == shape.inner) continue;
      if (++position[i] < box.rows[i].first + box.rows[i].count) return true;
      position[i] = box.rows[i].first;
    }
    return false;
  }

  template <class Call>
  void run_chunk(std::span<const Strip> chunk, Range columns, const Addresses& origins, x64::Pass& pass,
                 const Call& call) const {
    const int64_t end = columns.first + columns.count;
    const int64_t term_bytes = right_.bytes_of(right_.steps[p_.depth].innermost_stride());
    Addresses bases;
    for (int64_t column = columns.first; column < end; column += s_.tile_columns) {
      const int64_t width = std::min<int64_t>(s_.tile_columns, end - column);
      for (std::size_t v = 0; v < p_.nest.views.size(); ++v)
        bases[v] = origins[v] + view(v).bytes_at(p_.column, column);
      int64_t ahead = s_.prefetch_bytes;
      if (s_.prefetch_period > 0 && ahead == 0) ahead = next_panel(column, columns, pass);
      int64_t tiles = 0;
      for (const Strip& strip : chunk) {
        pass.prefetch = ahead + (tiles & (s_.prefetch_period - 1)) * term_bytes;
        call((*strip.kernels)[width < s_.tile_columns], strip.run, bases, pass);
        if (s_.passes > 1) pass.partials += x64::partial_bytes(s_.isa, strip.rows, width);
        tiles += strip.run.row_tiles;
      }
    }
  }

  // How far the panel that is needed next lies from the one at `column`.
  int64_t next_panel(int64_t column, Range columns, const x64::Pass& pass) const {
    const int64_t here = right_.bytes_at(p_.column, column);
    const bool wraps = column + s_.tile_columns >= columns.first + columns.count;
    if (wraps && !pass.remainder) {
      return right_.bytes_at(p_.column, columns.first) + right_.bytes_at(p_.depth, s_.depth_block) - here;
    }
    const int64_t back =
        wraps ? right_.bytes_at(p_.depth, (s_.passes / s_.tap_passes - 1) * s_.depth_block) : 0;
    return right_.bytes_at(p_.column, column + s_.tile_columns) - back - here;
  }

  std::shared_ptr<const Product> product_;
  const Product& p_;
  Schedule s_;
  int64_t depth_;
  ContractionCode code_;
  const View& right_;
  std::vector<std::size_t> placed_;  // The views that move with the rows or the taps.
};

}  // namespace

std::unique_ptr<const Driver> build_contraction(std::shared_ptr<const Product> product,
                                                const Schedule& schedule) {
  const Product& p = *product;
  auto loops = std::make_unique<const ContractionDriver>(std::move(product), schedule);
  const double tiles =
      static_cast<double>(p.points(p.batch) * ceil_div(p.points(p.rows), schedule.tile_rows)) *
      static_cast<double>(ceil_div(p.nest.extent(p.column), schedule.tile_columns));
  if (schedule.threads > 1 || schedule.passes > 1 || schedule.packs_right || tiles > 48) return loops;
  Recording recording(p.nest);
  for (int64_t task = 0; task < loops->tasks(); ++task) {
    loops->run_task(Recording::null_slots(), nullptr, task,
                    [&](x64::Kernel kernel, const x64::Run& run, const Addresses& bases, const x64::Pass&) {
                      recording.add(kernel, run, bases);
                    });
  }
  return std::move(recording).driver(std::move(loops));
}

}  // namespace primjit::detail
