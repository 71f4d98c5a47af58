#include <fmt/format.h>

#include <cfloat>
#include <cmath>
#include <random>

#include "tests/jit/llvm_fixture.hpp"

namespace primjit::detail {
namespace {

using Column = std::vector<Scalar>;
using Operands = const std::vector<Expr>&;

class LlvmNumbers : public LlvmTest {
 protected:
  // Signs of zeros count, and all NaNs are alike.
  static void expect_as_interpreted(const Table& table, const std::vector<Column>& columns) {
    const Column actual = table.results(loops(table.plan));
    const Column expected = table.results(interpreter(table.plan));
    for (std::size_t i = 0; i < actual.size(); ++i) {
      const bool same = actual[i] == expected[i] && std::signbit(actual[i]) == std::signbit(expected[i]);
      if (same || (std::isnan(actual[i]) && std::isnan(expected[i]))) continue;
      FAIL() << fmt::format("{} and {} give {}, expected {}", columns[0][i], columns.back()[i], actual[i],
                            expected[i]);
    }
  }

  // The greatest error of an f64 function, in units of the last place of the right result.
  static double worst_ulps(const std::vector<Column>& columns, const std::function<Expr(Operands)>& function,
                           const std::function<Scalar(Scalar, Scalar)>& reference) {
    const Table table(f64, f64, columns, function);
    const Column results = table.results(loops(table.plan));
    Scalar worst = 0;
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Scalar exact = reference(columns[0][i], columns.back()[i]);
      if (results[i] == static_cast<double>(exact) || (std::isnan(exact) && std::isnan(results[i]))) continue;
      const Scalar ulp = std::ldexp(1.0L, std::clamp(std::ilogb(exact), -1022, 1023) - 52);
      const Scalar error = std::abs(results[i] - exact) / ulp;
      worst = std::isnan(error) ? HUGE_VALL : std::max(worst, error);
    }
    return static_cast<double>(worst);
  }
};

// The ends of every type, and the ties of every rounding, with the numbers next to them.
Column edges() {
  Column sizes{0,     0.5,   1.5,    2.5,     7.5,     127.5,   254.5,
               65519, 65520, 1e-40L, 1e-310L, FLT_MAX, DBL_MAX, HUGE_VALL};
  for (const int power :
       {-149, -134, -126, -25, -24, -14, 0, 3, 4, 7, 8, 15, 16, 24, 31, 32, 53, 62, 63, 64, 127}) {
    for (const Scalar tie : {0.0L, 0x1p-8L, 0x3p-8L, 0x1p-11L, 0x3p-11L, 0x1p-24L, 0x1p-53L}) {
      for (const Scalar nudge : {0.0L, 0x1p-23L, 0x1p-30L, 0x1p-52L, 0x1p-62L}) {
        sizes.push_back(std::ldexp(1 + tie + nudge, power));
        sizes.push_back(std::ldexp(1 + tie - nudge, power));
      }
    }
  }
  Column all{NAN};
  for (const Scalar size : sizes) all.insert(all.end(), {size, -size});
  return all;
}

TEST_P(LlvmNumbers, ConvertsEveryTypeToEveryOther) {
  const std::vector<Column> columns{edges()};
  for (const DataType from : every_type) {
    for (const DataType to : every_type) {
      SCOPED_TRACE(fmt::format("{} to {}", to_string(from), to_string(to)));
      expect_as_interpreted(Table(from, to, columns, [](Operands x) { return x[0]; }), columns);
    }
  }
}

TEST_P(LlvmNumbers, WidensEveryShortFloatAndCopiesItsBits) {
  Column all(1 << 16);
  for (std::size_t bits = 0; bits < all.size(); ++bits) all[bits] = bits;
  for (const DataType type : {f16, bf16}) {
    Table widening(type, f32, {all}, [](Operands x) { return x[0]; });
    Table copy(type, type, {all}, [](Operands x) { return x[0]; });
    widening.contents[0] = copy.contents[0] = encode(u16, all);
    expect_as_interpreted(widening, {all});
    EXPECT_TRUE(run(copy.plan, loops(copy.plan), copy.contents) == copy.contents[0]);
  }
}

TEST_P(LlvmNumbers, ComputesEveryOperationInEveryType) {
  Column numbers{NAN};
  for (const Scalar size : {0.0L, 1.0L, 2.0L, 2.5L, 3.0L, 6.0L, 7.0L, 1e-40L, 46341.0L, 0x1p31L, 0x1p32L,
                            0x1p51L - 1, 0x1p53L + 1, 0x1p62L + 3, 0x1p63L, 0x1p64L, 1e300L, HUGE_VALL}) {
    numbers.insert(numbers.end(), {size, -size});
  }
  std::vector<Column> pairs(2);
  for (const Scalar a : numbers) {
    pairs[0].insert(pairs[0].end(), numbers.size(), a);
    pairs[1].insert(pairs[1].end(), numbers.begin(), numbers.end());
  }
  for (const DataType type : {f32, f64, s32, s64, u64, boolean}) {
    for (const Op op : {Op::add, Op::sub, Op::mul, Op::div, Op::fma, Op::min, Op::max, Op::abs, Op::sqrt,
                        Op::round, Op::less, Op::less_equal, Op::equal, Op::select}) {
      SCOPED_TRACE(fmt::format("operation {} in {}", static_cast<int>(op), to_string(type)));
      const auto function = [op](Operands x) {
        return op == Op::select ? select(x[0] < 2, x[0], x[1]) : apply(op, x[0], x[1], -1);
      };
      expect_as_interpreted(Table(type, type, pairs, function), pairs);
      if (type != value_type(type)) expect_as_interpreted(Table(type, type, pairs, function, type), pairs);
    }
  }
}

// Evenly from `low` to `high`, and at every scale of the signs that they have.
Column whole_range(double low, double high) {
  std::mt19937_64 random(1);
  std::uniform_real_distribution<double> unit;
  Column all{NAN};
  const auto add = [&](double size) {
    if (low < 0) all.push_back(-size);
    if (high > 0) all.push_back(size);
  };
  for (const double size : {0.0, DBL_TRUE_MIN, DBL_MIN, 1.0, DBL_MAX, HUGE_VAL}) add(size);
  for (int power = -1074; power < 1024; ++power) add(std::ldexp(1 + unit(random), power));
  for (int i = 0; i < 20000; ++i) {
    all.push_back(low + (high - low) * unit(random));
    add(std::ldexp(unit(random), 2 - i % 8));
  }
  return all;
}

TEST_P(LlvmNumbers, ElementaryFunctionsOfF64AreRightToAFewUlp) {
  const auto error = [](Op op, Scalar (*reference)(Scalar), double low, double high) {
    return worst_ulps(
        {whole_range(low, high)}, [&](Operands x) { return apply(op, x[0]); },
        [&](Scalar x, Scalar) { return reference(x); });
  };
  EXPECT_LE(error(Op::exp, expl, -750, 715), 1.5);
  EXPECT_LE(error(Op::expm1, expm1l, -45, 0), 1.5);
  EXPECT_LE(error(Op::log, logl, -1, 100), 1.5);
  EXPECT_LE(error(Op::tanh, tanhl, -21, 21), 3);
  EXPECT_LE(error(Op::erfc, erfcl, 0, 28), 5);
}

TEST_P(LlvmNumbers, PowOfF64IsRightUpToTheEndsOfTheRange) {
  std::mt19937_64 random(2);
  std::uniform_real_distribution<double> logarithm(-750, 715);
  std::vector<Column> columns(2);
  for (const Scalar base : whole_range(0, 2)) {
    const double reaching = logarithm(random) / std::log(static_cast<double>(base));
    for (const double exponent :
         {std::isnormal(reaching) ? reaching : 3, columns[0].size() % 3 == 0 ? -0.75 : 1e308}) {
      columns[0].push_back(base);
      columns[1].push_back(exponent);
    }
  }
  EXPECT_LE(worst_ulps(columns, [](Operands x) { return pow(x[0], x[1]); }, powl), 2);
}

INSTANTIATE_TEST_SUITE_P(, LlvmNumbers, every_isa(), test::isa_name);

}  // namespace
}  // namespace primjit::detail
