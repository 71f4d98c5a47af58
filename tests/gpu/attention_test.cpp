// Problems that reach the fused attention kernel in each of its ways.

#include <primjit/unstable.hpp>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <tuple>

#include "tests/gpu/kernels.hpp"

namespace primjit::test {
namespace {

using enum CausalMask;

Attention in_bf16(AttentionShape shape, const Tags& tags = {}) {
  shape.type = bf16;
  return attention(shape, tags);
}

// The same dimensions, as a view from `offsets` on into a tensor with `more` positions.
MemoryDesc view_of(const MemoryDesc& desc, const Dims& more, const Dims& offsets, const char* tag = "abx") {
  Dims whole = desc.dims();
  for (std::size_t d = 0; d < whole.size(); ++d) whole[d] += more[d];
  return MemoryDesc(whole, desc.type(), tag).submemory(desc.dims(), offsets);
}

class FusedTest : public KernelTest {
 protected:
  void SetUp() override {
    KernelTest::SetUp();
    if (gpu_info(engine.index()).compute_capability < 80) GTEST_SKIP() << "needs sm_80";
  }

  // Checks the fused candidates, which must come first, and have these tiles in any order.
  static void check_fused(const Problem& problem, const std::set<std::string>& tiles = {"64x64"}) {
    SCOPED_TRACE(to_string(problem));
    const Solved solved(problem);
    std::set<std::string> found;
    for (const PrimitiveDesc& desc : candidates(describe(problem))) {
      const std::string& name = desc.impl_info_str();
      if (!name.starts_with("nvptx:fused:")) break;
      found.insert(name.substr(name.find(':', name.find("sm_")) + 1));
      EXPECT_EQ(solved.faults(Primitive(desc)), "") << name;
    }
    EXPECT_EQ(found, tiles);
  }

