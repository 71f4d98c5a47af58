#include "primitives/tuning/tuning.hpp"

#include <fmt/ranges.h>
#include <xxhash.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <mutex>

#include "primitives/inspect/problem_text.hpp"
#include "runtime/cpu.hpp"
#include "runtime/cuda/architecture.hpp"
#include "runtime/environment.hpp"
#include "runtime/fail.hpp"
#include "runtime/shared_setting.hpp"

namespace primjit {
namespace detail {
namespace {

constinit SharedSetting<Tuning> in_force;
constinit std::atomic<bool> is_settled = false;
constinit std::atomic<std::uint64_t> readings = 0;
// Held while the file is read, so that an older reading never replaces a newer.
constinit std::mutex reading;

void put_in_force(const std::string& path) {
  in_force.set(path.empty() ? nullptr : std::make_shared<const Tuning>(path));
  is_settled = true;
}

// Stored in files, so it leaves out what a release may change or a problem's text does: packed layouts, the
// workspace, dimensions of size 1, and offsets.
std::string hash_of_tensors(const Plan& plan) {
  std::vector<std::string> lines;
  for (const auto& [arg, desc] : plan.tensors) {
    if (!arg || arg == Arg::workspace) continue;
    std::string& line =
        lines.emplace_back(fmt::format("{} {}", static_cast<int>(*arg), to_string(desc.type())));
    const bool is_packed = desc.format() == Format::packed;
    for (std::size_t d = 0; d < desc.rank(); ++d) {
      if (desc.dims()[d] != 1)
        line += fmt::format(" {}:{}", desc.dims()[d], is_packed ? 0 : desc.layout().strides[d]);
    }
  }
  std::ranges::sort(lines);
  const std::string text = fmt::to_string(fmt::join(lines, "\n"));
  return fmt::format("{:08x}", XXH3_64bits(text.data(), text.size()) >> 32);
}

// Empty if the entry is for this machine and these tensors.
std::string mismatch(const TuningEntry& entry, const TuningEntry& here) {
  if (entry.device != here.device)
    return fmt::format("it is for {}, and this is {}", entry.device, here.device);
  if (entry.isa != here.isa) return fmt::format("it is for {}, and {} is in use", entry.isa, here.isa);
  if (entry.threads != here.threads)
    return fmt::format("it is for a thread count of {}, and that is {}", entry.threads, here.threads);
  if (!entry.tensors.empty() && entry.tensors != here.tensors)
    return "it is for tensors that differ in what the problem's text cannot say";
  return {};
}

std::string passed_over(std::string_view path, std::string_view impl, std::string_view reason) {
  return fmt::format("the entry {} in {} is passed over: {}", impl, path, reason);
}

}  // namespace

void Verdict::pass_over(std::string_view reason) {
  notes.push_back(passed_over(path, impl, reason));
  impl.clear();
}

TuningEntry entry_for(const Choices& choices) {
  const Engine& engine = choices.engine;
  TuningEntry entry{.problem = problem_text(choices), .tensors = hash_of_tensors(choices.definition.plan)};
  if (engine.kind() == Engine::Kind::cpu) {
    entry.device = cpu_model();
    entry.isa = to_string(choices.target.isa);
    entry.threads = choices.target.threads;
  } else {
    entry.device = cuda::is_target_only(engine) ? "no device" : gpu_info(engine.index()).name;
    entry.isa = cuda::architecture_of(engine).name();
  }
  return entry;
}

Tuning::Tuning(std::string path) : path_(std::move(path)), serial_(++readings) {
  for (TuningEntry& entry : read_tuning_file(path_))
    entries_[identity_of(entry.problem)].push_back(std::move(entry));
  // The process may change its folder.
  path_ = std::filesystem::absolute(path_);
}

// Of two entries that apply, the later counts.
Verdict Tuning::verdict(const Choices& choices) const {
  Verdict verdict{path_};
  const TuningEntry here = entry_for(choices);
  const auto found = entries_.find(identity_of(here.problem));
  if (found == entries_.end()) return {.notes = {fmt::format("{} has no entry for this problem", path_)}};
  std::vector<std::string> others;
  for (const TuningEntry& entry : found->second) {
    if (const std::string reason = mismatch(entry, here); reason.empty()) {
      verdict.impl = entry.impl;
    } else {
      others.push_back(passed_over(path_, entry.impl, reason));
    }
  }
  if (verdict.impl.empty()) {
    verdict.notes = std::move(others);
  } else if (choices.attributes.deterministic) {
    verdict.pass_over("the request is deterministic");
  }
  return verdict;
}

std::shared_ptr<const Tuning> tuning_in_force() {
  if (!is_settled) {
    const ForkGuard guard;
    const std::scoped_lock lock(reading);
    if (!is_settled) in_context([] { put_in_force(tuning_file_from_environment()); }, "PRIMJIT_TUNING_FILE");
  }
  return in_force.get();
}

void follow_change(const std::string& path) {
  const ForkGuard guard;
  const std::scoped_lock lock(reading);
  const std::shared_ptr<const Tuning> tuning = in_force.get();
  std::error_code missing;
  if (tuning && std::filesystem::equivalent(path, tuning->path(), missing)) put_in_force(tuning->path());
}

}  // namespace detail

std::string tuning_file() {
  const std::shared_ptr<const detail::Tuning> tuning = detail::tuning_in_force();
  return tuning ? tuning->path() : "";
}

void set_tuning_file(const std::string& path) {
  const detail::ForkGuard guard;
  const std::scoped_lock lock(detail::reading);
  detail::put_in_force(path);
}

}  // namespace primjit
