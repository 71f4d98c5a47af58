#pragma once

#include <string>
#include <string_view>

namespace primjit::bench {

/// Where results go. A bad path shows at once, before a long run, but a file keeps what it held
/// until the results are there.
class Output {
 public:
  /// An empty path means standard output. Creates the file's folder; throws InputError.
  explicit Output(const std::string& path = {});
  void write(std::string_view text);

 private:
  std::string path_;
};

}  // namespace primjit::bench
