#include "bench/problem/drivers.hpp"
#include "bench/problem/usual_forms.hpp"
#include "tests/bench/reading.hpp"

namespace primjit::bench {
namespace {

TEST(Drivers, EachOptionThatOneNamesExists) {
  for (const Driver& driver : drivers()) {
    for (const std::string_view key : split(driver.options, ' ')) {
      const OptionSpec& spec = option_specs()[find_option(key)];
      EXPECT_EQ(spec.key, key);
      EXPECT_NE(spec.read, nullptr) << key;
    }
  }
}

TEST(Drivers, NameDirectionsAsBenchdnnDoes) {
  const std::tuple<std::string, Direction, bool> products[] = {{"FWD_B", Direction::forward, true},
                                                               {"FWD_D", Direction::forward, false},
                                                               {"BWD_D", Direction::backward_data, false},
                                                               {"BWD_W", Direction::backward_weights, false},
                                                               {"bwd_wb", Direction::backward_weights, true}};
  for (const auto& [name, direction, has_bias] : products) {
    const auto product = operation<InnerProduct>("--ip --dir=" + name + " ic2oc3");
    EXPECT_EQ(product.direction, direction) << name;
    EXPECT_EQ(static_cast<bool>(product.bias), has_bias) << name;
  }
  EXPECT_EQ(operation<BatchNormalization>("--bnorm ic2").direction, Direction::forward_training);
  EXPECT_EQ(operation<BatchNormalization>("--bnorm --dir=FWD_I ic2").direction, Direction::forward);
  EXPECT_EQ(operation<BatchNormalization>("--bnorm --dir=BWD_DW ic2").direction, Direction::backward);
}

TEST(Drivers, NameAlgorithmsAsBenchdnnAndTheLogsDo) {
  EXPECT_EQ(operation<Eltwise>("--eltwise --alg=SOFT_RELU 4").algorithm, EltwiseAlgorithm::softplus);
  EXPECT_EQ(operation<Eltwise>("--eltwise --alg=eltwise_clip_v2_dst 4").algorithm, EltwiseAlgorithm::clip);
  EXPECT_EQ(operation<Binary>("--binary --alg=GE 4:4").algorithm, BinaryAlgorithm::ge);
  EXPECT_EQ(operation<Pooling>("--pool --alg=avg_np ic1iw2kw2").algorithm, PoolingAlgorithm::average);
  EXPECT_EQ(operation<Pooling>("--pool --alg=pooling_avg_include_padding ic1iw2kw2").algorithm,
            PoolingAlgorithm::average_with_padding);
  EXPECT_EQ(operation<Lrn>("--lrn --alg=WITHIN ic1ih2").algorithm, LrnAlgorithm::within_channel);
  EXPECT_EQ(operation<Resampling>("--resampling --alg=linear ic1iw2ow3").algorithm,
            ResamplingAlgorithm::linear);
  EXPECT_TRUE(operation<Softmax>("--softmax --alg=softmax_log 2x2").logarithm);
  EXPECT_FALSE(operation<Softmax>("--softmax --alg=softmax 2x2").logarithm);
  EXPECT_EQ(operation<Reduction>("--reduction --alg=mul 4:1").algorithm, ReductionAlgorithm::product);
  EXPECT_EQ(operation<Reduction>("--reduction --alg=norm_lp_max 4:1").algorithm,
            ReductionAlgorithm::norm_floor);
  EXPECT_EQ(operation<Reduction>("--reduction --alg=norm_lp_power_p_sum 4:1").algorithm,
            ReductionAlgorithm::norm_power);
}

TEST(Drivers, DeduceADeconvolutionsOutputOrPadding) {
  const auto by_padding = operation<Deconvolution>("--deconv mb1ic4ih5oc6kh4sh2ph1");
  EXPECT_EQ(by_padding.dst.dims(), Dims({1, 6, 10, 10}));
  EXPECT_EQ(by_padding.weights.dims(), Dims({6, 4, 4, 4}));
  const auto by_output = operation<Deconvolution>("--deconv ic1iw5oc1ow10kw3sw2");
  EXPECT_EQ(by_output.padding, Dims({0}));
  EXPECT_EQ(by_output.padding_end, Dims({1}));
  EXPECT_DOUBLE_EQ(request("--deconv mb1ic4iw5oc6kw4sw2").flops, 2 * 4 * 5 * 6 * 4);
}

TEST(Drivers, ReadWindowsTypesAndTags) {
  const auto pooling = operation<Pooling>("--pool --dt=u8:f32 --tag=axb --mb=3 ic4ih9kh3sh2ph1dh1");
  EXPECT_EQ(pooling.src, MemoryDesc({3, 4, 9, 9}, u8, "nhwc"));
  EXPECT_EQ(pooling.dst, MemoryDesc({3, 4, 4, 4}, f32, "nhwc"));
  EXPECT_EQ(pooling.dilation, Dims({2, 2}));
  EXPECT_EQ(operation<Resampling>("--resampling ic3ih4oh9").dst.dims(), Dims({2, 3, 9, 9}));
  EXPECT_EQ(operation<Eltwise>("--eltwise --mb=7 2x3").src, MemoryDesc({7, 3}, f32));
  const auto prelu = operation<Prelu>("--prelu --sdt=bf16:f32 --stag=axb:abx 2x3x4:1x3");
  EXPECT_EQ(prelu.weights, MemoryDesc({1, 3, 1}, f32));
  EXPECT_EQ(prelu.dst.type(), bf16);
  for (const std::string_view name : split("f32 f64 f16 bf16 s8 u8 s16 u16 s32 u32 s64 u64 bool s4 u4", ' '))
    EXPECT_EQ(to_string(operation<Reorder>("--reorder --sdt=" + std::string(name) + " 4").src.type()), name);
}

TEST(Drivers, LetTheGeneralTagsDescribeAVector) {
  const MemoryDesc vector({4}, f32);
  for (const std::string tag : {"abx", "axb"}) {
    EXPECT_EQ(operation<Eltwise>("--eltwise --tag=" + tag + ":" + tag + " 4").dst, vector);
    EXPECT_EQ(operation<Binary>("--binary --alg=select --stag=" + tag + " 4:4").right, vector);
    EXPECT_EQ(operation<LayerNormalization>("--lnorm --stat_tag=" + tag + " 4x3").statistics, vector);
    const Request added = request("--reorder --attr-post-ops=add:f32:1:" + tag + " 4");
    EXPECT_EQ(std::get<BinaryPostOp>(added.attributes.post_ops.at(0)).operand, vector);
  }
}

TEST(Drivers, TakeTheSizeOfAShufflesGroupAndNotTheirNumber) {
  const auto shuffle = operation<Shuffle>("--shuffle --axis=-1 --group=2 3x5x12");
  EXPECT_EQ(shuffle.axis, 2);
  EXPECT_EQ(shuffle.groups, 6);
}

TEST(Drivers, ReadFlagsAndFractionsInShapes) {
  const auto batch = operation<BatchNormalization>("--bnorm --flags=RGC ic3ih2eps1e-5nname");
  EXPECT_TRUE(batch.given_statistics && batch.relu && batch.scale && !batch.shift);
  EXPECT_EQ(batch.epsilon, 1e-5F);
  const auto layer = operation<LayerNormalization>("--lnorm --flags=HM --ss_dt=bf16 --stat_tag=ba 2x3x4");
  EXPECT_TRUE(layer.rms && !layer.scale);
  EXPECT_EQ(layer.shift, MemoryDesc({4}, bf16));
  EXPECT_EQ(layer.statistics, MemoryDesc({2, 3}, f32, "ba"));
  EXPECT_EQ(layer.epsilon, 1.0F / 16);
  EXPECT_EQ(operation<GroupNormalization>("--gnorm g3ic6iw2").groups, 3);
  const auto lrn = operation<Lrn>("--lrn ic8ih2_beta.5_k2");
  EXPECT_EQ(std::tuple(lrn.size, lrn.alpha, lrn.beta, lrn.k), std::tuple(5, 1.0F / 8192, 0.5F, 2.0F));
}

TEST(Drivers, GiveEachSourceItsOwnValueOrTheCommonOne) {
  const auto binary = operation<Binary>("--binary --alg=select --sdt=s8:u8 --stag=axb 1x3x4:2x3");
  EXPECT_EQ(binary.right, MemoryDesc({2, 3, 1}, u8, "acb"));
  EXPECT_EQ(binary.condition, MemoryDesc({2, 3, 4}, s8, "acb"));
  const auto concat = operation<Concat>("--concat --axis=0 --stag=ab:ba:ab --dtag=undef 1x2:3x2:0x2");
  EXPECT_EQ(concat.sources.at(1), MemoryDesc({3, 2}, f32, "ba"));
  EXPECT_EQ(concat.dst, MemoryDesc({4, 2}, f32, "any"));
  const auto sum = operation<Sum>("--sum --sdt=f32:bf16:s8 --scales=0.5 2x2");
  EXPECT_EQ(sum.sources.at(2), MemoryDesc({2, 2}, s8));
  EXPECT_EQ(sum.factors, std::vector<float>(3, 0.5F));
  EXPECT_EQ(operation<Sum>("--sum 4").sources.size(), 2);
}

TEST(Quantization, ResolvesEachPolicyForItsTensor) {
  const std::pair<const char*, int> cases[] = {{"--conv --attr-scales=wei:per_oc ic2iw3oc4kw1", 1},
                                               {"--conv --attr-scales=wei:per_oc g2ic2iw3oc4kw1", 3},
                                               {"--conv --attr-scales=dst:per_oc g2ic2iw3oc4kw1", 2},
                                               {"--ip --attr-scales=wei:per_ocic ic2oc4", 3},
                                               {"--matmul --attr-scales=wei:per_oc 5x2x3:5x3x4", 4},
                                               {"--matmul --attr-scales=wei:per_ocic 5x2x3:5x3x4", 6},
                                               {"--matmul --attr-scales=src0:per_tensor 5x2x3:5x3x4", 7},
                                               {"--concat --attr-scales=msrc2:0:f32 1x1:1x1:1x1", 0}};
  for (const auto& [line, mask] : cases) EXPECT_EQ(request(line).attributes.scales.at(0).mask, mask) << line;
}

TEST(Quantization, ReadsValuesTypesGroupsAndTheMathMode) {
  const Request read = request(
      "--matmul --dt=bf16:s4:f32 --attr-fpmath=bf16:true "
      "--attr-scales=dst:common:2.5e+1+wei:per_ocic:f16:32x1 "
      "--attr-zero-points=wei:common:-8:s4 --attr-post-ops=prelu:per_oc 1x64:64x8");
  EXPECT_EQ(std::get<Matmul>(read.operation).weights.type(), s4);
  EXPECT_EQ(read.attributes.math_mode, MathMode::bf16);
  const Quantization& grouped = read.attributes.scales.at(1);
  EXPECT_EQ(std::tuple(grouped.tensor, grouped.type, grouped.groups),
            std::tuple(Arg::weights, f16, Dims({32, 1})));
  EXPECT_EQ(read.attributes.zero_points.at(0).type, s4);
  const std::map<Arg, double> constants = {{scales_arg(Arg::dst), 25}, {zero_points_arg(Arg::weights), -8}};
  EXPECT_EQ(read.constants, constants);
  EXPECT_EQ(std::get<PreluPostOp>(read.attributes.post_ops.at(0)).weights, MemoryDesc({1, 8}, f32));
}

TEST(Drivers, GiveTheCauseOfBadInput) {
  const std::pair<const char*, const char*> cases[] = {
      {"--pool --dir=BWD_W ic1iw1kw1", "expected one of FWD_D FWD_I BWD_D; got 'BWD_W'"},
      {"--pool --alg=mean ic1iw1kw1", "avg_np"},
      {"--conv --alg=AUTO --pool ic1iw1kw1", "--alg=AUTO (command line) is still in force"},
      {"--pool --dt=f32:f32:f32 ic1iw1kw1", "SRC:DST"},
      {"--pool --stag=abx ic1iw1kw1", "--pool does not take"},
      {"--pool --tag=ab ic1iw1kw1", "--tag:"},
      {"--deconv ic1iw1oc1kw1pw3", "ow would be -5"},
      {"--deconv ic1iw2147483647oc1kw2147483647sw2147483647dw2147483647", "ow would be"},
      {"--resampling ic1ih2", "oh is missing"},
      {"--resampling ic1", "are missing"},
      {"--gnorm --flags=R g1ic1", "letters GCH"},
      {"--gnorm g4ic6", "g4 must divide ic6"},
      {"--bnorm ic1eps", "expected a number"},
      {"--bnorm ic1.5", "got '1.5'"},
      {"--eltwise --alpha=one 4", "got 'one'"},
      {"--eltwise --inplace=yes 4", "got 'yes'"},
      {"--softmax 4", "--axis=1 needs more than 1 dimensions"},
      {"--shuffle --group=4 1x6", "--group=4 must divide 6"},
      {"--shuffle --group=0 1x6", "got '0'"},
      {"--binary 2x3", "expected two operands"},
      {"--binary 2x3:4x3", "do not broadcast"},
      {"--binary 2:2x3", "more dimensions"},
      {"--binary --stag=a:a:a 2:2", "--stag has 3 values"},
      {"--reduction 4x4:2x4", "must be 1 or"},
      {"--prelu 4x4:1x3", "must be 1 or"},
      {"--concat 2x3:4x3", "only along axis 1"},
      {"--concat 2x3:2", "only along axis 1"},
      {"--sum --sdt=f32:s8:s8 --scales=1:2 4", "--scales has 2 values"},
      {"--eltwise --attr-scales=wei:common:1 4", "has no weights"},
      {"--reorder --attr-scales=bias:common:1 4", "got 'bias'"},
      {"--reorder --attr-scales=src 4", "expected TENSOR:"},
      {"--reorder --attr-scales=src:common:1+src0:common:2 4", "given twice"},
      {"--reorder --attr-scales=src:per_dim_0:0.5 4", "only the mask common"},
      {"--reorder --attr-scales=src:common:1e6:f16 4", "does not fit f16"},
      {"--reorder --attr-zero-points=src:common:256:u8 4", "from 0 to 255"},
      {"--reorder --attr-zero-points=src:common:0.5 4", "whole number"},
      {"--reorder --attr-fpmath=fast 4", "got 'fast'"}};
  for (const auto& [line, part] : cases) expect_refused(line, part);
  std::string sources = "1x1";
  for (int i = 0; i < max_sources; ++i) sources += ":1x1";
  expect_refused("--concat " + sources, "up to 256 sources");
}

TEST(UsualForms, KeepTheWorkButNotTheTypesLayoutsOrScales) {
  const auto forms = [](const std::string& line) {
    Lines lines;
    for (const Problem& form : usual_forms(read(line).at(0))) lines.push_back(form.text);
    return lines;
  };
  EXPECT_EQ(forms("--ip --dir=FWD_I --dt=f32:s8:f16 --wtag=ba --strides=9x1:: --attr-scales=wei:per_oc "
                  "--attr-post-ops=relu ic4oc3"),
            Lines({"--ip --reset --dir=FWD_I --stag=abx --dtag=abx --attr-post-ops=relu mb2ic4oc3",
                   "--ip --reset --dir=FWD_I --stag=axb --dtag=axb --attr-post-ops=relu mb2ic4oc3"}));
  EXPECT_EQ(forms("--lnorm --flags=C --dt=bf16 --tag=bac 2x3x4").at(1),
            "--lnorm --reset --flags=C --tag=axb 2x3x4");
  EXPECT_EQ(operation<Sum>(forms("--sum --sdt=s8:s8:u8 4").at(0)).sources,
            std::vector(3, MemoryDesc({4}, f32)));
}

}  // namespace
}  // namespace primjit::bench
