#include "jit/x64/epilogue.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <utility>

#include "jit/elementary.hpp"
#include "runtime/fail.hpp"

namespace primjit::detail::x64 {

std::vector<Lanes> parts_across(const Operand& operand, const Cell& cell, int rows, int i) {
  std::vector<Lanes> parts;
  for (int lane = i; lane < cell.count; lane += 4) {
    parts.emplace_back(operand.type, operand.rows, cell.row, rows, operand.columns.at(cell.column + lane));
  }
  return parts;
}

Epilogue::Epilogue(Emitter& emitter, const TileSpec& spec, bool walks_grid)
    : e_(emitter), spec_(spec), walks_grid_(walks_grid), program_(expand_elementary(spec.epilogue)) {
  const int size = static_cast<int>(program_.size());
  last_use_.assign(size, size);
  for (int i = 0; i < size; ++i) {
    for (int j = 0; j < operand_count(program_[i].op); ++j) last_use_[program_[i].operands[j]] = i;
    if (program_[i].op == Op::reduced) input_ = i;
  }
  // A value holds its register from its own step, the input from the start, until a step reuses it.
  std::vector<int> change(size + 1);
  for (int i = 0; i < size; ++i) {
    if (program_[i].op == Op::constant) continue;
    ++change[i == input_ ? 0 : i];
    --change[last_use_[i]];
  }
  int live = 0;
  for (const int step : change) peak_ = std::max(peak_, live += step);
  if (peak_ >= e_.register_count())
    fail(Status::unimplemented, "x64: the epilogue needs {} registers", peak_);
  const Operand& result = spec.operands[0];
  if (result.lies_across() && result.type == f32 && spec.rows > 1 && spec.columns > 1) {
    rows_across_ = std::min(4, (e_.register_count() - 1) / peak_);
  }
}

void Epilogue::point_at(const Xbyak::Reg64& to, int operand) {
  const Operand& layout = spec_.operands[operand];
  e_.mov(to, e_.ptr[reg::bases + operand * sizeof(void*)]);
  e_.add(to, e_.ptr[reg::run + offsetof(Run, offsets) + operand * sizeof(std::int64_t)]);
  const auto add_tiles = [&](const Xbyak::Reg64& tile, std::int64_t elements) {
    if (elements == 0) return;
    e_.mov(e_.r11, elements * (bits_of(layout.type) / 8));
    e_.imul(e_.r11, tile);
    e_.add(to, e_.r11);
  };
  add_tiles(reg::row_tile, layout.rows.at(spec_.rows));
  if (walks_grid_) add_tiles(reg::column_tile, layout.columns.at(spec_.columns));
}

void Epilogue::point(int operand) {
  if (pointed_at_ != operand) point_at(reg::pointer, operand);
  pointed_at_ = operand;
}

Lanes Epilogue::lanes_of(int operand, const Cell& cell) const {
  const Operand& layout = spec_.operands[operand];
  return {layout.type, layout.columns, cell.column, cell.count, layout.rows.at(cell.row)};
}

// A long program is one chain of dependent steps, so several cells must go through it side by side.
// Parking cells on the stack to make room for that costs far less than a smaller tile would.
int Epilogue::cells_to_spill(int cells) const {
  const int side_by_side = rows_across_ > 0 ? rows_across_ : std::min(cells, program_.size() > 16 ? 4 : 1);
  const int wanted = std::max(side_by_side * (peak_ - 1), rows_across_ > 0 ? 4 : 0);
  return std::clamp(wanted - (e_.register_count() - 1 - cells), 0, cells);
}

int Epilogue::stack_bytes(int cells) const { return cells_to_spill(cells) * e_.vector_bytes(); }

int Epilogue::take_register() {
  const int index = std::countr_zero(free_);
  free_ &= free_ - 1;
  return index;
}

void Epilogue::emit_step(int position, std::span<Lane> group) {
  const Instruction& step = program_[position];
  if (step.op == Op::load) point(static_cast<int>(step.immediate));
  for (Lane& lane : group) {
    std::array<Emitter::Source, 3> sources;
    int result = nowhere;
    for (int i = 0; i < operand_count(step.op); ++i) {
      const int operand = step.operands[i];
      const int index = lane.regs[operand];
      sources[i].value = static_cast<float>(program_[operand].immediate);
      if (index == nowhere) continue;
      sources[i].reg = e_.vector(index);
      if (last_use_[operand] != position || index == result) continue;
      if (result == nowhere) {
        result = index;
      } else {
        free_ |= 1U << index;
      }
    }
    lane.regs[position] = result == nowhere ? take_register() : result;
    const Vector to = e_.vector(lane.regs[position]);
    if (step.op == Op::load) {
      e_.load(to, reg::pointer, lanes_of(pointed_at_, lane.cell));
    } else {
      e_.compute(step, to, sources);
    }
  }
}

void Epilogue::emit_group(std::span<Lane> group) {
  for (Lane& lane : group) {
    lane.regs.assign(program_.size(), nowhere);
    if (input_ == nowhere) continue;
    lane.regs[input_] = lane.stack_slot == nowhere ? lane.cell.reg : take_register();
    if (lane.stack_slot != nowhere)
      e_.vmovups(e_.vector(lane.regs[input_]), e_.ptr[e_.rsp + lane.stack_slot]);
  }
  for (int position = 0; position < std::ssize(program_); ++position) {
    if (program_[position].op != Op::constant && position != input_) emit_step(position, group);
  }
  point(0);
  if (rows_across_ > 0 && group.size() > 1) return store_across(group);
  for (const Lane& lane : group) {
    e_.store(reg::pointer, lanes_of(0, lane.cell), e_.vector(lane.regs.back()));
    free_ |= 1U << lane.regs.back();
  }
}

void Epilogue::store_across(std::span<const Lane> group) {
  const int rows = static_cast<int>(group.size());
  std::array<Vector, 4> vectors;
  for (int i = 0; i < 4; ++i) vectors[i] = e_.vector(i < rows ? group[i].regs.back() : take_register());
  Vector extra = e_.vector(take_register());
  e_.transpose4(vectors, extra);
  free_ |= 1U << extra.getIdx();
  for (int i = 0; i < 4; ++i) {
    e_.store_parts(reg::pointer, parts_across(spec_.operands[0], group[0].cell, rows, i), vectors[i]);
    free_ |= 1U << vectors[i].getIdx();
  }
}

void Epilogue::emit(std::vector<Cell> cells) {
  // Stores to one cache line go together.
  std::ranges::stable_sort(cells, {}, rows_across_ > 0 ? &Cell::column : &Cell::row);
  pointed_at_ = nowhere;
  free_ = (1U << (e_.register_count() - 1)) - 1;
  const std::size_t kept =
      input_ == nowhere ? 0 : cells.size() - cells_to_spill(static_cast<int>(cells.size()));
  std::vector<Lane> lanes;
  lanes.reserve(cells.size());
  for (const Cell& cell : cells) {
    Lane& lane = lanes.emplace_back(cell);
    if (lanes.size() <= kept) {
      free_ &= ~(1U << cell.reg);
    } else if (input_ != nowhere) {
      lane.stack_slot = static_cast<int>(lanes.size() - 1 - kept) * e_.vector_bytes();
      e_.vmovups(e_.ptr[e_.rsp + lane.stack_slot], e_.vector(cell.reg));
    }
  }
  for (std::size_t first = 0, end = 0; first < lanes.size(); first = end) {
    const auto needs = [&](std::size_t i) { return i < kept ? peak_ - 1 : peak_; };
    const auto joins = [&](std::size_t i) {
      return rows_across_ == 0 ||
             (std::cmp_less(i - first, rows_across_) && lanes[i].cell.column == lanes[first].cell.column);
    };
    for (int room = std::popcount(free_); end < lanes.size() && needs(end) <= room && joins(end); ++end)
      room -= needs(end);
    emit_group(std::span(lanes).subspan(first, end - first));
  }
}

}  // namespace primjit::detail::x64
