#include "bench/problem/shapes.hpp"

#include "bench/problem/text.hpp"

#include <algorithm>
#include <cctype>
#include <iterator>
#include <numeric>

namespace primjit::bench {
namespace {

constexpr std::string_view digits = "0123456789";

void add_window(const KeyedShape& shape, char letter, bool transposed, Windows& windows) {
  const auto key = [&](char prefix) { return std::string{prefix, letter}; };
  const std::int64_t input = shape.required(key('i'));
  const std::int64_t kernel = shape.required(key('k'));
  const std::int64_t stride = shape.value_or(key('s'), 1);
  const std::int64_t dilation = shape.value_or(key('d'), 0) + 1;
  if (kernel == 0) reject("{} must be at least 1", key('k'));
  if (stride == 0) reject("{} must be at least 1", key('s'));
  const std::int64_t reach = (kernel - 1) * dilation + 1;
  const auto span_of = [&](std::int64_t positions) { return (positions - 1) * stride + reach; };

  std::int64_t padding = shape.value_or(key('p'), 0);
  std::int64_t output = shape.value_or(key('o'), 0);
  if (!shape.has(key('o'))) {
    const std::int64_t padded = input + 2 * padding;
    if (!transposed && padded < reach)
      reject("the kernel spans {}, but {} with its padding is only {}", reach, key('i'), padded);
    output = transposed ? span_of(input) - 2 * padding : (padded - reach) / stride + 1;
    if (output < 0 || output > max_keyed_value)
      reject("{} would be {}; expected 0 to {}", key('o'), output, max_keyed_value);
  }
  const std::int64_t both_paddings = transposed ? span_of(input) - output : span_of(output) - input;
  if (shape.has(key('o')) && !shape.has(key('p'))) padding = both_paddings / 2;
  if (padding > max_keyed_value) reject("{} would exceed {}", key('p'), max_keyed_value);

  windows.input.push_back(input);
  windows.output.push_back(output);
  windows.kernel.push_back(kernel);
  windows.strides.push_back(stride);
  windows.dilation.push_back(dilation);
  windows.padding.push_back(padding);
  windows.padding_end.push_back(both_paddings - padding);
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

KeyedShape::KeyedShape(std::string_view text, std::string_view keys, std::string_view float_keys) {
  for (std::string_view rest : split(text, '_')) {
    while (!rest.empty()) {
      const std::string_view key = rest.substr(0, rest.find_first_of("-.0123456789"));
      const bool is_float = !key.empty() && is_among(key, float_keys);
      if (!is_float && !is_among(key, keys))
        reject("expected a key ({}{}{}) at '{}'", keys, float_keys.empty() ? "" : " ", float_keys, rest);
      rest.remove_prefix(key.size());
      const std::string_view number =
          rest.substr(0, rest.find_first_not_of(is_float ? "+-.0123456789Ee" : "-.0123456789"));
      rest.remove_prefix(number.size());
      const std::int64_t lowest = key.starts_with('p') ? -max_keyed_value : 0;
      const double value = is_float ? double{parse_float(number)}
                                    : static_cast<double>(parse_integer(number, lowest, max_keyed_value));
      if (!values_.emplace(key, value).second) reject("{} is given twice", key);
    }
  }
}

std::int64_t KeyedShape::required(std::string_view key) const {
  if (!has(key)) reject("{} is missing", key);
  return value_or(key, 0);
}

std::int64_t KeyedShape::value_or(std::string_view key, std::int64_t fallback) const {
  const auto found = values_.find(key);
  return found == values_.end() ? fallback : static_cast<std::int64_t>(found->second);
}

float KeyedShape::float_or(std::string_view key, float fallback) const {
  const auto found = values_.find(key);
  return found == values_.end() ? fallback : static_cast<float>(found->second);
}

std::string KeyedShape::spatial_letters() const {
  const auto given = [&](char letter) {
    return std::ranges::any_of(values_, [&](const auto& entry) { return entry.first.ends_with(letter); });
  };
  if (given('d')) return given('h') || given('w') ? "dhw" : "ddd";
  if (given('h')) return given('w') ? "hw" : "hh";
  return given('w') ? "w" : "";
}

Dims KeyedShape::spatial(char prefix) const {
  Dims values;
  for (const char letter : spatial_letters()) values.push_back(required(std::string{prefix, letter}));
  return values;
}

Dims KeyedShape::image(std::int64_t given_batch) const {
  return joined({batch(given_batch), required("ic")}, spatial('i'));
}

Windows windows_of(const KeyedShape& shape, bool transposed) {
  Windows windows;
  for (const char letter : shape.spatial_letters()) add_window(shape, letter, transposed, windows);
  if (windows.input.empty())
    reject("the input size (id, ih or iw) and the kernel size (kd, kh or kw) are missing");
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

std::string image_text(const Dims& dims) {
  const Dims spatial(std::span(dims.begin() + 2, dims.end()));
  return fmt::format("mb{}ic{}{}", dims[0], dims[1], spatial_text('i', spatial, is_uniform(spatial)));
}

std::string windows_text(const Windows& windows, std::string_view middle) {
  const bool alike = std::ranges::all_of(std::array{windows.input, windows.output, windows.kernel,
                                                    windows.strides, windows.dilation, windows.padding},
                                         is_uniform);
  const Dims ones = Dims::filled(windows.input.size(), 1);
  Dims gaps = windows.dilation;
  for (std::int64_t& gap : gaps) --gap;
  return fmt::format("{}{}{}{}{}{}{}", spatial_text('i', windows.input, alike), middle,
                     spatial_text('o', windows.output, alike), spatial_text('k', windows.kernel, alike),
                     windows.strides == ones ? "" : spatial_text('s', windows.strides, alike),
                     spatial_text('p', windows.padding, alike),
                     windows.dilation == ones ? "" : spatial_text('d', gaps, alike));
}

std::vector<Dims> parse_dims_list(std::string_view text, std::size_t fewest, std::size_t most,
                                  std::string_view expected) {
  std::vector<Dims> parts;
  const auto texts = split(text, ':');
  if (texts.size() < fewest || texts.size() > most) reject("expected {}", expected);
  std::ranges::transform(texts, std::back_inserter(parts), parse_dims);
  return parts;
}

std::string dims_list_text(const std::vector<Dims>& parts) {
  std::string text;
  for (const Dims& part : parts) text.append(text.empty() ? "" : ":").append(to_string(part));
  return text;
}

std::vector<Dims> of_one_rank(std::vector<Dims> parts) {
  for (Dims& part : parts) {
    if (part.size() > parts[0].size())
      reject("{} has more dimensions than {}", to_string(part), to_string(parts[0]));
    part = joined(part, Dims::filled(parts[0].size() - part.size(), 1));
  }
  return parts;
}

void require_ones_or_equal(const Dims& smaller, const Dims& larger) {
  if (!std::ranges::equal(smaller, larger, [](std::int64_t a, std::int64_t b) { return a == 1 || a == b; }))
    reject("each size in {} must be 1 or that in {}", to_string(smaller), to_string(larger));
}

std::int64_t broadcast(std::int64_t a, std::int64_t b) {
  if (a != b && a != 1 && b != 1) reject("sizes of {} and {} do not broadcast", a, b);
  return a == 1 ? b : a;
}

Dims joined(Dims front, const Dims& back) {
  for (const std::int64_t value : back) front.push_back(value);
  return front;
}

Dims with_last_two(Dims dims, std::int64_t rows, std::int64_t columns) {
  dims[dims.size() - 2] = rows;
  dims[dims.size() - 1] = columns;
  return dims;
}

MemoryDesc turned(const MemoryDesc& desc) {
  const std::size_t last = desc.rank() - 1;
  if (desc.format() == Format::any)
    return {with_last_two(desc.dims(), desc.dims()[last], desc.dims()[last - 1]), desc.type(), "any"};
  Dims order = desc.dims();
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[last - 1], order[last]);
  return desc.permute_axes(order);
}

double product_of(const Dims& dims) {
  double product = 1;
  for (const std::int64_t value : dims) product *= static_cast<double>(value);
  return product;
}

bool is_uniform(const Dims& values) { return std::ranges::count(values, values[0]) == std::ssize(values); }

}  // namespace primjit::bench
