#include <oneapi/dnnl/dnnl.h>

#include <array>

#include "bindings/dnnl/algorithms.hpp"
#include "bindings/dnnl/attributes.hpp"
#include "bindings/dnnl/boundary.hpp"

using namespace primjit::dnnl;

namespace {

using Chain = dnnl_post_ops;

template <class Make>
dnnl_status_t append(Chain* chain, const Make& make, const char* function = __builtin_FUNCTION()) {
  return guarded(
      [&] {
        if (required(chain, "post_ops").entries.size() == primjit::max_post_ops)
          invalid("there are {} post-ops already, which is the limit", primjit::max_post_ops);
        chain->entries.emplace_back(make());
      },
      function);
}

const Chain::Entry* entry_at(const Chain* chain, int index) {
  return chain != nullptr && index >= 0 && index < std::ssize(chain->entries) ? &chain->entries[index]
                                                                              : nullptr;
}

template <class Op, class Body>
dnnl_status_t with(const Chain* chain, int index, const Body& body,
                   const char* function = __builtin_FUNCTION()) {
  return guarded(
      [&] {
        const Op* op = std::get_if<Op>(entry_at(chain, index));
        if (op == nullptr) invalid("there is no post-op of that kind at index {}", index);
        body(*op);
      },
      function);
}

}  // namespace

dnnl_status_t dnnl_post_ops_create(dnnl_post_ops_t* post_ops) {
  return created(post_ops, [] { return Chain(); });
}

dnnl_status_t dnnl_post_ops_clone(dnnl_post_ops_t* post_ops, const_dnnl_post_ops_t existing) {
  return created(post_ops, [&] { return required(existing, "existing_post_ops"); });
}

dnnl_status_t dnnl_post_ops_destroy(dnnl_post_ops_t post_ops) { return destroyed(post_ops); }

int dnnl_post_ops_len(const_dnnl_post_ops_t post_ops) {
  return post_ops != nullptr ? static_cast<int>(post_ops->entries.size()) : -1;
}

dnnl_primitive_kind_t dnnl_post_ops_get_kind(const_dnnl_post_ops_t post_ops, int index) {
  constexpr std::array kinds{dnnl_sum, dnnl_eltwise, dnnl_binary, dnnl_prelu, dnnl_convolution};
  const Chain::Entry* entry = entry_at(post_ops, index);
  return entry != nullptr ? kinds[entry->index()] : dnnl_undefined_primitive;
}

dnnl_status_t dnnl_post_ops_append_sum(dnnl_post_ops_t post_ops, float scale, int32_t zero_point,
                                       dnnl_data_type_t type) {
  return append(post_ops, [&] { return Chain::Sum{scale, zero_point, type}; });
}

dnnl_status_t dnnl_post_ops_get_params_sum(const_dnnl_post_ops_t post_ops, int index, float* scale,
                                           int32_t* zero_point, dnnl_data_type_t* type) {
  return with<Chain::Sum>(post_ops, index, [&](const auto& op) {
    give(scale, op.scale);
    give(zero_point, op.zero_point);
    give(type, op.type);
  });
}

dnnl_status_t dnnl_post_ops_append_eltwise(dnnl_post_ops_t post_ops, dnnl_alg_kind_t algorithm, float alpha,
                                           float beta) {
  return append(post_ops, [&] {
    eltwise_algorithm(algorithm);
    return Chain::Eltwise{algorithm, alpha, beta};
  });
}

dnnl_status_t dnnl_post_ops_get_params_eltwise(const_dnnl_post_ops_t post_ops, int index,
                                               dnnl_alg_kind_t* algorithm, float* alpha, float* beta) {
  return with<Chain::Eltwise>(post_ops, index, [&](const auto& op) {
    give(algorithm, op.algorithm);
    give(alpha, op.alpha);
    give(beta, op.beta);
  });
}

dnnl_status_t dnnl_post_ops_append_binary_v2(dnnl_post_ops_t post_ops, dnnl_alg_kind_t algorithm,
                                             const_dnnl_memory_desc_t operand,
                                             const_dnnl_memory_desc_t condition) {
  return append(post_ops, [&] {
    const bool selects = binary_algorithm(algorithm) == primjit::BinaryAlgorithm::select;
    return Chain::Binary{algorithm, required(operand, "src1_desc"),
                         selects ? required(condition, "src2_desc") : no_tensor()};
  });
}

dnnl_status_t dnnl_post_ops_append_binary(dnnl_post_ops_t post_ops, dnnl_alg_kind_t algorithm,
                                          const_dnnl_memory_desc_t operand) {
  return dnnl_post_ops_append_binary_v2(post_ops, algorithm, operand, nullptr);
}

dnnl_status_t dnnl_post_ops_get_params_binary_v2(const_dnnl_post_ops_t post_ops, int index,
                                                 dnnl_alg_kind_t* algorithm,
                                                 const_dnnl_memory_desc_t* operand,
                                                 const_dnnl_memory_desc_t* condition) {
  return with<Chain::Binary>(post_ops, index, [&](const auto& op) {
    give(algorithm, op.algorithm);
    give(operand, &op.operand);
    give(condition, &op.condition);
  });
}

dnnl_status_t dnnl_post_ops_get_params_binary(const_dnnl_post_ops_t post_ops, int index,
                                              dnnl_alg_kind_t* algorithm, const_dnnl_memory_desc_t* operand) {
  return dnnl_post_ops_get_params_binary_v2(post_ops, index, algorithm, operand, nullptr);
}

dnnl_status_t dnnl_post_ops_append_prelu(dnnl_post_ops_t post_ops, int mask) {
  return append(post_ops, [&] { return Chain::Prelu{mask}; });
}

dnnl_status_t dnnl_post_ops_get_params_prelu(const_dnnl_post_ops_t post_ops, int index, int* mask) {
  return with<Chain::Prelu>(post_ops, index, [&](const auto& op) { give(mask, op.mask); });
}

dnnl_status_t dnnl_post_ops_append_dw(dnnl_post_ops_t post_ops, dnnl_data_type_t weights,
                                      dnnl_data_type_t bias, dnnl_data_type_t dst, dnnl_dim_t kernel,
                                      dnnl_dim_t stride, dnnl_dim_t padding) {
  return append(post_ops, [&] { return Chain::Depthwise{weights, bias, dst, kernel, stride, padding}; });
}

dnnl_status_t dnnl_post_ops_get_params_dw(const_dnnl_post_ops_t post_ops, int index,
                                          dnnl_data_type_t* weights, dnnl_data_type_t* bias,
                                          dnnl_data_type_t* dst, dnnl_dim_t* kernel, dnnl_dim_t* stride,
                                          dnnl_dim_t* padding) {
  return with<Chain::Depthwise>(post_ops, index, [&](const auto& op) {
    give(weights, op.weights);
    give(bias, op.bias);
    give(dst, op.dst);
    give(kernel, op.kernel);
    give(stride, op.stride);
    give(padding, op.padding);
  });
}
