#pragma once

#include <fstream>
#include <string>
#include <string_view>

namespace primjit::bench {

/// Where results go. It opens at once, so that a bad path shows before a long run and not after.
class Output {
 public:
  /// An empty path means standard output. Creates the file's folder; throws InputError.
  explicit Output(const std::string& path = {});
  void write(std::string_view text);

 private:
  std::string path_;
  std::ofstream file_;
};

}  // namespace primjit::bench
