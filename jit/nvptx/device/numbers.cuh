// The types of elements, their conversions, and the operations of an Expr.

using f32 = float;
using f64 = double;
using s8 = signed char;
using u8 = unsigned char;
using s16 = short;
using u16 = unsigned short;
using s32 = int;
using u32 = unsigned;
using s64 = long long;
using u64 = unsigned long long;
// clang-format off
struct f16 { u16 bits; };
struct bf16 { u16 bits; };
struct flag { u8 bits; };  // A stored boolean: any byte but 0 is true.
struct s4 { s8 value; };   // In registers. In memory two share a byte.
struct u4 { u8 value; };
// clang-format on

template <class T, class... Others> static constexpr bool is = (is<T, Others> || ...);
template <class T, class Other> static constexpr bool is<T, Other> = false;
template <class T> static constexpr bool is<T, T> = true;

template <class T> static constexpr int bits_of = is<T, s4, u4> ? 4 : 8 * sizeof(T);
template <class T> static constexpr bool is_signed = is<T, s4, s8, s16, s32, s64>;
template <class T> static constexpr u64 highest = ~u64{0} >> (64 - bits_of<T> + is_signed<T>);
template <class T> static constexpr s64 lowest = is_signed<T> ? -static_cast<s64>(highest<T>) - 1 : 0;

template <class To, class From> inline To bit_cast(const From& x) {
  static_assert(sizeof(To) == sizeof(From));
  To y;
  memcpy(&y, &x, sizeof y);
  return y;
}

// The same value in a type that C++ computes with.
template <class T> inline auto widen(T x) {
  if constexpr (is<T, f16>) {
    f32 y;
    asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x.bits));
    return y;
  } else if constexpr (is<T, bf16>) {
    return __uint_as_float(static_cast<u32>(x.bits) << 16);
  } else if constexpr (is<T, flag>) {
    return static_cast<s32>(x.bits != 0);
  } else if constexpr (is<T, s4, u4>) {
    return static_cast<s32>(x.value);
  } else {
    return +x;
  }
}

// Of the two f32 around x, the one with an odd last bit, from which a second rounding goes the same way.
template <class T> inline f32 round_to_odd(T x) {
  if constexpr (sizeof(T) < 4 || is<T, f32, f16, bf16>) {
    return widen(x);
  } else {
    const f32 below = is<T, f64> ? __double2float_rz(x) : is<T, u64> ? __ull2float_rz(x) : __ll2float_rz(x);
    return __uint_as_float(__float_as_uint(below) | (static_cast<T>(below) != x));
  }
}

template <class To> inline To to_short_float(f32 x) {
  To y;
  if constexpr (is<To, f16>) {
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y.bits) : "f"(x));
  } else {
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(y.bits) : "f"(x));
#else
    const u32 bits = __float_as_uint(x);
    y.bits = x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
  }
  return y;
}

// The conversions saturate, but not all of them take NaN to 0.
template <class To, class From> inline auto round_to_integer(From x) {
  if constexpr (is<From, f32> && bits_of<To> <= 32 && !is<To, u32>) {
    return __float2int_rn(x);
  } else if constexpr (is<To, u64>) {
    return x != x ? 0 : is<From, f32> ? __float2ull_rn(x) : __double2ull_rn(x);
  } else {
    return x != x ? 0 : is<From, f32> ? __float2ll_rn(x) : __double2ll_rn(x);
  }
}

// Rounds once, to nearest even. Integers saturate, and they and booleans take NaN as 0.
template <class To, class From> inline To cast(From stored) {
  auto x = widen(stored);
  using Wide = decltype(x);
  if constexpr (is<To, From> && !is<To, flag>) {
    return stored;
  } else if constexpr (is<To, f32, f64>) {
    return static_cast<To>(x);
  } else if constexpr (is<To, f16, bf16>) {
    return to_short_float<To>(round_to_odd(stored));
  } else if constexpr (is<To, bool, flag>) {
    return To{x == x && x != 0};
  } else if constexpr (is<Wide, f32, f64>) {
    return cast<To>(round_to_integer<To>(x));
  } else {
    if constexpr (lowest<Wide> < lowest<To>) x = max(x, static_cast<Wide>(lowest<To>));
    if constexpr (highest<Wide> > highest<To>) x = min(x, static_cast<Wide>(highest<To>));
    if constexpr (is<To, s4, u4>) {
      return To{static_cast<decltype(To::value)>(x)};
    } else {
      return static_cast<To>(x);
    }
  }
}

