#include "jit/x64/pointers.hpp"

#include <algorithm>
#include <cstddef>

namespace primjit::detail::x64 {
namespace {

using Xbyak::Reg64;

// A kernel has to preserve all but the first two.
constexpr std::array<Reg64, max_term_operands> own_registers{
    Reg64(Reg64::RAX), Reg64(Reg64::RCX), Reg64(Reg64::RBX), Reg64(Reg64::RBP),
    Reg64(Reg64::R12), Reg64(Reg64::R13), Reg64(Reg64::R14), Reg64(Reg64::R15)};
constexpr std::size_t first_preserved = 2;

}  // namespace

void Pointers::point_at(const Reg64& to, int operand) {
  const Operand& layout = spec_.operands[operand];
  e_.mov(to, e_.ptr[reg::bases + operand * sizeof(void*)]);
  e_.add(to, e_.ptr[reg::run + offsetof(Run, offsets) + operand * sizeof(std::int64_t)]);
  const auto add_tiles = [&](const Reg64& tile, std::int64_t elements) {
    if (elements == 0) return;
    e_.mov(e_.r11, layout.bytes_of(elements));
    e_.imul(e_.r11, tile);
    e_.add(to, e_.r11);
  };
  add_tiles(reg::row_tile, layout.rows.at(spec_.rows));
  if (walks_grid_) add_tiles(reg::layer, layout.layer_stride);
  if (in_row_) add_tiles(reg::column_tile, layout.columns.at(spec_.columns));
}

Reg64 Pointers::of(int operand) {
  const auto own = std::ranges::find(resident_, operand);
  if (own != resident_.end()) return own_registers[own - resident_.begin()];
  if (pointed_at_ != operand) point_at(reg::pointer, operand);
  pointed_at_ = operand;
  return reg::pointer;
}

void Pointers::walk_grid(std::vector<int> favoured, int stack_bytes, const std::function<void()>& emit_tile,
                         const std::function<void()>& begin) {
  walks_grid_ = true;
  for (int operand = 0; operand < std::ssize(spec_.operands); ++operand) {
    if (std::ranges::find(favoured, operand) == favoured.end()) favoured.push_back(operand);
  }
  favoured.resize(std::min(favoured.size(), own_registers.size()));
  const auto repeat = [&](const Reg64& counter, std::size_t count, const auto& body) {
    Xbyak::Label next;
    e_.xor_(counter, counter);
    if (in_row_) e_.align_loop();
    e_.L(next);
    body();
    e_.inc(counter);
    e_.cmp(counter, e_.ptr[reg::run + count]);
    e_.jb(next);
  };

  for (std::size_t i = first_preserved; i < favoured.size(); ++i) e_.push(own_registers[i]);
  e_.open_frame(stack_bytes, begin != nullptr);
  if (begin) begin();
  resident_ = std::move(favoured);
  repeat(reg::layer, offsetof(Run, layers), [&] {
    repeat(reg::row_tile, offsetof(Run, row_tiles), [&] {
      for (const int operand : resident_) point_at(of(operand), operand);
      in_row_ = true;
      repeat(reg::column_tile, offsetof(Run, column_tiles), [&] {
        emit_tile();
        for (const int operand : resident_) {
          const Operand& layout = spec_.operands[operand];
          e_.advance(of(operand), layout.bytes_of(layout.columns.at(spec_.columns)));
        }
      });
    });
  });
  e_.close_frame(stack_bytes, begin != nullptr);
  for (std::size_t i = resident_.size(); i-- > first_preserved;) e_.pop(own_registers[i]);
  e_.vzeroupper();
  e_.ret();
}

}  // namespace primjit::detail::x64
