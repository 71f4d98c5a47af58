#include <gtest/gtest.h>
#include <primjit/primjit.hpp>

#include <set>

#include "runtime/layout.hpp"
#include "tests/runtime/layout_model.hpp"
#include "tests/support/fixtures.hpp"

namespace primjit::test {
namespace {

using std::int64_t;

constexpr unsigned seeds = 400;

Point point_of(const Dims& dims) { return {dims.begin(), dims.end()}; }

// The offsets of the elements, in row-major order.
Point places(const MemoryDesc& desc) {
  Point result;
  for (const Point& index : all_points(point_of(desc.dims()))) result.push_back(desc.offset_of(index));
  return result;
}

Point places(const LayoutModel& model) {
  Point result;
  for (const auto& entry : model.place) result.push_back(entry.second);
  return result;
}

std::string trace(unsigned seed, const LayoutModel& model) {
  return "seed " + std::to_string(seed) + ": " + to_string(Dims(model.dims)) + " " + model.tag;
}

TEST(MemoryDesc, RandomTagsPlaceElementsAsTheyRead) {
  for (unsigned seed = 0; seed < seeds; ++seed) {
    RandomLayouts random(seed);
    const LayoutModel model = random.layout(random.dims());
    SCOPED_TRACE(trace(seed, model));
    const MemoryDesc desc = model.desc();
    ASSERT_EQ(places(desc), places(model));
    ASSERT_EQ(point_of(desc.padded_dims()), model.padded);
    ASSERT_EQ(desc.size_bytes(), 4U * model.size);
    ASSERT_EQ(desc.element_count(), std::ssize(model.place));
    ASSERT_EQ(detail::has_padding(desc), model.padded != model.dims);
    ASSERT_FALSE(detail::overlaps_itself(desc));
    const std::string text = to_string(desc);
    ASSERT_EQ(MemoryDesc(model.dims, f32, text.substr(text.rfind(' ') + 1)), desc) << text;
  }
}

TEST(MemoryDesc, IsEqualExactlyWhenElementsAndPaddingLieAlike) {
  int equal_under_other_tags = 0;
  for (unsigned seed = 0; seed < 5 * seeds; ++seed) {
    RandomLayouts random(seed);
    const LayoutModel a = random.layout(random.dims(3));
    const LayoutModel b = random.layout(a.dims);
    SCOPED_TRACE(trace(seed, a) + " and " + b.tag);
    // Padding may lie in the same places and yet be numbered differently; then either answer is safe.
    const bool alike = a.place == b.place && a.padded == b.padded;
    if (!alike || a.padded == a.dims) {
      ASSERT_EQ(a.desc() == b.desc(), alike);
    }
    if (a.desc() == b.desc()) {
      ASSERT_EQ(a.desc().hash(), b.desc().hash());
      ASSERT_EQ(a.size, b.size);
      equal_under_other_tags += a.tag != b.tag;
    }
  }
  EXPECT_GT(equal_under_other_tags, 100);
}

TEST(MemoryDesc, EveryFieldCountsForEqualityAndHash) {
  const MemoryDesc plain({4, 16}, f32);
  const std::vector<MemoryDesc> all{{},
                                    plain,
                                    {{4, 16}, s32},
                                    {{16, 4}, f32},
                                    {{4, 16, 1}, f32},
                                    {{4, 16}, f32, "any"},
                                    {{4, 16}, f32, "ba"},
                                    {{4, 16}, f32, "Ba8b"},
                                    {{4, 16}, f32, "aB32b"},
                                    MemoryDesc::strided({4, 16}, f32, {17, 1}),
                                    MemoryDesc({5, 16}, f32).submemory({4, 16}, {1, 0}),
                                    detail::dense_desc({4, 16}, f32, {0, 1}, {}, {}, Format::packed)};
  for (const MemoryDesc& a : all) {
    for (const MemoryDesc& b : all) {
      EXPECT_EQ(a == b, &a == &b) << to_string(a) << " and " << to_string(b);
      EXPECT_EQ(a.hash() == b.hash(), &a == &b) << to_string(a) << " and " << to_string(b);
    }
  }
  EXPECT_EQ(MemoryDesc::strided({1, 16}, f32, {999, 1}), MemoryDesc({1, 16}, f32));
  EXPECT_EQ(MemoryDesc({2, 16, 3, 3}, f32, "nChw16c"), MemoryDesc({2, 16, 3, 3}, f32, "nhwc"));
  EXPECT_EQ(MemoryDesc({0, 4, 3}, f32, "cba"), MemoryDesc({0, 4, 3}, f32));
  EXPECT_EQ(MemoryDesc({0, 4, 3}, f32, "cba").hash(), MemoryDesc({0, 4, 3}, f32).hash());
}

TEST(MemoryDesc, UsualNamesStandForPlainTags) {
  const std::map<std::string, std::string> plain_of{{"nc", "ab"},
                                                    {"cn", "ba"},
                                                    {"x", "a"},
                                                    {"ncw", "abc"},
                                                    {"nwc", "acb"},
                                                    {"cwn", "bca"},
                                                    {"nchw", "abcd"},
                                                    {"nhwc", "acdb"},
                                                    {"chwn", "bcda"},
                                                    {"NCHW", "abcd"},
                                                    {"NHWC", "acdb"},
                                                    {"ncdhw", "abcde"},
                                                    {"ndhwc", "acdeb"},
                                                    {"cdhwn", "bcdea"},
                                                    {"nChw8c", "aBcd8b"},
                                                    {"nCdhw16c", "aBcde16b"},
                                                    {"io", "ba"},
                                                    {"oihw", "abcd"},
                                                    {"hwio", "cdba"},
                                                    {"goihw", "abcde"},
                                                    {"hwigo", "decab"},
                                                    {"OIhw8i8o", "ABcd8b8a"},
                                                    {"gOIhw8i16o2i", "aBCde8c16b2c"},
                                                    {"tnc", "abc"},
                                                    {"ntc", "bac"},
                                                    {"ldigo", "abcde"},
                                                    {"ldgoi", "abdec"},
                                                    {"axb", "acdeb"},
                                                    {"abx", "ab"},
                                                    {"xba", "cdba"},
                                                    {"aBx16b", "aBc16b"},
                                                    {"nxc", "acdb"},
                                                    {"xio", "cba"}};
  for (const auto& [name, plain] : plain_of) {
    Dims dims;
    while (dims.size() < std::min(plain.size(), plain.find_first_of("0123456789")))
      dims.push_back(33 + std::ssize(dims));
    EXPECT_EQ(to_string(MemoryDesc(dims, f32, name)), "f32 " + to_string(dims) + " " + plain) << name;
  }
  EXPECT_EQ(MemoryDesc(Dims::filled(12, 2), f32, "lkjihgfedcba").layout().strides[11], 2048);
}

TEST(MemoryDesc, RefusesBadTags) {
  for (const char* tag : {"",
                          "abc",
                          "abcde",
                          "abcc",
                          "abce",
                          "nchc",
                          "ncw",
                          "xx",
                          "abcdex",
                          "aBcd",
                          "abcd16b",
                          "aBcd16",
                          "aBcd0b",
                          "aBcd16B",
                          "aBcd16e",
                          "aBcd16bb",
                          "aBcd8b-8b",
                          "aBCd8b",
                          "aXb",
                          "ax8b",
                          "16b",
                          "nchw ",
                          "Nchw",
                          "aBcd99999999999999999999b",
                          "aBcd1b1b1b1b1b1b1b1b1b1b1b1b1b",
                          "abcdefghijklmnopq"}) {
    EXPECT_TRUE(refuses([tag] { MemoryDesc({2, 3, 4, 5}, f32, tag); }, {"tag", tag, "2x3x4x5", "expected"}))
        << tag;
  }
}

TEST(MemoryDesc, RefusesBadNumbers) {
  constexpr int64_t big = int64_t{1} << 32;
  const auto with = [](const Layout& layout) {
    return [layout] { MemoryDesc::from_layout({5, 3}, f32, layout); };
  };
  constexpr Format strided = Format::strided;
  EXPECT_TRUE(refuses([] { MemoryDesc({2, -3}, f32, "any"); }, {"dims", "-3"}));
  EXPECT_TRUE(refuses([] { MemoryDesc({big, big}, f32); }, {"4294967296x4294967296", "2^56"}));
  EXPECT_TRUE(refuses([] { MemoryDesc({0, big, big}, f32); }, {"2^56"}));
  EXPECT_TRUE(refuses([] { MemoryDesc({max_elements + 1}, u8); }, {"2^56"}));
  EXPECT_TRUE(refuses([] { MemoryDesc({1, 1}, f32, "AB4294967296a4294967296b"); }, {"block_sizes", "2^56"}));
  EXPECT_TRUE(refuses([] { MemoryDesc({2}, undef); }, {"data type", "undef"}));
  EXPECT_TRUE(refuses([] { Dims::filled(13, 1); }, {"13", "12"}));
  EXPECT_TRUE(refuses([] { Dims::filled(12, 1).push_back(1); }, {"13", "12"}));
  EXPECT_TRUE(refuses([] { MemoryDesc::strided({big, 2}, f32, {big, 1}); }, {"strides", "2^56"}));
  EXPECT_TRUE(refuses([] { MemoryDesc::pitched({2, 2}, f32, 0); }, {"alignment", "0"}));
  EXPECT_TRUE(refuses([] { MemoryDesc({5, 3}, f32).offset_of({5, 0}); }, {"index", "5, 0", "5x3"}));
  EXPECT_TRUE(refuses(with({static_cast<Format>(9)}), {"format", "9"}));
  EXPECT_TRUE(refuses(with({}), {"format", "undef"}));
  EXPECT_TRUE(refuses(with({strided, {1}}), {"strides", "5x3"}));
  EXPECT_TRUE(refuses(with({strided, {3, -1}}), {"strides", "-1"}));
  EXPECT_TRUE(refuses(with({strided, {3, 1}, {}, {}, -1}), {"offset", "-1"}));
  EXPECT_TRUE(refuses(with({strided, {3, 1}, {}, {}, max_elements - 14}), {"offset", "2^56"}));
  EXPECT_TRUE(refuses(with({strided, {4, 4}, {2}, {4}}), {"block_dims", "2"}));
  EXPECT_TRUE(refuses(with({strided, {4, 4}, {1}, {0}}), {"block_sizes", "0"}));
  EXPECT_TRUE(refuses(with({strided, {4, 4}, {1}, {}}), {"block_sizes", "block_dims"}));
  EXPECT_TRUE(refuses(with({strided, {3, 4}, {1}, {4}}), {"strides", "overlap"}));
  EXPECT_EQ(MemoryDesc({max_elements}, f64).size_bytes(), std::size_t{1} << 59);
}

TEST(MemoryDesc, SizesCoverPitchesWindowsAndNothing) {
  const auto pitch = [](const MemoryDesc& desc) { return desc.layout().strides[desc.rank() - 2]; };
  EXPECT_EQ(pitch(MemoryDesc::pitched({3, 33}, f32, 64)), 48);
  EXPECT_EQ(pitch(MemoryDesc::pitched({3, 31}, f32, 64)), 31);
  EXPECT_EQ(pitch(MemoryDesc::pitched({3, 17}, f32, 64, 1)), 32);
  EXPECT_EQ(pitch(MemoryDesc::pitched({3, 1}, u4, 64, 0)), 128);
  EXPECT_EQ(pitch(MemoryDesc::pitched({3, 4}, f32, 6, 0)), 6);
  EXPECT_EQ(MemoryDesc::pitched({2, 3, 33}, f32, 64).size_bytes(), 2U * 3 * 48 * 4);
  EXPECT_EQ(MemoryDesc({8, 21}, f32).submemory({3, 5}, {2, 1}).size_bytes(), (4U * 21 + 6) * 4);
  EXPECT_EQ(MemoryDesc::strided({1, 3}, f32, {1000, 1}).size_bytes(), 12U);
  EXPECT_EQ(MemoryDesc::strided({7, 3}, f32, {0, 1}).size_bytes(), 12U);
  EXPECT_EQ(MemoryDesc({3, 3}, s4).size_bytes(), 5U);
  EXPECT_EQ(MemoryDesc({}, f64).size_bytes(), 8U);
  EXPECT_EQ(MemoryDesc({3, 0}, f32, "Ab8a").size_bytes(), 0U);
  EXPECT_EQ(MemoryDesc({3, 3}, f32, "any").size_bytes(), 0U);
  EXPECT_EQ(MemoryDesc().size_bytes(), 0U);
  EXPECT_EQ(MemoryDesc().element_count(), 0);
}

TEST(MemoryDesc, Prints) {
  EXPECT_EQ(to_string(MemoryDesc()), "none");
  EXPECT_EQ(to_string(MemoryDesc({}, f32)), "f32 scalar");
  EXPECT_EQ(to_string(MemoryDesc({2, 3}, u8, "any")), "u8 2x3 any");
  EXPECT_EQ(to_string(MemoryDesc({1, 64, 56, 56}, f32, "nhwc")), "f32 1x64x56x56 acdb");
  EXPECT_EQ(to_string(MemoryDesc({8, 21}, f32).submemory({3, 5}, {2, 1})),
            "f32 3x5 ab strides 21x1 offset 43");
}

TEST(MemoryDesc, RandomStridesThatShareAnElementCountAsOverlapping) {
  int apart = 0;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    RandomLayouts random(seed);
    const Point dims = random.dims(3);
    Point strides;
    while (strides.size() < dims.size()) strides.push_back(random.between(0, 9));
    const MemoryDesc desc = MemoryDesc::strided(dims, u8, strides);
    const Point offsets = places(desc);
    ASSERT_LT(offsets.back(), static_cast<int64_t>(desc.size_bytes())) << "seed " << seed;
    if (detail::overlaps_itself(desc)) continue;
    ASSERT_EQ(std::set(offsets.begin(), offsets.end()).size(), offsets.size()) << "seed " << seed;
    ++apart;
  }
  EXPECT_GT(apart, 100);
}

TEST(MemoryDesc, RandomWindowsSeeTheirParentsElementsOrCutABlock) {
  for (unsigned seed = 0; seed < seeds; ++seed) {
    RandomLayouts random(seed);
    const LayoutModel model = random.layout(random.dims());
    SCOPED_TRACE(trace(seed, model));
    const MemoryDesc parent = model.desc();
    const auto [dims, offsets] = random.window(model.dims);
    bool cuts = false;
    for (std::size_t dim = 0; dim < dims.size(); ++dim) {
      const int64_t block = detail::block_of(parent.layout(), dim);
      const int64_t end = offsets[dim] + dims[dim];
      cuts = cuts || offsets[dim] % block != 0 || (end % block != 0 && end < model.dims[dim]);
    }
    if (cuts) {
      ASSERT_TRUE(refuses([&] { parent.submemory(dims, offsets); }, {"submemory", "block"}));
      continue;
    }
    const MemoryDesc window = parent.submemory(dims, offsets);
    ASSERT_LE(window.size_bytes(), parent.size_bytes());
    for (const Point& index : all_points(dims)) {
      Point outer = index;
      std::ranges::transform(index, offsets, outer.begin(), std::plus());
      ASSERT_EQ(window.offset_of(index), model.place.at(outer));
      ASSERT_LT(4U * window.offset_of(index), window.size_bytes());
    }
  }
}

TEST(MemoryDesc, RandomPermutationsRenameTheDimensions) {
  for (unsigned seed = 0; seed < seeds; ++seed) {
    RandomLayouts random(seed);
    const LayoutModel model = random.layout(random.dims());
    SCOPED_TRACE(trace(seed, model));
    const Point order = random.order(model.dims.size());
    const MemoryDesc permuted = model.desc().permute_axes(order);
    ASSERT_EQ(permuted.size_bytes(), 4U * model.size);
    for (const auto& [index, place] : model.place) {
      Point renamed;
      for (const int64_t dim : order) renamed.push_back(index[dim]);
      ASSERT_EQ(permuted.offset_of(renamed), place);
    }
  }
}

// Merges neighbours, splits dimensions and inserts ones.
Point regroup(RandomLayouts& random, const Point& dims) {
  Point result;
  for (int64_t size : dims) {
    if (!result.empty() && random.between(0, 2) == 0) {
      size *= result.back();
      result.pop_back();
    }
    const int64_t factor = random.between(1, 6);
    if (size % factor == 0) result.push_back(std::exchange(size, factor) / factor);
    result.push_back(size);
  }
  return result;
}

// Whether plain strides can give these offsets.
bool is_strided(const Point& dims, const Point& offsets) {
  Point strides(dims.size());
  int64_t step = 1;
  for (std::size_t dim = dims.size(); dim-- > 0; step *= dims[dim])
    strides[dim] = dims[dim] > 1 ? offsets[step] : 0;
  return places(MemoryDesc::strided(dims, f32, strides)) == offsets;
}

TEST(MemoryDesc, RandomReshapesKeepEveryElementAndRefuseOnlyWhatStridesCannotSay) {
  int blocked_successes = 0;
  for (unsigned seed = 0; seed < 3 * seeds; ++seed) {
    RandomLayouts random(seed);
    const LayoutModel model = random.layout(random.dims());
    const Point dims = regroup(random, model.dims);
    SCOPED_TRACE(trace(seed, model) + " to " + to_string(Dims(dims)));
    ASSERT_EQ(model.desc().reshape(model.dims), model.desc());
    MemoryDesc reshaped;
    if (refuses([&] { reshaped = model.desc().reshape(dims); }, {"reshape", "reorder"})) {
      ASSERT_FALSE(model.padded == model.dims && is_strided(dims, places(model)));
      continue;
    }
    ASSERT_EQ(places(reshaped), places(model));
    ASSERT_EQ(reshaped.size_bytes(), 4U * model.size);
    blocked_successes += !reshaped.layout().block_dims.empty();
  }
  EXPECT_GT(blocked_successes, 100);
}

TEST(MemoryDesc, ViewsOfSpecialTensors) {
  const MemoryDesc plain({4, 6}, f32);
  const MemoryDesc any({4, 6}, f32, "any");
  const MemoryDesc packed = detail::dense_desc({4, 6}, f32, {1, 0}, {1}, {4}, Format::packed);
  EXPECT_EQ(MemoryDesc({2, 5, 3, 4}, f32, "nChw8c").reshape({2, 5, 12}),
            MemoryDesc({2, 5, 12}, f32, "nCw8c"));
  EXPECT_EQ(MemoryDesc({1, 1, 1, 1}, f32, "nChw8c").reshape({1, 1}), MemoryDesc({1, 1}, f32, "aB8b"));
  EXPECT_EQ(plain.submemory({2, 6}, {1, 0}).reshape({12}).offset_of({11}), 17);
  EXPECT_EQ(MemoryDesc({0, 6}, f32).reshape({5, 0}), MemoryDesc({5, 0}, f32));
  EXPECT_EQ(MemoryDesc({1, 1}, f32).reshape({}), MemoryDesc({}, f32));
  EXPECT_EQ(any.reshape({24}), MemoryDesc({24}, f32, "any"));
  EXPECT_EQ(any.permute_axes({1, 0}), MemoryDesc({6, 4}, f32, "any"));
  EXPECT_EQ(plain.submemory({0, 6}, {4, 0}).size_bytes(), 0U);
  EXPECT_EQ(packed.size_bytes(), 4U * 8 * 4);
  EXPECT_EQ(MemoryDesc::from_layout(packed.dims(), f32, packed.layout()), packed);

  EXPECT_TRUE(refuses([&] { plain.reshape({5, 5}); }, {"5x5", "25", "24"}));
  EXPECT_TRUE(refuses([&] { plain.permute_axes({1, 1}); }, {"order", "1, 1"}));
  EXPECT_TRUE(refuses([&] { plain.submemory({2, 6}, {3, 0}); }, {"2x6", "3, 0", "dimension 0"}));
  EXPECT_TRUE(refuses([&] { plain.submemory({2, 6}, {0, -1}); }, {"-1", "dimension 1"}));
  EXPECT_TRUE(refuses([&] { plain.submemory({2}, {0, 0}); }, {"expected 2"}));
  EXPECT_TRUE(refuses([&] { any.submemory({4, 6}, {0, 0}); }, {"any"}));
  EXPECT_TRUE(refuses([&] { packed.submemory({4, 6}, {0, 0}); }, {"packed"}));
  EXPECT_TRUE(refuses([&] { packed.reshape({4, 6}); }, {"packed"}));
  EXPECT_TRUE(refuses([&] { packed.permute_axes({0, 1}); }, {"packed"}));
  EXPECT_TRUE(refuses([&] { packed.offset_of({0, 0}); }, {"packed"}));
}

}  // namespace
}  // namespace primjit::test
