#include "bindings/dnnl/algorithms.hpp"

#include <oneapi/dnnl/dnnl_debug.h>

#include "bindings/dnnl/boundary.hpp"

namespace primjit::dnnl {
namespace {

template <class Ours>
Ours among(dnnl_alg_kind_t kind, std::string_view of,
           std::initializer_list<std::pair<dnnl_alg_kind_t, Ours>> pairs) {
  for (const auto& [theirs, ours] : pairs) {
    if (theirs == kind) return ours;
  }
  invalid("the algorithm is {}, expected one of {}", dnnl_alg_kind2str(kind), of);
}

void refuse_winograd(dnnl_alg_kind_t kind) {
  if (kind == dnnl_convolution_winograd || kind == dnnl_deconvolution_winograd)
    unimplemented("Winograd's algorithm cannot be demanded; convolution_auto takes the fastest there is");
}

}  // namespace

EltwiseAlgorithm eltwise_algorithm(dnnl_alg_kind_t kind) {
  using Ours = EltwiseAlgorithm;
  return among<Ours>(kind, "eltwise",
                     {{dnnl_eltwise_relu, Ours::relu},
                      {dnnl_eltwise_relu_use_dst_for_bwd, Ours::relu},
                      {dnnl_eltwise_tanh, Ours::tanh},
                      {dnnl_eltwise_tanh_use_dst_for_bwd, Ours::tanh},
                      {dnnl_eltwise_elu, Ours::elu},
                      {dnnl_eltwise_elu_use_dst_for_bwd, Ours::elu},
                      {dnnl_eltwise_sqrt, Ours::sqrt},
                      {dnnl_eltwise_sqrt_use_dst_for_bwd, Ours::sqrt},
                      {dnnl_eltwise_logistic, Ours::logistic},
                      {dnnl_eltwise_logistic_use_dst_for_bwd, Ours::logistic},
                      {dnnl_eltwise_exp, Ours::exp},
                      {dnnl_eltwise_exp_use_dst_for_bwd, Ours::exp},
                      {dnnl_eltwise_clip, Ours::clip},
                      {dnnl_eltwise_clip_v2, Ours::clip},
                      {dnnl_eltwise_clip_v2_use_dst_for_bwd, Ours::clip},
                      {dnnl_eltwise_square, Ours::square},
                      {dnnl_eltwise_abs, Ours::abs},
                      {dnnl_eltwise_linear, Ours::linear},
                      {dnnl_eltwise_soft_relu, Ours::softplus},
                      {dnnl_eltwise_hardsigmoid, Ours::hardsigmoid},
                      {dnnl_eltwise_gelu_tanh, Ours::gelu_tanh},
                      {dnnl_eltwise_gelu_erf, Ours::gelu_erf},
                      {dnnl_eltwise_swish, Ours::swish},
                      {dnnl_eltwise_log, Ours::log},
                      {dnnl_eltwise_pow, Ours::pow},
                      {dnnl_eltwise_round, Ours::round},
                      {dnnl_eltwise_mish, Ours::mish},
                      {dnnl_eltwise_hardswish, Ours::hardswish}});
}

BinaryAlgorithm binary_algorithm(dnnl_alg_kind_t kind) {
  using enum BinaryAlgorithm;
  return among<BinaryAlgorithm>(kind, "binary",
                                {{dnnl_binary_add, add},
                                 {dnnl_binary_sub, sub},
                                 {dnnl_binary_mul, mul},
                                 {dnnl_binary_div, div},
                                 {dnnl_binary_min, min},
                                 {dnnl_binary_max, max},
                                 {dnnl_binary_eq, eq},
                                 {dnnl_binary_ne, ne},
                                 {dnnl_binary_lt, lt},
                                 {dnnl_binary_le, le},
                                 {dnnl_binary_gt, gt},
                                 {dnnl_binary_ge, ge},
                                 {dnnl_binary_select, select}});
}

ConvolutionAlgorithm convolution_algorithm(dnnl_alg_kind_t kind) {
  refuse_winograd(kind);
  using enum ConvolutionAlgorithm;
  return among<ConvolutionAlgorithm>(kind, "convolution",
                                     {{dnnl_convolution_direct, direct}, {dnnl_convolution_auto, automatic}});
}

ConvolutionAlgorithm deconvolution_algorithm(dnnl_alg_kind_t kind) {
  refuse_winograd(kind);
  return among<ConvolutionAlgorithm>(kind, "deconvolution",
                                     {{dnnl_deconvolution_direct, ConvolutionAlgorithm::direct}});
}

PoolingAlgorithm pooling_algorithm(dnnl_alg_kind_t kind) {
  using enum PoolingAlgorithm;
  return among<PoolingAlgorithm>(kind, "pooling",
                                 {{dnnl_pooling_max, max},
                                  {dnnl_pooling_avg_exclude_padding, average},
                                  {dnnl_pooling_avg_include_padding, average_with_padding}});
}

LrnAlgorithm lrn_algorithm(dnnl_alg_kind_t kind) {
  using enum LrnAlgorithm;
  return among<LrnAlgorithm>(
      kind, "lrn", {{dnnl_lrn_across_channels, across_channels}, {dnnl_lrn_within_channel, within_channel}});
}

ResamplingAlgorithm resampling_algorithm(dnnl_alg_kind_t kind) {
  using enum ResamplingAlgorithm;
  return among<ResamplingAlgorithm>(kind, "resampling",
                                    {{dnnl_resampling_nearest, nearest}, {dnnl_resampling_linear, linear}});
}

ReductionAlgorithm reduction_algorithm(dnnl_alg_kind_t kind) {
  using enum ReductionAlgorithm;
  return among<ReductionAlgorithm>(kind, "reduction",
                                   {{dnnl_reduction_sum, sum},
                                    {dnnl_reduction_mean, mean},
                                    {dnnl_reduction_mul, product},
                                    {dnnl_reduction_min, min},
                                    {dnnl_reduction_max, max},
                                    {dnnl_reduction_norm_lp_sum, norm},
                                    {dnnl_reduction_norm_lp_max, norm_floor},
                                    {dnnl_reduction_norm_lp_power_p_sum, norm_power},
                                    {dnnl_reduction_norm_lp_power_p_max, norm_power_floor}});
}

bool is_log_softmax(dnnl_alg_kind_t kind) {
  return among<bool>(kind, "softmax", {{dnnl_softmax_accurate, false}, {dnnl_softmax_log, true}});
}

}  // namespace primjit::dnnl
