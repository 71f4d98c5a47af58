#include "bench/problem/text.hpp"
#include "bench/versus/contender.hpp"
#include "measure/data.hpp"

#include <libxsmm.h>

namespace primjit::bench {

std::string start_libxsmm(Isa isa) {
  libxsmm_init();
  // It falls back to SSE on a CPU that is newer than itself.
  libxsmm_set_target_arch(isa == Isa::avx512 ? "cpx" : "hsw");
  return fmt::format("LIBXSMM {}.{}", LIBXSMM_VERSION_MAJOR, LIBXSMM_VERSION_MINOR);
}

Contender libxsmm_call(const Problem& problem) {
  const Request& request = request_of(problem);
  const auto* matmul = std::get_if<Matmul>(&request.operation);
  const auto is_plain = [](const MemoryDesc& desc) {
    return desc.rank() == 2 && desc == MemoryDesc(desc.dims(), f32);
  };
  if (matmul == nullptr || !is_plain(matmul->src) || !is_plain(matmul->weights) || !is_plain(matmul->dst) ||
      matmul->bias || !request.attributes.post_ops.empty() || !request.attributes.scales.empty() ||
      !request.attributes.zero_points.empty() || request.attributes.store_mode != StoreMode::assign) {
    reject("LIBXSMM is compared only on products of row-major f32 matrices, with no bias or attributes");
  }
  const auto rows = static_cast<libxsmm_blasint>(matmul->dst.dims()[0]);
  const auto columns = static_cast<libxsmm_blasint>(matmul->dst.dims()[1]);
  const auto depth = static_cast<libxsmm_blasint>(matmul->src.dims()[1]);
  const float alpha = 1;
  const float beta = 0;
  const int prefetch = LIBXSMM_GEMM_PREFETCH_NONE;
  // It is column-major, so it computes the transposed product, weights first.
  const libxsmm_smmfunction kernel =
      libxsmm_smmdispatch(columns, rows, depth, nullptr, nullptr, nullptr, &alpha, &beta, nullptr, &prefetch);
  if (kernel == nullptr) reject("LIBXSMM has no kernel for this product");

  const Memory src = random_memory(request, Arg::src, matmul->src);
  const Memory weights = random_memory(request, Arg::weights, matmul->weights);
  const Memory dst = random_memory(request, Arg::dst, matmul->dst);
  const auto call = [kernel, a = weights.map<float>(), b = src.map<float>(), c = dst.map<float>(),
                     owners = std::vector{src, weights, dst}] { kernel(a, b, c); };
  return {fmt::format("libxsmm:{}", libxsmm_get_target_arch()), work_of(call),
          [dst](Arg /*dst*/) { return Memory(dst); }};
}

}  // namespace primjit::bench
