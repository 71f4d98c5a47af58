#pragma once

#include "measure/request.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace primjit::bench {

using namespace measure;

struct Problem {
  std::string text = {};   ///< One line that reads back as this problem, whatever stands before it.
  std::string shape = {};  ///< The last word of `text`, without the name.
  std::string name = {};   ///< Without its *N. May be empty.
  std::int64_t count = 1;  ///< How often the layer occurs.
  std::string where = {};  ///< "file:line", or "command line".
  std::optional<Request> request = {};
  std::string lacking = {};  ///< Without a request: the feature that the library does not have.
};

/// Throws, naming what the library lacks, for a problem that has no request.
const Request& request_of(const Problem& problem);

/// The driver and the options: `text` up to the shape.
std::string_view heading_of(const Problem& problem);

/// The name and the shape, as tables and messages show them.
std::string label_of(const Problem& problem);

}  // namespace primjit::bench
