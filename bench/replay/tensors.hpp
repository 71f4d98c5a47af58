#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace primjit::bench {

/// A memory descriptor in oneDNN's log.
struct LoggedTensor {
  std::string name = {};
  std::string type = {};
  std::string tag = {};      ///< Empty for a layout that only oneDNN knows.
  std::string strides = {};  ///< Empty if it is dense or blocked.
  bool is_any = false;       ///< The caller left the layout to oneDNN.
  std::string mask = {};     ///< Of a matmul's bias.
};

/// Reads each in whichever version's form it has, and leaves out those that are absent. Throws Error.
std::vector<LoggedTensor> parse_logged_tensors(std::string_view field);

}  // namespace primjit::bench
