#pragma once

#include <primjit/attributes.hpp>
#include <primjit/operations.hpp>

#include <map>

/// Data and clocks for timing a primitive. `tune` and the benchmarks share them, so they use only the public
/// headers.
namespace primjit::measure {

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

}  // namespace primjit::measure
