#include "bench/problem/quantization.hpp"

#include "bench/problem/masks.hpp"
#include "bench/problem/text.hpp"

#include <algorithm>
#include <cmath>

namespace primjit::bench {
namespace {

Arg parse_tensor(std::string_view text) {
  const std::string name = lower_case(text);
  if (name.starts_with("msrc"))
    return src_arg(static_cast<int>(parse_integer(name.substr(4), 0, max_sources - 1)));
  constexpr std::array tensors = {Arg::src, src_arg(1), Arg::weights, Arg::dst};
  return tensors[parse_choice(name, "src|src0 src1 wei dst")];
}

double parse_value(std::string_view text, DataType type) {
  if (!has_infinity(type)) {
    return static_cast<double>(parse_integer(text,
                                             static_cast<std::int64_t>(std::max(lowest(type), -0x1p53L)),
                                             static_cast<std::int64_t>(std::min(highest(type), 0x1p53L))));
  }
  const float value = parse_float(text);
  if (std::abs(value) > highest(type)) reject("{} does not fit {}", text, to_string(type));
  return value;
}

/// Returns the entry's usual spelling.
std::string add_entry(std::string_view text, DataType usual_type, QuantizationList& list) {
  const auto fields = split(text, ':');
  if (fields.size() < 2 || fields.size() > 4)
    reject("expected TENSOR:common[:VALUE[:TYPE]] or TENSOR:MASK[:TYPE[:GROUPS]], got '{}'", text);
  MaskedQuantization entry{.layout = {.tensor = parse_tensor(fields[0])}, .mask = parse_mask(fields[1])};
  for (const MaskedQuantization& other : list.entries) {
    if (other.layout.tensor == entry.layout.tensor) reject("{} is given twice", fields[0]);
  }
  const bool has_value = fields.size() > 2 && fields[2].find_first_of("-.0123456789") == 0;
  if (has_value && entry.mask != "common") reject("only the mask common takes a value, not {}", entry.mask);
  const std::size_t type_at = has_value ? 3 : 2;
  const DataType type = fields.size() > type_at ? parse_data_type(fields[type_at]) : usual_type;
  entry.layout.type = type;
  if (has_value) entry.value = parse_value(fields[2], type);
  if (fields.size() > type_at + 1) entry.layout.groups = parse_dims(fields[type_at + 1]);
  list.entries.push_back(entry);

  std::string usual = lower_case(fields[0]) + ':' + entry.mask;
  if (has_value) usual += fmt::format(":{}", fields[2]);
  if (type != usual_type || !entry.layout.groups.empty()) usual += fmt::format(":{}", to_string(type));
  if (!entry.layout.groups.empty()) usual += ':' + to_string(entry.layout.groups);
  return usual;
}

}  // namespace

QuantizationList parse_quantization(std::string_view text, DataType usual_type) {
  QuantizationList list;
  for (const std::string_view entry : split_chain(text)) {
    if (!list.text.empty()) list.text += '+';
    list.text += add_entry(entry, usual_type, list);
  }
  return list;
}

}  // namespace primjit::bench
