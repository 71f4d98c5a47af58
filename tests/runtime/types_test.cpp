#include <gtest/gtest.h>
#include <primjit/primjit.hpp>

#include <bit>
#include <cfenv>
#include <cmath>
#include <limits>

#include "tests/support/fixtures.hpp"

namespace primjit::test {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

TEST(Types, HaveSizesNamesAndRanges) {
  struct Row {
    DataType type;
    const char* name;
    int bits;
    long double lowest;
    long double highest;
  };
  for (const Row& row :
       std::initializer_list<Row>{{f32, "f32", 32, -0x1.fffffep127L, 0x1.fffffep127L},
                                  {f64, "f64", 64, -0x1.fffffffffffffp1023L, 0x1.fffffffffffffp1023L},
                                  {f16, "f16", 16, -65504, 65504},
                                  {bf16, "bf16", 16, -255 * 0x1p120L, 255 * 0x1p120L},
                                  {s8, "s8", 8, -128, 127},
                                  {u8, "u8", 8, 0, 255},
                                  {s16, "s16", 16, -32768, 32767},
                                  {u16, "u16", 16, 0, 65535},
                                  {s32, "s32", 32, -0x1p31L, 0x1p31L - 1},
                                  {u32, "u32", 32, 0, 0x1p32L - 1},
                                  {s64, "s64", 64, -0x1p63L, 0x1p63L - 1},
                                  {u64, "u64", 64, 0, 0x1p64L - 1},
                                  {boolean, "bool", 8, 0, 1},
                                  {s4, "s4", 4, -8, 7},
                                  {u4, "u4", 4, 0, 15}}) {
    SCOPED_TRACE(row.name);
    EXPECT_EQ(to_string(row.type), row.name);
    EXPECT_EQ(parse_data_type(row.name), row.type);
    EXPECT_EQ(bits_of(row.type), row.bits);
    EXPECT_EQ(size_of(row.type, 3), static_cast<std::size_t>((3 * row.bits + 7) / 8));
    EXPECT_EQ(lowest(row.type), row.lowest);
    EXPECT_EQ(highest(row.type), row.highest);
    EXPECT_EQ(has_infinity(row.type), std::string_view(row.name).find('f') != std::string_view::npos);
  }
  static_assert(data_type_of<const half> == f16 && data_type_of<std::int64_t> == s64 &&
                data_type_of<void*> == undef);
}

TEST(Types, RefuseWhatIsNotOne) {
  EXPECT_EQ(parse_data_type(to_string(undef)), undef);
  EXPECT_TRUE(refuses([] { bits_of(undef); }, {"undef", "f32"}));
  EXPECT_TRUE(refuses([] { lowest(static_cast<DataType>(-1)); }, {"data type", "-1"}));
  EXPECT_TRUE(refuses([] { to_string(static_cast<DataType>(16)); }, {"data type", "16"}));
  EXPECT_TRUE(refuses([] { parse_data_type("float"); }, {"float", "f32", "u4"}));
  EXPECT_TRUE(refuses([] { size_of(f64, std::size_t{1} << 61); }, {"count", "2305843009213693952"}));
}

TEST(Names, FollowTheEnums) {
  EXPECT_EQ(to_string(EltwiseAlgorithm::clip), "clip");
  EXPECT_EQ(to_string(EltwiseAlgorithm::hardsigmoid), "hardsigmoid");
  EXPECT_EQ(to_string(BinaryAlgorithm::right), "right");
  EXPECT_EQ(to_string(BinaryAlgorithm::select), "select");
  EXPECT_EQ(to_string(PrimitiveKind::inner_product), "inner_product");
  EXPECT_EQ(to_string(Arg::src), "src");
  EXPECT_EQ(to_string(Arg::scratchpad), "scratchpad");
  EXPECT_EQ(to_string(post_op_arg(2)), "post-op 2's operand");
  EXPECT_EQ(to_string(post_op_condition_arg(31)), "post-op 31's condition");
  EXPECT_EQ(to_string(static_cast<Arg>(-7)), "argument -7");
  EXPECT_TRUE(refuses([] { to_string(static_cast<EltwiseAlgorithm>(20)); }, {"eltwise", "20"}));
  EXPECT_TRUE(refuses([] { to_string(static_cast<BinaryAlgorithm>(-1)); }, {"binary", "-1"}));
}

template <class T> class Float16 : public testing::Test {
 protected:
  static constexpr int fraction_bits = std::is_same_v<T, half> ? 10 : 7;
  static constexpr int bias = std::is_same_v<T, half> ? 15 : 127;
  static constexpr int infinity_bits = (2 * bias + 1) << fraction_bits;

  static T from_bits(int bits) {
    T value;
    value.bits = static_cast<std::uint16_t>(bits);
    return value;
  }

  // For infinity's bits this gives the power of two that would come next.
  static double magnitude_of(int bits) {
    const int exponent = bits >> fraction_bits;
    const int fraction = bits % (1 << fraction_bits);
    return std::ldexp(exponent == 0 ? fraction : fraction + (1 << fraction_bits),
                      std::max(exponent, 1) - bias - fraction_bits);
  }
};
using Float16Types = testing::Types<half, bfloat16>;
TYPED_TEST_SUITE(Float16, Float16Types, );

TYPED_TEST(Float16, WidensEveryValueExactlyAndBack) {
  for (int bits = 0; bits < 0x10000; ++bits) {
    const TypeParam value = this->from_bits(bits);
    const int magnitude = bits & 0x7fff;
    const float wide = value;
    ASSERT_EQ(std::signbit(wide), bits >= 0x8000) << bits;
    ASSERT_EQ(is_inf(value), magnitude == this->infinity_bits) << bits;
    ASSERT_EQ(is_nan(value), magnitude > this->infinity_bits) << bits;
    if (is_nan(value)) {
      ASSERT_TRUE(std::isnan(wide) && is_nan(TypeParam(wide))) << bits;
    } else {
      ASSERT_EQ(std::abs(wide), is_inf(value) ? infinity : this->magnitude_of(magnitude)) << bits;
      ASSERT_EQ(TypeParam(wide).bits, bits);
    }
  }
}

// The neighbours of a midpoint are so close to it that a detour through f32 would land on it.
TYPED_TEST(Float16, RoundsOnceToNearestEvenAtEveryMidpointInAnyRoundingMode) {
  for (const int mode : {FE_UPWARD, FE_TOWARDZERO, FE_TONEAREST}) {
    std::fesetround(mode);
    int wrong = 0;
    for (int below = 0; below < this->infinity_bits; ++below) {
      const double middle = (this->magnitude_of(below) + this->magnitude_of(below + 1)) / 2;
      wrong += TypeParam(std::nextafter(middle, 0)).bits != below;
      wrong += TypeParam(std::nextafter(middle, infinity)).bits != below + 1;
      wrong += TypeParam(middle).bits != below + below % 2;
      wrong += TypeParam(-middle).bits != 0x8000 + below + below % 2;
    }
    EXPECT_EQ(wrong, 0) << "rounding mode " << mode;
  }
}

TYPED_TEST(Float16, NarrowsTheEndsOfTheDoubles) {
  EXPECT_EQ(TypeParam(1e308).bits, this->infinity_bits);
  EXPECT_EQ(TypeParam(1e-300).bits, 0);
  EXPECT_EQ(TypeParam(-5e-324).bits, 0x8000);
  EXPECT_TRUE(is_nan(TypeParam(std::bit_cast<double>(0x7ff0000000000001))));
  EXPECT_EQ(TypeParam(256) + half(1), 257.F);
}

}  // namespace
}  // namespace primjit::test
