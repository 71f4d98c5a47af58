#include "bench/command/dump.hpp"
#include "bench/command/flags.hpp"
#include "bench/command/formats.hpp"
#include "bench/command/info.hpp"
#include "bench/command/output.hpp"
#include "bench/command/run.hpp"
#include "bench/common/progress.hpp"
#include "bench/common/status.hpp"
#include "bench/problem/reader.hpp"
#include "bench/problem/text.hpp"

#include <primjit/settings.hpp>

#include <CLI/CLI.hpp>

namespace primjit::bench {
namespace {

constexpr const char* problem_help =
    R"(Problems are written as for oneDNN's benchdnn: a driver, then options and shapes. An option
holds until it is changed or --reset, and a list (--stag=abx,axb) multiplies the problems.

  --conv --deconv   g1mb1ic64ih56oc64oh56kh3sh1ph1dh0n"name*3"
  --pool            mb1ic64ih56oh28kh3sh2ph1
  --ip              mb128ic768oc3072
  --bnorm           mb8ic64ih56eps1e-5
  --gnorm           g32mb1ic320ih64
  --lrn             mb1ic96ih55ls5alpha0.0001beta0.75k1
  --resampling      mb1ic64ih28oh56
  --rnn             l2t25mb16sic512slc512
  --matmul          128x768:768x3072
  --sdpa            1x32x128x64:1x8x64x512:1x8x512x64
  --concat          1x128x28x28:1x32x28x28
  --binary --prelu --reduction                             128x768:1x768
  --eltwise --softmax --lnorm --shuffle --sum --reorder    1x256x56x56

  --batch=FILE                 More of the same, from a file
  --dir=DIRECTION              FWD_B FWD_D FWD_I BWD_D BWD_W BWD_WB BWD_DW
  --alg=NAME                   Like AUTO, gelu_erf, avg_np, mul, LOGSOFTMAX; a wrong one lists them
  --tag= --stag= --wtag= --dtag=   Layouts: any, abx, axb, aBx16b, nhwc, ...
  --strides=SRC:WEIGHTS:DST    Layouts by strides, like 1024x1::
  --dt=TYPE, --sdt= --ddt=     Types, f32 by default; a product's may be SRC:WEIGHTS:DST
  --bia-dt=TYPE --bia_mask=N   A bias for --matmul
  --flags=GCHRM                Given statistics, scale, shift, relu, RMS
  --axis=N --group=SIZE --alpha=X --beta=X --p=X --eps=X --scales=X:Y
  --mb=N                       Overrides the batch
  --prop=FWD_I|FWD_D|BWD_D|BWD_DW --direction=left2right|right2left|concat|sum    For --rnn, like the next
  --cfg=TYPES --scaling=common|per_oc --activation=RELU|LOGISTIC|TANH --l=LAYERS --t=STEPS
  --mask=none|buffer|buffer_1d|buffer_2d|causal_top_left|causal_bottom_right      For --sdpa, like the next
  --mdt=TYPE --qtag= --ktag= --vtag=
  --inplace=false|true
  --match=REGEX                Runs only the problems whose text matches
  --attr-post-ops=CHAIN        Like sum+relu or add:f32:per_oc+clip:0:6
  --attr-scales=LIST           Like src:common:0.5+wei:per_ocic:f16:128x1
  --attr-zero-points=LIST      Like src:common:3+wei:per_oc:u8
  --attr-fpmath=strict|tf32|bf16
  --attr-store-mode=assign|add|sub|mul|div
  --attr-scratchpad=library|user
  --attr-deterministic=false|true

Examples:
  primjit bench --impl=all --conv --stag=axb --dtag=axb mb1ic64ih56oc64oh56kh3ph1
  primjit bench --check --format=json --batch=bench/workloads/bert_f32.txt

The exit status is 1 if a check failed or a problem could not run, and 2 for bad input.)";

constexpr const char* dump_help =
    R"(Problems are written as for 'primjit bench'. Each kernel gets a .cu, a .ptx and a .log file.
Spills and stack are bytes for each thread, and shared memory is bytes for each block.

Example:
  primjit dump --engine=gpu --arch=sm_90a --output=kernels --matmul --dt=bf16 4096x4096:4096x4096)";

std::vector<Problem> problems_of(const CLI::App& subcommand, Flags& flags) {
  std::vector<Token> tokens = read_tokens(subcommand.remaining());
  take_flags(subcommand, tokens, flags);
  std::vector<Problem> problems = read_problems(tokens);
  if (problems.empty()) {
    throw InputError(subcommand.get_name(),
                     "no problem was given, or none matches --match; see 'primjit bench --help'");
  }
  return problems;
}

int status_after(std::size_t failures, std::size_t problems) {
  if (failures == 0) return exit_success;
  print_note(fmt::format("{} of {} problems failed", failures, problems));
  return exit_failure;
}

int run_bench(const CLI::App& subcommand, Flags& flags) {
  const std::vector<Problem> problems = problems_of(subcommand, flags);
  const Engine engine = bench_engine(flags);
  Output output(flags.output);
  if (flags.threads != 0) set_num_threads(flags.threads);

  const Results results = run_problems(problems, {flags.impl, flags.check, engine});
  output.write(format_rows(results.rows, style_of(flags)));
  return status_after(results.failures, problems.size());
}

int run_dump(const CLI::App& subcommand, Flags& flags) {
  const std::vector<Problem> problems = problems_of(subcommand, flags);
  if (flags.output.empty()) throw InputError("dump", "--output=DIR is needed, the folder for the files");
  const Dump dump = dump_problems(problems, dump_engine(flags), flags.impl, flags.output);
  Output().write(format_rows(dump.rows, style_of(flags)));
  return status_after(dump.failures, problems.size());
}

int run_command(int argc, char** argv) {
  CLI::App app("Deep-learning primitives with kernels generated at run time.", "primjit");
  app.set_version_flag("--version", std::string(version()));
  app.require_subcommand(0, 1);
  const CLI::App* info = app.add_subcommand("info", "Show the CPU, the GPUs, the settings and the back ends");
  CLI::App* bench = app.add_subcommand("bench", "Time problems, and check their results");
  CLI::App* dump = app.add_subcommand("dump", "Write the CUDA source and the PTX of a GPU's kernels");
  Flags flags;
  add_bench_flags(*bench, flags);
  add_dump_flags(*dump, flags);
  bench->allow_extras()->footer(problem_help);
  dump->allow_extras()->footer(dump_help);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? exit_success : exit_bad_input;
  }
  if (bench->parsed()) return run_bench(*bench, flags);
  if (dump->parsed()) return run_dump(*dump, flags);
  if (!info->parsed()) {
    fmt::print(stderr, "{}", app.help());
    return exit_bad_input;
  }
  Output().write(describe_machine());
  return exit_success;
}

}  // namespace
}  // namespace primjit::bench

int main(int argc, char** argv) {
  return primjit::bench::exit_status_of([&] { return primjit::bench::run_command(argc, argv); });
}
