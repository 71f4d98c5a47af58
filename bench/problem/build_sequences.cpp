#include "bench/problem/builders.hpp"
#include "bench/problem/shapes.hpp"
#include "bench/problem/tensors.hpp"
#include "bench/problem/text.hpp"

#include <algorithm>
#include <array>

namespace primjit::bench {
namespace {

/// Bytes then stand for -2 to 2, which holds the sum of two states.
constexpr double byte_scale = 1.0 / 64;

/// Completes the attributes with what the integer tensors need, unless the problem has given it.
void quantize(Request& request, const Rnn& rnn, bool per_output) {
  const auto add = [](std::vector<Quantization>& list, Arg tensor, int mask) {
    const bool missing = std::ranges::count(list, tensor, &Quantization::tensor) == 0;
    if (missing) list.push_back({.tensor = tensor, .mask = mask});
    return missing;
  };
  Attributes& attributes = request.attributes;
  for (const auto& [arg, type] : {std::pair(Arg::src, rnn.src.type()), {Arg::dst, rnn.dst.type()}}) {
    if (!has_infinity(type) && add(attributes.scales, arg, 0))
      request.constants[scales_arg(arg)] = byte_scale;
    if (type == u8 && add(attributes.zero_points, arg, 0)) request.constants[zero_points_arg(arg)] = 128;
  }
  if (!has_infinity(rnn.weights.type()))
    add(attributes.scales, Arg::weights, per_output ? rnn_output_mask : 0);

  for (const auto& [list, values_arg] :
       {std::pair(&attributes.scales, &scales_arg), {&attributes.zero_points, &zero_points_arg}}) {
    const auto found = std::ranges::find(*list, Arg::weights, &Quantization::tensor);
    if (found == list->end()) continue;
    const Quantization shared = *found;
    for (const Arg other : {Arg::state_weights, Arg::projection_weights}) {
      const bool projects = other == Arg::projection_weights;
      if (projects && !rnn.projection_weights) continue;
      list->push_back(
          {other, projects && shared.mask != 0 ? 0b1000 : shared.mask, shared.groups, shared.type});
      if (const auto given = request.constants.find(values_arg(Arg::weights));
          given != request.constants.end())
        request.constants[values_arg(other)] = given->second;
    }
  }
}

/// Everything but src, the weights and dst. As in benchdnn, the bias and all the states are there.
void add_states(Rnn& rnn, const Options& options, std::int64_t first_state, std::int64_t last_state) {
  Dims dims = rnn.weights.dims();
  const std::int64_t units = dims[4];
  dims[2] = first_state;
  rnn.state_weights = {dims, options.weights_type, options.weights_tag.empty() ? "any" : options.weights_tag};
  const auto layered = [&](std::int64_t rows, std::int64_t columns) {
    return Dims{dims[0], dims[1], rows, columns};
  };

  const DataType src = rnn.src.type();
  const DataType real = options.bias_type != undef ? options.bias_type : has_infinity(src) ? src : f32;
  const DataType state = options.state_type != undef ? options.state_type : src;
  const std::int64_t batch = rnn.src.dims()[1];
  const bool resets_late = rnn.algorithm == RnnAlgorithm::linear_before_reset_gru;
  rnn.bias = {layered(dims[3] + (resets_late ? 1 : 0), units), real};
  rnn.src_state = {layered(batch, first_state), state};
  rnn.dst_state = {layered(batch, last_state), state};
  if (rnn.algorithm == RnnAlgorithm::lstm) rnn.src_cell = rnn.dst_cell = {layered(batch, units), real};
  if (options.peephole) rnn.peephole_weights = {layered(3, units), real};
  if (options.projection) rnn.projection_weights = {layered(units, last_state), options.weights_type, "any"};
}

void check_attention(const Dims& queries, const Dims& keys, const Dims& values) {
  const std::size_t rank = queries.size();
  if (rank < 2 || keys.size() != rank || values.size() != rank)
    reject("queries, keys and values need the same number of dimensions, at least 2");
  if (keys[rank - 2] != queries[rank - 1])
    reject("queries have {} columns, but keys have {} rows", queries[rank - 1], keys[rank - 2]);
  if (const Dims expected = with_last_two(keys, keys[rank - 1], values[rank - 1]); values != expected)
    reject("keys {} need values {}, not {}", to_string(keys), to_string(expected), to_string(values));
  for (std::size_t d = 0; d + 2 < rank; ++d) {
    if (keys[d] == 0 ? queries[d] != 0 : queries[d] % keys[d] != 0)
      reject("{} in the keys must divide {} in the queries", keys[d], queries[d]);
  }
}

/// How many pairs of a query and a key a causal mask leaves.
double visible_pairs(double queries, double keys, CausalMask causal) {
  if (causal == CausalMask::none) return queries * keys;
  const double side = std::min(queries, keys);
  const double beside = causal == CausalMask::top_left ? queries - side : keys - side;
  return side * (side + 1) / 2 + side * beside;
}

}  // namespace

Built build_rnn(std::string_view text, const Options& options) {
  const KeyedShape shape(text, "l t mb sic slc dhc dic");
  const std::int64_t layers = options.layers != 0 ? options.layers : shape.value_or("l", 1);
  const std::int64_t steps = options.steps != 0 ? options.steps : shape.value_or("t", 1);
  const std::int64_t batch = shape.batch(options.batch);
  const std::int64_t state = shape.required("sic");
  const std::int64_t inputs = shape.value_or("slc", state);
  const std::int64_t units = shape.value_or("dhc", state);
  const std::int64_t projected = shape.value_or("dic", units);
  if (layers == 0 || inputs == 0 || units == 0) reject("l, sic, slc and dhc must be at least 1");
  if (projected != units && !options.projection)
    reject("dic{} must equal dhc{}, unless --with-projection=true", projected, units);
  if (layers > 1 && inputs != projected)
    reject("with several layers, slc{} must equal the {} outputs of a layer", inputs, projected);

  constexpr std::array gate_counts = {1, 4, 3, 3, 3, 3};
  constexpr std::array activations = {EltwiseAlgorithm::relu, EltwiseAlgorithm::logistic,
                                      EltwiseAlgorithm::tanh};
  const std::int64_t orders = options.order >= RnnOrder::both_concatenated ? 2 : 1;
  const bool attends = options.algorithm >= 4;  // The two GRUs again, as AUGRUs.
  Tensors tensors(options, 1, "any");
  Rnn rnn{.src = tensors.src({steps, batch, inputs}),
          .weights = tensors.weights({layers, orders, inputs, gate_counts[options.algorithm], units}),
          .dst = tensors.dst(
              {steps, batch, options.order == RnnOrder::both_concatenated ? 2 * projected : projected}),
          .algorithm = static_cast<RnnAlgorithm>(options.algorithm - (attends ? 2 : 0)),
          .order = options.order,
          .direction = options.direction};
  if (rnn.algorithm == RnnAlgorithm::vanilla) rnn.activation = activations[options.activation];
  if (attends) rnn.attention = {{steps, batch, 1}, f32};
  add_states(rnn, options, state, projected);

  Built built{tensors.request(rnn), fmt::format("l{}t{}mb{}sic{}", layers, steps, batch, state)};
  quantize(built.request, rnn, options.scales_per_output);
  built.request.products_per_output = static_cast<double>(inputs + state);
  built.request.flops = (options.direction == Direction::backward ? 4 : 2) * product_of({steps, batch}) *
                        (product_of(rnn.weights.dims()) + product_of(rnn.state_weights.dims()) +
                         static_cast<double>(rnn.projection_weights.element_count()));
  if (inputs != state) built.shape += fmt::format("slc{}", inputs);
  if (units != state) built.shape += fmt::format("dhc{}", units);
  if (projected != units) built.shape += fmt::format("dic{}", projected);
  if (attends && options.direction >= Direction::backward_data)
    built.lacking = "the backward pass of an AUGRU";
  return built;
}

Built build_attention(std::string_view text, const Options& options) {
  const std::vector<Dims> parts =
      parse_dims_list(text, 3, 3, "attention as QUERY:KEYS:VALUES, like 1x8x5x64:1x8x64x9:1x8x9x64");
  check_attention(parts[0], parts[1], parts[2]);
  const std::size_t last = parts[0].size() - 1;
  const std::int64_t queries = parts[0][last - 1];
  const std::int64_t keys = parts[1][last];

  // benchdnn's keys are D x K, and the library's K x D.
  Tensors tensors(options, 3, "abx", "abx");
  Attention attention{.src = tensors.source_as(Arg::src, parts[0], 0, "--qtag"),
                      .keys = turned(tensors.source_as(Arg::keys, parts[1], 1, "--ktag")),
                      .values = tensors.source_as(Arg::values, parts[2], 2, "--vtag"),
                      .dst = tensors.dst(with_last_two(parts[0], queries, parts[2][last]))};
  using enum AttentionMask;
  if (options.mask == causal_top_left) {
    attention.causal = CausalMask::top_left;
  } else if (options.mask == causal_bottom_right) {
    attention.causal = CausalMask::bottom_right;
  } else if (options.mask != none) {
    const Dims heads = options.mask == buffer ? parts[0] : Dims::filled(last + 1, 1);
    attention.mask = {with_last_two(heads, options.mask == buffer_1d ? 1 : queries, keys), options.mask_type};
  }

  Built built{tensors.request(attention), dims_list_text(parts)};
  built.request.flops =
      2 * product_of(with_last_two(parts[0], 1, parts[0][last] + parts[2][last])) *
      visible_pairs(static_cast<double>(queries), static_cast<double>(keys), attention.causal);
  if (options.direction == Direction::backward_data) built.lacking = "the backward pass of attention";
  return built;
}

}  // namespace primjit::bench
