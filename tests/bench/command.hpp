#pragma once

#include "tests/support/folder.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <nlohmann/json.hpp>

#include <cstdlib>

namespace primjit::bench {

class Command : public testing::Test {
 protected:
  /// Runs the real program through the shell, and returns its exit status.
  int run(const std::string& arguments, const std::string& environment = "",
          const std::string& program = PRIMJIT_COMMAND) {
    const std::string line =
        "cd '" + folder.path("") + "' && " + environment + " '" + program + "' >out 2>err " + arguments;
    const int status = std::system(line.c_str());
    out = folder.read("out");
    err = folder.read("err");
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  nlohmann::json rows() const { return nlohmann::json::parse(out); }

  Folder folder;
  std::string out;
  std::string err;
};

}  // namespace primjit::bench
