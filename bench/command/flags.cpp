#include "bench/command/flags.hpp"

#include "bench/problem/text.hpp"

#include <primjit/error.hpp>
#include <primjit/settings.hpp>
#include <primjit/unstable.hpp>

#include <charconv>
#include <map>
#include <optional>

namespace primjit::bench {
namespace {

const std::map<std::string, Style>& formats() {
  static const std::map<std::string, Style> all = {
      {"table", Style::table}, {"csv", Style::csv}, {"json", Style::json}};
  return all;
}

/// The number in "gpu:N", which is 0 for a bare "gpu".
std::optional<int> gpu_number(std::string_view engine) {
  if (engine == "gpu") return 0;
  if (!engine.starts_with("gpu:")) return std::nullopt;
  int number = 0;
  const char* last = engine.data() + engine.size();
  const auto [end, error] = std::from_chars(engine.data() + 4, last, number);
  return error == std::errc() && end == last && number >= 0 ? std::optional(number) : std::nullopt;
}

void add_common_flags(CLI::App& app, Flags& flags) {
  app.option_defaults()->take_last();
  app.add_option("--impl", flags.impl, "Every candidate, or the one of this name; by default the first")
      ->type_name("all|NAME");
  app.add_option("--engine", flags.engine, "The CPU, or a GPU by its number in 'primjit info'")
      ->type_name("cpu|gpu|gpu:N")
      ->check([](const std::string& engine) {
        return engine == "cpu" || gpu_number(engine) ? "" : "expected cpu, gpu or gpu:N, got " + engine;
      });
  app.add_option("--format", flags.format, "How to print the results; by default a table")
      ->check(CLI::IsMember(formats()));
}

void add_arch_flag(CLI::App& app, Flags& flags) {
  app.add_option("--arch", flags.arch, "Compile for this architecture, like sm_90a, which needs no GPU")
      ->type_name("NAME");
}

}  // namespace

void add_bench_flags(CLI::App& app, Flags& flags) {
  add_common_flags(app, flags);
  app.add_flag("--check", flags.check, "Compare the results with the interpreter's");
  app.add_option("--threads", flags.threads, "The most threads to use; by default as 'primjit info' shows")
      ->check(CLI::Range(1, max_threads));
  app.add_option("--output", flags.output, "Write the results to a file, creating its folder")
      ->type_name("FILE");
}

void add_dump_flags(CLI::App& app, Flags& flags) {
  add_common_flags(app, flags);
  add_arch_flag(app, flags);
  app.add_option("--output", flags.output, "The folder for the files, which is created")->type_name("DIR");
}

void take_flags(const CLI::App& command_line, std::vector<Token>& tokens, Flags& flags) {
  CLI::App in_file;
  in_file.set_help_flag();
  add_bench_flags(in_file, flags);
  add_arch_flag(in_file, flags);
  std::erase_if(tokens, [&](const Token& token) {
    const std::string key(key_of(token));
    if (!key.starts_with("--") || in_file.get_option_no_throw(key) == nullptr) return false;
    const CLI::Option* given = command_line.get_option_no_throw(key);
    try {
      if (given == nullptr || given->empty()) in_file.parse(std::vector{token.text});
    } catch (const CLI::ParseError& error) {
      throw InputError(place_of(token), error.what());
    }
    return true;
  });
}

Style style_of(const Flags& flags) { return formats().at(flags.format); }

Engine bench_engine(const Flags& flags) {
  if (!flags.arch.empty())
    throw InputError("--arch", "only 'primjit dump' takes it; 'primjit bench' compiles for the device");
  const std::optional<int> number = gpu_number(flags.engine);
  return number ? Engine::gpu(*number) : Engine::cpu();
}

Engine dump_engine(const Flags& flags) {
  if (flags.engine == "cpu") throw InputError("--engine", "only a GPU's kernels can be dumped; expected gpu");
  if (flags.check) throw InputError("--check", "only 'primjit bench' takes it; 'primjit dump' runs nothing");
  try {
    if (!flags.arch.empty()) return unstable::gpu_target(flags.arch);
    return Engine::gpu(gpu_number(flags.engine).value_or(0));
  } catch (const Error& error) {
    if (!flags.arch.empty()) throw InputError("--arch", error.what());
    throw Error(error.status(), fmt::format("{}; with --arch=sm_90a, say, no GPU is needed", error.what()));
  }
}

}  // namespace primjit::bench
