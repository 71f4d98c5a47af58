#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cctype>
#include <utility>

#include "tests/support/problem.hpp"

namespace primjit::test {
namespace {

// The word at the position of an enumerator.
template <class Enum> const char* word_for(Enum value, std::initializer_list<const char*> words) {
  return words.begin()[static_cast<int>(value)];
}

// "_ih5_iw7" for the values from `first` on.
std::string spatial(char key, const Dims& values, std::size_t first = 0, std::int64_t less = 0) {
  std::string text;
  for (std::size_t d = first; d < values.size(); ++d) {
    text += fmt::format("_{}{}{}", key, "dhw"[d + 3 - values.size()], values[d] - less);
  }
  return text;
}

std::string image(const MemoryDesc& src) {
  return fmt::format("mb{}ic{}{}", src.dims()[0], src.dims()[1], spatial('i', src.dims(), 2));
}

template <class Op> std::string windows(const Op& op, const Dims& kernel) {
  return image(op.src) + spatial('o', op.dst.dims(), 2) + spatial('k', kernel) + spatial('s', op.strides) +
         spatial('d', op.dilation, 0, 1) + spatial('p', op.padding);
}

// The dimensions with ones in front, up to the rank of `whole`.
Dims aligned(const MemoryDesc& desc, const MemoryDesc& whole) {
  Dims dims = Dims::filled(whole.rank() - desc.rank(), 1);
  for (const std::int64_t size : desc.dims()) dims.push_back(size);
  return dims;
}

// A line for `primjit bench`. Where its syntax has no word for a layout, the tensor is row-major there.
class CommandLine {
 public:
  explicit CommandLine(const Problem& problem)
      : dst_(declared_args({with_direction(problem.operation, Direction::forward)}).at(Arg::dst)),
        direction_(direction_of(problem.operation)) {
    // The command has BWD_DW only where there are parameters.
    if (direction_ == Direction::backward && operands_of(problem).outputs.size() == 1) {
      direction_ = Direction::backward_data;
    }
    Attributes attributes = problem.attributes;
    if (const auto* op = std::get_if<Gemm>(&problem.operation)) {
      attributes.post_ops.insert(attributes.post_ops.begin(),
                                 {eltwise(EltwiseAlgorithm::linear, op->alpha), sum(op->beta)});
    }
    if (const auto* op = std::get_if<Matmul>(&problem.operation)) align_masks(*op, attributes);
    for (const char* joint = " --attr-post-ops="; const PostOp& post_op : attributes.post_ops) {
      options_ += std::exchange(joint, "+");
      options_ += std::visit([&](const auto& op) { return post_op_text(op); }, post_op);
    }
    add("scales", attributes.scales, f32);
    add("zero-points", attributes.zero_points, s32);
    if (attributes.store_mode != StoreMode::assign) {
      options_ += fmt::format(" --attr-store-mode={}",
                              word_for(attributes.store_mode, {"", "add", "sub", "mul", "div"}));
    }
    if (attributes.math_mode != MathMode::strict) {
      options_ += fmt::format(" --attr-fpmath={}", word_for(attributes.math_mode, {"", "tf32", "bf16"}));
    }
    if (attributes.deterministic) options_ += " --attr-deterministic=true";
    if (problem.in_place) options_ += " --inplace=true";
    const auto [driver, shape] = std::visit([&](const auto& op) { return text_of(op); }, problem.operation);
    text = fmt::format("primjit bench --check --impl=all --threads={} --{}{} {}", problem.threads, driver,
                       options_, shape);
  }

  std::string text;

 private:
  using Parts = std::pair<std::string, std::string>;
  using Tensors = std::vector<MemoryDesc>;

