#include "tests/support/draw.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/support/shapes.hpp"

namespace primjit::test {

std::int64_t Draw::extent(std::int64_t most) {
  if (most < 2 || one_in(8)) return 1;
  if (most < 16 || !one_in(3)) return between(1, one_in(3) ? most : std::min<std::int64_t>(most, 20));
  const std::int64_t multiple = between(1, most / 8) * 8;
  return multiple + between(-1, 1);
}

Dims Draw::shape(std::int64_t rank, std::int64_t elements) {
  Dims dims = Dims::filled(rank, 1);
  const std::int64_t longest = pick({rank - 1, std::min<std::int64_t>(1, rank - 1), between(0, rank - 1)});
  const std::int64_t share = pick({2, 3, 3, 4}) * std::max<std::int64_t>(rank - 1, 1);
  const auto most =
      static_cast<std::int64_t>(std::pow(static_cast<double>(elements), 2.0 / static_cast<double>(share)));
  for (std::int64_t d = 0; d < rank; ++d) {
    if (d != longest) dims[d] = extent(std::min(most + 1, elements / volume(dims) / 8));
  }
  const std::int64_t rest = std::max<std::int64_t>(elements / volume(dims), 1);
  dims[longest] = one_in(4) ? extent(rest) : between(rest / 3 + 1, rest);
  if (dims[longest] > 16 && one_in(3)) dims[longest] -= dims[longest] % 16;
  return dims;
}

Dims Draw::shrunk(const Dims& dims, std::size_t kept) {
  Dims result;
  const std::size_t first = one_in(4) ? between(0, static_cast<std::int64_t>(dims.size() - kept)) : 0;
  for (std::size_t d = first; d < dims.size(); ++d) {
    result.push_back(d + kept < dims.size() && one_in(2) ? 1 : dims[d]);
  }
  return result;
}

std::string Draw::permutation(std::size_t rank) {
  std::string tag(rank, 'a');
  std::iota(tag.begin(), tag.end(), 'a');
  if (one_in(3)) return tag;
  if (rank > 2 && one_in(2)) return tag.erase(1, 1) + 'b';
  for (std::size_t i = rank; i > 1; --i) std::swap(tag[i - 1], tag[engine_() % i]);
  return tag;
}

std::string Draw::with_blocks(std::string tag) {
  const auto rank = static_cast<std::int64_t>(tag.size());
  for (std::int64_t blocks = pick({1, 1, 1, 2, 3}), most = 16; blocks > 0; --blocks, most = 4) {
    const auto letter = static_cast<char>('a' + (rank > 1 && one_in(2) ? 1 : between(0, rank - 1)));
    std::replace(tag.begin(), tag.begin() + rank, letter, static_cast<char>(letter - 'a' + 'A'));
    tag += std::to_string(std::min<std::int64_t>(most, pick({2, 3, 4, 8, 8, 16, 16}))) + letter;
  }
  return tag;
}

MemoryDesc Draw::view(const Dims& dims, DataType type, const std::string& tag, bool may_broadcast) {
  Dims parent = dims;
  Dims offsets = dims;
  for (std::size_t d = 0; d < dims.size(); ++d) {
    offsets[d] = one_in(2) ? 0 : between(0, 2);
    parent[d] += offsets[d] + (one_in(2) ? 0 : between(0, 3));
  }
  Layout layout = MemoryDesc(parent, type, tag).submemory(dims, offsets).layout();
  const std::int64_t step = one_in(4) ? between(2, 3) : 1;
  for (std::int64_t& stride : layout.strides) stride *= may_broadcast && one_in(8) ? 0 : step;
  return MemoryDesc::from_layout(dims, type, layout);
}

MemoryDesc Draw::laid_out(const Dims& dims, DataType type, Role role) {
  if (dims.empty()) return {dims, type};
  const bool is_given = role == Role::given || role == Role::given_output;
  if (!is_given && one_in(role == Role::weights ? 2 : 10)) return {dims, type, "any"};
  std::string& usual = usual_tags_[dims.size()];
  if (uniform_ && !usual.empty() && !one_in(8)) return {dims, type, usual};
  std::string tag = permutation(dims.size());
  if (one_in(uniform_ ? 8 : 3)) return view(dims, type, tag, broadcasts_ && role < Role::output);
  if (one_in(4)) tag = with_blocks(tag);
  if (usual.empty()) usual = tag;
  return {dims, type, tag};
}

// Neither NaN nor a constant comes of it, since they would hide what went before.
PostOp Draw::post_op(const Dims& dst, bool integral) {
  if (one_in(5)) return sum(integral ? 1 : pick({1.0f, 1.0f, -0.5f, 0.3f}));
  if (integral && one_in(4)) return relu();
  if (!integral && one_in(8)) {
    const DataType type = pick({f32, f32, f16, bf16});
    return prelu(laid_out(shrunk(dst), type, Role::given));
  }
  while (!integral && !one_in(2)) {
    using enum EltwiseAlgorithm;
    const EltwisePostOp function = pick_from(eltwise_functions());
    const bool partial = function.algorithm == log || function.algorithm == sqrt ||
                         function.algorithm == exp ||
                         (function.algorithm == pow && function.beta != 2 && function.beta != 3);
    if (!partial) return function;
  }
  using enum BinaryAlgorithm;
  const BinaryAlgorithm algorithm = pick({add, add, add, sub, mul, mul, div, min, max, gt, select});
  const DataType type = integral                        ? pick({s8, u8, s16, s32})
                        : algorithm != div && one_in(5) ? pick({f16, bf16, f64, s8, u8, s32})
                                                        : f32;
  const MemoryDesc operand = laid_out(one_in(3) ? dst : shrunk(dst), type, Role::given);
  if (algorithm != select) return binary(algorithm, operand);
  const DataType condition = pick({boolean, s8, f32});
  return binary(algorithm, operand, laid_out(shrunk(dst), condition, Role::given));
}

Quantization Draw::quantization(Arg tensor, const Dims& dims, bool grouped) {
  Quantization result{.tensor = tensor};
  if (dims.empty() || one_in(3)) return result;
  const std::int64_t rank = std::ssize(dims);
  result.mask = 1 << between(0, rank - 1);
  if (one_in(3)) result.mask |= static_cast<int>(between(0, (1 << rank) - 1));
  if (!grouped) return result;
  for (std::int64_t d = between(0, rank - 1); d < rank; ++d) {
    const bool splits = one_in(2);
    if (splits) result.mask |= 1 << d;
    result.groups.push_back(splits ? pick({2, 3, 8, 16, 32}) : 1);
  }
  return result;
}

void Draw::quantize(const Operation& operation, Attributes& attributes) {
  if (const auto* op = std::get_if<Rnn>(&operation)) {
    if (is_float(op->src.type())) return;
    const Attributes usual = rnn_quantization(*op);
    attributes.scales = usual.scales;
    attributes.zero_points = usual.zero_points;
    attributes.scales[1].mask = attributes.scales[2].mask = pick({0, 0b11000, 0b11011});
    return;
  }
  const Problem problem{operation};
  const Descs descs = declared_args(problem);
  const bool contracts = is_contraction(kind_of(problem));
  const auto is_narrow = [](DataType type) { return !is_float(type) && facts_of(type).bits <= 8; };
  // Unscaled, a sum of integer products would saturate it.
  const bool needed = contracts && is_narrow(descs.at(Arg::dst).type());
  if (!needed && one_in(2)) return;
  // Several kernels take only what real networks have: one value for a tensor, and no zero point in weights.
  const bool is_usual = contracts && one_in(3);
  for (const Arg tensor : {Arg::src, src_arg(1), Arg::weights, Arg::dst}) {
    if (!descs.contains(tensor) || descs.at(tensor).type() == boolean) continue;
    const MemoryDesc& desc = descs.at(tensor);
    const bool narrow = is_narrow(desc.type());
    const auto any = [&] {
      return is_usual ? Quantization{tensor}
                      : quantization(tensor, desc.dims(), one_in(tensor == Arg::weights ? 2 : 6));
    };
    if (narrow ? needed || !one_in(4) : one_in(12)) {
      attributes.scales.push_back(any());
      attributes.scales.back().type = pick({undef, undef, f32, f16, bf16});
    }
    if (narrow && !(is_usual && tensor == Arg::weights) && one_in(2)) {
      attributes.zero_points.push_back(any());
      attributes.zero_points.back().type = facts_of(desc.type()).bits == 4 || one_in(2) ? desc.type() : undef;
    }
  }
}

Attributes Draw::attributes(const Operation& operation) {
  Attributes result;
  result.deterministic = one_in(4);
  if (one_in(8)) result.math_mode = pick({MathMode::tf32, MathMode::bf16});
  if (is_backward(direction_of(operation))) return result;

  const Problem problem{operation};
  if (kind_of(problem) != PrimitiveKind::gemm) quantize(operation, result);
  const Descs descs = declared_args(problem);
  const MemoryDesc& dst = descs.at(Arg::dst);
  if (dst.type() == boolean || (!is_contraction(kind_of(problem)) && one_in(2))) return result;
  const bool integral = !is_float(dst.type()) && !is_float(descs.at(Arg::src).type()) && one_in(2);
  for (int count = pick({0, 0, 1, 1, 2, 3, 5}); count > 0; --count) {
    result.post_ops.push_back(post_op(dst.dims(), integral));
  }
  if (one_in(4)) result.store_mode = pick({StoreMode::add, StoreMode::sub, StoreMode::mul, StoreMode::div});
  return result;
}

}  // namespace primjit::test
