#include "measure/arguments.hpp"
#include "measure/data.hpp"
#include "measure/timing.hpp"
#include "tests/bench/reading.hpp"

#include <primjit/primitive.hpp>

#include <cmath>

namespace primjit::bench {
namespace {

TEST(RandomData, IsNeverZeroAndTheSameInEveryLayout) {
  const Dims dims = {2, 5, 3};
  const Memory plain = random_memory({}, Arg::src, {dims, f32});
  for (const char* tag : {"cba", "aBc8b"}) {
    const Memory other = random_memory({}, Arg::src, {dims, f32, tag});
    for (std::int64_t i = 0; i < plain.desc().element_count(); ++i) {
      const float value = plain.map<float>()[i];
      EXPECT_TRUE(std::isnormal(value));
      EXPECT_EQ(other.map<float>()[other.desc().offset_of({i / 15, i / 3 % 5, i % 3})], value);
    }
  }
}

std::vector<float> values_of(const Memory& memory) {
  const Memory plain = reorder(Stream(Engine::cpu()), memory, {memory.desc().dims(), f32});
  return {plain.map<float>(), plain.map<float>() + plain.desc().element_count()};
}

/// The values of an argument of a problem, in row-major order.
std::vector<float> values_of(const std::string& line, Arg arg) {
  const Request read = request(line);
  return values_of(memory_of(make_arguments(read, describe(read)), arg));
}

TEST(RandomData, SuitsEachArgument) {
  const std::string quantized =
      "--matmul --dt=f32:s4:f32 --wtag=ba --attr-scales=wei:per_oc+dst:common:-0.5 "
      "--attr-zero-points=wei:per_oc:u4 1x9:9x99";
  const std::pair<std::string, Arg> positive[] = {{"--bnorm --flags=G ic99", Arg::variance},
                                                  {"--eltwise --alg=log 99", Arg::src},
                                                  {quantized, scales_arg(Arg::weights)},
                                                  {quantized, zero_points_arg(Arg::weights)}};
  for (const auto& [line, arg] : positive) EXPECT_GT(std::ranges::min(values_of(line, arg)), 0) << line;
  EXPECT_EQ(values_of(quantized, scales_arg(Arg::dst)), std::vector{-0.5F});
  const std::vector<float> nibbles = values_of(quantized, Arg::weights);
  EXPECT_EQ(std::pair(std::ranges::min(nibbles), std::ranges::max(nibbles)), std::pair(-7.0F, 7.0F));
  EXPECT_EQ(std::ranges::count(nibbles, 0), 0);
  const auto zeros = std::ranges::count(values_of("--binary --alg=select 400:400", src_arg(2)), 0);
  EXPECT_NEAR(static_cast<double>(zeros), 200, 50);
}

std::pair<float, float> range_of(const std::vector<float>& values) {
  return {std::ranges::min(values), std::ranges::max(values)};
}

TEST(RandomData, BytesSpanTheirRangeAndResultsStayWithinTheirs) {
  for (const char* shape : {"64x64:64x64", "16x4096:4096x64"}) {
    for (const auto& [bits, limit] : {std::pair(7, 64.0F), {8, 128.0F}}) {
      Request read = request(std::string("--matmul --dt=u8:s8:s8 --attr-scales=wei:per_oc ") + shape);
      read.weight_bits = bits;
      const PrimitiveDesc desc = describe(read);
      const std::vector<Argument> arguments = make_arguments(read, desc);
      EXPECT_EQ(range_of(values_of(memory_of(arguments, Arg::src))), std::pair(0.0F, 255.0F));
      EXPECT_EQ(range_of(values_of(memory_of(arguments, Arg::weights))), std::pair(-limit, limit - 1));
      Primitive(desc).execute(Stream(desc.engine()), arguments);
      const std::vector<float> dst = values_of(memory_of(arguments, Arg::dst));
      const auto telling = std::ranges::count_if(dst, [](float y) { return y != 0 && std::abs(y) < 127; });
      EXPECT_GT(telling, std::ssize(dst) * 9 / 10) << shape << " with " << bits << " bits";
    }
  }
}

TEST(RandomData, BytesStaySmallWhereNothingScalesTheirSumsDown) {
  EXPECT_EQ(range_of(values_of("--matmul --dt=s8:s8:s32 64x64:64x2", Arg::src)), std::pair(-128.0F, 127.0F));
  EXPECT_EQ(range_of(values_of("--matmul --dt=s8:s8:s8 64x64:64x2", Arg::src)), std::pair(-7.0F, 7.0F));
}

TEST(Arguments, OfABackwardPassComeFromItsForwardPass) {
  const std::string norm = "--lnorm --dir=BWD_D 1x4";
  const std::vector<float> src = values_of(norm, Arg::src);
  EXPECT_NEAR(values_of(norm, Arg::mean).at(0), (src[0] + src[1] + src[2] + src[3]) / 4, 1e-6);
  const std::vector<float> shares = values_of("--softmax --dir=BWD_D 1x3", Arg::dst);
  EXPECT_NEAR(shares[0] + shares[1] + shares[2], 1, 1e-6);

  const Request backward = request("--pool --dir=BWD_D mb1ic1iw9kw9");
  const PrimitiveDesc desc = describe(backward);
  const std::vector<Argument> arguments = make_arguments(backward, desc);
  Primitive(desc).execute(Stream(desc.engine()), arguments);
  const std::vector<float> taps = values_of("--pool mb1ic1iw9kw9", Arg::src);
  EXPECT_EQ(memory_of(arguments, Arg::diff_src).map<float>()[std::ranges::max_element(taps) - taps.begin()],
            *memory_of(arguments, Arg::diff_dst).map<float>());
}

TEST(Arguments, ShareMemoryInPlaceIfTheirDescriptorsAllow) {
  const auto arguments = [](const std::string& line) {
    return make_arguments(request(line), describe(request(line)));
  };
  const auto forward = arguments("--eltwise --inplace=true 8");
  EXPECT_EQ(memory_of(forward, Arg::dst).data_handle(), memory_of(forward, Arg::src).data_handle());
  const auto backward = arguments("--eltwise --inplace=true --dir=BWD_D 8");
  EXPECT_EQ(memory_of(backward, Arg::diff_src).data_handle(),
            memory_of(backward, Arg::diff_dst).data_handle());
  EXPECT_THROW(arguments("--softmax --inplace=true --dtag=ba 2x3"), Error);
}

TEST(Timing, GivesEveryAccumulatingCallTheSameDst) {
  for (const Request& accumulating :
       {Request{.attributes = {.post_ops = {sum()}}}, Request{.attributes = {.store_mode = StoreMode::mul}},
        Request{.in_place = true}}) {
    float dst = 3;
    int calls = 0;
    int drifted = 0;
    const auto call = [&] {
      ++calls;
      if (dst != 3) ++drifted;
      dst *= 2;
    };
    median_seconds(work_of(call, restorer(accumulating, &dst, sizeof dst)), 0.001);
    EXPECT_GT(calls, 1);
    EXPECT_EQ(drifted, 0);
  }
}

}  // namespace
}  // namespace primjit::bench
