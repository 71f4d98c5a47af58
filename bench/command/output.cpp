#include "bench/command/output.hpp"

#include "bench/problem/text.hpp"

#include <cerrno>
#include <filesystem>
#include <iostream>
#include <system_error>

namespace primjit::bench {

Output::Output(const std::string& path) : path_(path) {
  if (path.empty()) return;
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  std::error_code error;
  if (!folder.empty()) std::filesystem::create_directories(folder, error);
  if (error)
    throw InputError("--output", fmt::format("cannot create {}: {}", folder.string(), error.message()));
  file_.open(path);
  if (!file_) {
    throw InputError("--output",
                     fmt::format("cannot write {}: {}", path, std::generic_category().message(errno)));
  }
}

void Output::write(std::string_view text) {
  std::ostream& stream = path_.empty() ? std::cout : file_;
  if (!(stream << text << std::flush)) {
    throw std::system_error(errno, std::generic_category(),
                            "cannot write " + (path_.empty() ? "the results" : path_));
  }
}

}  // namespace primjit::bench
