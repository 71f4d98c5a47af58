#include "jit/interpreter.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <ranges>

#include "runtime/layout.hpp"

namespace primjit::detail {
namespace {

constexpr Scalar unbounded = std::numeric_limits<Scalar>::infinity();

Scalar apply_to_bits(const Instruction& step, Scalar a, Scalar b) {
  const auto x = std::bit_cast<std::uint32_t>(static_cast<float>(a));
  const auto y = std::bit_cast<std::uint32_t>(static_cast<float>(b));
  const auto count = static_cast<int>(step.immediate);
  if (step.op == Op::bit_and) return std::bit_cast<float>(x & y);
  if (step.op == Op::bit_or) return std::bit_cast<float>(x | y);
  return std::bit_cast<float>(step.op == Op::shift_left ? x << count : x >> count);
}

// T is double for floats, in which an f32 operation rounds as it would in f32, and Scalar for integers.
template <class T> Scalar compute(const Instruction& step, T a, T b, T c) {
  switch (step.op) {
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return a * b;
    case Op::div: return a / b;
    case Op::fma: return std::fma(a, b, c);
    case Op::min: return std::isnan(b) || b < a ? b : a;
    case Op::max: return std::isnan(b) || b > a ? b : a;
    case Op::abs: return std::abs(a);
    case Op::sqrt: return std::sqrt(a);
    case Op::round: return std::rint(a);
    case Op::less: return a < b ? 1 : 0;
    case Op::less_equal: return a <= b ? 1 : 0;
    case Op::equal: return a == b ? 1 : 0;
    case Op::select: return a != 0 ? b : c;
    case Op::exp: return std::exp(a);
    case Op::expm1: return std::expm1(a);
    case Op::log: return std::log(a);
    case Op::tanh: return std::tanh(a);
    case Op::erfc: return std::erfc(a);
    case Op::pow: return std::pow(a, b);
    default: return apply_to_bits(step, a, b);
  }
}

// What a relative error of an elementary function is relative to.
Scalar error_scale(Op op, Scalar result, Scalar exponent) {
  if (op < Op::exp || !std::isfinite(result)) return 0;
  const Scalar floor = op == Op::erfc ? 1.0 / 16 : std::numeric_limits<float>::min();
  return std::max(std::abs(result), floor) * (op == Op::pow ? 1 + std::abs(exponent) / 500 : 1);
}

}  // namespace

Interpreter::Interpreter(const Plan& plan, const Stage& stage)
    : terms_(!stage.folds.empty() ? stage.points(true) : 0), value_count_(stage.stores.size()) {
  for (const Axis& axis : stage.axes) {
    (axis.reduction ? reduction_axes_ : parallel_axes_).push_back(static_cast<int>(extents_.size()));
    extents_.push_back(axis.extent);
    if (!axis.reduction) points_ *= axis.extent;
  }
  for (const Access& load : stage.loads) loads_.push_back({load, plan.tensors[load.tensor].desc});
  if (!stage.folds.empty()) body_ = flatten(stage.folds[0].term);
  value_count_ = std::max(value_count_, body_.size());
  for (const Store& store : stage.stores) {
    if (plan.copies_bits(stage, store) && stage.stores.size() == 1)
      copied_load_ = static_cast<int>(store.value->immediate);
    stores_.push_back({store.access, plan.tensors[store.access.tensor].desc});
    value_count_ = std::max(value_count_, stored_values_.emplace_back(flatten(store.value)).size());
  }
}

std::int64_t Interpreter::Place::index(std::size_t dim, const std::int64_t* position) const {
  std::int64_t value = access.indices[dim].constant;
  for (const Index::Term& term : access.indices[dim].terms) value += term.coefficient * position[term.axis];
  return value;
}

std::optional<std::int64_t> Interpreter::Place::offset(const std::int64_t* position) const {
  const Layout& layout = desc.layout();
  std::int64_t sum = layout.offset;
  for (std::size_t dim = 0; dim < desc.rank(); ++dim) {
    const std::int64_t i = index(dim, position);
    if (i < 0 || i >= desc.dims()[dim]) return std::nullopt;
    sum += layout.block_dims.empty() ? i * layout.strides[dim] : offset_along(layout, dim, i);
  }
  return sum;
}

Interpreter::Cursor::Cursor(const Interpreter& interpreter, void* const* buffers, std::byte* work)
    : self_(interpreter),
      buffers_(buffers),
      values_(reinterpret_cast<Scalar*>(work)),
      results_(values_ + self_.value_count_),
      position_(reinterpret_cast<std::int64_t*>(results_ + self_.value_count_)) {
  // A long double follows the x87 unit's mode, which nothing else in the library uses.
  std::fegetenv(&callers_environment_);
  std::fesetenv(FE_DFL_ENV);
}

Interpreter::Cursor::~Cursor() { std::fesetenv(&callers_environment_); }

std::optional<Scalar> Interpreter::Cursor::evaluate(const Program& program, Evaluation& how) {
  Scalar* value = values_;
  for (const Instruction& step : program) {
    const auto operand = [&](int i) { return i < operand_count(step.op) ? values_[step.operands[i]] : 0; };
    if (step.op == Op::load) {
      const Place& place = self_.loads_[static_cast<std::size_t>(step.immediate)];
      const std::optional<std::int64_t> offset = place.offset(position_);
      if (!offset) return std::nullopt;
      *value++ = read_element(buffers_[place.access.tensor], *offset, place.desc.type());
      continue;
    }
    const Scalar a = operand(0);
    const Scalar b = operand(1);
    Scalar result = 0;
    if (step.op == Op::constant) {
      result = step.immediate;
    } else if (step.op == Op::reduced) {
      result = how.reduced;
    } else if (step.op == Op::cast) {
      result = a;
    } else if (step.type == f32 || step.type == f64) {
      result = compute<double>(step, a, b, operand(2));
    } else {
      result = compute<Scalar>(step, a, b, operand(2));
    }
    if (how.error != 0) result += how.error * error_scale(step.op, result, b);
    if (step.op == Op::div || step.op == Op::log || step.op == Op::abs) {
      how.signs = std::rotl(how.signs, 1) ^ static_cast<unsigned>((step.op == Op::div ? b : a) < 0);
    }
    *value++ = how.exact ? result : convert(result, step.type);
  }
  return value[-1];
}

Interpreter::Cursor::Sum Interpreter::Cursor::reduce_at(std::int64_t point) {
  for (const int axis : std::views::reverse(self_.parallel_axes_)) {
    position_[axis] = point % self_.extents_[axis];
    point /= self_.extents_[axis];
  }
  for (const int axis : self_.reduction_axes_) position_[axis] = 0;
  const auto advance = [this] {
    return std::ranges::any_of(std::views::reverse(self_.reduction_axes_), [this](int axis) {
      if (++position_[axis] < self_.extents_[axis]) return true;
      position_[axis] = 0;
      return false;
    });
  };
  Sum sum;
  for (bool more = self_.terms_ > 0; more; more = advance()) {
    Evaluation how{.exact = true};
    if (const std::optional<Scalar> term = evaluate(self_.body_, how)) {
      sum.value += *term;
      sum.magnitude += std::abs(*term);
    }
  }
  return sum;
}

void Interpreter::Cursor::run(std::int64_t point) {
  Evaluation how{.reduced = reduce_at(point).value};
  if (self_.copied_load_) {
    const auto element = [this](const Place& place) {
      return static_cast<std::byte*>(buffers_[place.access.tensor]) +
             size_of(place.desc.type(), place.offset(position_).value_or(0));
    };
    const Place& to = self_.stores_[0];
    std::memmove(element(to), element(self_.loads_[*self_.copied_load_]), size_of(to.desc.type()));
    return;
  }
  // One store's value may load what another overwrites.
  for (std::size_t i = 0; i < self_.stores_.size(); ++i) {
    results_[i] = evaluate(self_.stored_values_[i], how).value_or(0);
  }
  for (std::size_t i = 0; i < self_.stores_.size(); ++i) {
    const Place& place = self_.stores_[i];
    if (const std::optional<std::int64_t> offset = place.offset(position_)) {
      write_element(buffers_[place.access.tensor], *offset, place.desc.type(), results_[i]);
    }
  }
}

// Carries the errors that an implementation may make, in the sum and in each elementary function,
// through the rest of the expression by evaluating it at their extremes.
Interpreter::Expectation Interpreter::Cursor::expect(std::int64_t point, std::size_t store) {
  constexpr Scalar ulp = std::numeric_limits<float>::epsilon();
  const Sum sum = reduce_at(point);
  const Scalar sum_error =
      std::isfinite(sum.magnitude) ? ulp * sum.magnitude * (2 + std::sqrt(self_.terms_)) : 0;
  const Program& program = self_.stored_values_[store];
  const auto functions =
      std::ranges::count_if(program, [](const Instruction& step) { return step.op >= Op::exp; });

  const Place& place = self_.stores_[store];
  Expectation result{place.access.tensor, {}, place.offset(position_).value_or(0), unbounded, -unbounded};
  for (std::size_t dim = 0; dim < place.desc.rank(); ++dim)
    result.index.push_back(place.index(dim, position_));

  std::optional<std::uint64_t> signs;
  for (const int sum_side : {0, -1, 1}) {
    for (const int function_side : {0, -1, 1}) {
      Evaluation how{.reduced = sum.value + sum_side * sum_error, .error = function_side * 8 * ulp};
      const Scalar value = evaluate(program, how).value_or(0);
      // Errors of one sign can cancel where real ones, of mixed signs, add up.
      const Scalar slack = std::isfinite(value) ? std::abs(value) * 8 * ulp * functions : 0;
      for (const Scalar end : {value - slack, value + slack}) {
        const Scalar stored = convert(end, place.desc.type());
        result.may_be_nan |= std::isnan(stored);
        result.low = std::fmin(result.low, stored);
        result.high = std::fmax(result.high, stored);
      }
      if (signs.value_or(how.signs) != how.signs) {  // A pole may lie between the extremes.
        result.low = -unbounded;
        result.high = unbounded;
      }
      signs = how.signs;
    }
  }
  return result;
}

}  // namespace primjit::detail
