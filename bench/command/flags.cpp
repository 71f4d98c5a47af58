#include "bench/command/flags.hpp"

#include "bench/problem/text.hpp"

#include <primjit/error.hpp>
#include <primjit/settings.hpp>
#include <primjit/unstable.hpp>

#include <charconv>
#include <filesystem>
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

constexpr std::string_view every_flag =
    "--impl --check --threads --engine --arch --format --output --report --emit-batch";

bool are_one_file(const std::filesystem::path& a, const std::filesystem::path& b) {
  namespace fs = std::filesystem;
  std::error_code ignored;  // Opening the file reports it.
  if (fs::exists(a, ignored)) return fs::is_regular_file(a, ignored) && fs::equivalent(a, b, ignored);
  return fs::weakly_canonical(fs::absolute(a), ignored) == fs::weakly_canonical(fs::absolute(b), ignored);
}

}  // namespace

void add_flags(CLI::App& app, Flags& flags, std::string_view names) {
  app.option_defaults()->take_last();
  app.add_option("--impl", flags.impl, "Every candidate, or the one of this name; by default the first")
      ->type_name("all|NAME");
  app.add_flag("--check", flags.check, "Compare the results with the interpreter's");
  app.add_option("--threads", flags.threads, "The most threads to use; by default as 'primjit info' shows")
      ->check(CLI::Range(1, max_threads));
  app.add_option("--engine", flags.engine, "The CPU, or a GPU by its number in 'primjit info'")
      ->type_name("cpu|gpu|gpu:N")
      ->check([](const std::string& engine) {
        return engine == "cpu" || gpu_number(engine) ? "" : "expected cpu, gpu or gpu:N, got " + engine;
      });
  app.add_option("--arch", flags.arch, "A GPU's architecture, like sm_90a, which needs no GPU")
      ->type_name("NAME");
  app.add_option("--format", flags.format, "How to print the results; by default a table")
      ->check(CLI::IsMember(formats()));
  app.add_option("--output", flags.output, "Write the results to a file, creating its folder")
      ->type_name("FILE");
  app.add_option("--report", flags.report, "Also write a page with a roofline plot, bars and a table")
      ->type_name("FILE.html");
  app.add_option("--emit-batch", flags.emit_batch, "Also write the problems as a batch file")
      ->type_name("FILE");
  for (const std::string_view name : split(every_flag, ' ')) {
    if (!is_among(name, names)) app.remove_option(app.get_option(std::string(name)));
  }
}

void take_flags(const CLI::App& command_line, std::vector<Token>& tokens, Flags& flags) {
  CLI::App in_file;
  in_file.set_help_flag();
  add_flags(in_file, flags, every_flag);
  std::erase_if(tokens, [&](const Token& token) {
    const std::string key(key_of(token));
    if (!is_among(key, every_flag)) return false;
    const CLI::Option* given = command_line.get_option_no_throw(key);
    if (given == nullptr && !token.file)
      throw InputError(key, fmt::format("'primjit {}' does not take it", command_line.get_name()));
    try {
      if (given != nullptr && given->empty()) in_file.parse(std::vector{token.text});
    } catch (const CLI::ParseError& error) {
      throw InputError(place_of(token), error.what());
    }
    return true;
  });
}

Style style_of(const Flags& flags) { return formats().at(flags.format); }

Engine engine_of(const Flags& flags) {
  if (flags.arch.empty()) {
    const std::optional<int> number = gpu_number(flags.engine);
    return number ? Engine::gpu(*number) : Engine::cpu();
  }
  if (flags.engine == "cpu") throw InputError("--arch", "it names a GPU, but --engine is cpu");
  return located("--arch", flags.arch, [&] { return unstable::gpu_target(flags.arch); });
}

void require_separate_files(const Flags& flags, const std::set<std::string>& inputs) {
  std::vector<std::pair<std::string, std::string>> files;
  files.reserve(inputs.size());
  for (const std::string& input : inputs) files.emplace_back("an input", input);
  for (const auto& [flag, path] : {std::pair("--output", flags.output),
                                   {"--report", flags.report},
                                   {"--emit-batch", flags.emit_batch}}) {
    if (path.empty()) continue;
    for (const auto& [role, other] : files) {
      if (are_one_file(path, other))
        throw InputError(flag, fmt::format("{} is also {}, which would be lost", path, role));
    }
    files.emplace_back(fmt::format("the file of {}", flag), path);
  }
}

}  // namespace primjit::bench
