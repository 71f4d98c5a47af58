// Fails each allocation and mapping under a oneDNN program in turn.

#include <algorithm>
#include <oneapi/dnnl/dnnl.hpp>

#include "tests/faults/sweep.hpp"

namespace primjit::test {
namespace {

using dnnl::memory;
using Tag = memory::format_tag;
constexpr auto single = memory::data_type::f32;

class ShortageInTheDropIn : public testing::Test {
 protected:
  // `program` reads ones, and leaves `value` in each element of the output.
  void expect_survival(float value, const std::function<void()>& program) {
    const auto act = [&] {
      try {
        program();
      } catch (const dnnl::error& error) {
        throw Error(error.status == dnnl_out_of_memory ? Status::out_of_memory : Status::runtime_error,
                    error.what());
      }
    };
    const Job job{act, [&] { return std::ranges::count(output_, value) == std::ssize(output_); },
                  [&] { output_.fill(0); }};
    EXPECT_GT(sweep(job, Resource::allocation, Effect::fails_once), 50);
    EXPECT_GT(sweep(job, Resource::mapping, Effect::fails_once), 0);
  }

  memory ones(const memory::dims& dims, Tag tag) { return {{dims, single, tag}, engine_, ones_.data()}; }
  memory output(const memory::dims& dims, Tag tag) { return {{dims, single, tag}, engine_, output_.data()}; }

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  std::vector<float> ones_ = std::vector<float>(1024, 1);
  std::array<float, 32> output_{};
};

TEST_F(ShortageInTheDropIn, IsAStatusForAConvolutionWithPackedWeights) {
  expect_survival(3 * 9 + 1, [&] {
    const dnnl::stream stream(engine_);
    const memory src = ones({1, 3, 4, 4}, Tag::nhwc);
    const memory addend = ones({1, 8, 1, 1}, Tag::nhwc);
    const memory dst = output({1, 8, 2, 2}, Tag::nhwc);
    dnnl::post_ops ops;
    ops.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
    ops.append_binary(dnnl::algorithm::binary_add, addend.get_desc());
    dnnl::primitive_attr attr;
    attr.set_post_ops(ops);
    const dnnl::convolution_forward::primitive_desc pd(
        engine_, dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct, src.get_desc(),
        {{8, 3, 3, 3}, single, Tag::any}, dst.get_desc(), {1, 1}, {0, 0}, {0, 0}, attr);
    memory weights = ones({8, 3, 3, 3}, Tag::oihw);
    memory packed(pd.weights_desc(), engine_);
    dnnl::reorder(weights, packed).execute(stream, weights, packed);
    dnnl::convolution_forward(pd).execute(stream,
                                          {{DNNL_ARG_SRC, src},
                                           {DNNL_ARG_WEIGHTS, packed},
                                           {DNNL_ARG_ATTR_MULTIPLE_POST_OP(1) | DNNL_ARG_SRC_1, addend},
                                           {DNNL_ARG_DST, dst}});
  });
}

TEST_F(ShortageInTheDropIn, IsAStatusForAProductWithRunTimeSizes) {
  expect_survival(5, [&] {
    const dnnl::stream stream(engine_);
    const memory weights = ones({5, 8}, Tag::ab);
    const dnnl::matmul product({engine_,
                                {{DNNL_RUNTIME_DIM_VAL, 5}, single, Tag::ab},
                                weights.get_desc(),
                                {{DNNL_RUNTIME_DIM_VAL, 8}, single, Tag::ab}});
    for (const memory::dim rows : {3, 4}) {
      product.execute(stream, {{DNNL_ARG_SRC, ones({rows, 5}, Tag::ab)},
                               {DNNL_ARG_WEIGHTS, weights},
                               {DNNL_ARG_DST, output({rows, 8}, Tag::ab)}});
    }
  });
}

TEST_F(ShortageInTheDropIn, IsAStatusForSgemm) {
  expect_survival(2 * 5, [&] {
    dnnl::error::wrap_c_api(
        dnnl_sgemm('N', 'N', 4, 8, 5, 2, ones_.data(), 5, ones_.data(), 8, 0, output_.data(), 8), "sgemm");
  });
}

// They could not tell of a failure.
TEST_F(ShortageInTheDropIn, CannotStrikeCallsWithoutAStatus) {
  const memory::desc square({4, 4}, single, Tag::ab);
  const dnnl::matmul::primitive_desc pd(engine_, square, square, square, square);
  const Fault fault(Resource::allocation, 0, Effect::keeps_failing);
  for (int what = dnnl_query_src_md; what <= dnnl_query_scratchpad_md; ++what)
    EXPECT_NE(dnnl_primitive_desc_query_md(pd.get(), static_cast<dnnl_query_t>(what), 0), nullptr);
  const auto* bias = dnnl_primitive_desc_query_md(pd.get(), dnnl_query_weights_md, 1);
  EXPECT_EQ(dnnl_memory_desc_equal(bias, square.get()), 1);
  EXPECT_EQ(dnnl_memory_desc_get_size(bias), 16 * dnnl_data_type_size(dnnl_f32));
  EXPECT_EQ(dnnl_primitive_desc_query_s32(pd.get(), dnnl_query_num_of_inputs_s32, 0), 3);
  EXPECT_EQ(dnnl_primitive_desc_query_s32(pd.get(), dnnl_query_num_of_outputs_s32, 0), 1);
  EXPECT_NE(dnnl_get_effective_cpu_isa(), dnnl_cpu_isa_default);
  EXPECT_FALSE(Fault::has_struck());
}

}  // namespace
}  // namespace primjit::test
