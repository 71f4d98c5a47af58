#pragma once

// Attributes as the caller set them. Only a primitive descriptor can tell what they mean, or refuse them.

#include <map>
#include <variant>
#include <vector>

#include "bindings/dnnl/memory_desc.hpp"

struct dnnl_post_ops {
  struct Sum {
    float scale;
    int zero_point;
    dnnl_data_type_t type;
  };
  struct Eltwise {
    dnnl_alg_kind_t algorithm;
    float alpha;
    float beta;
  };
  struct Binary {
    dnnl_alg_kind_t algorithm;
    dnnl_memory_desc operand;
    dnnl_memory_desc condition;
  };
  struct Prelu {
    int mask;
  };
  struct Depthwise {
    dnnl_data_type_t weights, bias, dst;
    dnnl_dim_t kernel, stride, padding;
  };
  using Entry = std::variant<Sum, Eltwise, Binary, Prelu, Depthwise>;

  std::vector<Entry> entries = {};
};

struct dnnl_primitive_attr {
  struct Quantization {
    int mask;
    primjit::Dims groups;
    dnnl_data_type_t type;
    dnnl_quantization_mode_t mode = dnnl_quantization_mode_static_sazp;
  };
  // An integer of an rnn is scale times the real value, plus the shift.
  struct RnnScales {
    int mask = 0;
    std::vector<float> values = {1};
    float shift = 0;

    bool is_set() const { return mask != 0 || values[0] != 1 || shift != 0; }
  };
  struct Dropout {
    bool is_set = false;
    dnnl_memory_desc mask = {};
    dnnl_data_type_t seed_type = dnnl_data_type_undef;
    bool has_offset = false;
    bool has_host_scalars = false;
  };

  dnnl_fpmath_mode_t math_mode;
  bool converts_integers = false;
  bool deterministic = false;
  dnnl_accumulation_mode_t accumulation = dnnl_accumulation_mode_strict;
  dnnl_scratchpad_mode_t scratchpad = dnnl_scratchpad_mode_library;
  dnnl_post_ops post_ops = {};
  std::map<int, Quantization> scales = {};  // By argument, like the next two.
  std::map<int, Quantization> zero_points = {};
  std::map<int, dnnl_rounding_mode_t> rounding = {};
  RnnScales rnn_data = {};
  RnnScales rnn_weights = {};
  RnnScales rnn_projection = {};
  Dropout dropout = {};
  bool has_precomputed_reductions = false;
};
