#include "primitives/tuning/file.hpp"

#include <primjit/settings.hpp>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "runtime/fail.hpp"
#include "runtime/shared_file.hpp"

namespace primjit::detail {
namespace {

using Json = nlohmann::json;

constexpr std::string_view format_name = "primjit-tuning";
constexpr int format_version = 1;
constexpr std::size_t most_bytes = std::size_t{32} << 20;
constexpr int deepest = 16;
constexpr std::size_t most_values = 2'000'000;

// Before a tree is built, which takes up to 80 times the memory of its text, and whose printing recurses.
void require_bounded(std::string_view text) {
  int depth = 0;
  std::size_t values = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    in_string ^= c == '"';
    if (in_string) {
      i += c == '\\' ? 1 : 0;
      continue;
    }
    const bool opens = c == '[' || c == '{';
    depth += opens ? 1 : c == ']' || c == '}' ? -1 : 0;
    if (depth > deepest) invalid("it nests deeper than the limit of {}", deepest);
    if ((opens || c == ',') && ++values > most_values)
      invalid("it has more than the limit of {} values", most_values);
  }
}

// From the leaves up, since the destructor of a value that has children allocates, and so may end the
// process.
void dismantle(Json& value) {
  if (!value.is_structured()) return;
  for (Json& inner : value) dismantle(inner);
  value.clear();
}

struct Tree {
  Json root;
  ~Tree() { dismantle(root); }
};

std::string printed(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

// `owner` names the object in messages.
const Json& field(const Json& object, std::string_view owner, const char* key,
                  bool (Json::*has_type)() const noexcept, std::string_view expected) {
  const auto found = object.find(key);
  if (found == object.end()) invalid("{} has no \"{}\"", owner, key);
  if (!((*found).*has_type)())
    invalid("\"{}\" of {} is {:.64}, expected {}", key, owner, printed(*found), expected);
  return *found;
}

TuningEntry entry_of(const Json& object, std::size_t position) {
  const std::string owner = fmt::format("entry {}", position + 1);
  const auto text = [&](const char* key) {
    return field(object, owner, key, &Json::is_string, "a string").get<std::string>();
  };
  TuningEntry entry{text("problem"), text("device"), text("isa"), 0, text("impl")};
  const Json& threads = field(object, owner, "threads", &Json::is_number_unsigned, "a whole number");
  if (threads.get<std::uint64_t>() > max_threads)
    invalid("{} has {} threads, but the limit is {}", owner, printed(threads), max_threads);
  entry.threads = threads.get<int>();
  if (object.contains("tensors")) entry.tensors = text("tensors");
  return entry;
}

// A file as this release understands it, and as it is.
struct Contents {
  explicit Contents(std::string text) {
    if (text.find_first_not_of(" \t\r\n", text.starts_with("\xEF\xBB\xBF") ? 3 : 0) == std::string::npos)
      text = fmt::format(R"({{"format":"{}","version":{},"entries":[]}})", format_name, format_version);
    // The parser would take one for the end of the text.
    if (text.find('\0') != std::string::npos)
      invalid("it is damaged, binary or UTF-16; expected JSON in UTF-8");
    require_bounded(text);
    try {
      // Unlike Json::parse, this builds the value in our tree, but it stops at the value's end.
      std::istringstream stream(std::move(text));
      stream >> whole;
      if (!(stream >> std::ws).eof()) invalid("it is damaged, or not JSON: text follows its end");
    } catch (const Json::exception& error) {
      const std::string_view message = error.what();
      invalid("it is damaged, or not JSON: {:.200}", message.substr(message.find(' ') + 1));
    }
    if (!whole.is_object() || !whole.contains("format") ||
        printed(whole["format"]) != fmt::format("\"{}\"", format_name))
      invalid("it is no tuning file, whose \"format\" is \"{}\"", format_name);
    if (const Json& version =
            field(whole, "the file", "version", &Json::is_number_unsigned, "a whole number");
        version != format_version)
      invalid("its version is {}, but primjit {} reads only version {}", printed(version), primjit::version(),
              format_version);
    for (const Json& each : field(whole, "the file", "entries", &Json::is_array, "an array"))
      entries.push_back(entry_of(each, entries.size()));
  }

  void put(const TuningEntry& entry) {
    const std::string identity = identity_of(entry.problem);
    Json& all = whole["entries"];
    for (std::size_t i = entries.size(); i-- > 0;) {
      const TuningEntry& old = entries[i];
      if (old.device != entry.device || old.isa != entry.isa || old.threads != entry.threads ||
          (!old.tensors.empty() && old.tensors != entry.tensors) || identity_of(old.problem) != identity)
        continue;
      dismantle(all[i]);
      all.erase(i);
    }
    Json& added = all.emplace_back(Json::object());
    added["problem"] = entry.problem;
    added["tensors"] = entry.tensors;
    added["device"] = entry.device;
    added["isa"] = entry.isa;
    added["threads"] = entry.threads;
    added["impl"] = entry.impl;
    added["time_us"] = std::round(entry.seconds * 1e9) / 1e3;
  }

  // With a line for each entry, which suits diff and grep.
  std::string text() const {
    std::string lines = "{\n";
    for (const auto& [key, value] : whole.items()) {
      if (key != "entries") lines += fmt::format("  {}: {},\n", printed(key), printed(value));
    }
    lines += "  \"entries\": [";
    const char* separator = "";
    for (const Json& each : whole["entries"])
      lines += fmt::format("{}\n    {}", std::exchange(separator, ","), printed(each));
    require_bounded(lines += "\n  ]\n}\n");
    return lines;
  }

  Tree tree;
  Json& whole = tree.root;
  std::vector<TuningEntry> entries;
};

}  // namespace

std::string identity_of(std::string problem) {
  for (const std::string_view option :
       {" --alg=AUTO", " --attr-scratchpad=user", " --attr-deterministic=true"}) {
    if (const std::size_t at = problem.find(option); at != std::string::npos)
      problem.erase(at, option.size());
  }
  return problem;
}

std::vector<TuningEntry> read_tuning_file(const std::string& path) {
  return in_context([&] { return Contents(read_file(path, most_bytes)).entries; }, "tuning file {}", path);
}

void merge_into_tuning_file(const std::string& path, const TuningEntry* entry) {
  const auto merged = [&](const std::string& text) {
    Contents contents(text);
    if (entry != nullptr) contents.put(*entry);
    return contents.text();
  };
  in_context([&] { update_file(path, most_bytes, merged); }, "tuning file {}", path);
}

}  // namespace primjit::detail
