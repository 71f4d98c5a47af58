#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <map>
#include <oneapi/dnnl/dnnl.hpp>
#include <unordered_map>
#include <vector>

namespace drop_in {

using namespace dnnl;
using Tag = memory::format_tag;
using Type = memory::data_type;
using Values = std::vector<double>;     // In row-major order.
using Tensors = std::map<int, Values>;  // By DNNL_ARG_*.
using Args = std::unordered_map<int, memory>;

inline constexpr auto inference = prop_kind::forward_inference;
inline constexpr auto training = prop_kind::forward_training;
inline constexpr memory::dim runtime = DNNL_RUNTIME_DIM_VAL;

const engine& cpu();
// Row-major.
memory::desc plain(const memory::dims& dims, Type type = Type::f32);
inline memory::desc any(const memory::dims& dims, Type type = Type::f32) { return {dims, type, Tag::any}; }

// These go through a reorder, so they take any layout.
memory filled(const memory::desc& desc, const Values& values);
Values values_of(const memory& tensor);

dnnl_status_t status_of(const std::function<void()>& call);
void execute(const primitive& code, const Args& args);
testing::AssertionResult agree(const Values& values, const Values& expected, double tolerance = 1e-5);

// Runs every implementation on `inputs`, and on `args` as they are. Outputs that are not inputs start as NaN.
// Returns the arguments of the last, with any workspace.
Args check(const primitive_desc_base& pd, const Tensors& inputs, const Tensors& expected,
           const Args& args = {});

primitive_attr with_post_ops(const std::function<void(post_ops&)>& append);

// A product that has work for several threads. Calling it tells whether its result is right.
class LargeProduct {
 public:
  LargeProduct();
  bool operator()() const;

 private:
  matmul code_;
  memory ones_;
};

int thread_count();

}  // namespace drop_in
