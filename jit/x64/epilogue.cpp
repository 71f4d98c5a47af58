#include "jit/x64/epilogue.hpp"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "runtime/arithmetic.hpp"
#include "runtime/fail.hpp"

namespace primjit::detail::x64 {

std::vector<Lanes> parts_across(const Operand& operand, const Cell& cell, int rows, int i) {
  std::vector<Lanes> parts;
  for (int lane = i; lane < cell.count; lane += 4) {
    parts.emplace_back(operand.type, operand.rows, cell.row, rows, operand.columns.at(cell.column + lane));
  }
  return parts;
}

Lanes interleaved_vector(const Operand& operand, const Cell& cell, int rows, int i, int lanes) {
  const int first = i * lanes;
  return {operand.type, Steps{1}, first, std::clamp(cell.count * rows - first, 0, lanes),
          operand.columns.at(cell.column)};
}

Epilogue::Epilogue(Emitter& emitter, const TileSpec& spec, Pointers& pointers, int first_byte)
    : e_(emitter),
      spec_(spec),
      pointers_(pointers),
      evaluator_(spec.epilogue, spec.isa),
      first_byte_(first_byte) {
  if (evaluator_.peak() >= e_.register_count())
    fail(Status::unimplemented, "x64: the epilogue needs {} registers", evaluator_.peak());
  const Operand& result = spec.operands[0];
  if (result.in_words) {
    rows_in_word_ = elements_in_word(result.type);
    rows_across_ = std::clamp((e_.register_count() - 2) / evaluator_.peak(), 1, 4);
  } else if (result.lies_across() && spec.rows > 1 && spec.columns > 1) {
    const int rows = std::min(4, (e_.register_count() - 1) / evaluator_.peak());
    if (result.type == f32 || (result.interleaves(spec.rows) && spec.rows <= rows)) rows_across_ = rows;
  }
}

Lanes Epilogue::lanes_of(int operand, const Cell& cell) const {
  const Operand& layout = spec_.operands[operand];
  return {layout, cell.column, cell.count, layout.rows.at(cell.row)};
}

// A long program is one chain of dependent steps, so several cells must go through it side by side.
// Parking cells on the stack to make room for that costs far less than a smaller tile would.
int Epilogue::cells_to_spill(int cells) const {
  if (!evaluator_.has_input()) return 0;
  const int side_by_side =
      rows_across_ > 0 ? rows_across_ : std::min(cells, evaluator_.program().size() > 16 ? 4 : 1);
  const int wanted = std::max(side_by_side * (evaluator_.peak() - 1), rows_across_ > 0 ? 4 : 0) +
                     (rows_in_word_ > 0 ? 1 : 0);
  return std::clamp(wanted - (e_.register_count() - 1 - cells), 0, cells);
}

int Epilogue::stack_bytes(int cells) const { return first_byte_ + cells_to_spill(cells) * e_.vector_bytes(); }

void Epilogue::emit_group(std::span<Cell> group, FreeRegisters free) {
  evaluator_.emit(e_, group, free, [this](const Vector& to, int operand, const Cell& cell) {
    e_.load(to, pointers_.of(operand), lanes_of(operand, cell));
  });
  if (rows_in_word_ > 0) {
    store_in_words(group);
  } else if (rows_across_ == 0 || group.size() == 1) {
    store_along(group);
  } else if (std::ssize(group) == spec_.rows && spec_.operands[0].interleaves(spec_.rows)) {
    store_interleaved(group, free);
  } else {
    store_across(group, free);
  }
}

// Whole vectors of bytes share their packing.
void Epilogue::store_along(std::span<const Cell> group) {
  std::vector<Lanes> places;
  std::vector<Vector> values;
  for (const Cell& cell : group) {
    const Lanes to = lanes_of(0, cell);
    if (to.size() == 1 && to.contiguous_from(0) == e_.lanes()) {
      places.push_back(to);
      values.push_back(e_.vector(cell.reg));
    } else {
      e_.store(pointers_.of(0), to, e_.vector(cell.reg));
    }
  }
  for (std::size_t first = 0, count = 0; first < places.size(); first += count) {
    count = std::min<std::size_t>(std::bit_floor(places.size() - first), 4);
    if (count == 1) return e_.store(pointers_.of(0), places[first], values[first]);
    e_.store_bytes(pointers_.of(0), std::span(places).subspan(first, count),
                   std::span(values).subspan(first, count));
  }
}

void Epilogue::store_in_words(std::span<const Cell> group) {
  for (const Cell& cell : group) {
    const int field = cell.row % rows_in_word_;
    e_.insert_field(e_.vector(word_), e_.vector(cell.reg), spec_.operands[0].type, field);
    if (field + 1 == rows_in_word_ || cell.row + 1 == spec_.rows)
      e_.store(pointers_.of(0), lanes_of(0, cell).containers(f32, 1), e_.vector(word_));
  }
}

void Epilogue::store_across(std::span<const Cell> group, FreeRegisters free) {
  const int rows = static_cast<int>(group.size());
  std::array<Vector, 4> vectors;
  for (int i = 0; i < 4; ++i) vectors[i] = e_.vector(i < rows ? group[i].reg : free.take());
  Vector extra = e_.vector(free.take());
  e_.transpose4(vectors, extra);
  for (int i = 0; i < 4; ++i)
    e_.store_parts(pointers_.of(0), parts_across(spec_.operands[0], group[0], rows, i), vectors[i]);
}

void Epilogue::store_interleaved(std::span<const Cell> group, FreeRegisters free) {
  const int rows = static_cast<int>(group.size());
  std::vector<Vector> vectors;
  for (const Cell& cell : group) vectors.push_back(e_.vector(cell.reg));
  const Vector& mixed = e_.vector(free.take());
  const Vector& extra = e_.vector(free.take());
  for (int i = 0; i < rows; ++i) {
    const Lanes to = interleaved_vector(spec_.operands[0], group[0], rows, i, e_.lanes());
    if (to.count == 0) break;
    std::vector<int> picks;
    for (int element = i * e_.lanes(); std::ssize(picks) < to.count; ++element)
      picks.push_back(element % rows * e_.lanes() + element / rows);
    e_.pick(mixed, vectors, picks, extra);
    e_.store(pointers_.of(0), to, mixed);
  }
}

void Epilogue::emit(std::vector<Cell> cells) {
  // Stores to one cache line go together.
  const auto order = rows_across_ > 0 ? &Cell::column : &Cell::row;
  if (!std::ranges::is_sorted(cells, {}, order)) std::ranges::stable_sort(cells, {}, order);
  pointers_.forget();
  FreeRegisters free(e_);
  const int count = static_cast<int>(cells.size());
  const int kept = evaluator_.has_input() ? count - cells_to_spill(count) : 0;
  const auto parked = [&](int i) { return e_.ptr[e_.rsp + first_byte_ + (i - kept) * e_.vector_bytes()]; };
  for (int i = 0; i < count && evaluator_.has_input(); ++i) {
    if (i < kept) {
      free.take(cells[i].reg);
    } else {
      e_.vmovups(parked(i), e_.vector(cells[i].reg));
    }
  }
  if (rows_in_word_ > 0) word_ = free.take();
  for (int first = 0, end = 0; first < count; first = end) {
    const auto needs = [&](int i) { return evaluator_.peak() - (i < kept ? 1 : 0); };
    const auto joins = [&](int i) {
      return rows_across_ == 0 || (i - first < rows_across_ && cells[i].column == cells[first].column);
    };
    for (int room = free.count(); end < count && needs(end) <= room && joins(end); ++end) room -= needs(end);
    // Groups of equal size, since a last one of a single cell would take nearly as long.
    if (rows_across_ == 0) end = first + static_cast<int>(even_size(count - first, end - first));
    for (int i = std::max(first, kept); i < end && evaluator_.has_input(); ++i) {
      cells[i].reg = free.take();
      e_.vmovups(e_.vector(cells[i].reg), parked(i));
    }
    // What the group leaves over holds its constants. Its stores may want four registers more.
    const int size = end - first;
    const int left_over = free.count() - size * (evaluator_.peak() - (evaluator_.has_input() ? 1 : 0)) -
                          (rows_across_ > 0 ? 4 : 0);
    FreeRegisters own = free;
    for (int i = first; i < end && evaluator_.has_input(); ++i) free.release(cells[i].reg);
    e_.lend(own.take_last(size > 2 && left_over >= 3 ? left_over : 0));
    emit_group(std::span(cells).subspan(first, size), own);
    e_.lend(0);
  }
}

}  // namespace primjit::detail::x64
