#include "bench/replay/record.hpp"

#include "bench/problem/text.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <span>
#include <string>

namespace primjit::bench {
namespace {

using Fields = std::span<const std::string_view>;

bool starts_with_digit(std::string_view text) { return text.find_first_of("0123456789") == 0; }

/// Other output may follow the number, and a program's locale may have given it a decimal comma.
std::optional<double> seconds_in(Fields fields) {
  std::string text(fields[0].substr(std::min(fields[0].find_first_not_of(' '), fields[0].size())));
  if (!starts_with_digit(text)) return {};
  if (fields.size() > 1 && starts_with_digit(fields[1])) text.append(".").append(fields[1]);
  double milliseconds = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), milliseconds);
  // Dimensions in this place mean that the fields are not those expected.
  if (error != std::errc() || *end == 'x' || milliseconds > 1e12) return {};
  return milliseconds / 1e3;
}

/// marker[,vN][,timestamp][,component],operation,engine,...,milliseconds
std::optional<Record> record_of(std::string_view text) {
  const std::vector<std::string_view> all = split(text, ',');
  Fields fields = Fields(all).subspan(1);
  const auto is_prefix = [](std::string_view field) {
    return field == "primitive" || starts_with_digit(field.substr(field.starts_with('v') ? 1 : 0));
  };
  while (!fields.empty() && is_prefix(fields[0])) fields = fields.subspan(1);
  if (fields.empty() || fields[0] != "exec") return {};
  fields = fields.subspan(1);

  Record record{.text = text, .is_ours = all[0] == "primjit_verbose"};
  const bool has_attributes = all[0] != "mkldnn_verbose";
  const std::size_t count = record.is_ours ? 3 : has_attributes ? 8 : 7;
  if (fields.size() <= count) return record;
  record.seconds = seconds_in(fields.subspan(count));
  record.shape = fields[count - 1];
  record.text = {fields[0].begin(), record.shape.end()};
  if (record.is_ours) return record;
  record.kind = fields[1];
  record.pass = fields[3];
  record.tensors = fields[4];
  if (has_attributes) record.attributes = fields[5];
  record.auxiliary = fields[count - 2];
  return record;
}

}  // namespace

std::size_t find_marker(std::string_view line) {
  constexpr std::string_view ending = "_verbose,";
  for (std::size_t at = line.find(ending); at != std::string_view::npos; at = line.find(ending, at + 1)) {
    for (const std::string_view library : {"onednn", "dnnl", "mkldnn", "primjit"}) {
      if (line.substr(0, at).ends_with(library)) return at - library.size();
    }
  }
  return std::string_view::npos;
}

std::optional<Record> take_record(std::string_view& line) {
  for (std::size_t start = find_marker(line); start != std::string_view::npos; start = find_marker(line)) {
    line.remove_prefix(start);
    const std::string_view text = line.substr(0, 1 + std::min(find_marker(line.substr(1)), line.size()));
    line.remove_prefix(text.size());
    if (std::optional<Record> record = record_of(text)) return record;
  }
  return {};
}

}  // namespace primjit::bench
