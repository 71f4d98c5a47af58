// What the library promises of all primitives and directions alike.

#include <algorithm>

#include "tests/support/fixtures.hpp"
#include "tests/support/samples.hpp"
#include "tests/support/shapes.hpp"
#include "tests/support/trace.hpp"

namespace primjit::test {
namespace {

using EveryPrimitiveTest = IsaTest;
INSTANTIATE_TEST_SUITE_P(, EveryPrimitiveTest, each_isa(), isa_name);

TEST_P(EveryPrimitiveTest, SmallChannelsLast) {
  for (const Problem& problem : problems_on({2, 21, 3, 5}, tagged("nhwc"))) check(problem);
}

TEST_P(EveryPrimitiveTest, WritesOnlyItsWindow) {
  for (const Problem& problem : problems_on({2, 6, 3, 21}, [](const Dims& dims) { return window(dims); })) {
    check(problem);
  }
}

TEST_P(EveryPrimitiveTest, BlockPaddingStaysZero) {
  for (Problem& problem : problems_on({2, 5, 3, 3}, tagged("nChw16c"))) {
    if (!is_backward(direction_of(problem.operation))) {
      problem.attributes.post_ops = {eltwise(EltwiseAlgorithm::linear, 1, 7)};
    }
    check(problem);
  }
}

TEST_P(EveryPrimitiveTest, TakesEveryKindOfPostOpAndAStoreMode) {
  for (const Operation& operation : operations_on({2, 21, 3, 5}, tagged("nhwc"))) {
    const Dims dst = declared_args({operation}).at(Arg::dst).dims();
    Dims channels = Dims::filled(dst.size(), 1);
    channels[1] = dst[1];
    const std::vector<PostOp> chain{binary(BinaryAlgorithm::sub, tensor(dst)), prelu(tensor(channels)),
                                    sum(0.5f), eltwise(EltwiseAlgorithm::abs)};
    check({operation, {.post_ops = chain, .store_mode = StoreMode::sub}});
  }
}

TEST_P(EveryPrimitiveTest, SourceMayHaveScalesInGroups) {
  for (const char* tag : {"abx", "axb"}) {
    for (const Operation& operation : operations_on({2, 6, 4, 7}, tagged(tag))) {
      const std::size_t rank = describe({operation}).src_desc().rank();
      for (const DataType type : {f32, bf16})
        check({operation, {.scales = {{Arg::src, (1 << rank) - 1, Dims::filled(rank, 3), type}}}});
    }
  }
}

TEST_P(EveryPrimitiveTest, ReachesElementsBeyondFourGibibytes) {
  const auto far_apart = [](const Dims& dims) {
    const std::int64_t row = (1LL << 30) + 3;
    return MemoryDesc::strided(dims, f32, {row * dims[2], 1, row, dims[1]});
  };
  for (const Problem& problem : problems_on({2, 18, 3, 2}, far_apart)) {
    // Its default layout is not one of these.
    if (kind_of(problem) != PrimitiveKind::inner_product) check(problem);
  }
}

TEST_P(EveryPrimitiveTest, RunsInPlace) {
  for (const char* tag : {"nchw", "nhwc"}) {
    for (Problem& problem : problems_on({2, 21, 3, 19}, tagged(tag))) {
      problem.in_place = may_run_in_place(problem);
      if (problem.in_place) check(problem);
    }
  }
}

TEST_P(EveryPrimitiveTest, LargeTensorsRunInPlaceInPartsAndOnThreads) {
  for (Problem& problem : problems_on({2, 36, 24, 40}, tagged("nhwc"))) {
    problem.in_place = may_run_in_place(problem);
    if (problem.in_place) check(problem);
  }
}

TEST_P(EveryPrimitiveTest, EmptyBatchNeedsNoBuffers) {
  // The gradients of the parameters are then zeros.
  for (const Problem& problem : problems_on({0, 6, 3, 4}, tagged("nhwc"))) check(problem);
}

TEST_P(EveryPrimitiveTest, AnyDimensionMayBeEmpty) {
  for (const Dims& dims : {Dims{2, 0, 3, 4}, {2, 6, 0, 4}, {2, 6, 3, 0}}) {
    for (const Problem& problem : problems_on(dims, tagged("nchw"))) {
      // Their windows would not fit, or their weights would be empty.
      const PrimitiveKind kind = kind_of(problem);
      if (kind != PrimitiveKind::convolution && kind != PrimitiveKind::deconvolution) check(problem);
    }
  }
}

TEST_P(EveryPrimitiveTest, ChoosesPackedLayoutsForWeightsAlone) {
  for (Problem& problem : problems_on({2, 21, 3, 5}, tagged("any"))) {
    if (!is_backward(direction_of(problem.operation))) {
      const Dims dims = declared_args(problem).at(Arg::dst).dims();
      problem.attributes.post_ops = {binary(BinaryAlgorithm::add, tensor(dims, "any"))};
    }
    check(problem);
  }
}

TEST_P(EveryPrimitiveTest, NanReachesWhatDependsOnItAndNothingElse) {
  for (const Operation& operation : operations_on({3, 21, 3, 5}, tagged("nhwc"))) {
    Problem problem{operation};
    problem.values = make_inputs(problem);
    problem.values[Arg::src][21 * 15 + 20 * 15 + 7] = NAN;
    check(problem);
  }
}

}  // namespace
}  // namespace primjit::test
