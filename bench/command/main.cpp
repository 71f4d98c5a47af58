#include "bench/command/formats.hpp"
#include "bench/command/info.hpp"
#include "bench/command/output.hpp"
#include "bench/command/run.hpp"
#include "bench/measure/progress.hpp"
#include "bench/measure/status.hpp"
#include "bench/problem/reader.hpp"
#include "bench/problem/text.hpp"

#include <primjit/settings.hpp>

#include <CLI/CLI.hpp>

#include <map>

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
  --matmul          128x768:768x3072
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

using Formatter = std::string (*)(std::span<const Row>);

const std::map<std::string, Formatter>& formatters() {
  static const std::map<std::string, Formatter> all = {
      {"table", rows_as_table}, {"csv", rows_as_csv}, {"json", rows_as_json}};
  return all;
}

struct BenchFlags {
  RunOptions run = {};
  int threads = 0;
  std::string engine = "cpu";
  std::string format = "table";
  std::string output = {};
};

void add_flags(CLI::App& app, BenchFlags& flags) {
  app.option_defaults()->take_last();
  app.add_option("--impl", flags.run.impl, "Every candidate, or the one of this name; by default the first")
      ->type_name("all|NAME");
  app.add_flag("--check", flags.run.check, "Compare the results with the interpreter's");
  app.add_option("--threads", flags.threads, "The most threads to use; by default as 'primjit info' shows")
      ->check(CLI::Range(1, max_threads));
  app.add_option("--engine", flags.engine, "Where to run")->check(CLI::IsMember({"cpu"}));
  app.add_option("--format", flags.format, "How to print the results; by default a table")
      ->check(CLI::IsMember(formatters()));
  app.add_option("--output", flags.output, "Write the results to a file, creating its folder")
      ->type_name("FILE");
}

/// Applies and removes the command's own flags where a batch file holds them, unless the command
/// line has them too.
void take_flags(const CLI::App& command_line, std::vector<Token>& tokens, BenchFlags& flags) {
  CLI::App in_file;
  in_file.set_help_flag();
  add_flags(in_file, flags);
  std::erase_if(tokens, [&](const Token& token) {
    const std::string key(key_of(token));
    if (!key.starts_with("--") || in_file.get_option_no_throw(key) == nullptr) return false;
    try {
      if (command_line.count(key) == 0) in_file.parse(std::vector{token.text});
    } catch (const CLI::ParseError& error) {
      throw InputError(place_of(token), error.what());
    }
    return true;
  });
}

int run_bench(const CLI::App& command_line, BenchFlags& flags) {
  std::vector<Token> tokens = read_tokens(command_line.remaining());
  take_flags(command_line, tokens, flags);
  const std::vector<Problem> problems = read_problems(tokens);
  if (problems.empty()) {
    throw InputError("bench", "no problem was given, or none matches --match; see 'primjit bench --help'");
  }
  Output output(flags.output);
  if (flags.threads != 0) set_num_threads(flags.threads);

  const Results results = run_problems(problems, flags.run);
  output.write(formatters().at(flags.format)(results.rows));
  if (results.failures == 0) return exit_success;
  print_note(fmt::format("{} of {} problems failed", results.failures, problems.size()));
  return exit_failure;
}

int run_command(int argc, char** argv) {
  CLI::App app("Deep-learning primitives with kernels generated at run time.", "primjit");
  app.set_version_flag("--version", std::string(version()));
  app.require_subcommand(0, 1);
  const CLI::App* info = app.add_subcommand("info", "Show the CPU, instruction sets, threads and back ends");
  CLI::App* bench = app.add_subcommand("bench", "Time problems, and check their results");
  BenchFlags flags;
  add_flags(*bench, flags);
  bench->allow_extras()->footer(problem_help);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? exit_success : exit_bad_input;
  }
  if (bench->parsed()) return run_bench(*bench, flags);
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