  // The command's factors have as many dimensions as dst.
  static void align_masks(const Matmul& op, Attributes& attributes) {
    for (std::vector<Quantization>* list : {&attributes.scales, &attributes.zero_points}) {
      for (Quantization& entry : *list) {
        if (entry.tensor == Arg::dst) continue;
        entry.mask <<= op.dst.rank() - (entry.tensor == Arg::src ? op.src : op.weights).rank();
      }
    }
  }

  static std::string tag_of(const MemoryDesc& desc) {
    const std::string text = to_string(desc);
    std::string tag = text.substr(text.rfind(' ') + 1);
    try {
      if (MemoryDesc(desc.dims(), desc.type(), tag) == desc) return tag;
    } catch (const Error&) {
      return "abx";
    }
    return "abx";
  }

  // With a colon between them. A tensor with fewer dimensions than dst is given more by the command.
  std::string tags(const Tensors& tensors) const {
    std::string list;
    for (const MemoryDesc& desc : tensors) list += ':' + (desc.rank() < dst_.rank() ? "abx" : tag_of(desc));
    return list.substr(1);
  }
  static std::string types(const Tensors& tensors) {
    std::string list;
    for (const MemoryDesc& desc : tensors) (list += ':') += to_string(desc.type());
    return list.substr(1);
  }
  std::string shapes(const Tensors& tensors) const {
    std::string list;
    for (const MemoryDesc& desc : tensors) list += ':' + to_string(aligned(desc, dst_));
    return list.substr(1);
  }

  int mask_of(const MemoryDesc& desc) const {
    int mask = 0;
    for (int d = 0; const std::int64_t size : aligned(desc, dst_)) mask |= (size != 1) << d++;
    return mask;
  }

  static std::string post_op_text(const SumPostOp& op) { return fmt::format("sum:{}", op.scale); }
  std::string post_op_text(const PreluPostOp& op) const {
    return fmt::format("prelu:{}", mask_of(op.weights));
  }
  static std::string post_op_text(const EltwisePostOp& op) {
    return fmt::format("{}:{}:{}", to_string(op.algorithm), op.alpha, op.beta);
  }
  std::string post_op_text(const BinaryPostOp& op) const {
    const std::string head =
        fmt::format("{0}:{2}{1}{3}{1}{4}", to_string(op.algorithm), op.condition ? '.' : ':',
                    types({op.operand}), mask_of(op.operand), tags({op.operand}));
    return op.condition ? fmt::format("{}:{}.{}", head, mask_of(op.condition), tags({op.condition})) : head;
  }

  void add(const char* option, const std::vector<Quantization>& list, DataType usual) {
    for (std::string joint = fmt::format(" --attr-{}=", option); const Quantization& entry : list) {
      // The command quantizes them like the other weights.
      if (entry.tensor == Arg::state_weights) continue;
      const std::string tensor = entry.tensor == Arg::weights ? "wei"
                                 : entry.tensor >= src_arg(1)
                                     ? fmt::format("msrc{}", static_cast<int>(entry.tensor) % 0x1000)
                                     : to_string(entry.tensor);
      options_ += fmt::format("{}{}:{}:{}", std::exchange(joint, "+"), tensor, entry.mask,
                              to_string(entry.type == undef ? usual : entry.type));
      if (!entry.groups.empty()) options_ += ':' + to_string(entry.groups);
    }
  }

