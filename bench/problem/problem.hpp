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
  std::string lacking = {};           ///< Without a request: the feature that the library does not have.
  std::optional<double> logged = {};  ///< The mean seconds of a call in the log that it comes from.
};

/// Calls that did not run.
struct Failure {
  std::string where = {};
  std::string text = {};  ///< The problem, or the part of a log's line that describes it.
  std::string reason = {};
  std::int64_t count = 0;
  double logged = 0;  ///< The seconds of all of them in a log.
};

/// Throws, naming what the library lacks, for a problem that has no request.
const Request& request_of(const Problem& problem);

/// The driver and the options: `text` up to the shape.
std::string_view heading_of(const Problem& problem);

/// The name and the shape, as tables and messages show them. The shape of a concat with many sources is cut
/// short.
std::string label_of(const Problem& problem);

}  // namespace primjit::bench
