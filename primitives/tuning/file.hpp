#pragma once

#include <string>
#include <vector>

// The tuning file, whose format docs/tuning.md gives. Each function throws an Error that names the file and
// what is wrong with it.
namespace primjit::detail {

struct TuningEntry {
  std::string problem = {};
  std::string device = {};
  std::string isa = {};
  int threads = 0;  // 0 on a GPU.
  std::string impl = {};
  double seconds = 0;
  // Tells apart requests that have one text. If it is empty, all of them are meant.
  std::string tensors = {};
};

// A problem's text without the options that leave its implementations' speed as it is.
std::string identity_of(std::string problem);

std::vector<TuningEntry> read_tuning_file(const std::string& path);

// Replaces the entry of the same problem and machine, and keeps all else, also fields that this release does
// not know. A reader sees the file before or after. Without an entry it only creates the file, or checks it.
void merge_into_tuning_file(const std::string& path, const TuningEntry* entry);

}  // namespace primjit::detail
