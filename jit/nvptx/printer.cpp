#include "jit/nvptx/printer.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "jit/element.hpp"
#include "jit/elementary.hpp"

namespace primjit::detail::nvptx {
namespace {

constexpr std::string_view numbers_library =
#include "device/numbers.cuh.inc"
    ;
constexpr std::string_view vectors_library =
#include "device/vectors.cuh.inc"
    ;

// From Op::add to Op::shift_right.
constexpr auto operation_names = std::to_array<std::string_view>(
    {"add", "sub", "mul", "div", "fma", "min", "max", "abs", "sqrt", "round", "less", "less_equal", "equal",
     "select", "bit_and", "bit_or", "shift_left", "shift_right"});
static_assert(static_cast<int>(Op::add) + operation_names.size() == static_cast<int>(Op::scale));

void add_term(std::string& sum, int64_t factor, std::string_view what) {
  if (factor == 0) return;
  const std::uint64_t size = factor < 0 ? 0 - static_cast<std::uint64_t>(factor) : factor;
  sum += factor < 0 ? (sum.empty() ? "-" : " - ") : (sum.empty() ? "" : " + ");
  sum += what.empty() ? fmt::to_string(size)
         : size == 1  ? std::string(what)
                      : fmt::format("{} * {}", what, size);
}

}  // namespace

std::string_view name_of(DataType type) { return to_string(type == undef ? f64 : type); }
std::string_view stored_name_of(DataType type) { return type == boolean ? "flag" : to_string(type); }

std::string preamble(bool is_wide, std::initializer_list<std::string_view> libraries) {
  return fmt::format("{0}\nusing Index = s{1};\nusing Unsigned = u{1};\n\n{2}\n{3}", numbers_library,
                     is_wide ? 64 : 32, vectors_library, fmt::join(libraries, "\n"));
}

std::string constant_of(double value, DataType type) {
  if (type == undef) type = f64;
  const DefaultScalarMode mode;
  const Scalar x = convert(value, type);
  if (!has_infinity(type)) {
    const auto size = static_cast<std::uint64_t>(std::abs(x));
    return fmt::format("static_cast<{}>({}{}ull)", name_of(type), x < 0 ? "0 - " : "", size);
  }
  const auto number = static_cast<double>(x);
  // A constant may serve as a mask of bits, or be a number that has no literal.
  if (!std::isnormal(static_cast<float>(number))) {
    return type == f64
               ? fmt::format("op::real({:#x}ull)", std::bit_cast<std::uint64_t>(number))
               : fmt::format("op::real({:#x}u)", std::bit_cast<std::uint32_t>(static_cast<float>(number)));
  }
  return fmt::format("{:#.{}g}{}", number, type == f64 ? 17 : 9, type == f64 ? "" : "f");
}

void Printer::add_line(std::string_view text) {
  depth_ -= text.starts_with('}') ? 1 : 0;
  body_.append(text.starts_with('#') ? 0 : 2 * depth_, ' ').append(text).push_back('\n');
  depth_ += text.ends_with('{') ? 1 : 0;
}

void Printer::positions(const Axes& axes, std::string_view number, int lanes) {
  if (axes.size() > 1)
    counts_[axes] = lanes == 1 ? std::string(number) : fmt::format("{} * {}", number, lanes);
  int64_t inner = 1;
  for (const int axis : axes) {
    const int step = axis == axes.front() ? lanes : 1;
    const int64_t count = nest_.extent(axis) / step;
    std::string text = inner == 1 ? std::string(number) : fmt::format("quotient({}, {})", number, inner);
    if (axis != axes.back()) text = fmt::format("modulo({}, {})", text, count);
    line("[[maybe_unused]] const Index i{} = {}{};", axis, text, step == 1 ? "" : fmt::format(" * {}", step));
    inner *= count;
  }
}

// The parallel axes come first, so that their part of the sum can leave a loop over the others. Where the
// count of several axes will do, their positions are not worked out.
std::string Printer::text_of(const Affine& affine, int along) const {
  std::vector<std::string> names;
  for (std::size_t axis = 0; axis < nest_.axes.size(); ++axis) names.push_back(fmt::format("i{}", axis));
  for (const auto& [axes, count] : counts_) {
    if (!nest_.walks_as_one(affine, axes)) continue;
    for (const int axis : axes) names[axis] = axis == axes.front() ? count : "";
  }
  std::string sum;
  for (const bool reduction : {false, true}) {
    std::string part;
    for (int axis = 0; axis < std::ssize(nest_.axes); ++axis) {
      if (nest_.axes[axis].reduction == reduction && !names[axis].empty())
        add_term(part, affine.coefficients[axis],
                 axis == along ? fmt::format("({} + v)", names[axis]) : names[axis]);
    }
    if (!reduction) add_term(part, affine.constant, {});
    if (!part.empty()) sum = sum.empty() ? part : fmt::format("{} + ({})", sum, part);
  }
  return sum.empty() ? "0" : sum;
}

std::string Printer::text_of(const Form& form, int along) const {
  std::string sum = text_of(form.linear, along);
  for (const auto& [numerator, divisor, weight] : form.quotients)
    add_term(sum, weight, fmt::format("quotient({}, {})", text_of(numerator, along), divisor));
  return sum;
}

std::string Printer::exists(const View& view, int along) const {
  std::vector<std::string> conditions;
  for (const auto& [value, limit] : view.bounds)
    conditions.push_back(fmt::format("within({}, {})", text_of(value, along), limit));
  return conditions.empty() ? "true" : fmt::to_string(fmt::join(conditions, " & "));
}

std::string Printer::pointer(const View& view) const {
  return view.slot == View::scratch ? "scratch" : fmt::format("t{}", view.slot);
}

std::string Printer::vector(int load, const Lanes& lanes) const {
  const View& view = nest_.loads[load];
  std::string text =
      fmt::format("load<{}, {}>({}, {})", lanes.count, piece_of(view, lanes), pointer(view), offset(view));
  if (view.bounds.empty()) return text;
  return fmt::format("{} ? {} : Vec<{}, {}>{{}}", exists(view), text, stored_name_of(view.type), lanes.count);
}

std::string Printer::text_of(const Instruction& step, const std::vector<std::string>& values,
                             const Lanes& lanes, const Held& held) const {
  const auto number = [&] { return static_cast<int>(step.immediate); };
  const auto as_own_type = [&](const std::string& x) {
    return fmt::format("cast<{}>({})", name_of(step.type), x);
  };
  switch (step.op) {
    case Op::constant: return constant_of(step.immediate, step.type);
    case Op::index:
      return as_own_type(fmt::format("static_cast<Index>({})", text_of(nest_.indices[number()], lanes.axis)));
    case Op::reduced: return as_own_type(fmt::format("r{}[v]", number()));
    case Op::cast: return as_own_type(values[step.operands[0]]);
    case Op::load: {
      if (held.contains(number())) return as_own_type(held.at(number()) + "[v]");
      const View& view = nest_.loads[number()];
      // Reading some other element costs less than a branch, which also keeps loads from overlapping.
      std::string place = offset(view, lanes.axis);
      if (!view.bounds.empty()) place = fmt::format("op::select<Index>(exists, {}, {})", place, view.origin);
      return as_own_type(fmt::format("read({}, {})", pointer(view), place));
    }
    default: break;
  }
  std::vector<std::string> operands;
  for (int i = 0; i < operand_count(step.op); ++i) operands.push_back(values[step.operands[i]]);
  if (step.op == Op::shift_left || step.op == Op::shift_right) operands.push_back(fmt::to_string(number()));
  return fmt::format("op::{}({})", operation_names.at(static_cast<int>(step.op) - static_cast<int>(Op::add)),
                     fmt::join(operands, ", "));
}

std::vector<std::string> Printer::print_steps(const Program& program, const Lanes& lanes, const Held& held) {
  const Program expanded = expand_elementary(program);
  std::vector<std::string> values;
  for (const Instruction& step : expanded) {
    std::string text = text_of(step, values, lanes, held);
    if (step.op != Op::constant) {
      line("const {} e{} = {};", name_of(step.type), values.size(), text);
      text = fmt::format("e{}", values.size());
    }
    values.push_back(std::move(text));
  }
  std::vector<std::string> last{values.back()};
  for (int i = 0; i < operand_count(expanded.back().op); ++i)
    last.push_back(values[expanded.back().operands[i]]);
  return last;
}

void Printer::evaluate(const Program& program, const Lanes& lanes, const Held& held, const Use& use) {
  Held vectors = held;
  std::vector<std::string> conditions;
  for (const int load : loads_in(program)) {
    const View& view = nest_.loads[load];
    if (!view.bounds.empty()) conditions.push_back(exists(view, lanes.axis));
    if (held.contains(load) || piece_of(view, lanes) == 0 || (lanes.count == 1 && !view.bounds.empty()))
      continue;
    line("const auto {} = {};", vectors[load] = fmt::format("x{}", load), vector(load, lanes));
  }
  line("#pragma unroll");
  line("for (int v = 0; v < {}; ++v) {{", lanes.count);
  if (!conditions.empty()) line("const bool exists = {};", fmt::join(conditions, " & "));
  use(print_steps(program, lanes, vectors), conditions.empty() ? "" : "if (exists) ");
  line("}}");
}

void Printer::compute(std::string_view name, DataType type, const Program& program, const Lanes& lanes,
                      const Held& held) {
  line("Vec<{}, {}> {};", stored_name_of(type), lanes.count, name);
  line("{{");
  line("Vec<{}, {}> values{{}};", name_of(program.back().type), lanes.count);
  evaluate(program, lanes, held, [&](const std::vector<std::string>& values, const std::string& exists) {
    line("{}values[v] = {};", exists, values[0]);
  });
  line("{} = convert<{}>(values);", name, stored_name_of(type));
  line("}}");
}

void Printer::fetch(DataType type, const Program& program, const Lanes& lanes, std::string_view condition,
                    std::string_view values) {
  const std::vector<int> loads = loads_in(program);
  // The first load is a factor's own, and the others are its scale and zero point.
  const View& own = nest_.loads[loads[0]];
  // Lanes share an access only if they exist together.
  const bool are_together = piece_of(own, lanes) > 0;
  const auto count_of = [&](int load) {
    return are_together && lanes.count > 1 && is_shared(nest_.loads[load], lanes) ? 1 : lanes.count;
  };
  const auto piece = [&](int load) {
    return are_together ? std::max(piece_of(nest_.loads[load], lanes), 1) : 1;
  };
  Held held;
  line("struct {{");
  for (const int load : loads) {
    line("Raw<{}, {}, {}> {};", stored_name_of(nest_.loads[load].type), count_of(load), piece(load),
         held[load] = fmt::format("x{}", load));
  }
  line("INLINE Vec<{}, {}> values() const {{", stored_name_of(type), lanes.count);
  if (values.empty()) {
    line("Vec<{}, {}> y;", name_of(program.back().type), lanes.count);
    line("#pragma unroll");
    line("for (int v = 0; v < {}; ++v) {{", lanes.count);
    line("y[v] = {};", print_steps(program, lanes, held)[0]);
    line("}}");
    line("return convert<{}>(y);", stored_name_of(type));
  } else {
    line("return {};", values);
  }
  line("}}");
  line("}} fetched;");
  for (const int load : loads) {
    const View& view = nest_.loads[load];
    line("#pragma unroll");
    line("for (int v = 0; v < {}; v += {}) fetched.x{}.fetch(v, {} & {} & {}, {}, {});", count_of(load),
         piece(load), load, condition, exists(own, lanes.axis),
         load == loads[0] ? "true" : exists(view, lanes.axis), pointer(view),
         piece(load) > 1 ? offset(view) + " + v" : offset(view, lanes.axis));
  }
}

// All values are computed first, since a store may replace what they load.
void Printer::store(std::span<const Nest::Store> stores, const Lanes& lanes, const Held& held) {
  for (std::size_t i = 0; i < stores.size(); ++i)
    compute(fmt::format("y{}", i), stores[i].view.type, stores[i].value, lanes, held);
  for (std::size_t i = 0; i < stores.size(); ++i) write(stores[i].view, fmt::format("y{}", i), lanes);
}

void Printer::write(const View& view, std::string_view name, const Lanes& lanes) {
  if (const int piece = piece_of(view, lanes); piece > 0 && bits_of(view.type) >= 8)
    return line("store<{}>({}, {}, {});", piece, pointer(view), offset(view), name);
  line("#pragma unroll");
  if (bits_of(view.type) < 8) {
    line("for (int v = 0; v < {}; ++v) write_nibble({}, {}, {}[v], half);", lanes.count, pointer(view),
         offset(view, lanes.axis), name);
  } else {
    line("for (int v = 0; v < {}; ++v) {}[{}] = {}[v];", lanes.count, pointer(view), offset(view, lanes.axis),
         name);
  }
}

void Printer::finish(Kernel& kernel, std::initializer_list<std::string_view> libraries,
                     std::string_view definitions, int least_blocks) const {
  std::vector<std::string> parameters;
  const auto add = [&](const View& view, bool is_stored) {
    if (std::ranges::count(kernel.slots, view.slot) > 0) return;
    kernel.slots.push_back(view.slot);
    const bool is_unaliased = !is_stored && std::ranges::count(nest_.unaliased, view.slot) > 0;
    parameters.push_back(fmt::format("{}{}* {}{}", is_stored ? "" : "const ", stored_name_of(view.type),
                                     is_unaliased ? "__restrict__ " : "", pointer(view)));
    kernel.writes_halves |= is_stored && bits_of(view.type) < 8;
  };
  for (const Nest::Store& each : nest_.stores) add(each.view, true);
  for (const View& view : nest_.loads) add(view, false);
  for (std::size_t i = 0; i < kernel.arrays.size(); ++i)
    parameters.push_back(fmt::format("const __grid_constant__ TensorMap map{}", i));
  if (kernel.writes_halves) parameters.emplace_back("int half");

  kernel.source = fmt::format(
      "{}\n{}\nextern \"C\" __global__ void __launch_bounds__({}{}) kernel({}) {{\n{}}}\n",
      preamble(nest_.is_wide(), libraries), definitions, kernel.threads,
      least_blocks > 0 ? fmt::format(", {}", least_blocks) : "", fmt::join(parameters, ", "), body_);
}

}  // namespace primjit::detail::nvptx
