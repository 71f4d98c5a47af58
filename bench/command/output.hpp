#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace primjit::bench {

/// With its parents. Throws InputError, which names the flag.
void create_folder(const std::filesystem::path& folder, std::string_view flag);

/// Where results go. A bad path shows at once, before a long run, but a file keeps what it held
/// until the results are there.
class Output {
 public:
  /// An empty path means standard output. Creates the file's folder; throws InputError.
  explicit Output(const std::string& path = {}, std::string_view flag = "--output");
  void write(std::string_view text);

 private:
  std::string path_;
};

}  // namespace primjit::bench
