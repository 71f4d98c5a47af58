#include "jit/llvm/cursor.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "jit/llvm/numbers.hpp"

namespace primjit::detail::llvm {
namespace {

constexpr Type byte{8};

// What memory holds: a byte for boolean and for two 4-bit elements.
Type element_of(DataType type) { return {std::max(bits_of(type), 8), type == f32 || type == f64}; }

int64_t lane_of(std::span<const int64_t> offsets, int64_t offset) {
  return std::ranges::find(offsets, offset) - offsets.begin();
}

// `high` is 1 in the lanes that want the upper half of their byte, and otherwise 0.
Value nibbles_of(const Value& bytes, const Value& high, DataType type) {
  const Value top = resize(bytes, 32, false) << (28 - (resize(high, 32, false) << 2));
  return type == s4 ? shift_signed(top, 28) : top >> 28;
}

// Whether one masked instruction, or a few, can load elements at these offsets.
bool can_mask(Isa isa, DataType type, std::span<const int64_t> offsets, int width) {
  if (isa == Isa::baseline || bits_of(type) < (isa == Isa::avx512 ? 8 : 32)) return false;
  std::vector<int64_t> sorted(offsets.begin(), offsets.end());
  std::ranges::sort(sorted);
  return std::ranges::adjacent_find(sorted) == sorted.end() &&
         static_cast<std::uint64_t>(wrapping(sorted.back(), sorted.front(), -1)) < 4U * width;
}

}  // namespace

Cursor::Cursor(Builder& builder, const Nest& nest, const Tile& tile)
    : position(nest.axes.size(), builder.typed(0, {})), builder_(builder), nest_(nest), tile_(tile) {}

Value Cursor::scalar(const Form& form) {
  Values terms;
  for (int axis = 0; axis < nest_.rank(); ++axis) {
    if (form.linear.coefficients[axis] != 0) terms.push_back(position[axis] * form.linear.coefficients[axis]);
  }
  for (const auto& [numerator, divisor, weight] : form.quotients)
    terms.push_back(scalar({numerator}) / divisor * weight);
  // The outer loops' terms come first, so that their sum stays outside the inner loops.
  std::ranges::stable_sort(terms, {}, &Value::depth);
  return std::accumulate(terms.begin(), terms.end(), builder_.typed(0, {})) + form.linear.constant;
}

Value Cursor::vector(const Form& form, const Lanes& lanes) {
  const int bits = nest_.reach(form) < 0x1p31 ? 32 : 64;
  const auto sum_of = [&](const Spread& spread) {
    return builder_.splat(resize(scalar(spread.base), bits, true), lanes.width) +
           builder_.constants({bits}, spread.offsets);
  };
  const Spread spread = tile_.spread(nest_, form, lanes);
  Value sum = sum_of(spread);
  for (const auto& [numerator, divisor, weight] : spread.varying)
    sum = sum + sum_of(tile_.spread(nest_, {numerator}, lanes)) / divisor * weight;
  return sum;
}

Value Cursor::inside(std::span<const Bound> bounds, const Lanes& lanes) {
  Value all = builder_.typed(1, {1, false, lanes.width});
  for (const auto& [value, limit] : bounds) {
    if (!tile_.varies_in_lanes(value)) continue;
    const Value x = vector({value}, lanes);
    all = all & below(x, x.type.bits == 32 ? std::min<int64_t>(limit, INT32_MAX) : limit);
  }
  return all;
}

Value Cursor::handle(const View& view) {
  if (view.slot == View::scratch) return builder_.parameter(1);
  return builder_.load(builder_.advance(builder_.parameter(0), pointer_type, view.slot), pointer_type);
}

Value Cursor::fetch(const Value& pointer, Type element, Offsets offsets, bool dense) {
  const auto width = static_cast<int>(offsets.size());
  const std::vector<Piece> pieces = pieces_of(offsets, dense);
  Value result = builder_.typed(0, element.with_lanes(width));
  for (const auto [first, length] : pieces) {
    const Value x = builder_.load(builder_.advance(pointer, element, first),
                                  element.with_lanes(length == 1 ? 0 : length));
    if (length == 1 && pieces.size() == 1) return builder_.splat(x, width);
    std::vector<int64_t> placed(width);
    std::vector<int64_t> merged(width);
    for (int lane = 0; lane < width; ++lane) {
      const bool is_in = offsets[lane] >= first && offsets[lane] <= first + (length - 1);
      placed[lane] = is_in ? offsets[lane] - first : lane % length;
      merged[lane] = is_in ? width + lane : lane;
      if (is_in && length == 1) result = builder_.insert(result, x, lane);
    }
    if (length > 1) result = builder_.shuffle(result, builder_.shuffle(x, x, placed), merged);
  }
  return result;
}

Value Cursor::fetch_masked(const Value& pointer, Type element, Offsets offsets, int count,
                           const Value& mask) {
  const auto [low, high] = std::ranges::minmax(offsets);
  const auto width = static_cast<int>(offsets.size());
  const Type type = element.with_lanes(std::max<int>(std::bit_ceil<unsigned>(high - low + 1), width));
  std::vector<int64_t> owners(type.lanes, width);
  std::vector<int64_t> placed;
  for (const int64_t offset : offsets) placed.push_back(offset - low);
  for (int lane = 0; lane < count; ++lane) owners[placed[lane]] = lane;
  const Value x = builder_.call("llvm.masked.load", {type, pointer_type}, type,
                                {builder_.advance(pointer, element, low), builder_.typed(1, {32}),
                                 builder_.shuffle(mask, 0, owners), builder_.typed(0, type)});
  return builder_.shuffle(x, x, placed);
}

// Where the base may be odd, lanes at odd and at even offsets step to the next byte at different times.
Value Cursor::fetch_nibbles(const View& view, const Spread& spread) {
  const Value base = scalar(spread.base);
  const auto width = static_cast<int>(spread.offsets.size());
  const Value odd = builder_.constants({32}, spread.offsets) & 1;
  const auto bytes_at = [&](int parity, std::vector<int64_t> offsets) {
    for (int64_t& offset : offsets) offset >>= 1;
    return fetch(builder_.advance(handle(view), byte, shift_signed(base + parity, 1)), byte, offsets,
                 view.dense);
  };
  if (tile_.is_even(nest_, spread.base)) return nibbles_of(bytes_at(0, spread.offsets), odd, view.type);
  Value bytes = builder_.typed(0, byte.with_lanes(width));
  for (const int parity : {0, 1}) {
    const auto has_parity = [&](int64_t offset) { return (offset & 1) == parity; };
    const auto some = std::ranges::find_if(spread.offsets, has_parity);
    if (some == spread.offsets.end()) continue;
    std::vector<int64_t> offsets = spread.offsets;
    std::ranges::replace_if(offsets, std::not_fn(has_parity), *some);
    bytes = select(equal(odd, parity), bytes_at(parity, offsets), bytes);
  }
  return nibbles_of(bytes, (odd + builder_.splat(resize(base, 32, false), width)) & 1, view.type);
}

// Lanes that are masked off read another element, which spares the code a branch for each.
Value Cursor::gather(const View& view, const Lanes& lanes, const Value& mask) {
  const Type element = element_of(view.type);
  const Type type = element.with_lanes(lanes.width);
  Value offsets = vector(view.offset, lanes);
  if (view.origin > INT32_MAX) offsets = resize(offsets, 64, true);
  offsets = select(mask, offsets, view.origin);
  const bool is_nibble = bits_of(view.type) == 4;
  const Value pointers = builder_.advance(handle(view), element, is_nibble ? offsets >> 1 : offsets);
  const Value x = builder_.call(
      "llvm.masked.gather", {type, pointers.type}, type,
      {pointers, builder_.typed(1, {32}), builder_.typed(1, mask.type), builder_.typed(0, type)});
  return is_nibble ? nibbles_of(x, offsets & 1, view.type) : x;
}

Value Cursor::load(const View& view, const Lanes& lanes, bool masked) {
  masked = masked && std::ranges::any_of(
                         view.bounds, [&](const Bound& each) { return tile_.varies_in_lanes(each.value); });
  const Value mask = inside(masked ? std::span(view.bounds) : std::span<const Bound>(), lanes);
  const Spread spread = tile_.spread(nest_, view.offset, lanes);
  const Type element = element_of(view.type);
  Value x;
  if (!spread.varying.empty() ||
      (masked &&
       !can_mask(builder_.isa(), view.type, Offsets(spread.offsets).first(lanes.count), lanes.width))) {
    x = gather(view, lanes, mask);
  } else if (bits_of(view.type) == 4) {
    x = fetch_nibbles(view, spread);
  } else {
    const Value pointer = builder_.advance(handle(view), element, scalar(spread.base));
    x = masked ? fetch_masked(pointer, element, spread.offsets, lanes.count, mask)
               : fetch(pointer, element, spread.offsets, view.dense);
  }
  return view.type == boolean ? convert(x, u8, boolean) : x;
}

void Cursor::put(const Value& pointer, Offsets offsets, const Value& x) {
  for (const auto [first, length] : pieces_of(offsets, false)) {
    std::vector<int64_t> lanes;
    for (int i = 0; i < length; ++i) lanes.push_back(lane_of(offsets, first + i));
    builder_.store(
        builder_.advance(pointer, x.type.with_lanes(0), first),
        length == 1 ? builder_.extract(x, static_cast<int>(lanes[0])) : builder_.shuffle(x, x, lanes));
  }
}

void Cursor::put_nibble(const Value& pointer, const Value& offset, const Value& x) {
  const Value place = builder_.advance(pointer, byte, shift_signed(offset, 1));
  const Value shift = resize(offset & 1, 8, false) << 2;
  builder_.store(place, (builder_.reload(place, byte) & (0xf0 >> shift)) | x << shift);
}

void Cursor::put_nibbles(const Value& pointer, Offsets offsets, int parity, const Value& x) {
  std::vector<int64_t> bytes;
  std::vector<int64_t> lows;
  std::vector<int64_t> highs;
  for (int lane = 0; lane < std::ssize(offsets); ++lane) {
    const int64_t offset = offsets[lane] + parity;
    const int64_t partner = lane_of(offsets, (offset ^ 1) - parity);
    if (partner == std::ssize(offsets)) {
      put_nibble(pointer, builder_.typed(offset, {}), builder_.extract(x, lane));
    } else if (offset % 2 == 0) {
      bytes.push_back(offset >> 1);
      lows.push_back(lane);
      highs.push_back(partner);
    }
  }
  if (bytes.empty()) return;
  lows.resize(std::max<std::size_t>(std::bit_ceil(bytes.size()), 2));
  highs.resize(lows.size());
  put(pointer, bytes, builder_.shuffle(x, x, lows) | builder_.shuffle(x, x, highs) << 4);
}

void Cursor::store(const View& view, const Lanes& lanes, const Value& x) {
  const Spread spread = tile_.spread(nest_, view.offset, lanes);
  const Offsets offsets = Offsets(spread.offsets).first(lanes.count);
  const Type element = element_of(view.type);
  const bool is_nibble = bits_of(view.type) == 4;
  const Value stored = element.is_float ? x : resize(is_nibble ? x & 15 : x, element.bits, false);
  const Value origin = handle(view);
  if (!spread.varying.empty()) {
    const Value places = vector(view.offset, lanes);
    for (int lane = 0; lane < lanes.count; ++lane) {
      const Value offset = builder_.extract(places, lane);
      if (is_nibble) {
        put_nibble(origin, offset, builder_.extract(stored, lane));
      } else {
        builder_.store(builder_.advance(origin, element, offset), builder_.extract(stored, lane));
      }
    }
    return;
  }
  const Value base = scalar(spread.base);
  if (!is_nibble) return put(builder_.advance(origin, element, base), offsets, stored);
  const auto with_parity = [&](int parity) {
    return [&, parity] {
      put_nibbles(builder_.advance(origin, byte, shift_signed(base, 1)), offsets, parity, stored);
      return Values();
    };
  };
  builder_.branch(tile_.is_even(nest_, spread.base) ? builder_.typed(1, {1}) : equal(base & 1, 0),
                  with_parity(0), with_parity(1));
}

}  // namespace primjit::detail::llvm
