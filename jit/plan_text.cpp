#include "jit/plan_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

namespace primjit::detail {
namespace {

constexpr auto op_names = std::to_array<std::string_view>(
    {"constant",   "load",        "index", "kept", "reduced", "cast", "+",    "-",    "*",      "/", "fma",
     "min",        "max",         "abs",   "sqrt", "round",   "<",    "<=",   "==",   "select", "&", "|",
     "shift_left", "shift_right", "scale", "exp",  "expm1",   "log",  "tanh", "erfc", "pow"});
static_assert(op_names.size() == static_cast<std::size_t>(Op::pow) + 1);
constexpr auto combiner_names = std::to_array<std::string_view>({"sum", "product", "min", "max"});

std::string tensor_name(const Plan& plan, int tensor) {
  const std::optional<Arg>& arg = plan.tensors[tensor].arg;
  if (!arg) return fmt::format("scratch{}", tensor);
  std::string name = to_string(*arg);
  std::ranges::replace_if(name, [](char c) { return c == ' ' || c == '-' || c == '\''; }, '_');
  return name;
}

class StageText {
 public:
  StageText(const Plan& plan, const Stage& stage, std::string indent)
      : plan_(plan), stage_(stage), indent_(std::move(indent)) {
    if (const std::string rows = ranges(false); !rows.empty()) {
      add("for " + rows + ":");
      indent_ += "  ";
    }
    for (std::size_t i = 0; i < stage.folds.size(); ++i) {
      const Fold& fold = stage.folds[i];
      add(fmt::format("r{} = {} over {} of {}", i, combiner_names[static_cast<std::size_t>(fold.combiner)],
                      ranges(true), text_of(fold.term)));
    }
    for (const Store& store : stage.stores) {
      add(fmt::format("{}{} = {}", stage.is_elementwise(store) ? "for " + ranges(true) + ": " : "",
                      text_of(store.access), text_of(store.value)));
    }
  }

  const std::string& text() const { return text_; }

 private:
  void add(const std::string& line) { text_ += indent_ + line + '\n'; }
  std::string axis_name(int axis) const {
    return fmt::format("{}{}", stage_.axes[axis].reduction ? 'k' : 'i', axis);
  }

  std::string ranges(bool of_reduction) const {
    std::vector<std::string> each;
    for (int axis = 0; axis < std::ssize(stage_.axes); ++axis) {
      if (stage_.axes[axis].reduction == of_reduction)
        each.push_back(fmt::format("{} < {}", axis_name(axis), stage_.axes[axis].extent));
    }
    return fmt::to_string(fmt::join(each, ", "));
  }

  std::string text_of(const Index& index) const {
    std::string text;
    const auto add_term = [&](std::int64_t factor, const std::string& name) {
      text += factor < 0 ? (text.empty() ? "-" : " - ") : text.empty() ? "" : " + ";
      if (name.empty() || std::abs(factor) != 1)
        text += fmt::format("{}{}", std::abs(factor), name.empty() ? "" : " ");
      text += name;
    };
    for (const auto& [axis, coefficient] : index.terms) add_term(coefficient, axis_name(axis));
    if (index.constant != 0 || text.empty()) add_term(index.constant, "");
    return index.divisor == 1 ? text : fmt::format("({}) // {}", text, index.divisor);
  }

  std::string text_of(const Access& access) const {
    std::vector<std::string> indices;
    indices.reserve(access.indices.size());
    for (const Index& index : access.indices) indices.push_back(text_of(index));
    return fmt::format("{}[{}]", tensor_name(plan_, access.tensor), fmt::join(indices, ", "));
  }

  std::string text_of(const Instruction& step, const std::vector<std::string>& values) const {
    const auto number = [&] { return static_cast<std::size_t>(step.immediate); };
    if (step.op == Op::constant)
      return step.type == f32 ? fmt::to_string(static_cast<float>(step.immediate))
                              : fmt::to_string(step.immediate);
    if (step.op == Op::load) return text_of(stage_.loads[number()]);
    if (step.op == Op::index) return '(' + text_of(stage_.indices[number()]) + ')';
    if (step.op == Op::reduced) return fmt::format("r{}", number());
    std::vector<std::string_view> operands;
    operands.reserve(step.operands.size());
    for (int i = 0; i < operand_count(step.op); ++i) operands.emplace_back(values[step.operands[i]]);
    const std::string_view name =
        step.op == Op::cast ? to_string(step.type) : op_names[static_cast<std::size_t>(step.op)];
    if (operands.size() == 2 && name.size() <= 2)
      return fmt::format("({} {} {})", operands[0], name, operands[1]);
    return fmt::format("{}({})", name, fmt::join(operands, ", "));
  }

  // A result that is used again gets a line and a name, or the text could double with each post-op.
  std::string text_of(const Expr& expr) {
    const Program program = flatten(expr);
    std::vector<int> uses(program.size());
    for (const Instruction& step : program) {
      for (int i = 0; i < operand_count(step.op); ++i) ++uses[step.operands[i]];
    }
    std::vector<std::string> values;
    for (const Instruction& step : program) {
      std::string value = text_of(step, values);
      if (uses[values.size()] > 1 && operand_count(step.op) > 0) {
        add(fmt::format("let v{} = {}", names_, value));
        value = fmt::format("v{}", names_++);
      }
      values.push_back(std::move(value));
    }
    return values.back();
  }

  const Plan& plan_;
  const Stage& stage_;
  std::string indent_;
  std::string text_;
  int names_ = 0;
};

}  // namespace

std::string plan_text(const Plan& plan) {
  std::string text;
  for (int tensor = 0; tensor < std::ssize(plan.tensors); ++tensor)
    text += fmt::format("{}: {}\n", tensor_name(plan, tensor), to_string(plan.tensors[tensor].desc));
  auto loop = plan.loops.begin();
  for (std::size_t i = 0; i < plan.stages.size(); ++i) {
    if (loop != plan.loops.end() && i == loop->end) ++loop;
    const bool repeats = loop != plan.loops.end() && i >= loop->first;
    text += '\n';
    if (repeats && i == loop->first) {
      text += fmt::format("repeat {} times", loop->turns);
      for (const auto [tensor, bytes] : loop->moves)
        text += fmt::format(", {} moves {} bytes", tensor_name(plan, tensor), bytes);
      text += ":\n";
    }
    text += StageText(plan, plan.stages[i], repeats ? "  " : "").text();
  }
  return text;
}

}  // namespace primjit::detail
