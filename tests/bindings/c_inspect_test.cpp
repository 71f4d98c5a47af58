#include "tests/bindings/c_support.hpp"
#include "tests/support/folder.hpp"

namespace primjit::test {
namespace {

class CInspection : public CTest {
 protected:
  static std::string name_of(const_primjit_primitive_desc_t desc) {
    return query<const char*>(desc, primjit_query_impl_info_str);
  }

  const primjit_reorder_desc_t operation{
      .kind = primjit_reorder, .src = tensor({3, 50}), .dst = tensor({3, 50}, "ba")};
  primjit_primitive_desc_t desc = describe(&operation);
};

TEST_F(CInspection, SelectsByNameAndExplains) {
  const std::string first = name_of(desc);
  EXPECT_TRUE(ok(primjit_primitive_desc_select_impl(desc, "ref")));
  EXPECT_TRUE(fails(primjit_primitive_desc_select_impl(desc, "fastest"), first));
  EXPECT_TRUE(fails(primjit_primitive_desc_select_impl(desc, nullptr), "name"));
  EXPECT_EQ(name_of(desc), "ref:interpreter");

  std::size_t length = 0;
  ASSERT_TRUE(ok(primjit_primitive_desc_explain(desc, nullptr, 0, &length)));
  std::string explained(length, ' ');
  ASSERT_TRUE(ok(primjit_primitive_desc_explain(desc, explained.data(), length + 1, nullptr)));
  EXPECT_TRUE(contains(explained, first));
  EXPECT_TRUE(contains(explained, "* ref:interpreter"));
}

TEST_F(CInspection, TunesIntoAFileAndLoadsIt) {
  const Folder folder;
  const std::string path = folder.path("tuning.json");
  EXPECT_TRUE(fails(primjit_set_tuning_file(path.c_str()), path, primjit_runtime_error));
  double seconds = 0;
  ASSERT_TRUE(ok(primjit_primitive_desc_tune(desc, c_stream, path.c_str(), &seconds)));
  EXPECT_GT(seconds, 0);
  EXPECT_TRUE(contains(folder.read("tuning.json"), name_of(desc)));

  ASSERT_TRUE(ok(primjit_set_tuning_file(path.c_str())));
  std::array<char, 500> buffer{};
  ASSERT_TRUE(ok(primjit_get_tuning_file(buffer.data(), buffer.size(), nullptr)));
  EXPECT_EQ(buffer.data(), path);
  EXPECT_EQ(name_of(describe(&operation)), name_of(desc));
}

TEST_F(CInspection, GivesVerboseLinesToACallback) {
  std::string log;
  const auto take = [](const char* line, void* context) { *static_cast<std::string*>(context) += line; };
  ASSERT_TRUE(ok(primjit_set_verbose_callback(take, &log)));
  ASSERT_TRUE(ok(primjit_set_verbose(1)));
  primitive(&operation);
  EXPECT_TRUE(log.starts_with("primjit_verbose,v1,create:")) << log;

  int on = 0;
  EXPECT_TRUE(ok(primjit_get_verbose(&on)));
  EXPECT_EQ(on, 1);
  EXPECT_TRUE(ok(primjit_get_perf_map(&on)));
  EXPECT_EQ(on, 0);
  EXPECT_TRUE(ok(primjit_set_perf_map(1)));
  EXPECT_TRUE(perf_map());
}

}  // namespace
}  // namespace primjit::test
