// What the oneDNN drop-in adds to a warm execution: the same small matmul through both APIs, in one run.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <oneapi/dnnl/dnnl.hpp>
#include <primjit/primjit.hpp>
#include <vector>

namespace pj = primjit;

namespace {

constexpr std::int64_t size = 8;

template <class Call> double nanoseconds(const Call& call) {
  constexpr int calls = 20'000;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < calls; ++i) call();
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / calls;
}

// The least time of each over rounds in which they take turns.
template <class Native, class DropIn>
void compare(std::string_view name, const Native& native, const DropIn& drop_in) {
  std::array least{nanoseconds(native), nanoseconds(drop_in)};
  for (int round = 0; round < 50; ++round)
    least = {std::min(least[0], nanoseconds(native)), std::min(least[1], nanoseconds(drop_in))};
  fmt::print("{:32}{:10.1f}{:10.1f}{:+10.1f}\n", name, least[0], least[1], least[1] - least[0]);
}

// With `operands` binary post-ops. The number of rows may be a run-time dimension.
void compare_matmul(std::string_view name, int operands, bool is_runtime) {
  const pj::Engine cpu = pj::Engine::cpu();
  const pj::MemoryDesc ours({size, size}, pj::f32);
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const auto matrix = [](std::int64_t rows) {
    return dnnl::memory::desc({rows, size}, dnnl::memory::data_type::f32, dnnl::memory::format_tag::ab);
  };
  std::vector<pj::Argument> our_args;
  std::vector<dnnl::memory> memories;
  std::vector<dnnl_exec_arg_t> their_args;
  const auto add = [&](pj::Arg arg, int id) {
    auto* data = our_args.emplace_back(pj::Argument{arg, {ours, cpu}}).memory.map<float>();
    std::fill_n(data, size * size, 1.0F);
    their_args.push_back({id, memories.emplace_back(matrix(size), engine, data).get()});
  };
  add(pj::Arg::src, DNNL_ARG_SRC);
  add(pj::Arg::weights, DNNL_ARG_WEIGHTS);
  add(pj::Arg::dst, DNNL_ARG_DST);
  pj::Attributes attributes;
  dnnl::post_ops chain;
  for (int i = 0; i < operands; ++i) {
    attributes.post_ops.push_back(pj::binary(pj::BinaryAlgorithm::add, ours));
    chain.append_binary(dnnl::algorithm::binary_add, matrix(size));
    add(pj::post_op_arg(i), DNNL_ARG_ATTR_MULTIPLE_POST_OP(i) | DNNL_ARG_SRC_1);
  }
  dnnl::primitive_attr attr;
  attr.set_post_ops(chain);

  const pj::Primitive native({pj::Matmul{ours, ours, {}, ours}, attributes, cpu});
  const pj::Stream our_stream(cpu);
  const dnnl::memory::desc rows = matrix(is_runtime ? DNNL_RUNTIME_DIM_VAL : size);
  const dnnl::matmul drop_in({engine, rows, matrix(size), rows, attr});
  const dnnl::stream stream(engine);
  compare(
      name, [&] { native.execute(our_stream, our_args); },
      [&] {
        dnnl::error::wrap_c_api(
            dnnl_primitive_execute(drop_in.get(), stream.get(), static_cast<int>(their_args.size()),
                                   their_args.data()),
            "execute");
      });
}

}  // namespace

int main() {
  fmt::print("{:32}{:>10}{:>10}{:>10}\n", "ns for an 8x8x8 product", "native", "drop-in", "added");
  compare_matmul("matmul", 0, false);
  compare_matmul("matmul with 4 operands more", 4, false);
  compare_matmul("matmul with run-time rows", 0, true);
  const pj::Stream stream(pj::Engine::cpu());
  const std::vector<float> a(size * size, 1);
  std::vector<float> c(a);
  compare(
      "sgemm", [&] { pj::gemm(stream, {.m = size, .n = size, .k = size}, a.data(), a.data(), c.data()); },
      [&] { dnnl::sgemm('N', 'N', size, size, size, 1, a.data(), size, a.data(), size, 0, c.data(), size); });
}
