#include "bench/command/subcommands.hpp"

#include "bench/command/output.hpp"
#include "bench/command/run.hpp"
#include "bench/common/status.hpp"
#include "bench/problem/reader.hpp"
#include "bench/replay/log.hpp"
#include "bench/report/page.hpp"

#include <primjit/settings.hpp>

#include <cstdlib>

namespace primjit::bench {
namespace {

struct Input {
  std::vector<Problem> problems = {};
  std::set<std::string> files = {};
};

Input input_of(const CLI::App& subcommand, Flags& flags) {
  Input input;
  std::vector<Token> tokens = read_tokens(subcommand.remaining(), &input.files);
  take_flags(subcommand, tokens, flags);
  input.problems = read_problems(tokens);
  if (input.problems.empty())
    throw InputError(subcommand.get_name(),
                     "no problem was given, or none matches --match; see 'primjit bench --help'");
  return input;
}

/// Applies the settings, and returns the engine.
Engine start(const Flags& flags, std::set<std::string> inputs) {
  if (flags.threads != 0) set_num_threads(flags.threads);
  if (const std::string tuning = load_settings(); !tuning.empty()) inputs.insert(tuning);
  require_separate_files(flags, inputs);
  return engine_of(flags);
}

/// For the subcommands that run nothing.
Engine start_offering_arch(const Flags& flags, const std::set<std::string>& inputs) {
  try {
    return start(flags, inputs);
  } catch (const Error& error) {
    if (!flags.engine.starts_with("gpu")) throw;
    throw Error(error.status(), fmt::format("{}; --arch=NAME needs no GPU", error.what()));
  }
}

/// Where the rows of a timed run go. It is made before the run, so that a bad path shows at once.
class Destinations {
 public:
  Destinations(const Flags& flags, const std::string& output) : style_(style_of(flags)), output_(output) {
    if (!flags.report.empty()) page_.emplace(flags.report, "--report");
  }

  void write(std::string_view subcommand, const Results& results, const Engine& engine) {
    output_.write(formatted(results, style_));
    if (page_) page_->write(page_of(subcommand, results, engine));
  }

 private:
  Style style_;
  Output output_;
  std::optional<Output> page_;
};

int status_after(std::size_t failures, std::size_t problems) {
  if (failures == 0) return exit_success;
  print_note(fmt::format("{} of {} problems failed", failures, problems));
  return exit_failure;
}

/// For the library's errors about a file, which name it themselves.
template <class Read> auto as_input(const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    throw InputError(error);
  }
}

}  // namespace

std::string load_settings() {
  return as_input([] {
    num_threads();
    max_cpu_isa();
    cache_capacity();
    verbose();
    perf_map();
    return tuning_file();
  });
}

int run_bench(const CLI::App& subcommand, Flags& flags) {
  const auto [problems, files] = input_of(subcommand, flags);
  const Engine engine = start(flags, files);
  Destinations destinations(flags, flags.output);
  const Results results = run_problems(problems, {flags.impl, flags.check, engine});
  destinations.write("bench", results, engine);
  return status_after(results.failures.size() + results.wrong, problems.size());
}

int run_explain(const CLI::App& subcommand, Flags& flags) {
  const auto [problems, files] = input_of(subcommand, flags);
  const Engine engine = start_offering_arch(flags, files);
  Output output(flags.output);
  const std::vector<Explained> explained = explain_problems(problems, engine, flags.impl);
  output.write(formatted(explained, style_of(flags)));
  return status_after(problems.size() - explained.size(), problems.size());
}

int run_tune(const CLI::App& subcommand, Flags& flags) {
  const auto [problems, files] = input_of(subcommand, flags);
  if (const char* path = std::getenv("PRIMJIT_TUNING_FILE"); path != nullptr && *path != 0) {
    require_separate_files({.report = flags.report}, {path});
    if (flags.output.empty()) flags.output = path;
  }
  if (flags.output.empty())
    throw InputError("tune", "--output=FILE or PRIMJIT_TUNING_FILE must name the tuning file");
  // The file need not exist yet, and the rows compare the winners with the estimates' choices.
  set_tuning_file("");
  const Engine engine = start(flags, files);
  as_input([&] { unstable::prepare_tuning_file(flags.output); });
  Destinations destinations(flags, "");
  const Results results = tune_problems(problems, engine, flags.output);
  destinations.write("tune", results, engine);
  return status_after(results.failures.size() + results.wrong, problems.size());
}

int run_replay(const std::vector<std::string>& logs, const Flags& flags) {
  const Engine engine = start(flags, {logs.begin(), logs.end()});
  const Log log = read_logs(logs);
  Destinations destinations(flags, flags.output);
  if (!flags.emit_batch.empty()) Output(flags.emit_batch, "--emit-batch").write(batch_of(log));

  Results results = run_problems(log.problems, {flags.impl, flags.check, engine});
  results.failures.insert(results.failures.end(), log.failures.begin(), log.failures.end());
  destinations.write("replay", results, engine);
  for (const Failure& failure : log.failures) print_note(sentence_of(failure));
  if (style_of(flags) != Style::table) {
    for (const std::string& sentence : conclusions(results)) print_note(sentence);
  }
  return results.failures.empty() && results.wrong == 0 ? exit_success : exit_failure;
}

int run_dump(const CLI::App& subcommand, Flags& flags) {
  const auto [problems, files] = input_of(subcommand, flags);
  if (flags.output.empty() && style_of(flags) != Style::table)
    throw InputError("--format", "it lists the files, and so needs --output=DIR");
  const Dump dump = dump_problems(problems, start_offering_arch(flags, files), flags.impl, flags.output);
  if (!flags.output.empty()) Output().write(formatted(dump.rows, style_of(flags)));
  return status_after(dump.failures, problems.size());
}

}  // namespace primjit::bench