  std::string direction() const {
    return fmt::format("--dir={}", word_for(direction_, {"FWD_I", "FWD_D", "BWD_D", "BWD_W", "BWD_DW"}));
  }
  template <class Op> std::string layer(const Op& op) const {
    return fmt::format("{} --dt={} --tag={}", direction(), types({op.src, op.dst}), tags({op.src, op.dst}));
  }
  std::string from(const Tensors& sources) const {
    return fmt::format("--sdt={} --ddt={} --stag={} --dtag={}", types(sources), types({dst_}), tags(sources),
                       tag_of(dst_));
  }
  template <class Op> static std::string weighted(const Op& op) {
    return fmt::format("--dt={} --stag={} --wtag={} --dtag={} --bia-dt={}",
                       types({op.src, op.weights, op.dst}), tag_of(op.src), tag_of(op.weights),
                       tag_of(op.dst), types({op.bias}));
  }
  template <class Op> std::string normalizing(const Op& op, const char* flag) const {
    return fmt::format("{} --ss_dt={} --flags={}{}{}{}", layer(op), op.scale ? types({op.scale}) : "f32",
                       op.given_statistics ? "G" : "", op.scale ? "C" : "", op.shift ? "H" : "", flag);
  }
  template <class Op> Parts filter(const char* driver, const Op& op) const {
    const Dims& weights = op.weights.dims();
    const Dims kernel = slice(weights, weights.size() + 2 - op.src.rank(), weights.size());
    const std::string groups = weights.size() > op.src.rank() ? fmt::format("g{}", weights[0]) : "";
    return {fmt::format("{} {} --alg={} {}", driver, direction(), word_for(op.algorithm, {"AUTO", "DIRECT"}),
                        weighted(op)),
            fmt::format("{}oc{}{}", groups, op.dst.dims()[1], windows(op, kernel))};
  }

