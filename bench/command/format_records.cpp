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

Json record_of(const KernelRow& row) {
  return {{"problem", row.problem->text},
          {"name", row.problem->name},
          {"impl", row.impl},
          {"file", row.file},
          {"registers", row.registers},
          {"spill_bytes", row.spill_bytes},
          {"stack_bytes", row.stack_bytes},
          {"shared_bytes", row.shared_bytes},
          {"threads", row.threads},
          {"blocks", row.blocks}};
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
      cells.push_back(value.is_string() ? csv_text(value.get<std::string>()) : value.dump());
    }
    if (text.empty()) text = fmt::format("{}\n", fmt::join(keys, ","));
    text += fmt::format("{}\n", fmt::join(cells, ","));
  }
  return text;
}

template <class AnyRow> std::string formatted(std::span<const AnyRow> rows, Style style) {
  if (style == Style::table) return rows_as_table(rows);
  Json records = Json::array();
  for (const AnyRow& row : rows) records.push_back(record_of(row));
  if (style == Style::csv) return as_csv(records);
  return records.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace

std::string format_rows(std::span<const Row> rows, Style style) { return formatted(rows, style); }
std::string format_rows(std::span<const KernelRow> rows, Style style) { return formatted(rows, style); }

}  // namespace primjit::bench
