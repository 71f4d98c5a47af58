#include "tests/support/fixtures.hpp"
#include "tests/support/shapes.hpp"

namespace primjit::test {
namespace {

using InnerProductTest = IsaTest;
INSTANTIATE_TEST_SUITE_P(, InnerProductTest, each_isa(), isa_name);

TEST_P(InnerProductTest, SmallWithAndWithoutBias) {
  InnerProduct op = inner_product({5, 19}, 21);
  check({op});
  op.bias = {};
  check({.operation = op, .data = Data::full});
}

TEST_P(InnerProductTest, TakesEveryRankInAnyMixOfLayouts) {
  for (const Dims& src : {Dims{3, 11}, {3, 11, 4}, {3, 5, 2, 3}, {2, 9, 2, 3, 2}}) {
    for (const char* src_tag : {"abx", "axb", "aBx8b", "any", "window"}) {
      for (const char* weights_tag : {"abx", "axb", "xba", "ABx8b16a", "any"}) {
        check({inner_product(src, 19, {src_tag, weights_tag})});
      }
    }
  }
}

TEST_P(InnerProductTest, WritesAnyLayout) {
  for (const char* dst : {"ba", "aB16b", "any", "window", "ba window"}) {
    check({inner_product({7, 6, 2, 2}, 21, {.dst = dst}), {.post_ops = {sum(), relu()}}});
  }
}

TEST_P(InnerProductTest, TakesOneRowOrOneOutput) {
  for (const char* weights : {"abx", "any"}) {
    check({inner_product({1, 70, 3}, 45, {.weights = weights})});
    check({inner_product({9, 70, 3}, 1, {.weights = weights})});
    check({inner_product({4, 30, 1, 1}, 9, {.weights = weights})});
  }
}

TEST_P(InnerProductTest, TakesEmptyDimensions) {
  check({inner_product({0, 5, 2}, 3)});
  check({inner_product({4, 5}, 0)});
  check({inner_product({4, 0, 2}, 19)});
}

TEST_P(InnerProductTest, LargeClassifier) {
  check({inner_product({1, 2048}, 500)});
  check({inner_product({9, 100, 7, 7}, 130, {.src = "axb"}), {.post_ops = {relu()}}});
  check({inner_product({40, 96, 5, 5}, 70, {.src = "aBx16b", .weights = "abx"})});
}

}  // namespace
}  // namespace primjit::test
