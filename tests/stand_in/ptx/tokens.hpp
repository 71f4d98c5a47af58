#pragma once

#include <cstddef>
#include <string_view>

namespace stand_in {

// Splits PTX into words, directives, strings and single marks, without comments.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : text_(text) { advance(); }

  // Empty at the end.
  std::string_view peek() const { return token_; }
  int line() const { return line_; }

  std::string_view next();
  bool accept(std::string_view token);
  void expect(std::string_view token);
  void skip_line();
  void skip_past(std::string_view token);
  [[noreturn]] void refuse(std::string_view why) const;

 private:
  void advance();
  void skip_blanks();

  std::string_view text_;
  std::string_view token_;
  std::size_t position_ = 0;
  int line_ = 1;
};

}  // namespace stand_in
