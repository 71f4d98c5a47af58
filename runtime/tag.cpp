#include "runtime/tag.hpp"

#include "runtime/names.hpp"

#include <algorithm>
#include <array>
#include <charconv>

namespace primjit::detail {
namespace {

constexpr std::string_view plain_letters = "abcdefghijkl";
static_assert(plain_letters.size() == max_rank);
constexpr char remaining = 'x';

// The usual names of dimensions, in logical order. A tag may permute and block any of them.
constexpr auto usual_letters = std::to_array<std::string_view>(
    {"nc", "ncw", "nchw", "ncdhw", "oi", "oiw", "oihw", "oidhw", "goi", "goiw", "goihw", "goidhw", "tn",
     "tnc", "ldnc", "ldio", "ldgo", "ldigo"});

bool contains(const Dims& values, std::int64_t value) {
  return std::find(values.begin(), values.end(), value) != values.end();
}

class TagParser {
 public:
  TagParser(std::string_view text, const Dims& dims)
      : text_(text), dims_(dims), outer_(text.substr(0, text.find_first_of("0123456789"))) {}

  Tag parse() {
    if (outer_.size() > max_rank + 1)
      refuse(fmt::format("has {} letters, expected {}", outer_.size(), dims_.size()));
    const std::string lower = lower_case(outer_);
    const std::string present = without_absent_letters(lower);
    choose_letters(present);
    parse_order(present);
    parse_blocks(text_.substr(outer_.size()));
    check_capitals(lower);
    return tag_;
  }

 private:
  [[noreturn]] void refuse(std::string_view reason) const {
    invalid("tag \"{:.64}\" for dims {} {}", text_, to_string(dims_), reason);
  }

  // "abx" and "axb" suit every rank, even one without a b.
  std::string without_absent_letters(std::string lower) const {
    constexpr std::string_view general = "abx";
    if (text_.size() == general.size() && std::ranges::is_permutation(lower, general))
      std::erase_if(lower,
                    [&](char letter) { return letter != remaining && letter - 'a' >= std::ssize(dims_); });
    return lower;
  }

  void choose_letters(std::string named) {
    const std::size_t wildcards = std::erase(named, remaining);
    if (wildcards > 1) refuse("has x more than once, expected each letter once");
    const auto* usual =
        std::find_if(usual_letters.begin(), usual_letters.end(), [&](std::string_view letters) {
          return std::is_permutation(letters.begin(), letters.end(), named.begin(), named.end());
        });
    letters_ = usual != usual_letters.end() ? *usual : plain_letters.substr(0, dims_.size());
    if (named.size() > dims_.size() || (wildcards == 0 && named.size() < dims_.size())) {
      refuse(fmt::format("has {} letters, expected {}", named.size(), dims_.size()));
    }
  }

  std::int64_t dim_of(char letter) const {
    const std::size_t dim = letters_.find(letter);
    if (dim == std::string_view::npos) {
      refuse(fmt::format("has '{}', expected the letters of \"{}\" or of a usual name such as nchw or oihw",
                         letter, letters_));
    }
    return static_cast<std::int64_t>(dim);
  }

  void parse_order(std::string_view lower) {
    Dims named;
    for (const char letter : lower) {
      if (letter == remaining) continue;
      if (contains(named, dim_of(letter)))
        refuse(fmt::format("has '{}' twice, expected each letter once", letter));
      named.push_back(dim_of(letter));
    }
    for (const char letter : lower) {
      if (letter != remaining) {
        tag_.order.push_back(dim_of(letter));
        continue;
      }
      for (std::int64_t dim = 0; dim < std::ssize(dims_); ++dim) {
        if (!contains(named, dim)) tag_.order.push_back(dim);
      }
    }
  }

  void parse_blocks(std::string_view rest) {
    while (!rest.empty()) {
      std::int64_t size = 0;
      const char* first = rest.data();
      const char* end = first + rest.size();
      const auto [letter, error] = std::from_chars(first, end, size);
      if (error != std::errc() || size < 1 || letter == end) {
        refuse(fmt::format("ends in \"{:.64}\", expected a block: a positive size and a letter, as in 16b",
                           rest));
      }
      if (tag_.block_dims.size() == max_rank)
        refuse(fmt::format("has too many blocks, expected at most {}", max_rank));
      tag_.block_dims.push_back(dim_of(*letter));
      tag_.block_sizes.push_back(size);
      rest = {letter + 1, end};
    }
  }

  void check_capitals(std::string_view lower) const {
    const bool all_capitals = std::equal(lower.begin(), lower.end(), outer_.begin(), std::not_equal_to());
    if (all_capitals && tag_.block_dims.empty()) return;
    for (const std::int64_t dim : tag_.block_dims) {
      const std::size_t position = lower.find(letters_[dim]);
      if (position == std::string_view::npos || outer_[position] == lower[position]) {
        refuse(
            fmt::format("has a block of '{}', expected that letter as a capital before it", letters_[dim]));
      }
    }
    for (std::size_t i = 0; i < lower.size(); ++i) {
      if (outer_[i] != lower[i] && (lower[i] == remaining || !contains(tag_.block_dims, dim_of(lower[i])))) {
        refuse(fmt::format("has the capital '{}', expected a block for it, as in 16{}", outer_[i], lower[i]));
      }
    }
  }

  std::string_view text_;
  const Dims& dims_;
  std::string_view outer_;    // What comes before the blocks.
  std::string_view letters_;  // The letter of each dimension.
  Tag tag_;
};

}  // namespace

Tag parse_tag(std::string_view text, const Dims& dims) { return TagParser(text, dims).parse(); }

std::string format_tag(const Tag& tag) {
  std::string text;
  for (const std::int64_t dim : tag.order)
    text += static_cast<char>((contains(tag.block_dims, dim) ? 'A' : 'a') + dim);
  for (std::size_t b = 0; b < tag.block_dims.size(); ++b) {
    text += fmt::format("{}{}", tag.block_sizes[b], plain_letters[tag.block_dims[b]]);
  }
  return text;
}

}  // namespace primjit::detail
