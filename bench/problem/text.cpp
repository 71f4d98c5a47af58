#include "bench/problem/text.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

namespace primjit::bench {
namespace {

template <class Number> bool parse_whole(std::string_view text, Number& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && end == text.data() + text.size();
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::vector<std::string_view> split_chain(std::string_view text) {
  const auto is_digit = [&](std::size_t i) {
    return i < text.size() && std::isdigit(static_cast<unsigned char>(text[i])) != 0;
  };
  std::vector<std::string_view> steps;
  std::size_t start = 0;
  for (std::size_t i = 0; i <= text.size(); ++i) {
    if (i < text.size() && (text[i] != '+' || is_digit(i + 1))) continue;
    steps.push_back(text.substr(start, i - start));
    start = i + 1;
  }
  return steps;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

bool is_among(std::string_view word, std::string_view words) {
  return std::ranges::count(split(words, ' '), word) > 0;
}

std::optional<std::size_t> find_choice(std::string_view word, std::string_view choices) {
  const auto names = split(choices, ' ');
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (std::ranges::count(split(names[i], '|'), lower_case(word), lower_case) > 0) return i;
  }
  return std::nullopt;
}

std::size_t parse_choice(std::string_view word, std::string_view choices) {
  if (const auto position = find_choice(word, choices)) return *position;
  reject("expected one of {}; got '{}'", choices, word);
}

std::string_view choice_name(std::size_t position, std::string_view choices) {
  return split(split(choices, ' ')[position], '|')[0];
}

std::int64_t parse_integer(std::string_view text, std::int64_t lowest, std::int64_t highest) {
  std::int64_t value = 0;
  if (!parse_whole(text, value) || value < lowest || value > highest) {
    reject("expected a whole number from {} to {}, got '{}'", lowest, highest, text);
  }
  return value;
}

float parse_float(std::string_view text) {
  float value = 0;
  if (!parse_whole(text, value) || std::isnan(value))
    reject("expected a number that fits f32, got '{}'", text);
  return value;
}

Dims parse_dims(std::string_view text) {
  Dims dims;
  for (const std::string_view part : split(text, 'x')) dims.push_back(parse_integer(part, 0, max_elements));
  return dims;
}

MemoryDesc tagged_desc(const Dims& dims, DataType type, std::string_view tag) {
  return {dims, type, dims.size() == 1 && is_among(tag, "abx axb") ? "a" : tag};
}

}  // namespace primjit::bench
