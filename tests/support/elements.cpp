#include "tests/support/elements.hpp"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <stdexcept>

namespace primjit::test {
namespace {

// In the order of DataType.
constexpr TypeFacts type_facts[] = {
    {f32, 32, 24, -126, -FLT_MAX, FLT_MAX},
    {f64, 64, 53, -1022, -DBL_MAX, DBL_MAX},
    {f16, 16, 11, -14, -65504, 65504},
    {bf16, 16, 8, -126, -0x1.fep127L, 0x1.fep127L},
    {s8, 8, 0, 0, -128, 127},
    {u8, 8, 0, 0, 0, 255},
    {s16, 16, 0, 0, -32768, 32767},
    {u16, 16, 0, 0, 0, 65535},
    {s32, 32, 0, 0, -0x1p31L, 0x1p31L - 1},
    {u32, 32, 0, 0, 0, 0x1p32L - 1},
    {s64, 64, 0, 0, -0x1p63L, 0x1p63L - 1},
    {u64, 64, 0, 0, 0, 0x1p64L - 1},
    {boolean, 8, 0, 0, 0, 1},
    {s4, 4, 0, 0, -8, 7},
    {u4, 4, 0, 0, 0, 15},
};

Real decode_f16(std::uint64_t bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<int>(bits & 1023);
  double magnitude = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
  return bits & 0x8000 ? -magnitude : magnitude;
}

std::uint64_t encode_f16(Real value) {
  if (std::isnan(value)) return 0x7e00;
  const std::uint64_t sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isinf(value)) return sign | 0x7c00;
  const Real step = spacing(f16, value);
  return sign | (((std::ilogb(step) + 24) << 10) + static_cast<int>(std::abs(value) / step));
}

std::uint64_t encode(DataType type, Real value) {
  switch (type) {
    case f32: return std::bit_cast<std::uint32_t>(static_cast<float>(value));
    case f64: return std::bit_cast<std::uint64_t>(static_cast<double>(value));
    case f16: return encode_f16(value);
    case bf16: return encode(f32, value) >> 16;
    default: return value < 0 ? -static_cast<std::uint64_t>(-value) : static_cast<std::uint64_t>(value);
  }
}

Real decode(DataType type, std::uint64_t bits) {
  switch (type) {
    case f32: return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    case f64: return std::bit_cast<double>(bits);
    case f16: return decode_f16(bits);
    case bf16: return decode(f32, bits << 16);
    default: break;
  }
  const TypeFacts& facts = facts_of(type);
  const auto value = static_cast<Real>(bits);
  return facts.lowest < 0 && value > facts.highest ? value + 2 * facts.lowest : value;
}

std::int64_t offset_along(const Layout& layout, std::size_t dim, std::int64_t index) {
  std::int64_t offset = 0;
  std::int64_t step = 1;
  for (std::size_t b = layout.block_dims.size(); b-- > 0; step *= layout.block_sizes[b]) {
    if (layout.block_dims[b] != static_cast<std::int64_t>(dim)) continue;
    offset += index % layout.block_sizes[b] * step;
    index /= layout.block_sizes[b];
  }
  return offset + index * layout.strides[dim];
}

Offsets offsets_within(const Layout& layout, const Dims& dims) {
  std::vector<Offsets> terms(dims.size());
  for (std::size_t d = 0; d < dims.size(); ++d) {
    for (std::int64_t i = 0; i < dims[d]; ++i) terms[d].push_back(offset_along(layout, d, i));
  }
  return outer_sums(layout.offset, terms);
}

}  // namespace

const TypeFacts& facts_of(DataType type) {
  const auto position = static_cast<std::size_t>(type) - 1;
  if (position >= std::size(type_facts)) throw std::logic_error("the tests do not know this type");
  return type_facts[position];
}

const std::vector<DataType>& all_types() {
  static const std::vector<DataType> types = [] {
    std::vector<DataType> list;
    for (const TypeFacts& facts : type_facts) list.push_back(facts.type);
    return list;
  }();
  return types;
}

Real spacing(DataType type, Real value) {
  const TypeFacts& facts = facts_of(type);
  return std::ldexp(Real{1}, std::max(std::ilogb(value), facts.min_exponent) - facts.precision + 1);
}

