#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <list>
#include <span>
#include <vector>

#include "jit/element.hpp"
#include "jit/llvm/kernel.hpp"
#include "primitives/drivers/driver.hpp"
#include "tests/support/fixtures.hpp"
#include "tests/support/guarded_buffer.hpp"

namespace primjit::detail {

// Runs a plan's only stage on the LLVM back end, once for each instruction set.
class LlvmTest : public testing::TestWithParam<Isa> {
 protected:
  using Bytes = std::vector<std::byte>;

  void SetUp() override {
    if (GetParam() > cpu_info().isa) GTEST_SKIP() << to_string(GetParam()) << " is not available";
    if (!llvm::obstacle().empty()) GTEST_SKIP() << llvm::obstacle();
  }

  static Step loops(const Plan& plan, int threads = 1) {
    Offers offers;
    offer_loops(plan, plan.stages[0], {GetParam(), threads}, offers);
    return offers.steps.at(0);
  }
  static Step interpreter(const Plan& plan) { return interpret(plan, plan.stages[0], {}); }

  // What a step leaves in the stored tensor, given the contents of all.
  static Bytes run(const Plan& plan, const Step& step, const std::vector<Bytes>& contents,
                   test::Placement placement = test::Placement::back) {
    std::list<test::GuardedBuffer> buffers;
    std::vector<void*> slots;
    for (const Bytes& bytes : contents) {
      test::GuardedBuffer& buffer = buffers.emplace_back(bytes.size(), placement);
      buffer.open(0, bytes.size());
      std::copy_n(bytes.data(), bytes.size(), buffer.data());
      slots.push_back(buffer.data());
    }
    const std::size_t scratch_bytes = round_up(step.scratch_bytes, cache_line);
    test::GuardedBuffer scratch(scratch_bytes, test::Placement::back);
    scratch.open(0, scratch_bytes);
    step.build()->run({slots.data(), scratch.data()});
    const int stored = plan.stages[0].stores[0].access.tensor;
    const auto* first = static_cast<const std::byte*>(slots[stored]);
    return {first, first + contents[stored].size()};
  }

  static Bytes encode(DataType type, std::span<const Scalar> values) {
    Bytes bytes(size_of(type, values.size()));
    for (int64_t i = 0; i < std::ssize(values); ++i) write_element(bytes.data(), i, type, values[i]);
    return bytes;
  }

  // A function of some columns of numbers, row by row.
  struct Table {
    Table(DataType from, DataType to, const std::vector<std::vector<Scalar>>& columns,
          const std::function<Expr(const std::vector<Expr>&)>& function, DataType computed = undef)
        : rows(std::ssize(columns[0])), type(to) {
      Stage stage;
      const Index row = stage.parallel(rows);
      std::vector<Expr> operands;
      for (const std::vector<Scalar>& column : columns) {
        operands.push_back(
            plan.load(stage, {plan.add_tensor({}, MemoryDesc({rows}, from)), {row}}, computed));
        contents.push_back(encode(from, column));
      }
      stage.stores.push_back({{plan.add_tensor({}, MemoryDesc({rows}, to)), {row}}, function(operands)});
      contents.emplace_back(size_of(to, rows));
      plan.stages.push_back(stage);
    }

    std::vector<Scalar> results(const Step& step) const {
      const Bytes bytes = run(plan, step, contents);
      std::vector<Scalar> values;
      for (int64_t i = 0; i < rows; ++i) values.push_back(read_element(bytes.data(), i, type));
      return values;
    }

    int64_t rows;
    DataType type;
    Plan plan;
    std::vector<Bytes> contents;
  };
};

inline auto every_isa() { return testing::Values(Isa::baseline, Isa::avx2, Isa::avx512); }

inline constexpr std::array every_type{f32, f64, f16, bf16, s8,      u8, s16, u16,
                                       s32, u32, s64, u64,  boolean, s4, u4};

}  // namespace primjit::detail
