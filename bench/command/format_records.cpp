#include "bench/command/formats.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <cmath>

namespace primjit::bench {
namespace {

using Json = nlohmann::ordered_json;

double rounded(double value) { return std::round(value * 1e4) / 1e4; }

Json record_of(const Row& row) {
  Json record = {{"problem", row.problem->text},
                 {"count", row.problem->count},
                 {"impl", row.impl},
                 {"time_us", rounded(row.time * 1e6)},
                 {"estimate_us", rounded(row.estimate * 1e6)},
                 {"create_us", rounded(row.creation * 1e6)},
                 {"name", row.problem->name},
                 {"gflops", rounded(row.gflops)},
                 {"gb_per_s", rounded(row.gigabytes_per_second)},
                 {"cache_hit", row.cache_hit}};
  if (row.ok) record["ok"] = *row.ok;
  return record;
}

/// Spreadsheets take a cell that begins with one of =+-@ for a formula, even in quotes. A space in
/// front keeps it text, and a problem still reads back.
std::string csv_text(std::string_view text) {
  std::string cell = text.find_first_of("=+-@") == 0 ? "\" " : "\"";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

}  // namespace

std::string rows_as_json(std::span<const Row> rows) {
  Json records = Json::array();
  for (const Row& row : rows) records.push_back(record_of(row));
  return records.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string rows_as_csv(std::span<const Row> rows) {
  std::string text;
  for (const Row& row : rows) {
    std::vector<std::string> keys;
    std::vector<std::string> cells;
    const Json record = record_of(row);
    for (const auto& [key, value] : record.items()) {
      keys.push_back(key);
      cells.push_back(value.is_string() ? csv_text(value.get<std::string>()) : value.dump());
    }
    if (text.empty()) text = fmt::format("{}\n", fmt::join(keys, ","));
    text += fmt::format("{}\n", fmt::join(cells, ","));
  }
  return text;
}

}  // namespace primjit::bench
