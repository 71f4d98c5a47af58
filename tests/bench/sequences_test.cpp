#include "bench/problem/usual_forms.hpp"
#include "measure/arguments.hpp"
#include "tests/bench/reading.hpp"

#include <primjit/primitive.hpp>
#include <primjit/settings.hpp>

#include <algorithm>
#include <cmath>

namespace primjit::bench {
namespace {

TEST(RnnDriver, HasBenchdnnsDefaults) {
  const auto rnn = operation<Rnn>("--rnn sic4");
  EXPECT_EQ(rnn.direction, Direction::forward);
  EXPECT_EQ(rnn.algorithm, RnnAlgorithm::vanilla);
  EXPECT_EQ(rnn.activation, EltwiseAlgorithm::relu);
  EXPECT_EQ(rnn.src, MemoryDesc({1, 2, 4}, f32, "any"));
  EXPECT_EQ(rnn.src_state, MemoryDesc({1, 1, 2, 4}, f32));
  EXPECT_FALSE(rnn.src_cell);
  EXPECT_EQ(texts("--rnn --prop=FWD_I --flags= --trivial-strides=true --l=3 --t=4 --mb=5 l1_sic4dhc4dic4"),
            Lines({"--rnn --reset l3t4mb5sic4"}));
}

TEST(RnnDriver, SizesEveryTensorAndCountsBothProducts) {
  const std::string line = "--alg=LBR_GRU --direction=concat --tag=ntc:ldgoi:tnc t7mb3sic4slc5";
  const auto rnn = operation<Rnn>("--rnn " + line);
  EXPECT_EQ(rnn.src, MemoryDesc({7, 3, 5}, f32, "bac"));
  EXPECT_EQ(rnn.weights, MemoryDesc({1, 2, 5, 3, 4}, f32, "abdec"));
  EXPECT_EQ(rnn.state_weights, MemoryDesc({1, 2, 4, 3, 4}, f32, "abdec"));
  EXPECT_EQ(rnn.bias.dims(), Dims({1, 2, 4, 4}));
  EXPECT_EQ(rnn.dst, MemoryDesc({7, 3, 8}, f32));
  const double flops = 2 * (7 * 3) * (2 * 3 * 4) * (5 + 4);
  EXPECT_EQ(request("--rnn " + line).flops, flops);
  EXPECT_EQ(request("--rnn --prop=BWD_DW " + line).flops, 2 * flops);
}

TEST(RnnDriver, TakesItsTypesFromCfgOrDt) {
  const auto types = [](const std::string& option) {
    const auto rnn = operation<Rnn>("--rnn --alg=VANILLA_LSTM " + option + " sic4");
    return std::vector{rnn.src.type(), rnn.state_weights.type(), rnn.dst.type(), rnn.dst_state.type(),
                       rnn.src_cell.type()};
  };
  EXPECT_EQ(types("--cfg=bf16f32"), std::vector({bf16, bf16, bf16, bf16, f32}));
  EXPECT_EQ(types("--cfg=f32u8f32u8"), std::vector({u8, s8, u8, f32, f32}));
  EXPECT_EQ(types("--dt=f16"), types("--cfg=f16"));
  EXPECT_EQ(types("--dt=u8:s8:f32"), types("--cfg=u8u8u8f32"));
}

TEST(RnnDriver, ScalesBothWeightsAlike) {
  for (const char* option : {"--scaling=per_oc", "--attr-scales=wei:per_oc"}) {
    const Request read = request(std::string("--rnn --cfg=u8u8u8u8 ") + option + " sic4");
    for (const Arg arg : {Arg::weights, Arg::state_weights}) {
      const auto found = std::ranges::find(read.attributes.scales, arg, &Quantization::tensor);
      ASSERT_NE(found, read.attributes.scales.end()) << option;
      EXPECT_EQ(found->mask, 24) << option;
    }
    EXPECT_EQ(read.constants.at(zero_points_arg(Arg::src)), 128);
  }
  EXPECT_TRUE(request("--rnn --scaling=per_oc sic4").attributes.scales.empty());
}

// A state that died out, blew up or saturated would hide errors, and subnormals would spoil the time.
TEST(RnnDriver, DataKeepsLongRecurrencesInRange) {
  const Stream stream(Engine::cpu());
  for (const Problem& problem :
       read("--rnn --alg=VANILLA_RNN,VANILLA_LSTM,VANILLA_GRU,LBR_GRU --prop=FWD_I,BWD_DW l2t100mb1sic16 "
            "--prop=FWD_I --cfg=u8u8u8f32,s8s8s8f32 --scaling=common,per_oc t100mb1sic16")) {
    const PrimitiveDesc desc = describe(request_of(problem));
    const std::vector<Argument> arguments = make_arguments(request_of(problem), desc);
    Primitive(desc).execute(stream, arguments);
    const Memory& result = memory_of(arguments, result_of(desc));
    const std::span values(result.map<const float>(),
                           static_cast<std::size_t>(result.desc().element_count()));
    const auto telling =
        std::ranges::count_if(values, [](float y) { return std::abs(y) > 0.01 && std::abs(y) < 0.98; });
    EXPECT_GT(telling, std::ssize(values) / 5) << problem.text;
    EXPECT_TRUE(std::ranges::all_of(values, [](float y) { return std::abs(y) < 20; })) << problem.text;
  }
}

TEST(SdpaDriver, TurnsTheKeysAndKeepsEachTensorsTypeAndTag) {
  const auto attention =
      operation<Attention>("--sdpa --dt=f16:bf16:f32:f16 --vtag=acbd 2x4x3x8:2x2x8x5:2x2x5x6");
  EXPECT_EQ(attention.src, MemoryDesc({2, 4, 3, 8}, f16));
  EXPECT_EQ(attention.keys, MemoryDesc({2, 2, 5, 8}, bf16, "abdc"));
  EXPECT_EQ(attention.values, MemoryDesc({2, 2, 5, 6}, f32, "acbd"));
  EXPECT_EQ(attention.dst, MemoryDesc({2, 4, 3, 6}, f16));
  EXPECT_EQ(operation<Attention>("--sdpa --ktag=any 3x8:8x5:5x6").keys, MemoryDesc({5, 8}, f32, "any"));
}

TEST(SdpaDriver, ShapesItsMasksAndCountsWhatTheyLeave) {
  const auto line = [](const std::string& mask) {
    return "--sdpa --mdt=f16 --mask=" + mask + " 2x4x3x8:2x2x8x5:2x2x5x6";
  };
  EXPECT_EQ(operation<Attention>(line("buffer")).mask, MemoryDesc({2, 4, 3, 5}, f16));
  EXPECT_EQ(operation<Attention>(line("buffer_2d")).mask.dims(), Dims({1, 1, 3, 5}));
  EXPECT_EQ(operation<Attention>(line("buffer_1d")).mask.dims(), Dims({1, 1, 1, 5}));
  EXPECT_FALSE(operation<Attention>(line("causal_top_left")).mask);
  EXPECT_EQ(operation<Attention>(line("causal_bottom_right")).causal, CausalMask::bottom_right);
  for (const auto& [mask, pairs] :
       {std::pair("none", 15), {"causal_top_left", 6}, {"causal_bottom_right", 12}})
    EXPECT_EQ(request(line(mask)).flops, 2 * (2 * 4) * pairs * (8 + 6)) << mask;
  EXPECT_EQ(request("--sdpa --mask=causal_top_left 5x1:1x3:3x1").flops, 2 * 12 * 2);
  EXPECT_EQ(request("--sdpa --mask=causal_bottom_right 5x1:1x3:3x1").flops, 2 * 6 * 2);
}

TEST(SdpaDriver, ScratchGrowsNoFasterThanTheLength) {
  if (max_cpu_isa() == Isa::baseline) GTEST_SKIP() << "fused attention needs AVX2";
  const auto scratch = [](const char* form, int length) {
    const PrimitiveDesc desc = describe(request(fmt::format(fmt::runtime(form), length)));
    return desc.memory_consumption();
  };
  for (const char* form : {"--sdpa 1x12x{0}x64:1x12x64x{0}:1x12x{0}x64",
                           "--sdpa --dt=bf16 --mask=causal_bottom_right 1x32x{0}x64:1x8x64x{0}:1x8x{0}x64",
                           "--sdpa --mask=causal_bottom_right 1x32x1x64:1x8x64x{0}:1x8x{0}x64"}) {
    for (const int factor : {2, 8, 64})
      EXPECT_LE(scratch(form, 512 * factor), factor * scratch(form, 512)) << form;
  }
}

TEST(SequenceDrivers, RefuseBadInput) {
  const std::pair<const char*, const char*> cases[] = {
      {"--rnn l1t2", "sic is missing"},
      {"--rnn l0sic4", "at least 1"},
      {"--rnn l2sic4slc5", "slc5 must equal the 4 outputs"},
      {"--rnn sic4ic4", "at 'ic4'"},
      {"--rnn l2147483647t2147483647mb2147483647sic2147483647", "elements"},
      {"--rnn --dir=FWD_I sic4", "--rnn does not take"},
      {"--rnn --prop=BWD_W sic4", "got 'BWD_W'"},
      {"--rnn --direction=up sic4", "left2right"},
      {"--rnn --cfg=f64 sic4", "bf16f32"},
      {"--rnn --cfg=bf16 --dt=f16 sic4", "--dt has given the types"},
      {"--rnn --tag=tnc:tnc sic4", "SRC:WEIGHTS:DST"},
      {"--rnn --tag=tnc:abc:tnc sic4", "--tag"},
      {"--rnn --trivial-strides=perhaps sic4", "got 'perhaps'"},
      {"--sdpa 3x8:8x5", "QUERY:KEYS:VALUES"},
      {"--sdpa 3:3:3", "at least 2"},
      {"--sdpa 3x8:5x8:5x8", "8 columns, but keys have 5 rows"},
      {"--sdpa 3x8:8x5:4x6", "need values 5x6"},
      {"--sdpa 4x3x8:3x8x5:3x5x6", "3 in the keys must divide 4"},
      {"--sdpa 4x3x8:0x8x5:0x5x6", "must divide 4"},
      {"--sdpa --mask=causal 3x8:8x5:5x6", "causal_top_left"},
      {"--sdpa --dt=f32:f32:f32 3x8:8x5:5x6", "QUERY:KEYS:VALUES:DST"},
      {"--sdpa --ktag=abc 3x8:8x5:5x6", "--ktag"}};
  for (const auto& [line, part] : cases) expect_refused(line, part);
}

TEST(SequenceDrivers, HaveUsualForms) {
  EXPECT_EQ(usual_forms(read("--rnn --cfg=u8u8u8u8 --scaling=per_oc sic4").at(0)).at(0).text,
            "--rnn --reset --tag=abx l1t1mb2sic4");
  EXPECT_EQ(usual_forms(read("--sdpa --dt=f16 --ktag=ba 3x8:8x5:5x6").at(0)).at(0).text,
            "--sdpa --reset --dtag=abx 3x8:8x5:5x6");
}

}  // namespace
}  // namespace primjit::bench
