#include "measure/data.hpp"

#include <primjit/primitive.hpp>

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>
#include <vector>

namespace primjit::measure {
namespace {

bool is_condition(const Request& request, Arg arg) {
  if (std::holds_alternative<Binary>(request.operation) && arg == src_arg(2)) return true;
  return arg >= post_op_condition_arg(0) && arg < post_op_condition_arg(max_post_ops);
}

bool is_scale_or_zero_point(Arg arg) { return arg >= scales_arg(Arg::src); }

bool must_be_positive(const Request& request, Arg arg) {
  using enum EltwiseAlgorithm;
  const auto* eltwise = std::get_if<Eltwise>(&request.operation);
  if (eltwise != nullptr && arg == Arg::src)
    return eltwise->algorithm == log || eltwise->algorithm == sqrt || eltwise->algorithm == pow;
  return arg == Arg::variance || is_scale_or_zero_point(arg);
}

struct ProductTypes {
  DataType src = undef;
  DataType weights = undef;
  DataType dst = undef;
};

ProductTypes product_types(const Request& request) {
  const auto types = [&](const auto& op) -> ProductTypes {
    if constexpr (requires { op.weights.type(), op.bias; }) {
      if (request.products_per_output > 0) return {op.src.type(), op.weights.type(), op.dst.type()};
    }
    return {};
  };
  return std::visit(types, request.operation);
}

bool is_weights(Arg arg) {
  return arg == Arg::weights || arg == Arg::state_weights || arg == Arg::projection_weights;
}

bool is_full_byte(const Request& request, Arg arg, DataType type) {
  return (arg == Arg::src || arg == Arg::src_state || is_weights(arg)) && !has_infinity(type) &&
         fills_its_bytes(request);
}

/// The least value of such a factor, and the one after its greatest.
std::pair<double, double> range_of_byte(const Request& request, Arg arg, DataType type) {
  const double count = std::exp2(is_weights(arg) ? request.weight_bits : 8);
  return type == s8 ? std::pair(-count / 2, count / 2) : std::pair(0.0, count);
}

/// The size of the weights, or of their scales, that gives results of a useful size.
double weights_size(const Request& request) {
  const double terms = std::max(request.products_per_output, 1.0);
  const ProductTypes types = product_types(request);
  // An rnn's src has a scale of its own, and its gates must not saturate whatever dst is.
  if (std::holds_alternative<Rnn>(request.operation) && !has_infinity(types.weights))
    return std::sqrt(12 / terms) / std::exp2(fills_its_bytes(request) ? request.weight_bits : 4);
  if (!fills_its_bytes(request)) return 1 / std::sqrt(terms);
  double mean = 1;
  double mean_square = 1;
  for (const auto& [low, high] :
       {range_of_byte(request, Arg::src, types.src), range_of_byte(request, Arg::weights, types.weights)}) {
    const double middle = (low + high - 1) / 2;
    mean *= middle;
    mean_square *= middle * middle + (high - low) * (high - low) / 12;
  }
  const double sum = std::sqrt(terms * mean_square + terms * (terms - 1) * mean * mean);
  return (has_infinity(types.dst) ? 1 : 64) / sum;
}

/// The least and the greatest magnitude, or value if there is no other sign. An integer is the floor of a
/// number between them.
std::pair<double, double> magnitudes_of(const Request& request, Arg arg, DataType type) {
  if (const auto given = request.constants.find(arg); given != request.constants.end())
    return {given->second, given->second};
  if (is_full_byte(request, arg, type)) return range_of_byte(request, arg, type);
  const bool whole = !has_infinity(type);
  const auto* reduction = std::get_if<Reduction>(&request.operation);
  if (reduction != nullptr && reduction->algorithm == ReductionAlgorithm::product && arg == Arg::src)
    return {whole ? 1 : 0.99, 1.01};
  if (whole) {
    // Every integer type holds 7, and long sums of products stay exact in f32.
    const bool small = request.products_per_output > 0 || is_scale_or_zero_point(arg) || bits_of(type) == 4;
    return {1, small ? 8 : 64};
  }
  const bool weighs = is_weights(arg) || arg == scales_arg(Arg::weights) ||
                      arg == scales_arg(Arg::state_weights) || arg == scales_arg(Arg::projection_weights);
  const double scale = weighs ? weights_size(request) : 1;
  return {0.25 * scale, 1.25 * scale};
}

/// The values of one tensor, in row-major order.
class Values {
 public:
  Values(const Request& request, Arg arg, DataType type)
      : bits_(static_cast<unsigned>(arg)),
        magnitudes_(magnitudes_of(request, arg, type)),
        other_sign_(
            must_be_positive(request, arg) || is_full_byte(request, arg, type) || lowest(type) == 0 ? 1 : -1),
        whole_(!has_infinity(type)) {
    if (is_condition(request, arg) || type == boolean) other_sign_ = 0;
  }

