#include "bench/problem/post_ops.hpp"

#include "bench/problem/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <optional>
#include <span>

namespace primjit::bench {
namespace {

using Fields = std::vector<std::string_view>;

template <class Algorithm> std::vector<std::string_view> names_up_to(Algorithm last) {
  std::vector<std::string_view> names;
  for (int i = 0; i <= static_cast<int>(last); ++i) names.push_back(to_string(static_cast<Algorithm>(i)));
  return names;
}

template <class Algorithm> std::optional<Algorithm> find_algorithm(std::string_view name, Algorithm last) {
  const auto names = names_up_to(last);
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Algorithm>(found - names.begin());
}

constexpr EltwiseAlgorithm last_eltwise = EltwiseAlgorithm::hardsigmoid;
constexpr BinaryAlgorithm last_binary = BinaryAlgorithm::select;

/// oneDNN's _dst and _v2 forms differ only in their gradients.
std::string library_name(std::string_view spelled) {
  std::string name = lower_case(spelled);
  for (const std::string_view prefix : {"eltwise_", "binary_"}) {
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
  }
  for (const std::string_view suffix : {"_use_dst_for_bwd", "_dst", "_v2"}) {
    if (name.ends_with(suffix)) name.resize(name.size() - suffix.size());
  }
  return is_among(name, "soft_relu srelu") ? "softplus" : name;
}

/// Splits at each '+' but that of an exponent, as in 1e+3.
Fields split_chain(std::string_view text) {
  const auto is_digit = [&](std::size_t i) {
    return i < text.size() && std::isdigit(static_cast<unsigned char>(text[i])) != 0;
  };
  Fields steps;
  std::size_t start = 0;
  for (std::size_t i = 0; i <= text.size(); ++i) {
    if (i < text.size() && (text[i] != '+' || is_digit(i + 1))) continue;
    steps.push_back(text.substr(start, i - start));
    start = i + 1;
  }
  return steps;
}

std::int64_t mask_of(std::string_view mask, std::size_t channel_dim) {
  if (mask == "common") return 0;
  if (mask == "per_oc") return std::int64_t{1} << channel_dim;
  if (mask == "per_tensor") return max_mask;
  constexpr std::string_view per_dim = "per_dim_";
  if (mask.starts_with(per_dim) && mask != per_dim) {
    std::int64_t bits = 0;
    for (std::size_t i = per_dim.size(); i < mask.size(); ++i) {
      bits |= std::int64_t{1} << parse_integer(mask.substr(i, 1), 0, 9);
    }
    return bits;
  }
  if (mask.find_first_not_of("0123456789") != std::string_view::npos) {
    reject("expected a mask (a number, common, per_oc, per_tensor or per_dim_N), got '{}'", mask);
  }
  return parse_integer(mask, 0, max_mask);
}

std::string add_sum(const Fields& fields, PostOpChain& chain) {
  if (fields.size() > 4) reject("expected sum[:SCALE]");
  const float scale = fields.size() > 1 ? parse_float(fields[1]) : 1;
  chain.steps.emplace_back(SumPostOp{scale});
  if (fields.size() == 4 || (fields.size() == 3 && parse_float(fields[2]) != 0)) {
    chain.lacking = "a zero point or a type for the sum post-op";
    return fmt::format("{}", fmt::join(fields, ":"));
  }
  return scale == 1 ? "sum" : fmt::format("sum:{}", scale);
}

std::string add_eltwise(EltwiseAlgorithm algorithm, const Fields& fields, PostOpChain& chain) {
  if (fields.size() > 3) reject("expected {}[:ALPHA[:BETA]]", fields[0]);
  const float alpha = fields.size() > 1 ? parse_float(fields[1]) : 0;
  const float beta = fields.size() > 2 ? parse_float(fields[2]) : 0;
  chain.steps.emplace_back(EltwisePostOp{algorithm, alpha, beta});
  std::string text(algorithm == EltwiseAlgorithm::softplus ? "soft_relu" : to_string(algorithm));
  if (alpha != 0 || beta != 0) text += fmt::format(":{}", alpha);
  if (beta != 0) text += fmt::format(":{}", beta);
  return text;
}

/// Takes MASK[, TAG] and returns their usual spelling, joined by `separator`.
std::string read_layout(std::span<const std::string_view> fields, char separator, MaskedTensor& tensor) {
  if (!fields.empty()) tensor.mask = lower_case(fields[0]);
  if (fields.size() > 1) tensor.tag = fields[1];
  if (mask_of(tensor.mask, 0) == 0) tensor.mask = "common";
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

/// Returns the step's usual spelling.
std::string add_step(std::string_view text, PostOpChain& chain) {
  const Fields fields = split(text, ':');
  const std::string name = library_name(fields[0]);
  if (name == "sum") return add_sum(fields, chain);
  if (name == "select") return add_select(fields, chain);
  if (const auto algorithm = find_algorithm(name, last_eltwise))
    return add_eltwise(*algorithm, fields, chain);
  if (const auto algorithm = find_algorithm(name, last_binary)) return add_binary(*algorithm, fields, chain);
  if (!is_among(name, "prelu dw")) {
    reject("unknown post-op '{}'; expected sum, {}, {}", fields[0],
           fmt::join(names_up_to(last_eltwise), ", "), fmt::join(names_up_to(last_binary), ", "));
  }
  chain.lacking = fmt::format("the {} post-op", name);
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
                                     std::string_view dst_tag, std::size_t channel_dim) {
  const auto desc_of = [&](const MaskedTensor& tensor) {
    const Dims dims = masked_dims(dst.dims(), mask_of(tensor.mask, channel_dim));
    if (tensor.tag != "any") return tagged_desc(dims, tensor.type, tensor.tag);
    return tagged_desc(dims, tensor.type, dims == dst.dims() && dst_tag != "any" ? dst_tag : "abx");
  };
  std::vector<PostOp> post_ops;
  for (const auto& step : chain.steps) {
    if (const auto* masked = std::get_if<MaskedBinary>(&step)) {
      const bool selects = masked->algorithm == BinaryAlgorithm::select;
      post_ops.push_back(binary(masked->algorithm, desc_of(masked->operand),
                                selects ? desc_of(masked->condition) : MemoryDesc()));
    } else if (const auto* function = std::get_if<EltwisePostOp>(&step)) {
      post_ops.emplace_back(*function);
    } else {
      post_ops.emplace_back(std::get<SumPostOp>(step));
    }
  }
  return post_ops;
}

Dims masked_dims(Dims dims, std::int64_t mask) {
  for (std::size_t i = 0; i < dims.size(); ++i) {
    if ((mask >> i & 1) == 0) dims[i] = 1;
  }
  return dims;
}

}  // namespace primjit::bench
