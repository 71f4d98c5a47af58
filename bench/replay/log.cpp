#include "bench/replay/log.hpp"

#include "bench/problem/reader.hpp"
#include "bench/problem/shapes.hpp"
#include "bench/problem/text.hpp"
#include "bench/replay/lines.hpp"
#include "bench/replay/translate.hpp"

#include <algorithm>
#include <cctype>
#include <deque>
#include <unordered_map>

namespace primjit::bench {
namespace {

constexpr std::size_t most_reasons = 1000;
constexpr std::size_t most_remembered_bytes = std::size_t{4} << 20;
constexpr std::size_t longest_excerpt = 400;

/// Short, and harmless in a terminal or a comment.
std::string excerpt_of(std::string_view text) {
  std::string excerpt(text.substr(0, longest_excerpt));
  std::ranges::replace_if(excerpt, [](unsigned char c) { return std::iscntrl(c) != 0; }, '?');
  return text.size() > longest_excerpt ? excerpt + "..." : excerpt;
}

Problem problem_from(const Failure& tally) {
  Problem problem = problem_of({.seconds = 0, .is_ours = true, .shape = tally.text});
  problem.where = tally.where;
  problem.count = tally.count;
  problem.logged = tally.logged / static_cast<double>(tally.count);
  return problem;
}

/// Counts calls by their problem, or by the reason why they have none. A problem is kept as its text, which
/// is a fraction of its size.
class Counter {
 public:
  void count(const Record& record, const std::string& path, std::int64_t line) {
    key_ = record.seconds ? record.text : "";
    auto known = by_record_.find(key_);
    if (known == by_record_.end()) {
      remembered_bytes_ += key_.size();
      if (remembered_bytes_ > most_remembered_bytes) {
        by_record_.clear();
        remembered_bytes_ = 0;
      }
      known = by_record_.emplace(key_, &tally_for(record, fmt::format("{}:{}", path, line))).first;
    }
    ++known->second->count;
    known->second->logged += record.seconds.value_or(0);
  }

  Log finish() {
    std::ranges::stable_sort(tallies_, std::greater(), &Failure::logged);
    Log log;
    for (Failure& tally : tallies_) {
      if (tally.reason.empty()) {
        log.problems.push_back(problem_from(tally));
      } else {
        log.failures.push_back(std::move(tally));
      }
    }
    return log;
  }

 private:
  using Index = std::unordered_map<std::string, Failure*>;

  Failure& tally_for(const Record& record, const std::string& where) {
    try {
      const Problem problem = problem_of(record);
      const std::string text = fmt::format("{} {}", heading_of(problem), problem.shape);
      Failure& tally = find_or_add(by_problem_, text, {where, text});
      if (by_problem_.size() > max_problems)
        throw InputError(where, fmt::format("more than the limit of {} distinct problems", max_problems));
      return tally;
    } catch (const Error& error) {
      std::string reason = excerpt_of(error.what());
      if (by_reason_.size() >= most_reasons && !by_reason_.contains(reason)) reason = "further reasons";
      return find_or_add(by_reason_, reason, {where, excerpt_of(record.text), reason});
    }
  }

  Failure& find_or_add(Index& index, const std::string& key, Failure first) {
    Failure*& tally = index[key];
    if (tally == nullptr) tally = &tallies_.emplace_back(std::move(first));
    return *tally;
  }

  std::deque<Failure> tallies_;  // Those without a reason are problems.
  Index by_problem_;
  Index by_reason_;
  Index by_record_;  // Spares most lines their translation.
  std::size_t remembered_bytes_ = 0;
  std::string key_;
};

}  // namespace

Log read_logs(const std::vector<std::string>& paths) {
  Counter counter;
  for (const std::string& path : paths) {
    bool has_calls = false;
    for_each_line(path, [&](std::string_view line, std::int64_t number) {
      while (const std::optional<Record> record = take_record(line)) {
        counter.count(*record, path, number);
        has_calls = true;
      }
    });
    if (!has_calls)
      throw InputError(path,
                       "it logs no call of a primitive; expected the output of a program under "
                       "ONEDNN_VERBOSE=1 or PRIMJIT_VERBOSE=1");
  }
  return counter.finish();
}

std::string sentence_of(const Failure& failure) {
  return fmt::format("{}: {} call{} not supported: {}: {}", excerpt_of(failure.where), failure.count,
                     failure.count == 1 ? "" : "s", failure.reason, failure.text);
}

std::string batch_of(const Log& log) {
  std::string text = "# The calls of a verbose log, the heaviest first. *N is their number.\n";
  for (const Problem& problem : log.problems)
    text += fmt::format("{}n\"*{}\"\n", problem.text, std::min(problem.count, max_keyed_value));
  for (const Failure& failure : log.failures) text += fmt::format("# {}\n", sentence_of(failure));
  return text;
}

}  // namespace primjit::bench
