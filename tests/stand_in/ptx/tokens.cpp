#include "ptx/tokens.hpp"

#include <algorithm>

#include "failure.hpp"

namespace stand_in {
namespace {

bool in_word(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '$' ||
         c == '%';
}

}  // namespace

void Tokens::skip_blanks() {
  while (position_ < text_.size()) {
    const std::string_view rest = text_.substr(position_);
    std::size_t length = 1;
    if (rest.starts_with("//")) {
      length = std::min(rest.find('\n'), rest.size());
    } else if (rest.starts_with("/*")) {
      length = std::min(rest.find("*/"), rest.size() - 2) + 2;
    } else if (rest[0] > ' ') {
      return;
    }
    line_ += std::count(rest.begin(), rest.begin() + length, '\n');
    position_ += length;
  }
}

void Tokens::advance() {
  skip_blanks();
  const std::string_view rest = text_.substr(position_);
  std::size_t length = std::min<std::size_t>(1, rest.size());
  if (rest.starts_with('"')) {
    length = std::min(rest.find('"', 1), rest.size() - 1) + 1;
  } else if (rest.starts_with('.')) {
    while (length < rest.size() && in_word(rest[length])) ++length;
  } else if (!rest.empty() && in_word(rest[0])) {
    while (length < rest.size()) {
      if (rest.substr(length, 2) == "::") {
        length += 2;
      } else if (in_word(rest[length]) || rest[length] == '.') {
        ++length;
      } else {
        break;
      }
    }
  }
  token_ = rest.substr(0, length);
  position_ += length;
}

std::string_view Tokens::next() {
  if (token_.empty()) refuse("the text ends early");
  const std::string_view token = token_;
  advance();
  return token;
}

bool Tokens::accept(std::string_view token) {
  if (token_ != token) return false;
  advance();
  return true;
}

void Tokens::expect(std::string_view token) {
  if (!accept(token)) refuse(fmt::format("expected '{}'", token));
}

void Tokens::skip_line() {
  for (const int line = line_; line_ == line && !token_.empty();) advance();
}

void Tokens::skip_past(std::string_view token) {
  while (next() != token) {
  }
}

void Tokens::refuse(std::string_view why) const {
  fail(Status::invalid_ptx, "PTX line {}: {} at '{}'", line_, why, token_);
}

}  // namespace stand_in
