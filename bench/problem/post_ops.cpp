#include "bench/problem/post_ops.hpp"

#include "bench/problem/algorithms.hpp"
#include "bench/problem/text.hpp"

#include <climits>
#include <span>

namespace primjit::bench {
namespace {

using Fields = std::vector<std::string_view>;

std::string add_sum(std::string_view text, PostOpChain& chain) {
  const Fields fields = split(text, ':');
  if (fields.size() > 4) reject("expected sum[:SCALE[:ZERO_POINT[:TYPE]]]");
  const float scale = fields.size() > 1 ? parse_float(fields[1]) : 1;
  const auto zero_point =
      static_cast<int>(fields.size() > 2 ? parse_integer(fields[2], INT_MIN, INT_MAX) : 0);
  const DataType type = fields.size() > 3 ? parse_data_type(fields[3]) : undef;
  chain.steps.emplace_back(SumPostOp{scale, zero_point, type});
  if (type != undef) return fmt::format("sum:{}:{}:{}", scale, zero_point, to_string(type));
  if (zero_point != 0) return fmt::format("sum:{}:{}", scale, zero_point);
  return scale == 1 ? "sum" : fmt::format("sum:{}", scale);
}

std::string add_eltwise(EltwiseAlgorithm algorithm, const Fields& fields, PostOpChain& chain) {
  if (fields.size() > 3) reject("expected {}[:ALPHA[:BETA]]", fields[0]);
  const float alpha = fields.size() > 1 ? parse_float(fields[1]) : 0;
  const float beta = fields.size() > 2 ? parse_float(fields[2]) : 0;
  chain.steps.emplace_back(EltwisePostOp{algorithm, alpha, beta});
  std::string text(choice_name(static_cast<std::size_t>(algorithm), eltwise_names()));
  if (alpha != 0 || beta != 0) text += fmt::format(":{}", alpha);
  if (beta != 0) text += fmt::format(":{}", beta);
  return text;
}

/// Takes MASK[, TAG] and returns their usual spelling, joined by `separator`.
std::string read_layout(std::span<const std::string_view> fields, char separator, MaskedTensor& tensor) {
  if (!fields.empty()) tensor.mask = parse_mask(fields[0]);
  if (fields.size() > 1) tensor.tag = fields[1];
  return tensor.tag == "any" ? tensor.mask : tensor.mask + separator + tensor.tag;
}

std::string add_binary(BinaryAlgorithm algorithm, const Fields& fields, PostOpChain& chain) {
  if (fields.size() < 2 || fields.size() > 4) {
    reject("expected {0}:TYPE[:MASK[:TAG]], like {0}:f32:per_oc", fields[0]);
  }
  MaskedBinary step{.algorithm = algorithm, .operand = {parse_data_type(fields[1])}};
  const std::string layout = read_layout(std::span(fields).subspan(2), ':', step.operand);
  chain.steps.emplace_back(step);
  return fmt::format("{}:{}:{}", to_string(algorithm), to_string(step.operand.type), layout);
}

std::string add_select(const Fields& fields, PostOpChain& chain) {
  const Fields operand = fields.size() > 1 ? split(fields[1], '.') : Fields();
  const Fields condition = fields.size() > 2 ? split(fields[2], '.') : Fields();
  if (operand.empty() || fields.size() > 3 || operand.size() > 3 || condition.size() > 2) {
    reject("expected select:TYPE[.MASK[.TAG]][:CONDITION_MASK[.TAG]]");
  }
  MaskedBinary step{.algorithm = BinaryAlgorithm::select, .operand = {parse_data_type(operand[0])}};
  std::string text = fmt::format("select:{}.{}:{}", to_string(step.operand.type),
                                 read_layout(std::span(operand).subspan(1), '.', step.operand),
                                 read_layout(condition, '.', step.condition));
  chain.steps.emplace_back(step);
  return text;
}

std::string add_prelu(const Fields& fields, PostOpChain& chain) {
  if (fields.size() > 2) reject("expected prelu[:MASK]");
  MaskedTensor weights;
  const std::string layout = read_layout(std::span(fields).subspan(1), ':', weights);
  chain.steps.emplace_back(MaskedPrelu{weights});
  return "prelu:" + layout;
}

/// Returns the step's usual spelling.
std::string add_step(std::string_view text, PostOpChain& chain) {
  const Fields fields = split(text, ':');
  const std::string name = bare_algorithm(fields[0]);
  if (name == "sum") return add_sum(text, chain);
  if (name == "prelu") return add_prelu(fields, chain);
  if (name == "select") return add_select(fields, chain);
  if (const auto position = find_choice(name, eltwise_names()))
    return add_eltwise(static_cast<EltwiseAlgorithm>(*position), fields, chain);
  if (const auto position = find_choice(name, binary_names()))
    return add_binary(static_cast<BinaryAlgorithm>(*position), fields, chain);
  if (name != "dw") {
    reject("unknown post-op '{}'; expected one of sum prelu {} {}", fields[0], eltwise_names(),
           binary_names());
  }
  chain.lacking = "the dw post-op";
  return std::string(text);
}

}  // namespace

PostOpChain parse_post_ops(std::string_view text) {
  const Fields steps = split_chain(text);
  if (steps.size() > max_post_ops)
    reject("{} post-ops are more than the limit of {}", steps.size(), max_post_ops);
  PostOpChain chain;
  for (const std::string_view step : steps) {
    if (!chain.text.empty()) chain.text += '+';
    chain.text += add_step(step, chain);
  }
  return chain;
}

std::vector<PostOp> resolve_post_ops(const PostOpChain& chain, const MemoryDesc& dst,
                                     std::string_view dst_tag, const Policies& policies) {
  const auto desc_of = [&](const MaskedTensor& tensor) {
    const Dims dims = masked_dims(dst.dims(), resolve_mask(tensor.mask, policies));
    if (tensor.tag != "any") return tagged_desc(dims, tensor.type, tensor.tag);
    return tagged_desc(dims, tensor.type, dims == dst.dims() && dst_tag != "any" ? dst_tag : "abx");
  };
  std::vector<PostOp> post_ops;
  for (const auto& step : chain.steps) {
    if (const auto* masked = std::get_if<MaskedBinary>(&step)) {
      const bool selects = masked->algorithm == BinaryAlgorithm::select;
      post_ops.push_back(binary(masked->algorithm, desc_of(masked->operand),
                                selects ? desc_of(masked->condition) : MemoryDesc()));
    } else if (const auto* leaky = std::get_if<MaskedPrelu>(&step)) {
      post_ops.push_back(prelu(desc_of(leaky->weights)));
    } else if (const auto* function = std::get_if<EltwisePostOp>(&step)) {
      post_ops.emplace_back(*function);
    } else {
      post_ops.emplace_back(std::get<SumPostOp>(step));
    }
  }
  return post_ops;
}

}  // namespace primjit::bench
