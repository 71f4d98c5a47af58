#include "bench/command/formats.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <cmath>

namespace primjit::bench {
namespace {

using Json = nlohmann::ordered_json;

double rounded(double value) { return std::round(value * 1e4) / 1e4; }

void add_records(const Row& row, Json& records) {
  Json record = {{"problem", row.problem->text},
                 {"count", row.problem->count},
                 {"impl", row.impl},
                 {"time_us", rounded(row.time * 1e6)},
                 {"estimate_us", rounded(row.estimate * 1e6)},
                 {"create_us", rounded(row.creation * 1e6)},
                 {"name", row.problem->name},
                 {"gflops", rounded(row.gflops())},
                 {"gb_per_s", rounded(row.gigabytes_per_second())},
                 {"cache_hit", row.cache_hit}};
  if (row.problem->logged) record["logged_us"] = rounded(*row.problem->logged * 1e6);
  if (row.ok) record["ok"] = *row.ok;
  if (row.winner) record["winner"] = *row.winner;
  records.push_back(std::move(record));
}

void add_records(const KernelRow& row, Json& records) {
  Json record = {
      {"problem", row.problem->text}, {"name", row.problem->name}, {"impl", row.impl}, {"file", row.file}};
  for (const auto& [key, value] : row.figures) record[key] = value;
  records.push_back(std::move(record));
}

/// One that declined has the same fields, so that all fit one CSV file.
void add_records(const Explained& each, Json& records) {
  const auto add = [&](const unstable::Explanation::Impl& impl, const Json& declined) {
    Json shares = Json::object();
    for (const auto& [limit, seconds] : impl.shares) shares[limit] = rounded(seconds * 1e6);
    const bool runs = declined.is_null();
    records.push_back({{"problem", each.problem->text},
                       {"name", each.problem->name},
                       {"impl", impl.name},
                       {"declined", declined},
                       {"estimate_us", runs ? Json(rounded(impl.estimate * 1e6)) : Json()},
                       {"bound", runs ? Json(impl.shares[0].limit) : Json()},
                       {"shares_us", shares},
                       {"threads", impl.threads},
                       {"scratch_bytes", impl.scratch_bytes},
                       {"layouts", impl.layouts},
                       {"tiling", impl.tiling},
                       {"place", impl.place},
                       {"tuning", each.parts.tuning}});
  };
  for (const unstable::Explanation::Impl& impl : each.parts.impls) add(impl, nullptr);
  for (const auto& [name, reason] : each.parts.declined) add({.name = name}, reason);
}

std::string dumped(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

/// Spreadsheets take a cell that begins with one of =+-@ for a formula, even in quotes. A space in
/// front keeps it text, and a problem still reads back.
std::string csv_text(std::string_view text) {
  std::string cell = text.find_first_of("=+-@") == 0 ? "\" " : "\"";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

std::string as_csv(const Json& records) {
  std::string text;
  for (const Json& record : records) {
    std::vector<std::string> keys;
    std::vector<std::string> cells;
    for (const auto& [key, value] : record.items()) {
      keys.push_back(key);
      cells.push_back(value.is_string()       ? csv_text(value.get<std::string>())
                      : value.is_structured() ? csv_text(dumped(value, -1))
                      : value.is_null()       ? ""
                                              : value.dump());
    }
    if (text.empty()) text = fmt::format("{}\n", fmt::join(keys, ","));
    text += fmt::format("{}\n", fmt::join(cells, ","));
  }
  return text;
}

template <class Item> std::string as_records(std::span<const Item> items, Style style) {
  Json records = Json::array();
  for (const Item& item : items) add_records(item, records);
  return style == Style::csv ? as_csv(records) : dumped(records, 2) + '\n';
}

}  // namespace

std::string formatted(const Results& results, Style style) {
  return style == Style::table ? as_table(results) : as_records<Row>(results.rows, style);
}

std::string formatted(std::span<const KernelRow> rows, Style style) {
  return style == Style::table ? as_table(rows) : as_records(rows, style);
}

std::string formatted(std::span<const Explained> problems, Style style) {
  return style == Style::table ? as_table(problems) : as_records(problems, style);
}

}  // namespace primjit::bench
