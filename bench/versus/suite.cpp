#include "bench/versus/suite.hpp"

#include "bench/problem/matcher.hpp"
#include "bench/problem/reader.hpp"
#include "bench/problem/text.hpp"
#include "measure/arguments.hpp"
#include "measure/data.hpp"

#include <algorithm>
#include <filesystem>

namespace primjit::bench {
namespace {

constexpr Measure execute{"execute", "oneDNN", primjit_execute, onednn_execute};
constexpr Measure bind{
    .name = "bind", .peer_name = "LIBXSMM", .ours = primjit_bind, .peer = libxsmm_call, .one_thread = true};
constexpr Measure usual{.name = "usual",
                        .peer_name = "usual form",
                        .ours = primjit_execute,
                        .peer = primjit_usual,
                        .peer_is_ours = true};
constexpr Measure cold{.name = "cold",
                       .peer_name = "oneDNN",
                       .ours = primjit_execute,
                       .peer = onednn_execute,
                       .cold_weights = true};
constexpr Measure full{.name = "full",
                       .peer_name = "oneDNN",
                       .ours = primjit_execute,
                       .peer = onednn_execute,
                       .peer_saturates = true};
constexpr Measure busy{.name = "busy",
                       .peer_name = "oneDNN",
                       .ours = primjit_execute,
                       .peer = onednn_execute,
                       .busy_core = true};
constexpr Measure create{.name = "create",
                         .peer_name = "oneDNN",
                         .ours = primjit_create,
                         .peer = onednn_create,
                         .computes = false};
constexpr Measure hit{
    .name = "hit", .peer_name = "oneDNN", .ours = primjit_hit, .peer = onednn_hit, .computes = false};

bool can_run(const Case& each) {
  try {
    describe(request_of(each.problem));
    return true;
  } catch (const Error& error) {
    if (error.status() != Status::unimplemented) throw;
    return false;
  }
}

std::vector<Case> read_cases(const std::string& path, const std::string& filter) {
  const Matcher accepts = matcher_of({.text = "--filter=" + filter});
  std::vector<Case> cases;
  for (Problem& problem : read_problems(read_tokens({"--batch=" + path}))) {
    if (accepts(problem)) cases.push_back({.problem = std::move(problem)});
  }
  return cases;
}

std::vector<Case> with_weights(std::vector<Case> cases) {
  std::erase_if(cases, [](const Case& each) {
    if (!can_run(each)) return true;
    const PrimitiveDesc desc = describe(request_of(each.problem));
    return bytes_of(desc, weights_of(desc)) == 0;
  });
  return cases;
}

std::vector<Case> with_full_range(std::vector<Case> cases) {
  std::erase_if(cases, [](const Case& each) {
    return !each.problem.request || !fills_its_bytes(*each.problem.request);
  });
  for (Case& each : cases) each.problem.request->weight_bits = 8;
  return cases;
}

}  // namespace

Suite select_suite(const Selection& selection) {
  const bool everything = selection.sources.empty();
  const auto wanted = [&](const Measure& measure, bool by_default) {
    return selection.measures.empty() ? by_default : std::ranges::count(selection.measures, measure.name) > 0;
  };
  std::vector<std::string> sources = selection.sources;
  if (everything) {
    for (const Workload& workload : workloads) sources.emplace_back(workload.name);
  }

  Suite suite;
  if (std::erase(sources, "lengths") > 0 || (everything && selection.filter.empty())) {
    if (wanted(create, false)) suite.lengths = Lengths::made;
    if (wanted(execute, true)) suite.lengths = Lengths::made_and_run;
  }
  std::vector<Case> all;
  for (const std::string& source : sources) {
    const auto* known = std::ranges::find(workloads, source, &Workload::name);
    const Workload workload = known == workloads.end() ? Workload() : *known;
    const std::string path =
        workload.name.empty() ? source : fmt::format("{}/{}.txt", PRIMJIT_WORKLOADS, source);
    const std::vector<Case> cases = read_cases(path, selection.filter);
    if (everything && !std::ranges::all_of(cases, can_run)) {
      suite.skipped.push_back(source);
      continue;
    }
    const std::string name = workload.name.empty() ? std::filesystem::path(source).stem().string() : source;
    if (wanted(execute, true)) {
      suite.groups.push_back({name, &execute, workload.mean, workload.weighted, workload.worst, {}, cases});
    }
    // These need not suit other workloads than those that have a target for them.
    const auto suits = [&](const Measure& measure, const Target& target) {
      return wanted(measure, target.then > 0) && (target.then > 0 || !everything);
    };
    if (suits(bind, workload.bound_mean)) {
      suite.groups.push_back(
          {.name = name + ":bind", .measure = &bind, .mean = workload.bound_mean, .cases = cases});
    }
    if (suits(usual, workload.usual_worst)) {
      suite.groups.push_back(
          {.name = name + ":usual", .measure = &usual, .worst = workload.usual_worst, .cases = cases});
    }
    if (suits(cold, workload.cold_share)) {
      suite.groups.push_back({.name = name + ":cold",
                              .measure = &cold,
                              .share = workload.cold_share,
                              .cases = with_weights(cases)});
    }
    if (const Target& target = workload.busy_mean; suits(busy, target))
      suite.groups.push_back({name + ":busy", &busy, target, target, {}, {}, cases});
    const double share = workload.of_bytes && onednn_lacks_vnni() ? full_range_share : 0;
    if (const Target mean{share * workload.mean.first, share * workload.mean.then}; suits(full, mean)) {
      suite.groups.push_back(
          {.name = name + ":full", .measure = &full, .mean = mean, .cases = with_full_range(cases)});
    }
    all.insert(all.end(), cases.begin(), cases.end());
  }
  if (wanted(create, everything)) {
    suite.groups.push_back(
        {.name = "new_primitive", .measure = &create, .mean = create_target, .cases = all});
  }
  if (wanted(hit, everything)) {
    suite.groups.push_back({.name = "cache_hit", .measure = &hit, .mean = hit_target, .cases = all});
  }
  if (suite.lengths == Lengths::left_out &&
      std::ranges::all_of(suite.groups, [](const Group& group) { return group.cases.empty(); }))
    throw InputError("versus", "no problem was selected");
  return suite;
}

}  // namespace primjit::bench
