// Each kernel is correct, and each twin lacks one thing.
#include "tests/fixture.hpp"

namespace stand_in::test {
namespace {

const std::string barrier = "bar.sync 0;";

std::string wait_for(const std::string& address, int parity) {
  return "{ again: mbarrier.try_wait.parity.shared.b64 %p3, [" + address + "], " + std::to_string(parity) +
         "; @!%p3 bra again; }";
}

TEST_F(StandIn, FindsRacesBetweenWarps) {
  const std::string kernel = R"(
    st.shared.u32 [%s], %t; bar.sync 0;
    xor.b32 %r0, %s, 128; ld.shared.u32 %r1, [%r0]; bar.sync 1;
    st.shared.u32 [%s], %r1;)";
  EXPECT_TRUE(passes(kernel));
  EXPECT_TRUE(reports("race", with(kernel, barrier, "")));
  EXPECT_TRUE(reports("race", with(kernel, "bar.sync 1;", "")));
  EXPECT_TRUE(reports("race", with(kernel, barrier, "bar.warp.sync -1;")));
}

TEST_F(StandIn, FindsRacesWithinAWarp) {
  const std::string kernel =
      "st.shared.u32 [%s], %t; bar.warp.sync -1; xor.b32 %r0, %s, 4; ld.shared.u8 %r1, [%r0];";
  EXPECT_TRUE(passes(kernel));
  EXPECT_TRUE(reports("after the write by thread 1", with(kernel, "bar.warp.sync -1;", "")));
  EXPECT_TRUE(reports("after the read by thread 1", kernel + "st.shared.u32 [%s], 9;"));
}

TEST_F(StandIn, AllowsNeighbouringBytesEqualValuesAndAtomics) {
  EXPECT_TRUE(
      passes("mov.u32 %r0, tile; add.u32 %r0, %r0, %t; st.shared.u8 [%r0], %t; ld.shared.u8 %r1, [%r0];"));
  EXPECT_TRUE(passes("st.shared.u32 [tile], 1;"));
  EXPECT_TRUE(passes("red.shared.add.u32 [tile], %t;"));
  EXPECT_TRUE(reports("race", "st.shared.u32 [tile], %t;"));
}

TEST_F(StandIn, FindsDeadlocksAtBarriers) {
  const std::string kernel = "setp.lt.u32 %p0, %t, 32; @%p0 bar.arrive 1, 64; @!%p0 bar.sync 1, 64;";
  EXPECT_TRUE(passes(kernel));
  EXPECT_TRUE(reports("deadlock", with(kernel, "arrive 1", "arrive 2")));
  EXPECT_TRUE(passes("setp.gt.u32 %p0, %t, 9; @%p0 ret; bar.sync 0;"));
  EXPECT_TRUE(reports("deadlock", "@%first bar.sync 0; bar.warp.sync -1;"));
}

TEST_F(StandIn, FindsCpAsyncDataThatWasNotWaitedFor) {
  const std::string kernel = R"(
    cp.async.ca.shared.global [%s], [%own+1024], 4, 1; cp.async.commit_group;
    cp.async.ca.shared.global [%s+256], [%own], 4; cp.async.commit_group;
    cp.async.wait_group 1; bar.sync 0;
    xor.b32 %r0, %s, 4; ld.shared.u32 %r1, [%r0]; st.global.u32 [%own], %r1;)";
  ASSERT_TRUE(passes(kernel));
  EXPECT_EQ(read(2), (Words{1, 0}));
  EXPECT_TRUE(reports("not waited for", with(kernel, "wait_group 1", "wait_group 2")));
  EXPECT_TRUE(reports("not waited for", with(kernel, "[%r0]", "[%r0+256]")));
  EXPECT_TRUE(reports("race", with(kernel, barrier, "")));
}

TEST_F(StandIn, LandsCpAsyncThroughAnMbarrier) {
  const std::string kernel = R"(
    @%first mbarrier.init.shared.b64 [barrier], 64; bar.sync 0;
    cp.async.ca.shared.global [%s], [%own], 4;
    cp.async.mbarrier.arrive.noinc.shared.b64 [barrier];)" +
                             wait_for("barrier", 0) +
                             "xor.b32 %r0, %s, 128; ld.shared.u32 %r1, [%r0]; st.global.u32 [%own], %r1;";
  ASSERT_TRUE(passes(kernel));
  EXPECT_EQ(read(2), (Words{32, 33}));
  EXPECT_TRUE(reports("deadlock", with(kernel, ".noinc", "")));
  EXPECT_TRUE(reports("race", with(kernel, barrier, "")));
  EXPECT_TRUE(reports("not waited for", with(kernel, "@!%p3 bra again;", "")));
}

