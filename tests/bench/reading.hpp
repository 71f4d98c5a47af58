#pragma once

#include "bench/problem/reader.hpp"
#include "bench/problem/text.hpp"
#include "tests/support/folder.hpp"

#include <gtest/gtest.h>

#include <sstream>

namespace primjit::bench {

using Lines = std::vector<std::string>;

inline std::vector<Problem> read(const std::string& line) {
  std::istringstream stream(line);
  Lines words;
  for (std::string word; stream >> word;) words.push_back(word);
  return read_problems(read_tokens(words));
}

inline Lines texts(const std::string& line) {
  Lines lines;
  for (const Problem& problem : read(line)) lines.push_back(problem.text);
  return lines;
}

inline Request request(const std::string& line) { return request_of(read(line).at(0)); }
template <class Kind> Kind operation(const std::string& line) {
  return std::get<Kind>(request(line).operation);
}

inline void expect_refused(const std::string& line, std::string_view part) {
  try {
    read(line);
    ADD_FAILURE() << "accepted: " << line;
  } catch (const InputError& error) {
    EXPECT_TRUE(contains(error.what(), part)) << line;
  }
}

}  // namespace primjit::bench
