#include "primitives/drivers/product.hpp"

#include <gtest/gtest.h>

#include "primitives/definition.hpp"

namespace primjit::detail {
namespace {

StagedProduct direct_form(const Convolution& conv) {
  const Plan plan = define(conv, {}).plan;
  return stage_product(plan, plan.stages[0], Form::direct);
}

TEST(Product, CopiesAChannelsFirstSourceSoThatTheSumIsContiguous) {
  const StagedProduct staged = direct_form({.src = {{1, 64, 32, 32}, f32, "nchw"},
                                            .weights = {{64, 64, 3, 3}, f32, "any"},
                                            .dst = {{1, 64, 32, 32}, f32, "nchw"},
                                            .padding = {1, 1}});
  EXPECT_EQ(staged.staging.before.size(), 1U);
  EXPECT_TRUE(staged.staging.after.empty());
  EXPECT_EQ(staged.product.steps(Product::left, staged.product.depth).stride, 1);
}

TEST(Product, GivesAStrided1x1ConvolutionOneAxisOfRows) {
  const StagedProduct staged = direct_form({.src = {{2, 64, 14, 14}, f32, "nhwc"},
                                            .weights = {{128, 64, 1, 1}, f32, "any"},
                                            .dst = {{2, 128, 7, 7}, f32, "nhwc"},
                                            .strides = {2, 2}});
  ASSERT_EQ(staged.product.rows.size(), 1U);
  EXPECT_EQ(staged.product.nest.extent(staged.product.rows[0]), 2 * 7 * 7);
}

}  // namespace
}  // namespace primjit::detail
