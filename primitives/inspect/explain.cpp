#include <fmt/format.h>
#include <fmt/ranges.h>
#include <primjit/unstable.hpp>

#include <algorithm>

#include "measure/timing.hpp"
#include "primitives/choices.hpp"

namespace primjit {
namespace {

using namespace detail;
using Impl = unstable::Explanation::Impl;

std::vector<unstable::Explanation::Share> shares_of(const Cost& cost) {
  std::vector<unstable::Explanation::Share> shares;
  for (std::size_t i = 0; i < limit_names.size(); ++i) {
    if (cost.shares[i] > 0) shares.push_back({std::string(limit_names[i]), cost.shares[i]});
  }
  if (shares.empty()) shares.push_back({"overhead", 0});
  std::ranges::stable_sort(shares, std::greater(), &unstable::Explanation::Share::seconds);
  return shares;
}

// For one that stands behind a longer estimate.
std::string reason_to_be_later(const Choices& choices, const Impl& impl, const Impl& earlier) {
  if (impl.name.find(":fused:") != std::string::npos && impl.name.ends_with(":split"))
    return "after the single kernels, which need no scratch memory";
  if (earlier.name.find(":fused:") != std::string::npos)
    return "after the fused one, which keeps no scores in memory";
  if (choices.engine.kind() == Engine::Kind::gpu)
    return "later than its estimate, since narrow weights go first in one kernel without scratch memory";
  if (impl.name.starts_with("llvm:"))
    return "later than its estimate, since it takes milliseconds to compile and so must gain a factor of 2";
  if (choices.target.deterministic)
    return "by its estimate for one thread, since the request is deterministic";
  return "later than its estimate, since the one before it needed no estimates to be near the machine's "
         "limit";
}

std::string text_of(const Impl& impl, bool is_current) {
  std::vector<std::string> shares;
  for (const auto& [limit, seconds] : impl.shares) {
    if (seconds > 0.005 * impl.estimate)
      shares.push_back(fmt::format("{} {:.0f}%", limit, 100 * seconds / impl.estimate));
  }
  std::string text = fmt::format("{} {}\n", is_current ? '*' : ' ', impl.name);
  const auto add = [&](std::string_view label, const std::vector<std::string>& lines) {
    for (const std::string& line : lines)
      text += fmt::format("    {:<9} {}\n", std::exchange(label, ""), line);
  };
  add("estimate", {fmt::format("{}, bound by {} ({})", measure::format_seconds(impl.estimate),
                               impl.shares[0].limit, fmt::join(shares, ", "))});
  if (!impl.place.empty()) add("place", {impl.place});
  add("tiling", impl.tiling);
  if (impl.threads > 0) add("threads", {std::to_string(impl.threads)});
  add("scratch", {fmt::format("{} bytes", impl.scratch_bytes)});
  add("layouts", impl.layouts);
  return text;
}

}  // namespace

unstable::Explanation unstable::explanation(const PrimitiveDesc& desc) {
  const Choices& choices = Internals::choices(desc);
  const std::vector<Step> explained = choices.explained();
  Explanation result{.declined = desc.declined(), .tuning = choices.tuned.notes};
  const bool is_tuned = !choices.tuned.impl.empty();
  PrimitiveDesc each = Internals::first(desc);
  do {
    const Step& step = Internals::candidate(each).step;
    Impl impl{step.name, step.seconds(), shares_of(step.cost),
              each.engine().kind() == Engine::Kind::cpu ? step.threads : 0, each.memory_consumption()};
    for (const Arg arg : each.args())
      impl.layouts.push_back(fmt::format("{}: {}", to_string(arg), to_string(each.arg_desc(arg))));
    if (const auto found = std::ranges::find(explained, step.name, &Step::name); found != explained.end())
      impl.tiling = found->tiling;
    if (is_tuned && result.impls.empty()) impl.place = "first, because it was the fastest when it was tuned";
    for (std::size_t i = is_tuned ? 1 : 0; i < result.impls.size() && impl.place.empty(); ++i) {
      if (result.impls[i].estimate > impl.estimate)
        impl.place = reason_to_be_later(choices, impl, result.impls[i]);
    }
    if (impl.name == "ref:interpreter" && !result.impls.empty() && !impl.place.empty())
      impl.place = "last, since it generates no code";
    result.impls.push_back(std::move(impl));
  } while (each.next_impl());
  if (is_tuned)
    result.tuning.insert(result.tuning.begin(),
                         fmt::format("{} puts {} first", choices.tuned.path, choices.tuned.impl));
  return result;
}

std::string PrimitiveDesc::explain() const {
  unstable::Explanation all = unstable::explanation(*this);
  std::string text = unstable::problem_text(*this) + '\n';
  for (const std::string& note : all.tuning) text += fmt::format("tuning: {}\n", note);
  for (Impl& impl : all.impls) {
    if (&impl != all.impls.data() && impl.layouts == all.impls[0].layouts) impl.layouts = {"as the first's"};
    text += '\n' + text_of(impl, impl.name == impl_info_str());
  }
  if (!all.declined.empty()) text += '\n';
  for (const auto& [name, reason] : all.declined) text += fmt::format("{} declined: {}\n", name, reason);
  return text;
}

}  // namespace primjit
