#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace primjit::bench {

/// What a verbose log says of one execution of a primitive. It points into the log's line.
struct Record {
  /// The fields from the engine to the problem, which are the same whenever the call is repeated.
  std::string_view text = {};
  /// Empty if the line is cut short or garbled.
  std::optional<double> seconds = {};
  /// Whether `shape` is a whole problem, and the other fields are empty.
  bool is_ours = false;
  std::string_view kind = {};
  std::string_view pass = {};
  std::string_view tensors = {};
  std::string_view attributes = {};
  std::string_view auxiliary = {};
  std::string_view shape = {};
};

/// Where the first marker, like "onednn_verbose,", starts; npos if there is none.
std::size_t find_marker(std::string_view line);

/// Removes all up to the end of the next record from a line, and returns that. A line may hold other output,
/// and the records of several processes.
std::optional<Record> take_record(std::string_view& line);

}  // namespace primjit::bench
