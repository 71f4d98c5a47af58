#include <algorithm>

#include "tests/support/fixtures.hpp"
#include "tests/support/shapes.hpp"

namespace primjit::test {
namespace {

using enum CausalMask;

using AttentionTest = IsaTest;
INSTANTIATE_TEST_SUITE_P(, AttentionTest, each_isa(), isa_name);

constexpr Real hidden = -INFINITY;

TEST_P(AttentionTest, SmallCausalMasksGiveTheKnownResult) {
  // With equal scores, each query gets the mean of the values that it sees.
  const Inputs values{{Arg::src, {0, 0}}, {Arg::values, {1, 3, 8, 20}}};
  check({.operation = attention({.queries = 2, .keys = 4, .key_size = 1}), .values = values}, {8, 8});
  check({.operation = attention({.queries = 2, .keys = 4, .key_size = 1, .causal = top_left}),
         .values = values},
        {1, 2});
  check({.operation = attention({.queries = 4, .keys = 2, .key_size = 1, .causal = bottom_right}),
         .values = {{Arg::src, {0, 0, 0, 0}}, {Arg::values, {1, 3}}}},
        {0, 0, 1, 2});
}

TEST_P(AttentionTest, SmallWhollyMaskedRowGivesZeros) {
  for (const DataType type : {f32, bf16}) {
    Attention op = attention({.queries = 3, .keys = 2, .value_size = 2, .type = type});
    op.mask = {{3, 2}, type};
    check({.operation = op,
           .values = {{Arg::src, Values(24, 0)},
                      {Arg::values, {1, 2, 3, 4}},
                      {Arg::mask, {hidden, 0, hidden, hidden, 0, hidden}}}},
          {3, 4, 0, 0, 1, 2});
  }
}

TEST_P(AttentionTest, SmallGroupedHeadsInEveryFloatType) {
  for (const DataType type : {f32, f64, f16, bf16}) {
    check({.operation = attention({.heads = {4},
                                   .queries = 9,
                                   .keys = 21,
                                   .key_size = 16,
                                   .shared_heads = {2},
                                   .causal = bottom_right,
                                   .type = type}),
           .data = Data::full});
  }
}

TEST_P(AttentionTest, CausalMasksCrossTheBlocksOfQueriesAndKeys) {
  for (const CausalMask causal : {top_left, bottom_right}) {
    for (const auto& [queries, keys] : {std::pair{150, 290}, {290, 150}, {131, 131}}) {
      check({attention(
          {.queries = queries, .keys = keys, .causal = causal, .type = queries == keys ? bf16 : f32})});
    }
  }
}

TEST_P(AttentionTest, MaskBroadcastsAndJoinsACausalOne) {
  for (const Dims& mask : {Dims{2, 4, 19, 37}, {2, 1, 1, 37}, {4, 19, 1}, {19, 37}, {37}, {}}) {
    Attention op = attention({.heads = {2, 4},
                              .queries = 19,
                              .keys = 37,
                              .shared_heads = {2, 2},
                              .causal = mask.size() == 2 ? bottom_right : none});
    op.mask = {mask, f32};
    check({op});
  }
}

TEST_P(AttentionTest, MaskMayHideWholeBlocksOfKeys) {
  Attention op = attention({.queries = 40, .keys = 700});
  op.mask = tensor({40, 700});
  // Each query sees a window of its own, and the first sees nothing.
  Values mask(40 * 700, hidden);
  for (int i = 1; i < 40; ++i) std::fill_n(mask.begin() + i * 700 + i * 17, 20, 0);
  check({.operation = op, .values = {{Arg::mask, mask}}});
}

TEST_P(AttentionTest, LowestFloatAsAMaskHidesLikeInfinity) {
  Attention op = attention({.queries = 2, .keys = 2, .value_size = 1});
  op.mask = tensor({2, 2});
  const Real lowest = facts_of(f32).lowest;
  // Where all keys have it, they count alike, as in a softmax.
  check({.operation = op,
         .values = {{Arg::src, Values(16, 0)},
                    {Arg::values, {1, 3}},
                    {Arg::mask, {lowest, 0, lowest, lowest}}}},
        {3, 2});
}

TEST_P(AttentionTest, ScoresMayBeFarApartUnderAnyScale) {
  for (const float scale : {-0.7f, 1.0f, 40.0f}) {
    Attention op = attention({.queries = 35, .keys = 300});
    op.scale = scale;
    check({op});
  }
}

TEST_P(AttentionTest, HeadsMayHaveAnySize) {
  for (const auto& [key_size, value_size] : {std::pair{1, 1}, {7, 33}, {80, 24}, {257, 130}}) {
    for (const DataType type : {f32, bf16})
      check({attention({.heads = {2},
                        .queries = 18,
                        .keys = 35,
                        .key_size = key_size,
                        .value_size = value_size,
                        .type = type})});
  }
}

TEST_P(AttentionTest, AnyLeadingDimensionMayBeShared) {
  check({attention(
      {.heads = {4, 3, 6}, .queries = 2, .keys = 17, .shared_heads = {2, 1, 2}, .causal = top_left})});
}

TEST_P(AttentionTest, ReadsOnlyItsPartOfALongerCache) {
  // What lies beyond the view is NaN, or an inaccessible page.
  for (const DataType type : {f32, bf16}) {
    for (const char* tag : {"abcd", "acbd", "abdc"}) {
      Attention op = attention({.heads = {2, 4},
                                .queries = 5,
                                .keys = 43,
                                .key_size = 24,
                                .shared_heads = {2, 2},
                                .causal = bottom_right,
                                .type = type},
                               {"acbd", "abcd", "acbd"});
      op.keys = op.values = MemoryDesc({2, 2, 64, 24}, type, tag).submemory(op.keys.dims(), {0, 0, 0, 0});
      check({op});
    }
  }
}

TEST_P(AttentionTest, CacheMayBeBytesWithAScaleForEachKey) {
  Attention op =
      attention({.heads = {4}, .queries = 3, .keys = 21, .shared_heads = {2}, .causal = bottom_right});
  op.keys = typed(op.keys, s8);
  op.values = typed(op.values, u8);
  check(
      {op, {.scales = {{Arg::keys, 0b11}, {Arg::values, 0b11}}, .zero_points = {{Arg::values, 0, {}, u8}}}});
}

TEST_P(AttentionTest, NanReachesOnlyTheQueriesThatSeeIt) {
  for (const Arg arg : {Arg::src, Arg::keys, Arg::values}) {
    Problem problem{attention({.heads = {2}, .queries = 20, .keys = 20, .causal = top_left})};
    problem.values = make_inputs(problem);
    problem.values[arg][13 * 8 + 2] = NAN;
    check(problem);
  }
}

TEST_P(AttentionTest, NoKeysGiveZerosAndEmptyKeysTheMean) {
  check({attention({.queries = 2, .keys = 0, .value_size = 2})}, {0, 0, 0, 0});
  check({.operation = attention({.keys = 2, .key_size = 0, .value_size = 1}),
         .values = {{Arg::values, {1, 3}}}},
        {2});
  check({attention({.queries = 0, .keys = 3})});
}

TEST_P(AttentionTest, LargeCacheIsSplitForOneQuery) {
  for (const DataType type : {f32, bf16}) {
    Attention op = attention({.heads = {4},
                              .keys = 5001,
                              .key_size = 24,
                              .shared_heads = {1},
                              .causal = bottom_right,
                              .type = type});
    // A few keys from all over the cache have most of the weight, so that the loss of a part would show.
    op.scale = 0.5f;
    op.mask = tensor({5001});
    Problem problem{op};
    if (engine == cpu) {
      EXPECT_TRUE(describe(problem).impl_info_str().ends_with(":split"));
    }
    check(problem);
    if (type == f32) continue;
    problem.values = make_inputs(problem);
    std::fill_n(problem.values[Arg::mask].begin(), 3000, hidden);
    check(problem);
    problem.values[Arg::mask].assign(5001, hidden);
    check(problem, Values(4 * 24, 0));
  }
}

TEST_P(AttentionTest, FusedCandidateComesFirstAndKeepsNoScores) {
  const auto list_for = [](std::int64_t length) {
    return candidates(describe(
        {attention({.heads = {1, 8}, .queries = length, .keys = length, .key_size = 64, .type = bf16})}));
  };
  const std::vector<PrimitiveDesc> shorter = list_for(1024);
  const std::vector<PrimitiveDesc> longer = list_for(8192);
  if (engine == cpu) {
    EXPECT_TRUE(longer[0].impl_info_str().starts_with("x64:fused:"));
  }
  EXPECT_LE(longer[0].memory_consumption(), 8 * shorter[0].memory_consumption());
  EXPECT_LT(longer[0].memory_consumption(), 8192U * 8192 / 8);
  // The unfused form is there too.
  EXPECT_GE(longer.back().memory_consumption(), 8U * 8192 * 8192 * 4);
}

}  // namespace
}  // namespace primjit::test