  // The stand-in has few multiprocessors, but this attribute splits as if there were 128.
  const Attributes on_a_large_device{.deterministic = true};
  const std::set<std::string> both_heights{"64x64", "128x64"};
  const std::set<std::string> with_split{"64x64", "64x64:split"};
};
INSTANTIATE_TEST_SUITE_P(, FusedTest, each_isa(), isa_name);

TEST_P(FusedTest, LengthsEndAnywhereInATile) {
  for (const CausalMask causal : {none, top_left, bottom_right}) {
    for (const auto& [queries, keys] :
         {std::pair(1, 1), {17, 63}, {64, 64}, {65, 129}, {150, 20}, {131, 321}}) {
      const Attention op =
          in_bf16({.heads = {2}, .queries = queries, .keys = keys, .key_size = 24, .causal = causal});
      check_fused({.operation = op, .data = Data::full},
                  queries > 64 ? both_heights : std::set<std::string>{"64x64"});
    }
  }
}

TEST_P(FusedTest, HeadsHaveAnySize) {
  for (const auto& [key_size, value_size] :
       {std::pair(1, 1), {7, 33}, {70, 18}, {64, 64}, {192, 128}, {256, 256}, {328, 300}}) {
    check_fused({attention({.heads = {2},
                            .queries = 19,
                            .keys = 140,
                            .key_size = key_size,
                            .value_size = value_size,
                            .type = f16})});
  }
  for (const int size : {80, 128})
    check_fused({in_bf16({.queries = 130, .keys = 200, .key_size = size, .causal = bottom_right})},
                both_heights);
}

TEST_P(FusedTest, HeadsThatShareKeysShareATile) {
  const Attention few = in_bf16(
      {.heads = {2, 6, 6}, .queries = 3, .keys = 70, .shared_heads = {1, 2, 3}, .causal = bottom_right});
  check_fused({few});
  EXPECT_EQ(unstable::dump_kernels(describe({few})).at(0).blocks, 6);
  check_fused(
      {in_bf16({.heads = {2, 6}, .queries = 50, .keys = 90, .shared_heads = {2, 2}, .causal = top_left},
               {"acbd", "acbd", "acbd"})},
      both_heights);
}

TEST_P(FusedTest, TensorsLieAlongEitherDimensionOrNeither) {
  const AttentionShape shape{.heads = {2}, .queries = 70, .keys = 136, .key_size = 72, .value_size = 88};
  check_fused({in_bf16(shape, {"acb", "acb", "acb"})}, both_heights);
  check_fused({in_bf16(shape, {"cba", "bca", "cba"})});
  check_fused({in_bf16(shape, {"bca", "cba", "bca"})});
}

TEST_P(FusedTest, ViewsIntoALongerCacheReadNothingBeyondThem) {
  for (const int first : {0, 4, 2, 1}) {
    Attention op = in_bf16({.heads = {2}, .queries = 5, .keys = 77, .key_size = 21, .value_size = 68});
    op.src = view_of(op.src, {0, 0, 11}, {0, 0, first});
    op.dst = view_of(op.dst, {0, 1, 4}, {0, 1, first});
    Attention turned = op;
    op.keys = view_of(op.keys, {1, 9, 11}, {1, 3, first});
    op.values = view_of(op.values, {0, 9, 4}, {0, 3, first});
    turned.keys = view_of(turned.keys, {0, 19, 0}, {0, first, 0}, "acb");
    turned.values = view_of(turned.values, {0, 19, 2}, {0, first, 1}, "acb");
    check_fused({op});
    check_fused({turned});
  }
}

TEST_P(FusedTest, StridesMayNeedSixtyFourBits) {
  Attention op = in_bf16({.queries = 2, .keys = 70});
  op.src = MemoryDesc::strided(op.src.dims(), bf16, {1 << 29, 1});
  check_fused({op});
}

TEST_P(FusedTest, MasksBroadcastAlongAnyDimension) {
  for (const MemoryDesc& mask : {MemoryDesc({2, 4, 37, 72}, bf16), MemoryDesc({2, 1, 1, 72}, f32),
                                 MemoryDesc({4, 37, 1}, f16), MemoryDesc({37, 72}, f32, "ba")}) {
    Attention op =
        in_bf16({.heads = {2, 4}, .queries = 37, .keys = 72, .shared_heads = {2, 2}, .causal = bottom_right});
    op.mask = mask;
    check_fused({op}, both_heights);
  }
}

TEST_P(FusedTest, AWhollyMaskedRowGivesZeros) {
  constexpr std::int64_t keys = 601;
  Attention op = in_bf16({.queries = 3, .keys = keys});
  op.mask = {{3, keys}, f32};
  // The second row sees only the last key, and the third sees all through the lowest finite number.
  Values mask(3 * keys, -INFINITY);
  mask[2 * keys - 1] = 0;
  std::fill_n(mask.begin() + 2 * keys, keys, -FLT_MAX);
  const Problem problem{.operation = op, .values = {{Arg::mask, mask}, {Arg::values, Values(keys * 8, 3)}}};
  Values expected(24, 3);
  std::fill_n(expected.begin(), 8, 0);
  for (const PrimitiveDesc& desc : candidates(describe(problem)))
    EXPECT_EQ(Call(desc, make_inputs(problem)).run(Primitive(desc)), expected) << desc.impl_info_str();
}

TEST_P(FusedTest, ScalesMayBeNegativeOrLarge) {
  for (const float scale : {-0.25F, 0.01F, 300.0F}) {
    Attention op = in_bf16({.queries = 20, .keys = 530, .causal = bottom_right});
    op.scale = scale;
    check_fused({op}, with_split);
  }
}

TEST_P(FusedTest, ALongCacheIsAlsoSplit) {
  const Attention decode =
      in_bf16({.heads = {2, 4}, .keys = 1100, .key_size = 64, .value_size = 22, .shared_heads = {2, 1}});
  check_fused({.operation = decode, .data = Data::full}, with_split);
  EXPECT_EQ(describe({decode}).memory_consumption(), 0);
  // The first rows see nothing of the later splits.
  check_fused({in_bf16({.queries = 520, .keys = 520, .causal = top_left}), on_a_large_device},
              {"64x64", "128x64", "64x64:split"});
  check_fused({in_bf16({.keys = 600, .value_size = 270})}, with_split);
}

TEST_P(FusedTest, OtherTypesAreRoundedOnlyWhenAllowed) {
  const Attention op = attention({.heads = {2}, .queries = 9, .keys = 70, .key_size = 40, .value_size = 6});
  check_fused({op}, {});
  check_fused({op, {.math_mode = MathMode::bf16}, Data::full});
  Attention mixed = in_bf16({.queries = 9, .keys = 70}, {.weights = "ba"});
  mixed.values = typed(mixed.values, f16);
  mixed.dst = typed(mixed.dst, f32);
  check_fused({.operation = mixed, .data = Data::full});
  mixed.keys = typed(mixed.keys, f32);
  check_fused({mixed}, {});
  check_fused({mixed, {.math_mode = MathMode::bf16}, Data::full});
}

TEST_P(FusedTest, ANewLengthOrBatchCompilesNothing) {
  const auto make = [&](std::int64_t batch, std::int64_t queries, std::int64_t keys) {
    const Problem problem{in_bf16({.heads = {batch, 4}, .queries = queries, .keys = keys, .key_size = 32}),
                          on_a_large_device};
    for (const PrimitiveDesc& desc : candidates(describe(problem))) {
      if (desc.impl_info_str().starts_with("nvptx:fused:")) std::ignore = Primitive(desc);
    }
    return cache_stats().kernels.misses;
  };
  const std::uint64_t compiled = make(1, 100, 1000);
  for (const int length : {1, 33, 128, 777, 5000}) {
    EXPECT_EQ(make(3, length, length), compiled);
    EXPECT_EQ(make(1, 1, length), compiled);
  }
}

}  // namespace
}  // namespace primjit::test