// s64 and u64 saturate, and s32 cannot overflow.
namespace op {

template <class T> inline bool is_negative(T x) {
  if constexpr (is<T, u64>) {
    return false;
  } else {
    return x < 0;
  }
}
template <class T> inline u64 magnitude(T x) { return is_negative(x) ? 0 - static_cast<u64>(x) : x; }

// The number of this sign and magnitude, or the end of the range if it lies beyond.
template <class T> inline T saturated(bool negative, u64 size, bool beyond) {
  if (beyond || size > highest<T>) return negative ? lowest<T> : highest<T>;
  return negative ? 0 - size : size;
}

template <class T> inline T add(T a, T b) {
  if constexpr (is<T, s64, u64>) {
    const T sum = static_cast<u64>(a) + b;
    return (sum < a) == is_negative(b) ? sum : saturated<T>(is_negative(b), 0, true);
  } else {
    return a + b;
  }
}

template <class T> inline T sub(T a, T b) {
  if constexpr (is<T, s64, u64>) {
    const T difference = static_cast<u64>(a) - b;
    return (difference > a) == is_negative(b) ? difference : saturated<T>(!is_negative(b), 0, true);
  } else {
    return a - b;
  }
}

template <class T> inline T mul(T a, T b) {
  if constexpr (is<T, s64, u64>) {
    return saturated<T>(is_negative(a) != is_negative(b), magnitude(a) * magnitude(b),
                        __umul64hi(magnitude(a), magnitude(b)) != 0);
  } else {
    return a * b;
  }
}

// Integers round to nearest even, and x / 0 saturates.
template <class T> inline T div(T a, T b) {
  if constexpr (is<T, f32, f64>) {
    return a / b;
  } else {
    const u64 divisor = b == 0 ? 1 : magnitude(b);
    const u64 floor = magnitude(a) / divisor;
    const u64 rest = magnitude(a) - floor * divisor;
    return saturated<T>(is_negative(a) != is_negative(b), floor + (divisor - rest < rest + (floor & 1)),
                        b == 0 && a != 0);
  }
}

template <class T> inline T fma(T a, T b, T c) {
  if constexpr (is<T, f32, f64>) {
    return ::fma(a, b, c);
  } else {
    return add(mul(a, b), c);
  }
}

template <class T> inline T abs(T x) {
  if constexpr (is<T, f32, f64>) {
    return fabs(x);
  } else {
    return saturated<T>(false, magnitude(x), false);
  }
}

template <class T> inline T round(T x) {
  if constexpr (is<T, f32, f64>) x = rint(x);
  return x;
}

inline f32 sqrt(f32 x) { return sqrtf(x); }
template <class T> inline T sqrt(T x) { return cast<T>(::sqrt(static_cast<f64>(x))); }
template <class T> inline T min(T a, T b) { return b != b || b < a ? b : a; }
template <class T> inline T max(T a, T b) { return b != b || b > a ? b : a; }
template <class T> inline bool less(T a, T b) { return a < b; }
template <class T> inline bool less_equal(T a, T b) { return a <= b; }
template <class T> inline bool equal(T a, T b) { return a == b; }
template <class T> inline T select(bool condition, T a, T b) { return condition ? a : b; }

inline u32 bits(f32 x) { return __float_as_uint(x); }
inline u64 bits(f64 x) { return __double_as_longlong(x); }
inline f32 real(u32 x) { return __uint_as_float(x); }
inline f64 real(u64 x) { return __longlong_as_double(x); }
template <class T> inline T bit_and(T a, T b) { return real(bits(a) & bits(b)); }
template <class T> inline T bit_or(T a, T b) { return real(bits(a) | bits(b)); }
template <class T> inline T shift_left(T x, int count) { return real(bits(x) << count); }
template <class T> inline T shift_right(T x, int count) { return real(bits(x) >> count); }

}  // namespace op
