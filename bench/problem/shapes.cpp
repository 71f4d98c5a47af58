#include "bench/problem/shapes.hpp"

#include "bench/problem/text.hpp"

#include <algorithm>
#include <cctype>

namespace primjit::bench {
namespace {

constexpr std::string_view digits = "0123456789";

Window window_of(const KeyedShape& shape, char letter) {
  const auto key = [&](char prefix) { return std::string{prefix, letter}; };
  Window window{.input = shape.required(key('i')),
                .kernel = shape.required(key('k')),
                .stride = shape.value_or(key('s'), 1),
                .dilation = shape.value_or(key('d'), 0) + 1};
  if (window.kernel == 0) reject("{} must be at least 1", key('k'));
  if (window.stride == 0) reject("{} must be at least 1", key('s'));

  const std::int64_t reach = (window.kernel - 1) * window.dilation + 1;
  const std::int64_t padded = window.input + 2 * shape.value_or(key('p'), 0);
  if (!shape.has(key('o')) && padded < reach) {
    reject("the kernel spans {}, but {} with its padding is only {}", reach, key('i'), padded);
  }
  window.output = shape.value_or(key('o'), (padded - reach) / window.stride + 1);
  if (window.output > max_keyed_value) reject("{} would exceed {}", key('o'), max_keyed_value);

  const std::int64_t both_paddings = (window.output - 1) * window.stride + reach - window.input;
  window.padding = shape.value_or(key('p'), shape.has(key('o')) ? both_paddings / 2 : 0);
  if (window.padding > max_keyed_value) reject("{} would exceed {}", key('p'), max_keyed_value);
  window.padding_end = both_paddings - window.padding;
  return window;
}

}  // namespace

NamedShape parse_named_shape(std::string_view word) {
  // No key begins with n, and a shape ends in a digit or a separator.
  std::size_t start = word.find('n');
  while (start != std::string_view::npos && start > 0 && word[start - 1] != '_' &&
         digits.find(word[start - 1]) == std::string_view::npos) {
    start = word.find('n', start + 1);
  }
  NamedShape named{.shape = word.substr(0, start)};
  if (named.shape.ends_with('_')) named.shape.remove_suffix(1);
  if (start == std::string_view::npos) return named;

  std::string_view name = word.substr(start + 1);
  if (name.size() >= 2 && name.starts_with('"') && name.ends_with('"'))
    name = name.substr(1, name.size() - 2);
  if (std::ranges::any_of(name, [](unsigned char c) { return c == '"' || std::iscntrl(c) != 0; })) {
    reject(
        "expected a name like n\"layer*3\", with both quotes and no quote or control character between them");
  }
  const std::size_t star = name.find_last_not_of(digits);
  if (star != std::string_view::npos && name[star] == '*' && star + 1 < name.size()) {
    named.count = parse_integer(name.substr(star + 1), 1, max_keyed_value);
    name = name.substr(0, star);
  }
  named.name = name;
  return named;
}

KeyedShape::KeyedShape(std::string_view text, std::string_view keys) {
  for (std::string_view rest : split(text, '_')) {
    while (!rest.empty()) {
      const std::string_view key = rest.substr(0, rest.find_first_of("-0123456789"));
      if (!is_among(key, keys)) reject("expected a key ({}) at '{}'", keys, rest);
      rest.remove_prefix(key.size());
      const std::string_view number = rest.substr(0, rest.find_first_not_of("-0123456789"));
      rest.remove_prefix(number.size());
      const std::int64_t lowest = key.starts_with('p') ? -max_keyed_value : 0;
      if (!values_.emplace(key, parse_integer(number, lowest, max_keyed_value)).second) {
        reject("{} is given twice", key);
      }
    }
  }
}

std::int64_t KeyedShape::required(std::string_view key) const {
  if (!has(key)) reject("{} is missing", key);
  return value_or(key, 0);
}

std::int64_t KeyedShape::value_or(std::string_view key, std::int64_t fallback) const {
  const auto found = values_.find(key);
  return found == values_.end() ? fallback : found->second;
}

std::string KeyedShape::spatial_letters() const {
  const auto given = [&](char letter) {
    return std::ranges::any_of(values_, [&](const auto& entry) { return entry.first.ends_with(letter); });
  };
  if (given('d')) return given('h') || given('w') ? "dhw" : "ddd";
  if (given('h')) return given('w') ? "hw" : "hh";
  return given('w') ? "w" : "";
}

std::vector<Window> windows_of(const KeyedShape& shape) {
  std::vector<Window> windows;
  for (const char letter : shape.spatial_letters()) windows.push_back(window_of(shape, letter));
  if (windows.empty()) reject("the input size (id, ih or iw) and the kernel size (kd, kh or kw) are missing");
  return windows;
}

std::string spatial_text(char prefix, const Dims& values, bool first_only) {
  const std::string_view letters = std::string_view("dhw").substr(3 - values.size());
  std::string text;
  for (std::size_t i = 0; i < values.size() && (i == 0 || !first_only); ++i) {
    text += fmt::format("{}{}{}", prefix, letters[i], values[i]);
  }
  return text;
}

}  // namespace primjit::bench
