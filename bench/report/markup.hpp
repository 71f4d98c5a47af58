#pragma once

#include <string>
#include <string_view>

namespace primjit::bench {

/// For the content of an HTML or SVG element, or an attribute's value in double quotes.
inline std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : text) {
    switch (c) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '"': result += "&quot;"; break;
      default: result += c;
    }
  }
  return result;
}

}  // namespace primjit::bench