Real convert(DataType type, Real value) {
  if (type == f32) return static_cast<float>(value);
  if (type == f64) return static_cast<double>(value);
  const TypeFacts& facts = facts_of(type);
  if (!is_float(type)) {
    if (std::isnan(value)) return 0;
    if (type == boolean) return value != 0;
    return std::clamp(std::rint(value), facts.lowest, facts.highest);
  }
  if (!std::isfinite(value)) return value;
  const Real step = spacing(type, value);
  const Real rounded = std::rint(value / step) * step;
  return std::abs(rounded) > facts.highest ? rounded * INFINITY : rounded;
}

Real load(DataType type, const std::byte* data, std::int64_t offset) {
  const int bits = facts_of(type).bits;
  if (bits == 4) return decode(type, std::to_integer<unsigned>(data[offset / 2]) >> offset % 2 * 4 & 15);
  std::uint64_t raw = 0;
  std::memcpy(&raw, data + offset * (bits / 8), bits / 8);
  return decode(type, raw);
}

void store(DataType type, std::byte* data, std::int64_t offset, Real value) {
  const int bits = facts_of(type).bits;
  const std::uint64_t raw = encode(type, value);
  if (bits == 4) {
    const auto shift = static_cast<int>(offset % 2 * 4);
    data[offset / 2] = (data[offset / 2] & ~(std::byte{15} << shift)) | std::byte(raw & 15) << shift;
  } else {
    std::memcpy(data + offset * (bits / 8), &raw, bits / 8);
  }
}

std::int64_t volume(const Dims& dims) {
  std::int64_t product = 1;
  for (const std::int64_t size : dims) product *= size;
  return product;
}

Dims slice(const Dims& dims, std::size_t first, std::size_t end) {
  return std::span(dims.begin() + first, dims.begin() + end);
}

bool advance(Dims& index, const Dims& dims) {
  for (std::size_t d = dims.size(); d-- > 0; index[d] = 0) {
    if (++index[d] < dims[d]) return true;
  }
  return false;
}

Dims index_at(std::int64_t position, const Dims& dims) {
  Dims index = dims;
  for (std::size_t d = dims.size(); d-- > 0; position /= dims[d]) index[d] = position % dims[d];
  return index;
}

Offsets outer_sums(std::int64_t first, const std::vector<Offsets>& terms) {
  Offsets sums{first};
  for (const Offsets& list : terms) {
    Offsets longer;
    longer.reserve(sums.size() * list.size());
    for (const std::int64_t total : sums) {
      for (const std::int64_t term : list) longer.push_back(total + term);
    }
    sums = std::move(longer);
  }
  return sums;
}

Offsets element_offsets(const MemoryDesc& desc) { return offsets_within(desc.layout(), desc.dims()); }

Offsets padding_offsets(const MemoryDesc& desc) {
  const Layout& layout = desc.layout();
  const Dims& dims = desc.dims();
  Dims padded = Dims::filled(dims.size(), 1);
  for (std::size_t b = 0; b < layout.block_dims.size(); ++b) {
    padded[layout.block_dims[b]] *= layout.block_sizes[b];
  }
  for (std::size_t d = 0; d < dims.size(); ++d) padded[d] *= (dims[d] + padded[d] - 1) / padded[d];
  if (padded == dims) return {};

  Offsets padding;
  Dims index = Dims::filled(dims.size(), 0);
  for (const std::int64_t offset : offsets_within(layout, padded)) {
    if (!std::equal(index.begin(), index.end(), dims.begin(), std::less())) padding.push_back(offset);
    advance(index, padded);
  }
  return padding;
}

Offsets broadcast_positions(const Dims& from, const Dims& to) {
  Layout layout{.strides = Dims::filled(to.size(), 0)};
  std::int64_t stride = 1;
  for (std::size_t back = 1; back <= from.size(); ++back) {
    const std::int64_t size = from[from.size() - back];
    if (size != 1) layout.strides[to.size() - back] = stride;
    stride *= size;
  }
  return offsets_within(layout, to);
}

}  // namespace primjit::test
