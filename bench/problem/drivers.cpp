#include "bench/problem/drivers.hpp"

#include "bench/problem/algorithms.hpp"
#include "bench/problem/builders.hpp"
#include "bench/problem/text.hpp"

#include <vector>

namespace primjit::bench {

bool Driver::takes(std::string_view key) const {
  if (key == "--dir") return !directions.empty() && !takes("--prop");
  if (key == "--alg") return !algorithms.empty();
  if (key == "--flags") return !flags.empty();
  return key == "--strides" || key.starts_with("--attr-") || is_among(key, options);
}

std::span<const Driver> drivers() {
  constexpr std::string_view weighted = "--dt --bia-dt --stag --wtag --dtag --mb";
  constexpr std::string_view three_passes = "FWD_B FWD_D FWD_I BWD_D BWD_W BWD_WB";
  constexpr std::string_view two_passes = "FWD_D FWD_I BWD_D";
  constexpr std::string_view learning = "FWD_D FWD_I BWD_D BWD_DW";
  static const std::vector<Driver> all = {
      {"conv", build_convolution, weighted, three_passes, "DIRECT AUTO WINO"},
      {"deconv", build_deconvolution, weighted, three_passes, "DIRECT AUTO WINO"},
      {"ip", build_inner_product, weighted, three_passes},
      {"matmul", build_matmul, "--dt --bia-dt --bia_mask --stag --wtag --dtag"},
      {"eltwise", build_eltwise, "--dt --tag --alpha --beta --mb --inplace", two_passes, eltwise_names()},
      {"prelu", build_prelu, "--sdt --stag --inplace", learning},
      {"softmax", build_softmax, "--sdt --ddt --stag --dtag --axis --mb --inplace", two_passes,
       "SOFTMAX|accurate LOGSOFTMAX|log"},
      {"pool", build_pooling, "--dt --tag --mb", two_passes,
       "max avg_np|avg_exclude_padding avg_p|avg_include_padding"},
      {"lrn", build_lrn, "--dt --tag --mb", two_passes, "ACROSS|across_channels WITHIN|within_channel"},
      {"resampling", build_resampling, "--sdt --ddt --tag --mb", two_passes, "nearest linear"},
      {"shuffle", build_shuffle, "--dt --tag --axis --group", two_passes},
      {"bnorm", build_batch_normalization, "--dt --ss_dt --tag --mb --inplace", learning, {}, "GCHRA"},
      {"lnorm",
       build_layer_normalization,
       "--dt --ss_dt --tag --stat_tag --eps --inplace",
       learning,
       {},
       "GCHM"},
      {"gnorm", build_group_normalization, "--dt --ss_dt --tag --mb --inplace", learning, {}, "GCH"},
      {"binary", build_binary, "--sdt --ddt --stag --dtag --inplace", {}, binary_names()},
      {"reduction",
       build_reduction,
       "--sdt --ddt --stag --dtag --p --eps",
       {},
       "sum mean mul min max norm_lp_sum norm_lp_max norm_lp_power_p_sum norm_lp_power_p_max"},
      {"reorder", build_reorder, "--sdt --ddt --stag --dtag"},
      {"concat", build_concat, "--sdt --ddt --stag --dtag --axis"},
      {"sum", build_sum, "--sdt --ddt --stag --dtag --scales --inplace"},
      {"rnn", build_rnn,
       "--prop --direction --activation --cfg --dt --scaling --tag --mb --l --t --with-peephole "
       "--with-projection --scaling-proj --skip-nonlinear --trivial-strides",
       "FWD_I FWD_D BWD_D BWD_DW", "VANILLA_RNN VANILLA_LSTM VANILLA_GRU LBR_GRU VANILLA_AUGRU LBR_AUGRU",
       "O"},
      {"sdpa", build_attention, "--dt --mask --mdt --qtag --ktag --vtag --dtag --scale", "FWD_I FWD_D BWD_D"},
  };
  return all;
}

const Driver* find_driver(std::string_view word) {
  for (const Driver& driver : drivers()) {
    if (word.starts_with("--") && word.substr(2) == driver.name) return &driver;
  }
  return nullptr;
}

}  // namespace primjit::bench
