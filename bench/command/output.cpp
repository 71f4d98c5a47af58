#include "bench/command/output.hpp"

#include "bench/problem/text.hpp"

#include <cerrno>
#include <fstream>
#include <iostream>
#include <system_error>

namespace primjit::bench {

void create_folder(const std::filesystem::path& folder, std::string_view flag) {
  std::error_code error;
  if (!folder.empty()) std::filesystem::create_directories(folder, error);
  if (error) throw InputError(flag, fmt::format("cannot create {}: {}", folder.string(), error.message()));
}

Output::Output(const std::string& path, std::string_view flag) : path_(path) {
  if (path.empty()) return;
  create_folder(std::filesystem::path(path).parent_path(), flag);
  if (!std::ofstream(path, std::ios::app)) {
    throw InputError(flag, fmt::format("cannot write {}: {}", path, std::generic_category().message(errno)));
  }
}

void Output::write(std::string_view text) {
  std::ofstream file;
  if (!path_.empty()) file.open(path_);
  std::ostream& stream = path_.empty() ? std::cout : file;
  if (!(stream << text << std::flush)) {
    throw std::system_error(errno, std::generic_category(),
                            "cannot write " + (path_.empty() ? "the results" : path_));
  }
}

}  // namespace primjit::bench
