#include "tests/bench/reading.hpp"

namespace primjit::bench {
namespace {

std::string repeated(const std::string& text, std::size_t times) {
  std::string all;
  for (std::size_t i = 0; i < times; ++i) all += text;
  return all;
}

TEST(ProblemText, DeducesOutputsAndPadding) {
  const auto stem = operation<Convolution>("--conv --stag=axb --alg=auto ic3ih224oc64oh112kh7sh2");
  EXPECT_EQ(stem.src, MemoryDesc({2, 3, 224, 224}, f32, "nhwc"));
  EXPECT_EQ(stem.weights, MemoryDesc({64, 3, 7, 7}, f32, "any"));
  EXPECT_EQ(stem.bias, MemoryDesc({64}, f32));
  EXPECT_EQ(stem.padding, Dims({2, 2}));
  EXPECT_EQ(stem.padding_end, Dims({3, 3}));
  EXPECT_EQ(stem.algorithm, ConvolutionAlgorithm::automatic);

  const auto cropped = operation<Convolution>("--conv --dir=FWD_I --mb=5 kw2_dw1_sw2_iw10_oc6_ic4_g2_mb1");
  EXPECT_EQ(cropped.weights.dims(), Dims({2, 3, 2, 2}));
  EXPECT_EQ(cropped.dst.dims(), Dims({5, 6, 4}));
  EXPECT_EQ(cropped.dilation, Dims({2}));
  EXPECT_EQ(cropped.padding_end, Dims({-1}));
  EXPECT_FALSE(cropped.bias);

  EXPECT_EQ(operation<Convolution>("--conv ic1id5oc1kd3").dst.dims(), Dims({2, 1, 3, 3, 3}));
  EXPECT_EQ(operation<InnerProduct>("--ip mb3ic4ih5oc6").weights.dims(), Dims({6, 4, 5, 5}));
  EXPECT_EQ(request("--conv g2mb1ic4ih5oc6kh3").flops, 2 * (6 * 3 * 3) * (2 * 3 * 3));
}

TEST(ProblemText, LetsTheTagSayWhetherOneGroupHasADimension) {
  EXPECT_EQ(operation<Convolution>("--conv --wtag=goihw g1ic2ih3oc4kh1").weights.rank(), 5);
  EXPECT_EQ(operation<Convolution>("--conv --wtag=hwio g1ic2ih3oc4kh1").weights.rank(), 4);
}

TEST(ProblemText, BroadcastsMatmulBatchesAndTakesStrides) {
  const auto matmul = operation<Matmul>("--matmul --bia_dt=f32 --bia_mask=4 --strides=0x8x1:: 1x2x3:5x3x4");
  EXPECT_EQ(matmul.src, MemoryDesc::strided({1, 2, 3}, f32, {0, 8, 1}));
  EXPECT_EQ(matmul.dst.dims(), Dims({5, 2, 4}));
  EXPECT_EQ(matmul.bias.dims(), Dims({1, 1, 4}));
  EXPECT_EQ(operation<Reorder>("--reorder --ddt=bf16 --dtag=ba 2x3").dst, MemoryDesc({2, 3}, bf16, "ba"));
}

TEST(ProblemText, ResolvesPostOpsAgainstDst) {
  const Attributes attributes =
      request(
          "--conv --dtag=axb --attr-store-mode=sub --attr-scratchpad=user --attr-deterministic=true "
          "--attr-post-ops=sum:1e+1+eltwise_clip_v2:-1:6+add:f32:per_oc+mul:f32:15+select:f32.1:per_dim_23 "
          "ic3ih5oc4kh1")
          .attributes;
  EXPECT_EQ(attributes.store_mode, StoreMode::sub);
  EXPECT_EQ(attributes.scratchpad, ScratchpadMode::user);
  EXPECT_TRUE(attributes.deterministic);
  const std::vector<PostOp>& chain = attributes.post_ops;
  ASSERT_EQ(chain.size(), 5);
  EXPECT_EQ(std::get<SumPostOp>(chain[0]).scale, 10);
  EXPECT_EQ(std::get<EltwisePostOp>(chain[1]).algorithm, EltwiseAlgorithm::clip);
  EXPECT_EQ(std::get<EltwisePostOp>(chain[1]).beta, 6);
  EXPECT_EQ(std::get<BinaryPostOp>(chain[2]).operand, MemoryDesc({1, 4, 1, 1}, f32));
  EXPECT_EQ(std::get<BinaryPostOp>(chain[3]).operand, MemoryDesc({2, 4, 5, 5}, f32, "nhwc"));
  EXPECT_EQ(std::get<BinaryPostOp>(chain[4]).operand, MemoryDesc({2, 1, 1, 1}, f32));
  EXPECT_EQ(std::get<BinaryPostOp>(chain[4]).condition, MemoryDesc({1, 1, 5, 5}, s8));
}

TEST(ProblemText, ReadsNamesWithOrWithoutQuotes) {
  for (const std::string shape : {"2x3n\"conv_n1*3\"", "2x3_n\"conv_n1*3\"", "2x3nconv_n1*3"}) {
    const Problem problem = read("--reorder " + shape).at(0);
    EXPECT_EQ(problem.name, "conv_n1");
    EXPECT_EQ(problem.count, 3);
    EXPECT_EQ(problem.text, "--reorder --reset 2x3n\"conv_n1*3\"");
  }
}

TEST(ProblemText, MultipliesListsAndHoldsOptionsUntilReset) {
  EXPECT_EQ(
      texts("--reorder --stag=ab,ba --attr-post-ops=,relu 2x3 --attr-post-ops= --stag=ba 4x5 --reset 6x7"),
      Lines({"--reorder --reset --stag=ab 2x3", "--reorder --reset --stag=ab --attr-post-ops=relu 2x3",
             "--reorder --reset --stag=ba 2x3", "--reorder --reset --stag=ba --attr-post-ops=relu 2x3",
             "--reorder --reset --stag=ba 4x5", "--reorder --reset 6x7"}));
  EXPECT_EQ(texts("--ip --dir=FWD_I,FWD_D ic1oc1 --reorder --match=x[0-9]{2,3} 1x2 1x23").back(),
            "--reorder --reset 1x23");
  EXPECT_EQ(read("--reorder --match=x[0-9]{2,3} 1x2 1x23").size(), 1);
}

TEST(ProblemText, NamesWhatTheLibraryLacks) {
  const std::pair<const char*, const char*> cases[] = {
      {"--rnn --alg=VANILLA_AUGRU --prop=BWD_DW sic4", "AUGRU"},
      {"--rnn --skip-nonlinear=true sic4", "linear gates"},
      {"--sdpa --dir=BWD_D 1x1:1x1:1x1", "backward"},
      {"--bnorm --flags=A ic4", "second source"},
      {"--conv --alg=WINO ic1ih1oc1kh1", "WINO"},
      {"--conv --attr-post-ops=dw:k3s1p1 ic1ih1oc1kh1", "dw"}};
  for (const auto& [line, part] : cases) {
    const Problem problem = read(line).at(0);
    EXPECT_FALSE(problem.request) << line;
    EXPECT_TRUE(contains(problem.lacking, part));
  }
}

TEST(ProblemText, GivesTheCauseOfBadInput) {
  const std::pair<const char*, const char*> cases[] = {
      {"4x4", "a driver must come first"},
      {"--matmul --colour=red 4x4:4x4", "'--colour=red': unknown"},
      {"--dir=FWD_D --matmul 4x4:4x4", "'--dir=FWD_D': --matmul does not take"},
      {"--matmul --dt f32 4x4:4x4", "expected --dt=VALUE"},
      {"--matmul --dt=f33 --dt=f32 4x4:4x4", "f33"},
      {"--matmul 4x4:4x4 --dt=bf16", "no problem follows"},
      {"--matmul 4x5:6x4", "5 columns, but weights have 6 rows"},
      {"--matmul 2x4x4:3x4x4", "do not broadcast"},
      {"--matmul --stag=abc 4x4:4x4", "--stag"},
      {"--matmul --stag=ab --strides=4x1:: 4x4:4x4", "the same tensor"},
      {"--matmul --match=( 4x4:4x4", "not a regular expression"},
      {"--matmul --match=4{99999999999999999999} 4x4:4x4", "more than 9 digits"},
      {"--matmul --attr-post-ops=relu+ 4x4:4x4", "unknown post-op ''"},
      {"--matmul --attr-post-ops=add:f32:per_row 4x4:4x4", "expected a mask"},
      {"--reorder 4x-4", "got '-4'"},
      {"--reorder 99999999999999999999", "expected a whole number"},
      {"--reorder 4x4n\"open", "both quotes"},
      {"--conv ic3ih8kh3", "oc is missing"},
      {"--conv ic3ic4ih8oc3kh3", "ic is given twice"},
      {"--conv ic3ih8oc3kh3q1", "at 'q1'"},
      {"--conv g2ic3ih8oc4kh3", "g2 must divide ic3"},
      {"--conv ic3ih8oc3kh3sh0", "sh must be at least 1"},
      {"--conv ic3ih2oc3kh3", "the kernel spans 3"}};
  for (const auto& [line, part] : cases) expect_refused(line, part);
}

/// Most of what a request holds, as text.
std::string fields_of(const Request& request) {
  std::ostringstream text;
  const auto print = [&](const auto& op) {
    if constexpr (requires { op.dst; }) text << to_string(op.dst);
    if constexpr (requires { op.src; }) text << to_string(op.src);
    if constexpr (requires { op.left; }) text << to_string(op.left) << to_string(op.right);
    if constexpr (requires { op.sources; }) text << op.sources.size() << to_string(op.sources.back());
    if constexpr (requires { op.bias; }) text << to_string(op.weights) << to_string(op.bias);
    if constexpr (requires { op.order; })
      text << to_string(op.order) << to_string(op.activation) << to_string(op.src_state)
           << to_string(op.src_cell);
    if constexpr (requires { op.keys; })
      text << to_string(op.keys) << to_string(op.values) << to_string(op.mask) << to_string(op.causal);
    if constexpr (requires { op.shift; })
      text << to_string(op.scale) << to_string(op.shift) << op.given_statistics;
    if constexpr (requires { op.direction; }) text << static_cast<int>(op.direction);
    if constexpr (requires { op.algorithm; }) text << static_cast<int>(op.algorithm);
    if constexpr (requires { op.axis; }) text << op.axis;
    if constexpr (requires { op.groups; }) text << op.groups;
    if constexpr (requires { op.epsilon; }) text << op.epsilon;
    if constexpr (requires { op.alpha; }) text << op.alpha << op.beta;
    if constexpr (requires { op.padding; }) {
      for (const Dims& each : {op.strides, op.dilation, op.padding, op.padding_end})
        text << to_string(each) << ' ';
    }
  };
  std::visit(print, request.operation);
  for (const auto& list : {request.attributes.scales, request.attributes.zero_points}) {
    for (const Quantization& each : list) text << each.mask << to_string(each.type) << to_string(each.groups);
  }
  for (const auto& [arg, value] : request.constants) text << to_string(arg) << value;
  text << request.in_place << static_cast<int>(request.attributes.math_mode);
  return text.str();
}

TEST(ProblemText, ReadsBackAsTheSameProblem) {
  std::string input =
      "--conv --mb=3 --attr-post-ops=SRELU:0.1+pow:0:2+ge:f32:0,select:f32 "
      "g1ic2ih9iw7oc2kh3kw2sw2ph-1pw4dh1n*2*1 ic1id4oc1od9kd2 ic1iw4oc1kw2 --ip ic2ih3iw4oc5 "
      "--rnn --reset --cfg=u8u8u8f32,f32s8f32s8 --scaling=,per_oc --flags=O --l=2 --t=3 sic4 "
      "--cfg=f32 --dt=bf16:s8:f32 sic4 --sdpa --reset --scale=div --dt=f16:f16:f16:f32 --vtag=ba 3x8:8x5:5x6 "
      "--batch=" PRIMJIT_EVERY_DRIVER;
  for (const auto& entry : std::filesystem::directory_iterator(PRIMJIT_WORKLOADS)) {
    if (entry.is_regular_file()) input += " --batch=" + entry.path().string();
  }
  const std::vector<Problem> problems = read(input);
  ASSERT_GT(problems.size(), 300);
  std::string lines;
  for (const Problem& problem : problems) lines += problem.text + '\n';
  const Folder folder;
  const std::vector<Problem> again = read("--batch=" + folder.write("all", lines));
  ASSERT_EQ(again.size(), problems.size());
  for (std::size_t i = 0; i < problems.size(); ++i) {
    EXPECT_EQ(again[i].text, problems[i].text);
    EXPECT_EQ(again[i].name, problems[i].name);
    EXPECT_EQ(again[i].count, problems[i].count);
    EXPECT_EQ(fields_of(request_of(again[i])), fields_of(request_of(problems[i])));
  }
}

TEST(BatchFile, ReadsTheSameHoweverItWasSaved) {
  const Folder folder;
  const Lines expected = {"--reorder --reset --stag=ab 2x3n\"a #1\"",
                          "--reorder --reset --stag=ba 2x3n\"a #1\""};
  for (const char* text : {"# title\n--reorder \\\n--stag=ab,\\\n  ba\n2x3n\"a #1\" # note\n",
                           "\xEF\xBB\xBF--reorder\r\n\r\n--stag=ab,\\\r\nba\r\n2x3n\"a #1\"\r\n",
                           "# title\r--reorder\t--stag=ab,ba\t\r\t2x3n\"a #1\""}) {
    EXPECT_EQ(texts("--batch=" + folder.write("saved", text)), expected);
  }
}

TEST(BatchFile, NestsRelativeToTheIncludingFileAndReportsItsLines) {
  const Folder folder;
  const std::string outer = folder.write("outer", "--batch=sub/middle\n");
  folder.write("sub/middle", "--batch=shapes\n");
  const std::string shapes = folder.write("sub/shapes", "# first\r\n\r\n2x3\r\n");
  EXPECT_EQ(read("--reorder --batch=" + outer).at(0).where, shapes + ":3");
  expect_refused("--matmul --batch=" + outer, shapes + ":3: '2x3': expected a matmul");
}

TEST(BatchFile, ResetsItsOwnMatchButNotThatOfTheCommandLine) {
  const Folder folder;
  const std::string batch = " --batch=" + folder.write("both", "--reorder --reset 1x2 3x4");
  EXPECT_EQ(texts("--match=3x" + batch), Lines{"--reorder --reset 3x4"});
  EXPECT_EQ(read("--match=3x --reset" + batch).size(), 2);
  EXPECT_EQ(read("--batch=" + folder.write("match", "--match=3x") + batch).size(), 2);
  const std::string own =
      " --batch=" + folder.write("own", "--reorder --match=x4 1x4 3x2 3x4 --reset 1x2 3x5");
  EXPECT_EQ(texts("--match=3x" + own), (Lines{"--reorder --reset 3x4", "--reorder --reset 3x5"}));
}

TEST(ProblemText, NoPatternTakesExponentialTime) {
  EXPECT_EQ(read("--match=(.*)*foo --softmax --alg=LOGSOFTMAX --dir=FWD_I 2x3").size(), 0);
  expect_refused("--match=(x?){99999} --softmax 2x3", "too long");
  expect_refused("--match=(x)\\1 --softmax 2x3", "back-reference");
}

TEST(BatchFile, RefusesWhatIsNotText) {
  const Folder folder;
  expect_refused("--batch=" + folder.path("."), "is a folder");
  expect_refused("--batch=" + folder.path("absent"), "No such file");
  expect_refused("--batch=" + folder.write("binary", std::string("-\0-\0", 4)), "binary or UTF-16");
}

TEST(BatchFile, RefusesWhatExceedsALimit) {
  const Folder folder;
  const auto batch = [&](const std::string& name, const std::string& text) {
    return "--batch=" + folder.write(name, text);
  };
  folder.write("other", "--batch=./self");
  expect_refused(batch("self", "--batch=other"), "includes itself");
  for (std::size_t i = 1; i <= max_batch_depth; ++i)
    batch(std::to_string(i), "--batch=" + std::to_string(i + 1));
  expect_refused(batch("0", "--batch=1"), "nest deeper");
  folder.write("empty", "");
  expect_refused(batch("wide", repeated("--batch=empty\n", max_batch_files)), "10000 batch files");
  expect_refused(batch("large", std::string(max_batch_bytes + 1, ' ')), "16 MiB");
  expect_refused(batch("long", std::string(max_token_bytes + 1, '1')), "4096 bytes");
  expect_refused(batch("wordy", repeated("1 ", max_tokens + 1)), "1000000 words");
  const std::string list = repeated("ab,", 99) + "ab";
  expect_refused("--concat --stag=" + list + " --dtag=" + list + " 1x1" + repeated(":1x1", 255),
                 "sources and post-ops");
  expect_refused("--matmul --stag=" + list + " --wtag=" + list + " --dtag=" + list + " 1x1:1x1",
                 "100000 problems");
  expect_refused("--reorder --attr-post-ops=" + repeated("relu+", max_post_ops) + "relu 1", "limit of 32");
}

}  // namespace
}  // namespace primjit::bench
