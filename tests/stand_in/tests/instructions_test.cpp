#include "tests/fixture.hpp"

namespace stand_in::test {
namespace {

TEST_F(StandIn, ComputesTheDocumentedCornerCases) {
  const std::pair<std::string, std::uint32_t> cases[] = {
      {"mul.hi.s32 %r0, -2, 0x40000000", 0xffffffff},
      {"div.s32 %r0, 0x80000000, -1", 0x80000000},
      {"rem.s32 %r0, -7, 2", 0xffffffff},
      {"shr.s32 %r0, -8, 40", 0xffffffff},
      {"shl.b32 %r0, 1, 32", 0},
      {"bfe.s32 %r0, 0xf80, 4, 8", 0xfffffff8},
      {"bfi.b32 %r0, 0xab, 0x11111111, 8, 4", 0x11111b11},
      {"prmt.b32 %r0, 0x03820100, 0x07060504, 0x7a40", 0x07ff0400},
      {"lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x6a", 0x6a},
      {"shf.r.wrap.b32 %r0, 0x10, 1, 36", 0x10000001},
      {"dp4a.u32.s32 %r0, 0xff02, 0xff03, 1000", 751},
      {"dp2a.hi.u32.s32 %r0, 0x01000002, 0xff030909, 1000", 750},
      {"set.ltu.u32.f32 %r0, 0f7FC00000, 0f00000000", 0xffffffff},
      {"slct.b32.f32 %r0, 1, 2, 0f80000000", 1},
      {"max.f32 %r0, 0f7FC00000, 0f3F800000", 0x3f800000},
      {"max.NaN.f32 %r0, 0f7FC00000, 0f3F800000", 0x7fffffff},
      {"min.f32 %r0, 0f00000000, 0f80000000", 0x80000000},
      {"copysign.f32 %r0, 0f80000000, 0f3F800000", 0xbf800000},
      {"fma.rp.f32 %r0, 0f00800000, 0f00800000, 0f3F800000", 0x3f800001},
      {"mul.ftz.f32 %r0, 0f00800000, 0f3F000000", 0},
      {"cvt.rni.s32.f32 %r0, 2.5", 2},
      {"cvt.rzi.s32.f32 %r0, 0f7FC00000", 0},
      {"cvt.rzi.s32.f64 %r0, 0d7FF8000000000000", 0x80000000},
      {"cvt.rni.sat.s8.f32 %r0, -300.0", 0xffffff80},
      {"cvt.sat.u8.s32 %r0, -5", 0},
      {"cvt.pack.sat.s8.s32.b32 %r0, 300, -2, 0x1234", 0x12347ffe},
      {"cvt.rn.f16x2.f32 %r0, 65520.0, 0f33000001", 0x7c000001},
      {"cvt.rz.f16x2.f32 %r0, 70000.0, 0fFFC00000", 0x7bff7fff},
      {"cvt.rn.bf16x2.f32 %r0, 0f3F808000, 0f3F818000", 0x3f803f82},
      {"cvt.rna.tf32.f32 %r0, 0f3F801000", 0x3f802000},
      {"mov.b64 {_, %r0}, 0x1234567800000000", 0x12345678},
      {"ld.shared.u32 %r0, [tile]", 0xffffffff},
  };
  for (const auto& [instruction, expected] : cases) {
    ASSERT_TRUE(passes(instruction + "; st.global.u32 [%data], %r0;", 1));
    EXPECT_EQ(read(1)[0], expected) << instruction;
  }
}

TEST_F(StandIn, RefusesWhatItDoesNotKnow) {
  EXPECT_TRUE(reports("`frob.b32 %r0, %t`: unknown instruction", "frob.b32 %r0, %t;"));
  EXPECT_TRUE(reports("unknown modifier .relu", "max.relu.s32 %r0, %t, 1;"));
  EXPECT_TRUE(reports("too many operands", "add.s32 %r0, %t, 1, 2;"));
  EXPECT_TRUE(reports("unknown name %clusterid.x", "mov.u32 %r0, %clusterid.x;"));
  EXPECT_EQ(load(with(module_text("wgmma.fence.sync.aligned;"), "sm_90a", "sm_90")), 218);
}

TEST_F(StandIn, ReconvergesAfterBranchesAndKeepsLabelsInTheirScopes) {
  ASSERT_TRUE(passes(R"(
    mov.u32 %r0, 0;
    { .reg .pred p; again: add.u32 %r0, %r0, 1; setp.le.u32 p, %r0, %t; @p bra again; }
    { .reg .pred p; bra again; trap; again: }
    and.b32 %r1, %t, 1;
    list: .branchtargets even, odd;
    brx.idx %r1, list;
    odd: add.u32 %r0, %r0, 100;
    even: shfl.sync.bfly.b32 %r0, %r0, 1, 31, -1;
    st.global.u32 [%own], %r0;)"));
  EXPECT_EQ(read(4), (Words{102, 1, 104, 3}));
}

TEST_F(StandIn, ChecksGlobalAccessesToTheByte) {
  EXPECT_TRUE(passes("ld.global.u8 %r0, [%data+4095];"));
  EXPECT_TRUE(reports("1 bytes at offset 4096 of an allocation of 4096", "ld.global.u8 %r0, [%data+4096];"));
  EXPECT_TRUE(reports("offset -4 of", "st.global.u32 [%own+-4], 0;"));
  EXPECT_TRUE(reports("kernel k, block (0, 0, 0), thread 1, PTX line 18", "ld.global.u64 %rd0, [%own];"));
  EXPECT_EQ(run("ld.global.v2.u32 {%r0, %r1}, [%own];"), 716);
}

TEST_F(StandIn, ChecksTheOtherStateSpaces) {
  const std::string local = ".local .align 4 .b8 stack[8]; cvta.local.u64 %rd0, stack; st.u32 [%rd0+4], 1;";
  EXPECT_TRUE(passes(local));
  EXPECT_TRUE(reports("local memory", with(local, "+4", "+8")));
  EXPECT_TRUE(passes("ld.shared.u32 %r0, [tile+16380];"));
  EXPECT_TRUE(reports("shared memory", "ld.shared.u32 %r0, [tile+16384];"));
  EXPECT_TRUE(reports("misaligned", "ld.shared.u32 %r0, [tile+2];"));
  EXPECT_TRUE(reports("parameters", "ld.param.u32 %r0, [map+128];"));
}

TEST_F(StandIn, MultipliesFragmentsThatLdmatrixLoads) {
  // Lane i stores a row of bytes that all hold i. B is -1 at k = 16 of column 1, and 0 elsewhere.
  ASSERT_TRUE(passes(R"(
    mul.lo.u32 %r0, %t, 0x01010101;
    mad.lo.u32 %r1, %t, 12, %s;
    st.shared.v4.u32 [%r1], {%r0, %r0, %r0, %r0};
    bar.warp.sync -1;
    ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r0, %r1, %r2, %r3}, [%r1];
    setp.eq.u32 %p0, %t, 4;
    selp.b32 %r4, 0xff, 0, %p0;
    mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32 {%r0, %r1, %r2, %r3}, {%r0, %r1, %r2, %r3}, {0, %r4},
        {7, 7, 7, 7};
    @%first st.global.v4.u32 [%data], {%r0, %r1, %r2, %r3};)",
                     32));
  EXPECT_EQ(read(4), (Words{7, 7u - 16, 7, 7u - 24}));
}

}  // namespace
}  // namespace stand_in::test
