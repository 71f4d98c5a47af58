#include "bench/command/help.hpp"
#include "bench/command/info.hpp"
#include "bench/command/output.hpp"
#include "bench/command/subcommands.hpp"
#include "bench/common/status.hpp"

#include <primjit/settings.hpp>

namespace primjit::bench {
namespace {

int run_command(int argc, char** argv) {
  CLI::App app("Deep-learning primitives with kernels generated at run time.", "primjit");
  app.set_version_flag("--version", std::string(version()));
  app.require_subcommand(0, 1);
  const CLI::App* info = app.add_subcommand("info", "Show the CPU, the GPUs, the settings and the back ends");
  Flags flags;
  const auto add = [&](const char* name, const char* summary, const char* footer,
                       const std::string& own_flags) {
    CLI::App* subcommand = app.add_subcommand(name, summary)->footer(footer)->allow_extras();
    add_flags(*subcommand, flags, "--impl --threads --engine --format --output " + own_flags);
    return subcommand;
  };
  CLI::App* bench = add("bench", "Time problems, and check their results", help::bench, "--check --report");
  CLI::App* explain = add("explain", "Show a problem's candidates, and why they stand in their order",
                          help::explain, "--arch");
  CLI::App* tune = add("tune", "Find each problem's fastest candidate, and store it in a tuning file",
                       help::tune, "--check --report");
  CLI::App* replay = add("replay", "Run the calls of a verbose log, oneDNN's or our own", help::replay,
                         "--check --report --emit-batch");
  CLI::App* dump = add("dump", "Write a problem's plan and the code of its kernels", help::dump, "--arch");

  tune->get_option("--output")
      ->description("The tuning file, which is created or merged into; by default PRIMJIT_TUNING_FILE");
  tune->get_option("--impl")
      ->description("Every candidate, as without it")
      ->type_name("")
      ->check(CLI::IsMember({"all"}));
  tune->get_option("--check")->description("Check the winner, as without it");
  std::vector<std::string> logs;
  replay->allow_extras(false)->add_option("LOG", logs, "Files, or - for standard input")->required();
  dump->get_option("--output")
      ->description("A folder for the files; by default they are printed")
      ->type_name("DIR");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? exit_success : exit_bad_input;
  }
  if (bench->parsed()) return run_bench(*bench, flags);
  if (explain->parsed()) return run_explain(*explain, flags);
  if (tune->parsed()) return run_tune(*tune, flags);
  if (replay->parsed()) return run_replay(logs, flags);
  if (dump->parsed()) return run_dump(*dump, flags);
  if (!info->parsed()) {
    fmt::print(stderr, "{}", app.help());
    return exit_bad_input;
  }
  load_settings();
  Output().write(describe_machine());
  return exit_success;
}

}  // namespace
}  // namespace primjit::bench

int main(int argc, char** argv) {
  return primjit::bench::exit_status_of([&] { return primjit::bench::run_command(argc, argv); });
}
