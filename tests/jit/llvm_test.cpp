#include <fmt/format.h>

#include <cstdlib>
#include <numeric>
#include <random>

#include "runtime/layout.hpp"
#include "tests/jit/llvm_fixture.hpp"

namespace primjit::detail {
namespace {

using LlvmLoops = LlvmTest;

// A simple stage on small integers, so that every order of a fold gives the same bits.
class RandomStage {
 public:
  explicit RandomStage(unsigned seed) : random_(seed) {
    const DataType type = one_of({f32, f32, f64, s32, s64, u64});
    // Most are small, and some have work enough for tiles of several rows, tasks, and folds cut in stretches.
    int64_t room = one_of({300, 300, 3000, 3000, 40000, 40000, 200000});
    std::vector<int> kinds(between(0, 3), 0);
    const bool folds = between(0, 2) > 0;
    kinds.resize(kinds.size() + (folds ? between(0, 3) : 0), 1);
    std::ranges::shuffle(kinds, random_);
    for (std::size_t i = 0; i < kinds.size(); ++i) {
      const int64_t extent = i + 1 == kinds.size() ? between(room / 2, room)
                                                   : one_of({1, 2, 3, 5, 7, 8, 16, 19, 32, 48, 67, 130});
      const int64_t fitting =
          std::clamp<int64_t>(between(0, 60) == 0 ? 0 : std::min(extent, room), 0, 200000);
      (kinds[i] == 0 ? parallel_ : reduction_)
          .push_back(kinds[i] == 0 ? stage_.parallel(fitting) : stage_.reduction(fitting));
      room /= std::max<int64_t>(fitting, 1);
      text += fmt::format("{}{} ", kinds[i] == 0 ? 'p' : 'r', fitting);
    }
    Expr value = operand(type, false);
    if (folds) {
      const auto combiner = one_of(
          {Combiner::sum, Combiner::sum, Combiner::sum, Combiner::product, Combiner::min, Combiner::max});
      Expr term = operand(type, true);
      if (between(0, 2) > 0) term = term * operand(type, true);
      if (combiner == Combiner::product) term = select(term < 1, cast(type == u64 ? 1 : -1, type), 1);
      value = stage_.fold(combiner, term) + value;
      text += fmt::format("\ncombiner {} in {}", static_cast<int>(combiner), to_string(type));
    }
    std::ranges::shuffle(parallel_, random_);
    const Access stored = tensor_for(parallel_, false, true);
    if (between(0, 3) == 0) value = value + plan.load(stage_, stored, type);
    stage_.stores.push_back({stored, folds ? value + 0.0 : value});  // Either zero may be the least.
    plan.stages.push_back(stage_);
  }

  Plan plan;
  std::vector<std::vector<std::byte>> contents;
  std::string text;

 private:
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  template <class T> T one_of(std::initializer_list<T> all) {
    return all.begin()[between(0, std::ssize(all) - 1)];
  }

  std::vector<Index> random_indices(bool in_term) {
    std::vector<Index> axes = parallel_;
    if (in_term) axes.insert(axes.end(), reduction_.begin(), reduction_.end());
    std::ranges::shuffle(axes, random_);
    std::vector<Index> indices;
    for (const Index& axis : axes) {
      const Index scaled = axis * one_of({1, 1, 1, 1, 1, 1, 1, 2, 3, -1});
      const int64_t choice = between(0, 7);
      if (choice == 0 && !indices.empty()) {
        indices.back() = indices.back() + scaled;
      } else if (choice > 1) {
        indices.push_back(scaled / one_of({1, 1, 1, 1, 1, 1, 1, 2, 4, 7}));
      }
    }
    return indices;
  }

  Expr operand(DataType type, bool in_term) {
    const std::vector<Index> indices = random_indices(in_term);
    if (indices.empty() || between(0, 7) > 0)
      return plan.load(stage_, tensor_for(indices, in_term, false), type);
    text += "\nindex";
    return clamp(stage_.value_of(indices[0] + between(-9, 9), type), -5, 5);
  }

