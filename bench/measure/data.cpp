#include "bench/measure/data.hpp"

#include <primjit/primitive.hpp>

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

namespace primjit::bench {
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

/// The least and the greatest magnitude. An integer is the whole part of a value between them.
std::pair<double, double> magnitudes_of(const Request& request, Arg arg, DataType type) {
  if (const auto given = request.constants.find(arg); given != request.constants.end())
    return {given->second, given->second};
  const bool whole = !has_infinity(type);
  const auto* reduction = std::get_if<Reduction>(&request.operation);
  if (reduction != nullptr && reduction->algorithm == ReductionAlgorithm::product && arg == Arg::src)
    return {whole ? 1 : 0.99, 1.01};
  if (whole) {
    // Every integer type holds 7, and long sums of products stay exact in f32.
    const bool small = request.products_per_output > 0 || is_scale_or_zero_point(arg) || bits_of(type) == 4;
    return {1, small ? 8 : 64};
  }
  const bool weighs = arg == Arg::weights || arg == scales_arg(Arg::weights);
  const double scale = weighs ? 1 / std::sqrt(std::max(request.products_per_output, 1.0)) : 1;
  return {0.25 * scale, 1.25 * scale};
}

/// The values of one tensor, in row-major order.
class Values {
 public:
  Values(const Request& request, Arg arg, DataType type)
      : bits_(static_cast<unsigned>(arg)),
        magnitudes_(magnitudes_of(request, arg, type)),
        other_sign_(must_be_positive(request, arg) || lowest(type) == 0 ? 1 : -1) {
    if (is_condition(request, arg) || type == boolean) other_sign_ = 0;
  }

  double next() {
    const std::uint64_t bits = bits_();
    const auto [least, greatest] = magnitudes_;
    const double magnitude = least + (greatest - least) * static_cast<double>(bits >> 40) * 0x1p-24;
    return magnitude * (1 + static_cast<double>(bits & 1) * (other_sign_ - 1));
  }

 private:
  std::mt19937_64 bits_;
  std::pair<double, double> magnitudes_;
  double other_sign_;  ///< The factor of half of the values.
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
  const auto store = [&](std::int64_t offset) { data[offset] = static_cast<T>(values.next()); };
  for_each_offset(memory.desc(), store, 0, memory.desc().layout().offset);
}

void fill_nibbles(const Memory& memory, Values& values) {
  auto* data = memory.map<std::uint8_t>();
  std::fill_n(data, memory.desc().size_bytes(), 0);
  const auto store = [&](std::int64_t offset) {
    const int shift = 4 * static_cast<int>(offset % 2);
    const int nibble = static_cast<int>(values.next()) & 15;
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

}  // namespace primjit::bench
