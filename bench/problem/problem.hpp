#pragma once

#include <primjit/attributes.hpp>
#include <primjit/operations.hpp>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace primjit::bench {

/// A problem in the library's terms.
struct Request {
  Operation operation = {};
  Attributes attributes = {};
  /// The output shares its memory with the first input: dst with src, or diff_src with diff_dst.
  bool in_place = false;
  /// The scales and zero points whose value the problem gives.
  std::map<Arg, double> constants = {};
  /// The products that are summed for one output, those with padding included. 0 where there are none.
  double products_per_output = 0;
  /// Two for each product.
  double flops = 0;
  /// How many bits the random weights of a product of bytes fill. Frameworks quantise to 7 for CPUs
  /// without VNNI.
  int weight_bits = 7;
};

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