  MemoryDesc random_desc(const Dims& dims, DataType type, bool is_output) {
    Dims order = Dims::filled(dims.size(), 0);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random_);
    Dims block_dims;
    Dims block_sizes;
    for (int64_t i = dims.empty() ? 0 : one_of({0, 0, 0, 1, 1, 2, 3}); i > 0; --i) {
      block_dims.push_back(between(0, std::ssize(dims) - 1));
      block_sizes.push_back(i == 1 ? one_of({2, 3, 4, 8, 16}) : one_of({2, 4}));
    }
    Layout layout = dense_desc(dims, type, order, block_dims, block_sizes).layout();
    if (between(0, 3) > 0) return MemoryDesc::from_layout(dims, type, layout);
    layout.offset = between(0, 5);
    const bool broadcasts = !is_output && block_dims.empty();
    const int64_t spacing = one_of({1, 1, 2, 3});
    for (int64_t& stride : layout.strides) stride *= broadcasts && between(0, 3) == 0 ? 0 : spacing;
    return MemoryDesc::from_layout(dims, type, layout);
  }

  // A tensor that holds what the indices reach, but perhaps for the ends.
  Access tensor_for(std::vector<Index> indices, bool may_leave, bool is_output) {
    Dims dims;
    text += "\n";
    for (Index& index : indices) {
      const bool leaves = may_leave && between(0, 3) == 0;
      index = index + (leaves ? between(-2, 0) : one_of({0, 0, 0, 1, 5})) + -stage_.range_of(index).first;
      dims.push_back(std::max<int64_t>(
          stage_.range_of(index).second + (leaves ? between(-1, 1) : one_of({1, 1, 4})), 0));
      for (const auto [axis, coefficient] : index.terms) text += fmt::format("{}*a{} + ", coefficient, axis);
      text += fmt::format("{} / {}, ", index.constant, index.divisor);
    }
    const DataType type = between(0, 2) == 0 ? f32 : every_type[between(0, std::ssize(every_type) - 1)];
    MemoryDesc desc = random_desc(dims, type, is_output);
    if (desc.size_bytes() > 2'000'000) desc = MemoryDesc(dims, type);
    text += to_string(desc);
    // Gaps and padding hold numbers too. A short cycle of prime length fills a large tensor quickly.
    constexpr int64_t cycle = 2 * 1009;
    std::vector<std::byte> bytes(size_of(type, cycle));
    for (int64_t i = 0; i < cycle; ++i) write_element(bytes.data(), i, type, between(-3, 4));
    for (bytes.reserve(2 * desc.size_bytes()); bytes.size() < desc.size_bytes();) {
      bytes.resize(2 * bytes.size());
      std::memcpy(&bytes[bytes.size() / 2], bytes.data(), bytes.size() / 2);
    }
    bytes.resize(desc.size_bytes());
    contents.push_back(std::move(bytes));
    return {plan.add_tensor({}, desc), indices};
  }

