#include "jit/x64/emitter.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <ranges>
#include <utility>

#include "runtime/arithmetic.hpp"
#include "runtime/fail.hpp"

namespace primjit::detail::x64 {
namespace {

constexpr int nearest_even = 0x08;  // Of vroundps and vrndscaleps, with no exception for being inexact.

bool holds(const Emitter::Source& source, const Vector& reg) {
  return source.reg && source.reg->getIdx() == reg.getIdx();
}

}  // namespace

Emitter::Emitter(Isa isa) : CodeGenerator(allocator_.first.size(), Xbyak::AutoGrow, &allocator_), isa_(isa) {
  for (int i = 0; i < register_count(); ++i)
    vectors_[i] = wide() ? Vector(Xbyak::Zmm(i)) : Vector(Xbyak::Ymm(i));
  setDefaultJmpNEAR(true);
  L(start_);
}

Xbyak::Address Emitter::far_from(const Xbyak::Reg64& base, std::int64_t offset) {
  mov(r11, offset);
  return ptr[base + r11];
}

void Emitter::advance(const Xbyak::Reg64& pointer, std::int64_t bytes) {
  if (bytes != 0) lea(pointer, at(pointer, bytes));
}

Emitter::Pattern Emitter::all_lanes(std::uint32_t each) {
  Pattern values{};
  values.fill(each);
  return values;
}

Emitter::Holding Emitter::holding(const Pattern& values) {
  const auto position = std::ranges::find(pool_, values) - pool_.begin();
  if (position == std::ssize(pool_)) pool_.push_back(values);
  return {Holding::in_pool, static_cast<std::uint32_t>(position)};
}

Xbyak::Address Emitter::pooled(const Pattern& values) { return address_of(holding(values)); }

Xbyak::Address Emitter::pooled(std::uint32_t each) { return pooled(all_lanes(each)); }

void Emitter::lend(std::uint32_t registers) {
  lent_.clear();
  lent_.reserve(std::popcount(registers));
  for (; registers != 0; registers &= registers - 1) lent_.push_back({std::countr_zero(registers)});
}

Xbyak::Address Emitter::address_of(const Holding& wanted) {
  if (wanted.kind == Holding::repeated) return pooled(wanted.value);
  if (wanted.kind == Holding::on_stack) return at(rsp, wanted.value);
  return ptr[rip + start_ - static_cast<int>(wanted.value + 1) * vector_bytes()];
}

std::optional<Vector> Emitter::held(const Holding& wanted) {
  if (lent_.empty()) return std::nullopt;
  auto found = std::ranges::find(lent_, wanted, &Lent::values);
  if (found == lent_.end()) {
    found = lent_.begin();
    found->values = wanted;
    vmovups(vector(found->reg), address_of(wanted));
  }
  std::rotate(found, found + 1, lent_.end());
  return vector(lent_.back().reg);
}

const Xbyak::Operand& Emitter::anywhere(const Holding& wanted) {
  if (const std::optional<Vector> reg = held(wanted)) return vector(reg->getIdx());
  return last_pooled_.emplace(address_of(wanted));
}

const Xbyak::Operand& Emitter::bits(std::uint32_t each) { return anywhere(holding(each)); }

Vector Emitter::in_register(const Holding& wanted, const Vector& otherwise) {
  if (const std::optional<Vector> reg = held(wanted)) return *reg;
  vmovups(otherwise, address_of(wanted));
  return otherwise;
}

void Emitter::set(const Vector& to, float value) {
  if (std::bit_cast<std::uint32_t>(value) == 0) {
    const Xbyak::Xmm low(to.getIdx());
    vxorps(low, low, low);
  } else {
    vmovups(to, constant(value));
  }
}

void Emitter::align_loop() { nop(-getSize() % 16); }

void Emitter::open_frame(std::int64_t bytes, bool aligned) {
  if (!aligned) return advance(rsp, -bytes);
  mov(r11, rsp);
  // Touching each page keeps a large frame from jumping over the guard page of a thread's stack.
  constexpr int page = 4096;
  for (std::int64_t pages = (bytes + 8) / page; pages > 0; --pages) {
    sub(rsp, page);
    or_(qword[rsp], 0);
  }
  advance(rsp, -((bytes + 8) % page));
  and_(rsp, static_cast<std::uint32_t>(-vector_bytes()));
  mov(ptr[rsp + bytes], r11);
}

void Emitter::close_frame(std::int64_t bytes, bool aligned) {
  aligned ? mov(rsp, ptr[rsp + bytes]) : advance(rsp, bytes);
}

Vector Emitter::in_register(const Source& source) {
  if (source.reg) return *source.reg;
  if (source.on_stack) return in_register(stacked(*source.on_stack), spare());
  if (const auto reg = held(holding(std::bit_cast<std::uint32_t>(source.value)))) return *reg;
  set(spare(), source.value);
  return spare();
}

template <class Emit> void Emitter::with_operand(const Source& source, const Emit& emit) {
  if (source.reg) {
    emit(*source.reg);
  } else if (source.on_stack) {
    emit(anywhere(stacked(*source.on_stack)));
  } else {
    emit(constant(source.value));
  }
}

void Emitter::compare(const Vector& to, const Vector& a, const Xbyak::Operand& b, int predicate) {
  if (wide()) {
    vcmpps(k1, a, b, predicate);
    vpmovm2d(to, k1);
  } else {
    vcmpps(to, a, b, predicate);
  }
}

// vminps and vmaxps return their second operand when either is NaN or both are zeros, so the two
// change places, and a NaN in the other is ORed in afterwards unless that is a constant.
void Emitter::min_or_max(Op op, const Vector& to, Source a, Source b) {
  if (a.reg && (b.reg || !std::isnan(b.value))) std::swap(a, b);
  const bool first_may_be_nan = a.reg && b.reg;
  const bool keeps_first = first_may_be_nan && wide() && holds(a, to);
  if (keeps_first) {
    vcmpps(k1, to, to, ordered);
  } else if (first_may_be_nan) {
    compare(spare(), *a.reg, *a.reg, unordered);
  }
  const Vector first = in_register(a);
  const Vector written = keeps_first ? to | k1 : to;
  with_operand(b, [&](const Xbyak::Operand& second) {
    op == Op::min ? vminps(written, first, second) : vmaxps(written, first, second);
  });
  if (first_may_be_nan && !keeps_first) vorps(to, to, spare());
}

// Each form of the instruction overwrites one of its operands, and takes only its last from memory.
void Emitter::multiply_add(const Vector& to, Source a, Source b, const Source& c) {
  if (holds(b, to) || !a.reg) std::swap(a, b);
  if (holds(a, to) && !b.reg && c.reg) {
    with_operand(b, [&](const Xbyak::Operand& factor) { vfmadd132ps(to, *c.reg, factor); });
  } else if (holds(a, to)) {
    const Vector factor = in_register(b);
    with_operand(c, [&](const Xbyak::Operand& addend) { vfmadd213ps(to, factor, addend); });
  } else {
    if (!holds(c, to)) with_operand(c, [&](const Xbyak::Operand& addend) { vmovups(to, addend); });
    const Vector first = in_register(a);
    with_operand(b, [&](const Xbyak::Operand& factor) { vfmadd231ps(to, first, factor); });
  }
}

// Only the second operand of a comparison, and the chosen one of a blend, can come from memory.
void Emitter::select(const Vector& to, Op comparison, std::array<Source, 4> operands) {
  auto& [a, b, chosen, otherwise] = operands;
  const bool mirrored = !a.reg;
  const auto is_zero = [](const Source& x) { return !x.reg && std::bit_cast<std::uint32_t>(x.value) == 0; };
  // vmaxps does just that, for NaN too.
  if (comparison == Op::less && is_zero(a) && is_zero(otherwise) && b.reg && holds(chosen, *b.reg))
    return vmaxps(to, *b.reg, bits(0));
  if (mirrored) std::swap(a, b);
  int predicate = comparison == Op::equal  ? equal_to
                  : comparison == Op::less ? (mirrored ? greater_than : less_than)
                                           : (mirrored ? at_least : at_most);
  if (chosen.reg && !otherwise.reg) {
    std::swap(chosen, otherwise);
    predicate ^= negation;
  }
  const Vector first = in_register(a);
  with_operand(b, [&](const Xbyak::Operand& second) {
    wide() ? vcmpps(k1, first, second, predicate) : vcmpps(spare(), first, second, predicate);
  });
  if (!otherwise.reg) set(to, otherwise.value);
  const Vector& kept = otherwise.reg ? *otherwise.reg : to;
  with_operand(chosen, [&](const Xbyak::Operand& taken) {
    wide() ? vblendmps(to | k1, kept, taken) : vblendvps(to, kept, taken, spare());
  });
}

void Emitter::compute(const Instruction& step, const Vector& to, std::array<Source, 3> operands, int count) {
  const Op op = step.op;
  if (op == Op::fma) return multiply_add(to, operands[0], operands[1], operands[2]);
  if (op == Op::min || op == Op::max) return min_or_max(op, to, operands[0], operands[1]);

  if ((op == Op::add || op == Op::mul) && !operands[0].reg) std::swap(operands[0], operands[1]);
  const Vector a = in_register(operands[0]);
  // The divider takes a wide vector in several turns.
  const auto used = [&](const Xbyak::Operand& v) { return sized(v, 4 * count); };
  switch (op) {
    case Op::abs: return vandps(to, a, bits(0x7fffffff));
    case Op::sqrt: return vsqrtps(used(to), used(a));
    case Op::round: return wide() ? vrndscaleps(to, a, nearest_even) : vroundps(to, a, nearest_even);
    case Op::shift_left: return vpslld(to, a, static_cast<std::uint8_t>(step.immediate));
    case Op::shift_right: return vpsrld(to, a, static_cast<std::uint8_t>(step.immediate));
    default: break;
  }
  with_operand(operands[1], [&](const Xbyak::Operand& b) {
    switch (op) {
      case Op::add: return vaddps(to, a, b);
      case Op::sub: return vsubps(to, a, b);
      case Op::mul: return vmulps(to, a, b);
      case Op::div: return b.isMEM() ? vdivps(used(to), used(a), b) : vdivps(used(to), used(a), used(b));
      case Op::scale: return vscalefps(to, a, b);
      case Op::bit_and: return vandps(to, a, b);
      case Op::bit_or: return vorps(to, a, b);
      default: fail(Status::runtime_error, "x64: operation {} was not expanded", static_cast<int>(op));
    }
  });
}

std::shared_ptr<const Code> Emitter::finish() {
  ready();
  const std::size_t entry = round_up(std::ssize(pool_) * vector_bytes(), cache_line);
  std::vector<std::uint8_t> bytes(entry + getSize());
  for (std::size_t i = 0; i < pool_.size(); ++i) {
    std::memcpy(&bytes[entry - (i + 1) * vector_bytes()], pool_[i].data(), vector_bytes());
  }
  std::memcpy(&bytes[entry], getCode(), getSize());
  return std::make_shared<const Code>(bytes, entry);
}

}  // namespace primjit::detail::x64
