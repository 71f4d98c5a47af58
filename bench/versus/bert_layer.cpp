#include "bench/versus/bert_layer.hpp"

#include "measure/data.hpp"

namespace primjit::bench {
namespace {

constexpr std::int64_t heads = 12;
constexpr std::int64_t head_size = 64;
constexpr std::int64_t hidden = heads * head_size;
constexpr std::int64_t packing_length = 128;

/// The widths of the input and of each step's result.
constexpr std::array widths = {hidden, 3 * hidden, hidden, hidden, hidden, 4 * hidden, hidden, hidden};
/// The positions among those of the products' sources.
constexpr std::array<std::size_t, 4> product_sources = {0, 2, 4, 5};

Memory view(const Memory& memory, const MemoryDesc& desc) {
  return {desc, Engine::cpu(), memory.data_handle()};
}

/// The heads lie side by side in each row, so nothing is copied on the way in or out.
Step attention_step(const Memory& packed, const Memory& dst, const Memory& scores) {
  const std::int64_t length = dst.desc().dims()[0];
  const auto by_heads = [&](const Memory& rows, std::int64_t part) {
    const MemoryDesc parts({length, rows.desc().dims()[1] / hidden, heads, head_size}, f32);
    return view(rows,
                parts.submemory({length, 1, heads, head_size}, {0, part, 0, 0}).permute_axes({1, 2, 0, 3}));
  };
  const std::vector<Argument> arguments = {{Arg::src, by_heads(packed, 0)},
                                           {Arg::keys, by_heads(packed, 1)},
                                           {Arg::values, by_heads(packed, 2)},
                                           {Arg::dst, by_heads(dst, 0)},
                                           {Arg::workspace, scores}};
  const Attention attention{.src = arguments[0].memory.desc(),
                            .keys = arguments[1].memory.desc(),
                            .values = arguments[2].memory.desc(),
                            .dst = arguments[3].memory.desc()};
  return {"attention", {.operation = attention}, arguments};
}

Step with_residual(Step step, const Memory& residual) {
  step.request.attributes.post_ops = {binary(BinaryAlgorithm::add, residual.desc())};
  step.arguments.push_back({post_op_arg(0), residual});
  return step;
}

Step with_gelu(Step step) {
  step.request.attributes.post_ops = {eltwise(EltwiseAlgorithm::gelu_erf)};
  return step;
}

}  // namespace

BertLayer::BertLayer(std::int64_t longest, MemoryDesc (*choose_weights)(const Request&))
    : scale_(random_memory({}, Arg::scale, {{hidden}, f32})),
      shift_(random_memory({}, Arg::shift, {{hidden}, f32})),
      scores_(random_memory({}, Arg::workspace, {{heads, longest, longest}, f32})) {
  // Filling them all keeps the first touch of their pages out of the times.
  for (std::size_t i = 0; i < widths.size(); ++i)
    activations_[i] = random_memory({}, Arg::src, {{longest, widths[i]}, f32});
  for (std::size_t i = 0; i < linears_.size(); ++i) {
    const std::int64_t inputs = widths[product_sources[i]];
    const std::int64_t outputs = widths[product_sources[i] + 1];
    const Matmul matmul{.src = {{packing_length, inputs}, f32},
                        .weights = {{inputs, outputs}, f32, "any"},
                        .bias = {{1, outputs}, f32},
                        .dst = {{packing_length, outputs}, f32}};
    const Request request{.operation = matmul, .products_per_output = static_cast<double>(inputs)};
    linears_[i] = {random_memory(request, Arg::weights, choose_weights(request)),
                   random_memory(request, Arg::bias, matmul.bias)};
  }
}

std::vector<Step> BertLayer::steps(std::int64_t length) const {
  const auto rows = [&](std::size_t i) { return view(activations_[i], {{length, widths[i]}, f32}); };
  const auto product = [&](std::string_view name, std::size_t number) {
    const auto& [weights, bias] = linears_[number];
    const Memory src = rows(product_sources[number]);
    const Memory dst = rows(product_sources[number] + 1);
    return Step{name,
                {.operation = Matmul{src.desc(), weights.desc(), bias.desc(), dst.desc()}},
                {{Arg::src, src}, {Arg::weights, weights}, {Arg::bias, bias}, {Arg::dst, dst}}};
  };
  const auto normalization = [&](std::string_view name, std::size_t source) {
    const Memory src = rows(source);
    const Memory dst = rows(source + 1);
    return Step{name,
                {.operation = LayerNormalization{src.desc(), dst.desc(), scale_.desc(), shift_.desc()}},
                {{Arg::src, src}, {Arg::scale, scale_}, {Arg::shift, shift_}, {Arg::dst, dst}}};
  };
  return {product("qkv", 0),
          attention_step(rows(1), rows(2), scores_),
          with_residual(product("output + residual", 1), rows(0)),
          normalization("layer norm", 3),
          with_gelu(product("up + gelu", 2)),
          with_residual(product("down + residual", 3), rows(4)),
          normalization("layer norm again", 6)};
}

}  // namespace primjit::bench