  double next() {
    const std::uint64_t bits = bits_();
    const auto [least, greatest] = magnitudes_;
    const double magnitude = least + (greatest - least) * static_cast<double>(bits >> 40) * 0x1p-24;
    return (whole_ ? std::floor(magnitude) : magnitude) *
           (1 + static_cast<double>(bits & 1) * (other_sign_ - 1));
  }

 private:
  std::mt19937_64 bits_;
  std::pair<double, double> magnitudes_;
  double other_sign_;  ///< The factor of half of the values.
  bool whole_;
};

/// Drawing takes far longer than copying, so a large tensor repeats its values. The period is a prime, which
/// no stride shares.
template <class T> class Cycle {
 public:
  Cycle(Values& values, const MemoryDesc& desc)
      : drawn_(std::min<std::size_t>(desc.element_count(), 1'000'003)) {
    std::generate(drawn_.begin(), drawn_.end(), [&] { return static_cast<T>(values.next()); });
  }

  T next() {
    if (position_ == drawn_.size()) position_ = 0;
    return drawn_[position_++];
  }

 private:
  std::vector<T> drawn_;
  std::size_t position_ = 0;
};

/// Calls store(offset) for each element of an unblocked layout, in row-major order.
template <class Store>
void for_each_offset(const MemoryDesc& desc, const Store& store, std::size_t dim, std::int64_t offset) {
  if (dim == desc.rank()) {
    store(offset);
    return;
  }
  for (std::int64_t i = 0; i < desc.dims()[dim]; ++i) {
    for_each_offset(desc, store, dim + 1, offset + i * desc.layout().strides[dim]);
  }
}

template <class T> void fill_as(const Memory& memory, Values& values) {
  auto* data = static_cast<T*>(memory.data_handle());
  Cycle<T> cycle(values, memory.desc());
  const auto store = [&](std::int64_t offset) { data[offset] = cycle.next(); };
  for_each_offset(memory.desc(), store, 0, memory.desc().layout().offset);
}

void fill_nibbles(const Memory& memory, Values& values) {
  auto* data = memory.map<std::uint8_t>();
  std::fill_n(data, memory.desc().size_bytes(), 0);
  Cycle<int> cycle(values, memory.desc());
  const auto store = [&](std::int64_t offset) {
    const int shift = 4 * static_cast<int>(offset % 2);
    const int nibble = cycle.next() & 15;
    data[offset / 2] = static_cast<std::uint8_t>((data[offset / 2] & ~(15 << shift)) | nibble << shift);
  };
  for_each_offset(memory.desc(), store, 0, memory.desc().layout().offset);
}

template <class... Types> void fill(const Memory& memory, Values& values) {
  const DataType type = memory.desc().type();
  if (bits_of(type) == 4) fill_nibbles(memory, values);
  ((type == data_type_of<Types> ? fill_as<Types>(memory, values) : void()), ...);
}

}  // namespace

bool fills_its_bytes(const Request& request) {
  const auto [src, weights, dst] = product_types(request);
  if ((src != s8 && src != u8) || (weights != s8 && weights != u8)) return false;
  const bool has_random_scales =
      std::ranges::count(request.attributes.scales, Arg::weights, &Quantization::tensor) > 0 &&
      !request.constants.contains(scales_arg(Arg::weights));
  return has_random_scales || highest(dst) > 0x1p30;
}

Memory random_memory(const Request& request, Arg arg, const MemoryDesc& desc) {
  const Engine cpu = Engine::cpu();
  if (desc.element_count() == 0) return {desc, cpu};
  const bool unblocked = desc.format() == Format::strided && desc.layout().block_dims.empty();
  Memory memory(unblocked ? desc : MemoryDesc(desc.dims(), desc.type()), cpu);
  Values values(request, arg, desc.type());
  fill<float, double, half, bfloat16, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t,
       std::uint32_t, std::int64_t, std::uint64_t, bool>(memory, values);
  return unblocked ? memory : reorder(Stream(cpu), memory, desc);
}

}  // namespace primjit::measure
