// From the lines of a verbose log to problems.

#include "bench/problem/reader.hpp"
#include "bench/problem/text.hpp"
#include "bench/replay/log.hpp"
#include "tests/support/folder.hpp"

#include <primjit/unstable.hpp>

#include <iterator>
#include <regex>

namespace primjit::bench {
namespace {

const std::string relu =
    "onednn_verbose,v1,primitive,exec,cpu,eltwise,jit:avx2,forward_inference,data:f32::blocked:ab::f0,,"
    "alg:eltwise_relu alpha:0 beta:0,";

std::vector<Problem> problems_in(const std::vector<std::string>& words) {
  return read_problems(read_tokens(words));
}

Problem problem_in(const std::string& line) {
  std::istringstream words(line);
  return problems_in({std::istream_iterator<std::string>(words), {}}).at(0);
}

PrimitiveDesc desc_of(const Problem& problem) {
  const Request& request = request_of(problem);
  return {request.operation, request.attributes, Engine::cpu()};
}

std::string stages_of(const PrimitiveDesc& desc) {
  const std::string plan = unstable::dump_plan(desc);
  return plan.substr(std::min(plan.find("\n\n"), plan.size()));
}

class Replay : public testing::Test {
 protected:
  Log read(const std::string& text) const { return read_logs({folder.write("log", text)}); }

  // Whether the line is read as the problem that these words describe.
  void expect_problem(const std::string& line, const std::string& words) const {
    const Log log = read(line);
    ASSERT_EQ(log.problems.size(), 1) << line << '\n' << log.failures.at(0).reason;
    EXPECT_EQ(unstable::problem_text(desc_of(log.problems[0])),
              unstable::problem_text(desc_of(problem_in(words))))
        << line;
  }