  std::mt19937_64 random_;
  Stage stage_;
  std::vector<Index> parallel_;
  std::vector<Index> reduction_;
};

unsigned from_environment(const char* name, unsigned otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoul(text) : otherwise;
}

TEST_P(LlvmLoops, LargeNumberOfRandomStagesMatchTheInterpreter) {
  const unsigned first = from_environment("PRIMJIT_TEST_SEED", 1000 * static_cast<unsigned>(GetParam()));
  for (unsigned seed = first; seed < first + from_environment("PRIMJIT_TEST_PROBLEMS", 150); ++seed) {
    const RandomStage random(seed);
    SCOPED_TRACE(fmt::format("seed {}: {}", seed, random.text));
    const Plan& plan = random.plan;
    const Bytes expected = run(plan, interpreter(plan), random.contents);
    ASSERT_TRUE(run(plan, loops(plan, 1), random.contents, test::Placement::front) == expected);
    ASSERT_TRUE(run(plan, loops(plan, 3), random.contents, test::Placement::back) == expected);
    ASSERT_TRUE(run(plan, loops(plan, 2), random.contents, test::Placement::misaligned) == expected);
  }
}

// y[row] = the sum of x[row, term]
Plan row_sums(const MemoryDesc& x) {
  Plan plan{.tensors = {{{}, x}, {{}, MemoryDesc({x.dims()[0]}, x.type())}}};
  Stage stage;
  const Index row = stage.parallel(x.dims()[0]);
  const Expr sum = stage.sum(plan.load(stage, {0, {row, stage.reduction(x.dims()[1])}}));
  stage.stores.push_back({{1, {row}}, sum});
  plan.stages.push_back(stage);
  return plan;
}

TEST_P(LlvmLoops, LongSumsAreAccurateAndTheSameOnAnyThreadCount) {
  for (const int64_t rows : {1, 16}) {
    const Plan plan = row_sums(MemoryDesc::strided({rows, 1 << 22}, f32, {1, 1}));
    const std::vector<float> tenths((1 << 22) + rows - 1, 0.1F);
    const auto bytes = std::as_bytes(std::span(tenths));
    const std::vector contents{Bytes(bytes.begin(), bytes.end()), Bytes(size_of(f32, rows))};
    const Bytes alone = run(plan, loops(plan, 1), contents);
    EXPECT_NEAR(read_element(alone.data(), rows - 1, f32) / 419430.4, 1, 1e-5);
    EXPECT_EQ(run(plan, loops(plan, 5), contents), alone);
    EXPECT_LT(loops(plan, 5).seconds(), loops(plan, 1).seconds() / 2);
  }
}

TEST_P(LlvmLoops, OffsetsHave64Bits) {
  constexpr int64_t stride = (int64_t{1} << 31) + 5;
  for (const int64_t divisor : {1, 3}) {
    Plan plan{
        .tensors = {{{}, MemoryDesc::strided({7}, u8, {stride})}, {{}, MemoryDesc({7 * divisor - 1}, u8)}}};
    Stage stage;
    const Index i = stage.parallel(7 * divisor - 1);
    const Expr x = plan.load(stage, {0, {i / divisor}});
    stage.stores.push_back({{1, {i}}, x});
    plan.stages.push_back(stage);
    test::GuardedBuffer sparse(plan.tensors[0].desc.size_bytes(), test::Placement::back);
    Bytes expected;
    for (int element = 0; element < 7; ++element) {
      sparse.open(element * stride, 1);
      expected.insert(expected.end(), divisor, sparse.data()[element * stride] = std::byte(element));
    }
    expected.pop_back();
    Bytes actual(expected.size());
    std::array<void*, 2> slots{sparse.data(), actual.data()};
    loops(plan).build()->run({slots.data()});
    EXPECT_EQ(actual, expected);
  }
}

TEST_P(LlvmLoops, ThreadsNeverShareAByte) {
  const auto is_threaded = [](int64_t columns) {
    Plan plan{.tensors = {{{}, MemoryDesc({999, columns}, f32, "ba")}, {{}, MemoryDesc({999, columns}, s4)}}};
    plan.stages.push_back(copy_stage(plan, 0, 1));
    return loops(plan, 4).seconds() < loops(plan, 1).seconds();
  };
  EXPECT_TRUE(is_threaded(1000));
  EXPECT_FALSE(is_threaded(1001));
}

TEST_P(LlvmLoops, CompilesOnlyWhenBuiltAndThenOnce) {
  const Plan plan = row_sums(MemoryDesc({41, 43}, f64));
  const auto before = cache_stats().kernels;
  const Step step = loops(plan);
  EXPECT_TRUE(step.name.starts_with("llvm:loops:"));
  EXPECT_EQ(cache_stats().kernels.misses, before.misses);
  EXPECT_GE(step.build()->bytes(), 4096U);
  loops(plan, 2).build();
  EXPECT_EQ(cache_stats().kernels.misses, before.misses + 1);
}

INSTANTIATE_TEST_SUITE_P(, LlvmLoops, every_isa(), test::isa_name);

}  // namespace
}  // namespace primjit::detail
