#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "primitives/tuning/file.hpp"

namespace primjit::detail {

struct Choices;

// What a tuning file has to say about one request.
struct Verdict {
  std::string path = {};
  std::string impl = {};  // The one that goes first; empty for none.
  std::vector<std::string> notes = {};

  // Gives up `impl`.
  void pass_over(std::string_view reason);
};

// The entry of a request on the machine that it is described for, without its winner.
TuningEntry entry_for(const Choices& choices);

// The entries of a file, as they were when it was read.
class Tuning {
 public:
  explicit Tuning(std::string path);

  const std::string& path() const { return path_; }
  // Not 0, and different for each reading.
  std::uint64_t serial() const { return serial_; }
  Verdict verdict(const Choices& choices) const;

 private:
  std::string path_;
  std::uint64_t serial_;
  std::unordered_map<std::string, std::vector<TuningEntry>> entries_;  // By identity_of their problem.
};

// Null without a file. The first call reads PRIMJIT_TUNING_FILE, and throws as long as that fails.
std::shared_ptr<const Tuning> tuning_in_force();

// Reads the file in force again, if `path` names it.
void follow_change(const std::string& path);

}  // namespace primjit::detail