  const Folder folder;
};

TEST_F(Replay, ReadsOneConvolutionAsEachVersionLogsIt) {
  const std::string old =
      "cpu,convolution,jit:avx2,forward_inference,src_f32::blocked:acdb:f0 wei_f32::blocked:cdba:f0 "
      "bia_f32::blocked:a:f0 dst_f32::blocked:acdb:f0,";
  const std::string now =
      "cpu,convolution,jit:avx2,forward_inference,src:f32::blocked:acdb::f0 wei:f32::blocked:cdba::f0 "
      "bia:f32::blocked:a::f0 dst:f32::blocked:acdb::f0,";
  const std::string end = "alg:convolution_direct,mb2_ic3oc8_ih9oh5kh3sh2dh0ph1_iw9ow5kw3sw2dw0pw1,0.25";
  const std::string words = "--conv --dir=FWD_I --bia-dt=f32 --stag=acdb --wtag=cdba --dtag=acdb ";
  const std::string shape = " mb2ic3ih9oc8oh5kh3sh2ph1";
  expect_problem("mkldnn_verbose,exec," + old + end, words + shape);
  const std::string chain = "attr-post-ops:sum+eltwise_relu:0.5 ,";
  for (const std::string& start :
       {"dnnl_verbose,exec," + old + "post_ops:'sum;eltwise_relu:0.5;';,", "dnnl_verbose,exec," + old + chain,
        "onednn_verbose,1700000000123.456,exec," + old + chain,
        "onednn_verbose,primitive,exec," + old + chain, "onednn_verbose,v1,primitive,exec," + now + chain,
        "onednn_verbose,v1,1700000000123.456,primitive,exec," + now + chain})
    expect_problem(start + end, words + "--attr-post-ops=sum+relu:0.5" + shape);
}

TEST_F(Replay, ReadsTheParametersOfEachKind) {
  const std::pair<const char*, const char*> cases[] = {
      {"reorder,jit,undef,src:f32::blocked:ab:16x1:f0 dst:bf16::blocked:ba::f0,,,4x8",
       "--reorder --sdt=f32 --ddt=bf16 --stag=any --strides=16x1: --dtag=ba 4x8"},
      {"matmul,brg,undef,src:u8::blocked:ab::f0 wei:s8:a:blocked:BA16a64b4a::f8 "
       "bia:f32::blocked:ab::f0_mask2 "
       "dst:f32::blocked:ab::f0,attr-scales:src0:0:f32+wei:2:f32 attr-zero-points:src0:0:s32,,4x8:8x16",
       "--matmul --dt=u8:s8:f32 --stag=ab --dtag=ab --wtag=any --bia-dt=f32 --bia_mask=2 "
       "--attr-scales=src:common+wei:per_oc "
       "--attr-zero-points=src:common 4x8:8x16"},
      {"gemm_api,,undef,src_f32::blocked:ab:f0 wei_f32::blocked:ba:f0 dst_f32::blocked:ab:f0,,,4x8:8x16",
       "--matmul --stag=ab --wtag=ba --dtag=ab 4x8:8x16"},
      {"inner_product,gemm,backward_weights,src:f32::blocked:ab::f0 wei:f32::blocked:ab::f0 "
       "dst:f32::blocked:ab::f0,,,mb4ic8oc3",
       "--ip --dir=BWD_W --stag=ab --wtag=ab --dtag=ab mb4ic8oc3"},
      {"pooling_v2,jit,forward_training,src_f32::blocked:aBcd8b:f0 dst_f32::blocked:aBcd8b:f0 "
       "ws_undef::undef::f0,,"
       "alg:pooling_avg_exclude_padding,mb1ic8_ih6oh3kh2sh2dh0ph0_iw6ow3kw2sw2dw0pw0",
       "--pool --dir=FWD_D --alg=avg_np --tag=aBcd8b mb1ic8ih6oh3kh2sh2"},
      {"batch_normalization,jit,forward_inference,data_f32::blocked:acdb:f0 "
       "diff_undef::undef::f0,,flags:GS,mb2ic4ih3iw3",
       "--bnorm --dir=FWD_I --tag=acdb --flags=GCH mb2ic4ih3"},
      {"eltwise,jit,forward_inference,data_f32::blocked:ab:f0 "
       "diff_undef::undef::f0,,alg:eltwise_bounded_relu alpha:6 beta:0,4x8",
       "--eltwise --dir=FWD_I --alg=clip --alpha=0 --beta=6 4x8"},
      {"binary,jit,undef,src:f32::blocked:ab::f0 src:f32::blocked:ab::f0 dst:f32::blocked:ab::f0,"
       "attr-post-ops:eltwise_linear:1e+06:2+binary_add:f32:2,alg:binary_mul,4x8:1x8",
       "--binary --alg=mul --attr-post-ops=linear:1000000:2+add:f32:2 4x8:1x8"},
      {"softmax,jit,forward_inference,src:f32::blocked:abc::f0 dst:f32::blocked:abc::f0,,alg:softmax_log "
       "axis:2,2x3x4",
       "--softmax --dir=FWD_I --alg=LOGSOFTMAX --axis=2 2x3x4"},
      {"rnn,ref,forward_inference,src_layer:u8::blocked:abc::f0 src_iter:f32::blocked:abcd::f0 "
       "wei_layer:s8:a:rnn_packed:::f0 dst_layer:f32::blocked:abc::f0,rnn_data_qparams:64:128;,"
       "alg:vanilla_lstm direction:unidirectional_left2right,l1t2mb2sic8slc8dhc8dic8",
       "--rnn --prop=FWD_I --alg=VANILLA_LSTM --cfg=f32u8f32f32 l1t2mb2sic8"},
      {"rnn,ref,forward_inference,src_layer:f32::blocked:abc::f0 wei_layer:f32:a:blocked:abcde::f0 "
       "bias:f32::blocked:abcd::f0 "
       "dst_layer:f32::blocked:abc::f0,,alg:vanilla_gru direction:bidirectional_sum activation:undef "
       "flags:,l1t3mb2sic4slc4dhc4dic4",
       "--rnn --prop=FWD_I --alg=VANILLA_GRU --direction=sum l1t3mb2sic4"}};
  for (const auto& [fields, words] : cases)
    expect_problem(std::string("onednn_verbose,v1,primitive,exec,cpu,") + fields + ",0.1", words);
}

TEST_F(Replay, CountsCallsHeaviestFirstAmongOtherOutput) {
  const Log log =
      read("onednn_verbose,v1,info,oneDNN v3.9.0\nloss, 0.5\n" + relu + "2x2,1\n" +
           std::regex_replace(relu, std::regex("exec"), "create:cache_miss") + "2x2,50\n" + " 10%|#  |\r" +
           relu + "4x4,3\n" + "[rank 0] " + relu + "2x2,0.5" + relu + "4x4,2e+00epoch 2\n" +
           "onednn_verbose,v1,graph,exec,cpu,100002,conv_post_ops,,,,,dnnl_backend,9\n");
  ASSERT_EQ(log.problems.size(), 2);
  EXPECT_TRUE(log.failures.empty());
  EXPECT_EQ(log.problems[0].shape, "4x4");
  EXPECT_EQ(log.problems[0].count, 2);
  EXPECT_DOUBLE_EQ(log.problems[0].logged.value_or(0), 2.5e-3);
  EXPECT_EQ(log.problems[1].count, 2);
  EXPECT_DOUBLE_EQ(log.problems[1].logged.value_or(0), 0.75e-3);
}

TEST_F(Replay, ReadsALogAsEditorsAndTerminalsSaveIt) {
  const std::string clean = batch_of(read(relu + "2x2,1\n" + relu + "4x4,3\n"));
  for (const std::string& text :
       {"\xEF\xBB\xBF" + relu + "2x2,1\r\n\r\n" + relu + "4x4,3",
        "\t" + relu + "2x2,\t1\t\n\n\n" + relu + "4x4,3 \n",
        std::regex_replace(relu + "2x2,1\r" + relu + "4x4,3\r", std::regex(" "), "\t"),
        std::string(131'000, '.') + relu + "2x2,1" + std::string(300'000, '.') + relu + "4x4,3,0\n"})
    EXPECT_EQ(batch_of(read(text)), clean);
}

TEST_F(Replay, CountsWhatItCannotRunWithTheReason) {
  const std::string unknown = std::regex_replace(relu, std::regex("eltwise,"), "fourier,");
  const Log log = read(relu + "2x2,1\n" + unknown + "2x2,7\n" + unknown + "4x4,1\n" + relu + "2xx2,3\n" +
                       relu.substr(0, 60));
  ASSERT_EQ(log.failures.size(), 3);
  for (const char* part : {"log:2: 2 calls", "'fourier'"})
    EXPECT_TRUE(contains(sentence_of(log.failures[0]), part));
  EXPECT_DOUBLE_EQ(log.failures[0].logged, 8e-3);
  for (const char* part : {"log:4: 1 call ", "2xx2"})
    EXPECT_TRUE(contains(sentence_of(log.failures[1]), part));
  for (const char* part : {"log:5: 1 call ", "cut short"})
    EXPECT_TRUE(contains(sentence_of(log.failures[2]), part));
}

TEST_F(Replay, NoDamageToALineLosesItsCall) {
  const std::string line = relu + "2x2,1";
  const std::size_t first = line.find("cpu");
  std::string text;
  for (std::size_t i = first; i < line.size(); ++i) {
    text += line.substr(0, i) + '\n' + line.substr(0, i) + line.substr(i + 1) + '\n';
    for (const char c : {':', ',', ' ', '\x1b'}) text += line.substr(0, i) + c + line.substr(i) + '\n';
  }
  const Log log = read(text);
  std::int64_t calls = 0;
  for (const Problem& problem : log.problems) calls += problem.count;
  for (const Failure& failure : log.failures) calls += failure.count;
  EXPECT_EQ(calls, 6 * (line.size() - first));
  EXPECT_EQ(batch_of(log).find('\x1b'), std::string::npos);
}

TEST_F(Replay, EmitsABatchThatReadsBackWithTheCounts) {
  const Log log = read(relu + "2x2,1\n" + relu + "4x4,3\n" + relu + "2x2,1\n" + relu + "oops\\,1\n");
  const std::vector<Problem> problems = problems_in({"--batch=" + folder.write("batch", batch_of(log))});
  ASSERT_EQ(problems.size(), 2);
  for (std::size_t i = 0; i < problems.size(); ++i) {
    EXPECT_EQ(heading_of(problems[i]), heading_of(log.problems[i]));
    EXPECT_EQ(problems[i].shape, log.problems[i].shape);
    EXPECT_EQ(problems[i].count, i + 1);
  }
  EXPECT_TRUE(contains(folder.read("batch"), "1 call not supported"));
}

TEST_F(Replay, OurOwnLinesGiveTheRequestsThatMadeThem) {
  std::vector<std::string> batches = {"--batch=" PRIMJIT_EVERY_DRIVER};
  for (const auto& entry : std::filesystem::directory_iterator(PRIMJIT_WORKLOADS)) {
    if (entry.path().extension() == ".txt") batches.push_back("--batch=" + entry.path().string());
  }
  for (const std::string& batch : batches) {
    for (const Problem& problem : problems_in({batch})) {
      const PrimitiveDesc desc = desc_of(problem);
      const std::string text = unstable::problem_text(desc);
      const Log log = read("primjit_verbose,v1,exec,cpu,x64:any," + text + ",0.5\n");
      ASSERT_EQ(log.problems.size(), 1) << problem.text << '\n' << log.failures.at(0).reason;
      const PrimitiveDesc again = desc_of(log.problems[0]);
      EXPECT_EQ(unstable::problem_text(again), text);
      for (const Arg arg :
           {Arg::src, Arg::weights, Arg::bias, Arg::dst, Arg::diff_src, Arg::diff_weights, Arg::src_state})
        EXPECT_TRUE(again.arg_desc(arg) == desc.arg_desc(arg)) << to_string(arg) << " of " << text;
      EXPECT_EQ(stages_of(again), stages_of(desc)) << problem.text << '\n' << text;
    }
  }
}

TEST(ProblemText, KeepsTheSpellingThatTuningFilesAreKeyedBy) {
  std::ifstream file(std::filesystem::path(PRIMJIT_EVERY_DRIVER).replace_filename("tuning_keys.txt"));
  int keys = 0;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with('#')) continue;
    EXPECT_EQ(unstable::problem_text(desc_of(problem_in(line))), line);
    ++keys;
  }
  EXPECT_GT(keys, 40);
}

}  // namespace
}  // namespace primjit::bench