TEST_F(StandIn, CopiesSwizzledTilesAndCountsTheirBytes) {
  const std::uint64_t dims[] = {32, 32}, stride = 128;
  const std::uint32_t box[] = {32, 8}, steps[] = {1, 1};
  ASSERT_EQ(call("cuTensorMapEncodeTiled", map, 2, 2, data, dims, &stride, box, steps, 0, 3, 0, 0), 0);
  const std::string kernel = R"(
    @%first mbarrier.init.shared.b64 [barrier], 1; bar.sync 0;
    @%first mbarrier.arrive.expect_tx.shared.b64 _, [barrier], 1024;
    @%first cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes
        [tile], [%map, {-4, -1}], [barrier];)" +
                             wait_for("barrier", 0) +
                             "ld.shared.u32 %r0, [%s+256]; st.global.u32 [%own], %r0;";
  ASSERT_TRUE(passes(kernel, 32));
  // The third row holds the tensor's second, shifted by a chunk of zeros, with chunks i and i ^ 2 swapped.
  EXPECT_EQ(read(16), (Words{36, 37, 38, 39, 40, 41, 42, 43, 0, 0, 0, 0, 32, 33, 34, 35}));
  EXPECT_TRUE(reports("lacks 0 of 1 arrivals and 1024 bytes", with(kernel, "1024", "2048")));
  EXPECT_TRUE(reports("race", with(kernel, wait_for("barrier", 0), wait_for("barrier", 1))));
  EXPECT_TRUE(reports("misaligned", with(kernel, "[tile]", "[tile+64]")));
  EXPECT_TRUE(reports("misaligned", with(kernel, "{-4", "{-3")));
  EXPECT_TRUE(reports("not initialized", with(kernel, "[barrier], 1;", "[barrier+8], 1;")));
}

TEST_F(StandIn, CopiesBoxesOfFiveDimensions) {
  const std::uint64_t dims[] = {4, 4, 4, 4, 4}, strides[] = {16, 64, 256, 1024};
  const std::uint32_t box[] = {4, 1, 3, 1, 2}, steps[] = {1, 1, 2, 1, 1};
  ASSERT_EQ(call("cuTensorMapEncodeTiled", map, 2, 5, data, dims, strides, box, steps, 0, 0, 0, 0), 0);
  const std::string start = R"(
    mbarrier.init.shared.b64 [barrier], 1;
    mbarrier.arrive.expect_tx.shared.b64 _, [barrier], 64;
    cp.async.bulk.tensor.5d.shared::cluster.global.tile.mbarrier::complete_tx::bytes
        [tile], [%map, {0, 1, 1, 2, 3}], [barrier];)";
  ASSERT_TRUE(passes(start + wait_for("barrier", 0) + R"(
    ld.shared.u32 %r0, [tile+4]; ld.shared.u32 %r1, [tile+16]; ld.shared.u32 %r2, [tile+32];
    st.global.v4.u32 [%data], {%r0, %r1, %r2, 0};)",
                     1));
  EXPECT_EQ(read(3), (Words{1 + 4 + 16 + 2 * 64 + 3 * 256, 4 + 3 * 16 + 2 * 64 + 3 * 256, 0}));
  EXPECT_TRUE(reports("in flight", start, 1));
}

TEST_F(StandIn, FindsWhatDisturbsAWgmmaInFlight) {
  const std::string wait = "wgmma.wait_group.sync.aligned 0;";
  const std::string kernel = R"(
    st.shared.u32 [%s], 0x01010101; fence.proxy.async; bar.sync 0;
    mov.u64 %rd0, tile; shr.u64 %rd0, %rd0, 4; or.b64 %rd0, %rd0, 0x4000004000010000;
    wgmma.fence.sync.aligned;
    wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.u8 {%r0, %r1, %r2, %r3}, %rd0, %rd0, 0;
    wgmma.commit_group.sync.aligned;
    mov.b32 %r4, %r0;
    wgmma.wait_group.sync.aligned 0;
    st.shared.u32 [%s], 0;
    st.global.u32 [%own], %r4;)";
  ASSERT_TRUE(passes(kernel, 128));
  EXPECT_EQ(read(4), (Words{32, 32, 32 * 255, 32 * 255}));
  EXPECT_TRUE(reports("after the read by a wgmma", with(kernel, wait, barrier), 128));
  EXPECT_TRUE(
      reports("after the read by a wgmma", with(kernel, "wgmma.commit_group.sync.aligned;", ""), 128));
  EXPECT_TRUE(reports("accumulator is used", with(kernel, wait, "add.s32 %r5, %r4, 1;" + wait), 128));
  EXPECT_TRUE(reports("no fence.proxy.async", with(kernel, "fence.proxy.async;", ""), 128));
  EXPECT_TRUE(reports("no wgmma.fence", with(kernel, "wgmma.fence.sync.aligned;", ""), 128));
  EXPECT_TRUE(reports("fewer than four warps", kernel, 64));
}

}  // namespace
}  // namespace stand_in::test
