#include <fmt/format.h>
#include <fmt/ranges.h>

#include <optional>

#include "tests/support/problem.hpp"

namespace primjit::test {
namespace {

constexpr const char* store_modes[] = {"assign", "add", "sub", "mul", "div"};

// Builds a line for `primjit bench`, and notes when the problem needs more than that syntax has.
class CommandLine {
 public:
  explicit CommandLine(const Problem& problem) : dst_(declared_args(problem).at(Arg::dst)) {
    std::string post_ops;
    for (const PostOp& post_op : problem.attributes.post_ops) {
      post_ops += post_ops.empty() ? " --attr-post-ops=" : "+";
      post_ops += std::visit([&](const auto& op) { return text_of(op); }, post_op);
    }
    if (problem.attributes.store_mode != StoreMode::assign) {
      post_ops +=
          fmt::format(" --attr-store-mode={}", store_modes[static_cast<int>(problem.attributes.store_mode)]);
    }
    const auto [options, shape] = std::visit([&](const auto& op) { return text_of(op); }, problem.operation);
    text_ = fmt::format("primjit bench --check --impl=all --threads={} {}{} {}", problem.threads, options,
                        post_ops, shape);
  }

  std::optional<std::string> text() const { return possible_ ? std::optional(text_) : std::nullopt; }

 private:
  using Parts = std::pair<std::string, std::string>;

  std::string tag_of(const MemoryDesc& desc) {
    const std::string text = to_string(desc);
    std::string tag = text.substr(text.rfind(' ') + 1);
    try {
      require(MemoryDesc(desc.dims(), desc.type(), tag) == desc);
    } catch (const Error&) {
      require(false);
    }
    return tag;
  }

  void require(bool condition) { possible_ = possible_ && condition; }

  int mask_of(const MemoryDesc& desc) const {
    int mask = 0;
    for (std::size_t d = 0; d < desc.rank(); ++d) {
      if (desc.dims()[d] != 1) mask |= 1 << (d + dst_.rank() - desc.rank());
    }
    return mask;
  }

  std::string text_of(const PreluPostOp& op) { return fmt::format("prelu:{}", mask_of(op.weights)); }
  static std::string text_of(const SumPostOp& op) { return fmt::format("sum:{}", op.scale); }
  static std::string text_of(const EltwisePostOp& op) {
    return fmt::format("{}:{}:{}", to_string(op.algorithm), op.alpha, op.beta);
  }
  std::string text_of(const BinaryPostOp& op) {
    require(!op.condition);
    const std::string tag = op.operand.rank() == dst_.rank() ? tag_of(op.operand) : "ax";
    return fmt::format("{}:{}:{}:{}", to_string(op.algorithm), to_string(op.operand.type()),
                       mask_of(op.operand), tag);
  }

  template <class Contraction> std::string options_of(const char* driver, const Contraction& op) {
    return fmt::format("--{} --stag={} --wtag={} --dtag={} --bia-dt={}", driver, tag_of(op.src),
                       tag_of(op.weights), tag_of(op.dst), op.bias ? "f32" : "undef");
  }

  Parts text_of(const Convolution& op) {
    const std::size_t rank = op.src.rank();
    const Dims& weights = op.weights.dims();
    std::string shape = fmt::format("g{}mb{}ic{}oc{}", weights.size() > rank ? weights[0] : 1,
                                    op.src.dims()[0], op.src.dims()[1], op.dst.dims()[1]);
    for (std::size_t d = 2; d < rank; ++d) {
      shape += fmt::format(
          "_i{0}{1}o{0}{2}k{0}{3}s{0}{4}d{0}{5}p{0}{6}", "dhw"[d + 3 - rank], op.src.dims()[d],
          op.dst.dims()[d], weights[d + weights.size() - rank], op.strides.empty() ? 1 : op.strides[d - 2],
          op.dilation.empty() ? 0 : op.dilation[d - 2] - 1, op.padding.empty() ? 0 : op.padding[d - 2]);
    }
    return {options_of("conv", op), shape};
  }

  Parts text_of(const InnerProduct& op) {
    const Dims& src = op.src.dims();
    std::string shape = fmt::format("mb{}ic{}oc{}", src[0], src[1], op.dst.dims()[1]);
    for (std::size_t d = 2; d < src.size(); ++d)
      shape += fmt::format("i{}{}", "dhw"[d + 3 - src.size()], src[d]);
    return {options_of("ip", op), shape};
  }

  Parts text_of(const Matmul& op) {
    require(op.src.rank() == op.weights.rank());
    return {options_of("matmul", op) + (op.bias ? fmt::format(" --bia_mask={}", mask_of(op.bias)) : ""),
            to_string(op.src.dims()) + ":" + to_string(op.weights.dims())};
  }

  template <class Op> Parts text_of(const Op&) {
    require(false);
    return {};
  }

  Parts text_of(const Reorder& op) {
    return {fmt::format("--reorder --sdt={} --ddt={} --stag={} --dtag={}", to_string(op.src.type()),
                        to_string(op.dst.type()), tag_of(op.src), tag_of(op.dst)),
            to_string(op.src.dims())};
  }

  MemoryDesc dst_;
  std::string text_;
  bool possible_ = true;
};

}  // namespace

std::string to_string(const Problem& problem) {
  std::string text(to_string(static_cast<PrimitiveKind>(problem.operation.index())));
  text += fmt::format(", {} threads, {} data, store mode {}", problem.threads,
                      problem.data == Data::exact ? "exact" : "full",
                      store_modes[static_cast<int>(problem.attributes.store_mode)]);
  if (const auto* op = std::get_if<Convolution>(&problem.operation)) {
    text += fmt::format("\n  strides ({}), dilation ({}), padding ({}) and ({})", fmt::join(op->strides, " "),
                        fmt::join(op->dilation, " "), fmt::join(op->padding, " "),
                        fmt::join(op->padding_end, " "));
  }
  if (const auto* op = std::get_if<Gemm>(&problem.operation)) {
    text += fmt::format("\n  alpha {}, beta {}, column-major {}", op->alpha, op->beta, op->column_major);
  }
  for (const auto& [arg, desc] : declared_args(problem)) {
    text += fmt::format("\n  {}: {}", to_string(arg), to_string(desc));
  }
  for (const PostOp& post_op : problem.attributes.post_ops) {
    if (const auto* unary = std::get_if<EltwisePostOp>(&post_op)) {
      text += fmt::format("\n  then {}({}, {})", to_string(unary->algorithm), unary->alpha, unary->beta);
    } else if (const auto* pair = std::get_if<BinaryPostOp>(&post_op)) {
      text += fmt::format("\n  then {}", to_string(pair->algorithm));
    } else {
      text += fmt::format("\n  then sum({})", std::get<SumPostOp>(post_op).scale);
    }
  }
  if (const auto command = CommandLine(problem).text()) text += "\n  " + *command;
  return text;
}

}  // namespace primjit::test
