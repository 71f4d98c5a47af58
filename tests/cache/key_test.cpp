#include "cache/key.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <set>
#include <string>
#include <vector>

namespace primjit::detail {
namespace {

struct Sample {
  bool flag = false;
  double number = 0;
  std::vector<int> first = {};
  std::vector<int> second = {};
  std::variant<int, unsigned> either = 0;
};

TEST(Key, TellsApartValuesThatDifferInAnyField) {
  const std::vector<Sample> samples{{},
                                    {.flag = true},
                                    {.number = -0.0},
                                    {.number = NAN},
                                    {.first = {0}},
                                    {.second = {0}},
                                    {.either = 0U},
                                    {.either = 1}};
  std::set<std::string> keys;
  for (const Sample& sample : samples) {
    keys.emplace(Key(sample).bytes());
    keys.emplace(Key(Sample(sample)).bytes());
  }
  EXPECT_EQ(keys.size(), samples.size());
}

}  // namespace
}  // namespace primjit::detail
