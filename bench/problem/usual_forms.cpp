#include "bench/problem/usual_forms.hpp"

#include "bench/problem/drivers.hpp"
#include "bench/problem/reader.hpp"
#include "bench/problem/text.hpp"

namespace primjit::bench {
namespace {

/// A sum counts its sources by the parts of these options, so their number stays.
std::string with_each_part(const Token& option, std::string_view value) {
  std::string text = fmt::format("{}={}", key_of(option), value);
  for (std::size_t parts = split(value_of(option), ':').size(); parts > 1; --parts)
    text += fmt::format(":{}", value);
  return text;
}

Problem usual_form(const Problem& problem, std::string_view tag) {
  const auto words = split(heading_of(problem), ' ');
  std::vector<Token> tokens = {{.text = std::string(words[0])}};
  for (const std::string_view key : {"--tag", "--stag", "--dtag"}) {
    if (find_driver(words[0])->takes(key)) tokens.push_back({.text = fmt::format("{}={}", key, tag)});
  }
  for (const std::string_view word : std::span(words).subspan(1)) {
    Token option{.text = std::string(word)};
    if (is_among(key_of(option),
                 "--reset --tag --wtag --dtag --stat_tag --strides --attr-scales --attr-zero-points "
                 "--attr-fpmath --cfg --scaling --mdt --qtag --ktag --vtag"))
      continue;
    if (is_among(key_of(option), "--dt --sdt --ddt --bia-dt --ss_dt"))
      option.text = with_each_part(option, "f32");
    if (key_of(option) == "--stag") option.text = with_each_part(option, tag);
    tokens.push_back(option);
  }
  tokens.push_back({.text = problem.shape});
  return read_problems(tokens).at(0);
}

}  // namespace

std::vector<Problem> usual_forms(const Problem& problem) {
  return {usual_form(problem, "abx"), usual_form(problem, "axb")};
}

}  // namespace primjit::bench
