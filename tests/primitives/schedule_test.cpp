#include "primitives/drivers/schedule.hpp"

#include <gtest/gtest.h>
#include <primjit/primjit.hpp>

#include <algorithm>
#include <set>

#include "primitives/definition.hpp"

namespace primjit::detail {
namespace {

TEST(Schedule, ThreeWidthsAreThoseOfAllBlocksOfColumns) {
  for (int64_t columns = 1; columns < 200; ++columns) {
    const Product product{.nest = {.axes = {{columns, false}}, .views = {}, .windows = {}, .epilogue = {}}};
    for (int64_t blocks = 1; blocks <= ceil_div(columns, 4); ++blocks) {
      const Schedule schedule{.column_grain = 4, .column_blocks = blocks};
      std::set<int64_t> all;
      for (int64_t i = 0; i < blocks; ++i) all.insert(schedule.columns_of(product, i).count);
      const std::array widths = schedule.column_widths(product);
      ASSERT_EQ(std::set(widths.begin(), widths.end()), all) << columns << " in " << blocks;
    }
  }
}

// Eight blocks of columns are four tasks each for two threads, uneven for three, and too few for four.
TEST(Schedule, AFewRowsStayWholeWhenTheColumnsGiveEachThreadSeveralTasks) {
  const Convolution layer{.src = {{1, 512, 7, 7}, f32, "nhwc"},
                          .weights = {{512, 512, 3, 3}, f32, "any"},
                          .dst = {{1, 512, 7, 7}, f32, "nhwc"},
                          .padding = {1, 1}};
  const Plan plan = define(layer, {}).plan;
  const Product product = stage_product(plan, plan.stages[0], Form::direct).product;
  for (const int threads : {2, 3, 4}) {
    const auto all = schedules_for(product, {.isa = Isa::avx512, .threads = threads});
    const auto wide = std::ranges::find(all, 64, &Schedule::tile_columns);
    ASSERT_NE(wide, all.end());
    EXPECT_EQ(wide->column_blocks, 8);
    EXPECT_EQ(wide->row_blocks == 1, threads == 2) << threads;
  }
}

// A look at each block would take minutes.
TEST(Schedule, AProductWithTheMostColumnsIsMade) {
  if (max_cpu_isa() < Isa::avx2) GTEST_SKIP() << "avx2 is not available";
  const int64_t columns = (int64_t{1} << 46) + 1;
  const Primitive primitive(
      {Matmul{.src = {{33, 47}, f32}, .weights = {{47, columns}, f32, "ba"}, .dst = {{33, columns}, f32}},
       Engine::cpu()});
  EXPECT_TRUE(primitive.desc().impl_info_str().starts_with("x64:"));
}

}  // namespace
}  // namespace primjit::detail