  Parts text_of(const Convolution& op) const { return filter("conv", op); }
  Parts text_of(const Deconvolution& op) const { return filter("deconv", op); }
  Parts text_of(const InnerProduct& op) const {
    return {fmt::format("ip {} {}", direction(), weighted(op)),
            fmt::format("oc{}{}", op.dst.dims()[1], image(op.src))};
  }
  Parts text_of(const Matmul& op) const {
    Matmul whole = op;
    for (MemoryDesc* desc : {&whole.src, &whole.weights}) {
      if (desc->rank() < dst_.rank()) *desc = {aligned(*desc, dst_), desc->type()};
    }
    return {fmt::format("matmul {} --bia_mask={}", weighted(whole), op.bias ? mask_of(op.bias) : 0),
            shapes({op.src, op.weights})};
  }
  Parts text_of(const Gemm& op) const {
    Descs descs = declared_args({op});
    return text_of(Matmul{.src = descs[Arg::src], .weights = descs[Arg::weights], .dst = dst_});
  }
  Parts text_of(const Eltwise& op) const {
    return {fmt::format("eltwise {} --alg={} --alpha={} --beta={}", layer(op), to_string(op.algorithm),
                        op.alpha, op.beta),
            shapes({dst_})};
  }
  Parts text_of(const Prelu& op) const {
    const Tensors both{op.src, op.weights};
    return {fmt::format("prelu {} --sdt={} --stag={}", direction(), types(both), tags(both)), shapes(both)};
  }
  Parts text_of(const Softmax& op) const {
    return {fmt::format("softmax {} {} --alg={}SOFTMAX --axis={}", direction(), from({op.src}),
                        op.logarithm ? "LOG" : "", op.axis),
            shapes({dst_})};
  }
  Parts text_of(const Pooling& op) const {
    return {fmt::format("pool {} --alg={}", layer(op), word_for(op.algorithm, {"max", "avg_np", "avg_p"})),
            windows(op, op.kernel)};
  }
  Parts text_of(const Lrn& op) const {
    return {fmt::format("lrn {} --alg={}", layer(op), word_for(op.algorithm, {"ACROSS", "WITHIN"})),
            fmt::format("{}ls{}alpha{}beta{}k{}", image(op.src), op.size, op.alpha, op.beta, op.k)};
  }
  Parts text_of(const Resampling& op) const {
    return {fmt::format("resampling {} --sdt={} --ddt={} --tag={} --alg={}", direction(), types({op.src}),
                        types({dst_}), tags({op.src, dst_}), word_for(op.algorithm, {"nearest", "linear"})),
            image(op.src) + spatial('o', op.dst.dims(), 2)};
  }
  Parts text_of(const Shuffle& op) const {
    const std::int64_t size = dst_.dims()[op.axis < 0 ? op.axis + dst_.rank() : op.axis];
    return {fmt::format("shuffle {} --axis={} --group={}", layer(op), op.axis, size / op.groups),
            shapes({dst_})};
  }
  Parts text_of(const BatchNormalization& op) const {
    return {"bnorm " + normalizing(op, op.relu ? "R" : ""),
            fmt::format("{}eps{:f}", image(op.src), op.epsilon)};
  }
  Parts text_of(const LayerNormalization& op) const {
    return {fmt::format("lnorm {} --eps={}", normalizing(op, op.rms ? "M" : ""), op.epsilon), shapes({dst_})};
  }
  Parts text_of(const GroupNormalization& op) const {
    return {"gnorm " + normalizing(op, ""),
            fmt::format("g{}{}eps{:f}", op.groups, image(op.src), op.epsilon)};
  }
  Parts text_of(const Reorder& op) const { return {"reorder " + from({op.src}), shapes({dst_})}; }
  Parts text_of(const Binary& op) const {
    return {fmt::format("binary {} --alg={}", from({op.left, op.right}), to_string(op.algorithm)),
            shapes({op.left, op.right})};
  }
  Parts text_of(const Reduction& op) const {
    const char* algorithm =
        word_for(op.algorithm, {"sum", "mean", "mul", "min", "max", "norm_lp_sum", "norm_lp_max",
                                "norm_lp_power_p_sum", "norm_lp_power_p_max"});
    return {fmt::format("reduction {} --alg={} --p={} --eps={}", from({op.src}), algorithm, op.p, op.epsilon),
            shapes({op.src, dst_})};
  }
  Parts text_of(const Concat& op) const {
    return {fmt::format("concat {} --axis={}", from(op.sources), op.axis), shapes(op.sources)};
  }
  Parts text_of(const Sum& op) const {
    return {fmt::format("sum {} --scales={}", from(op.sources), fmt::join(op.factors, ":")), shapes({dst_})};
  }
  Parts text_of(const Rnn& op) const {
    const Dims& weights = op.weights.dims();
    std::string activation(to_string(op.activation));
    for (char& letter : activation) letter = static_cast<char>(std::toupper(letter));
    return {fmt::format("rnn --prop={} --alg={} --direction={} --activation={} --dt={}",
                        word_for(op.direction, {"FWD_I", "FWD_D", "BWD_D", "", "BWD_DW"}),
                        word_for(op.algorithm, {"VANILLA_RNN", "VANILLA_LSTM", "VANILLA_GRU", "LBR_GRU"}),
                        word_for(op.order, {"left2right", "right2left", "concat", "sum"}), activation,
                        types({op.src, op.weights, op.dst})),
            fmt::format("l{}t{}mb{}sic{}slc{}", weights[0], op.src.dims()[0], op.src.dims()[1], weights[4],
                        weights[2])};
  }
  Parts text_of(const Attention& op) const {
    Dims keys = op.keys.dims();
    std::swap(keys[keys.size() - 2], keys[keys.size() - 1]);
    return {fmt::format(
                "sdpa --dt={} --mask={}", types({op.src, op.keys, op.values, op.dst}),
                word_for(op.causal, {op.mask ? "buffer" : "none", "causal_top_left", "causal_bottom_right"})),
            shapes({op.src, {keys, f32}, op.values})};
  }

  MemoryDesc dst_;
  Direction direction_;
  std::string options_;
};

}  // namespace

std::string to_string(const Problem& problem) {
  std::string text =
      fmt::format("{}, {} data{}", to_string(kind_of(problem)), word_for(problem.data, {"exact", "full"}),
                  problem.hinted ? ", with a hint" : "");
  for (const auto& [arg, desc] : declared_args(problem))
    text += fmt::format("\n  {}: {}", to_string(arg), to_string(desc));
  return text + "\n  " + CommandLine(problem).text;
}

}  // namespace primjit::test
