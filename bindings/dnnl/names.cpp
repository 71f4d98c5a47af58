// The names of oneDNN's enumerators. The build lists them from its headers.

#include "bindings/dnnl/names.hpp"

#include <oneapi/dnnl/dnnl_debug.h>

#include <tuple>

namespace primjit::dnnl {
namespace {

#define PRIMJIT_LISTED(name) {name, #name},
constexpr Enumerator<dnnl_status_t> status_names[] = {
#include "dnnl_status_t.inc"
};
constexpr Enumerator<dnnl_data_type_t> data_type_names[] = {
#include "dnnl_data_type_t.inc"
};
constexpr Enumerator<dnnl_fpmath_mode_t> fpmath_mode_names[] = {
#include "dnnl_fpmath_mode_t.inc"
};
constexpr Enumerator<dnnl_accumulation_mode_t> accumulation_mode_names[] = {
#include "dnnl_accumulation_mode_t.inc"
};
constexpr Enumerator<dnnl_engine_kind_t> engine_kind_names[] = {
#include "dnnl_engine_kind_t.inc"
};
constexpr Enumerator<dnnl_sparse_encoding_t> sparse_encoding_names[] = {
#include "dnnl_sparse_encoding_t.inc"
};
constexpr Enumerator<dnnl_format_tag_t> format_tag_names[] = {
#include "dnnl_format_tag_t.inc"
};
constexpr Enumerator<dnnl_format_kind_t> format_kind_names[] = {
#include "dnnl_format_kind_t.inc"
};
constexpr Enumerator<dnnl_prop_kind_t> prop_kind_names[] = {
#include "dnnl_prop_kind_t.inc"
};
constexpr Enumerator<dnnl_primitive_kind_t> primitive_kind_names[] = {
#include "dnnl_primitive_kind_t.inc"
};
constexpr Enumerator<dnnl_alg_kind_t> alg_kind_names[] = {
#include "dnnl_alg_kind_t.inc"
};
constexpr Enumerator<dnnl_rnn_flags_t> rnn_flags_names[] = {
#include "dnnl_rnn_flags_t.inc"
};
constexpr Enumerator<dnnl_rnn_direction_t> rnn_direction_names[] = {
#include "dnnl_rnn_direction_t.inc"
};
constexpr Enumerator<dnnl_scratchpad_mode_t> scratchpad_mode_names[] = {
#include "dnnl_scratchpad_mode_t.inc"
};
constexpr Enumerator<dnnl_rounding_mode_t> rounding_mode_names[] = {
#include "dnnl_rounding_mode_t.inc"
};
constexpr Enumerator<dnnl_quantization_mode_t> quantization_mode_names[] = {
#include "dnnl_quantization_mode_t.inc"
};
constexpr Enumerator<dnnl_cpu_isa_t> cpu_isa_names[] = {
#include "dnnl_cpu_isa_t.inc"
};
constexpr Enumerator<dnnl_cpu_isa_hints_t> cpu_isa_hints_names[] = {
#include "dnnl_cpu_isa_hints_t.inc"
};

template <class T, std::size_t n> constexpr std::span<const T> listed(const T (&names)[n]) { return names; }

constexpr std::tuple all_names{listed(status_names),        listed(data_type_names),
                               listed(fpmath_mode_names),   listed(accumulation_mode_names),
                               listed(engine_kind_names),   listed(sparse_encoding_names),
                               listed(format_tag_names),    listed(format_kind_names),
                               listed(prop_kind_names),     listed(primitive_kind_names),
                               listed(alg_kind_names),      listed(rnn_flags_names),
                               listed(rnn_direction_names), listed(scratchpad_mode_names),
                               listed(rounding_mode_names), listed(quantization_mode_names),
                               listed(cpu_isa_names),       listed(cpu_isa_hints_names)};

// Without the prefix, or without "dnnl_" where it has no more of it.
template <class Enum> const char* name_of(Enum value, std::string_view prefix, const char* unknown) {
  const auto all = enumerators<Enum>();
  const auto found = std::ranges::find(all, value, &Enumerator<Enum>::value);
  if (found == all.end()) return unknown;
  return found->name + (std::string_view(found->name).starts_with(prefix) ? prefix : "dnnl_").size();
}

}  // namespace

template <class Enum> std::span<const Enumerator<Enum>> enumerators() {
  return std::get<std::span<const Enumerator<Enum>>>(all_names);
}

template std::span<const Enumerator<dnnl_data_type_t>> enumerators();
template std::span<const Enumerator<dnnl_fpmath_mode_t>> enumerators();
template std::span<const Enumerator<dnnl_accumulation_mode_t>> enumerators();
template std::span<const Enumerator<dnnl_scratchpad_mode_t>> enumerators();
template std::span<const Enumerator<dnnl_rounding_mode_t>> enumerators();
template std::span<const Enumerator<dnnl_quantization_mode_t>> enumerators();
template std::span<const Enumerator<dnnl_cpu_isa_t>> enumerators();
template std::span<const Enumerator<dnnl_cpu_isa_hints_t>> enumerators();

}  // namespace primjit::dnnl

using primjit::dnnl::name_of;

const char* dnnl_status2str(dnnl_status_t v) { return name_of(v, "dnnl_", "unknown status"); }
const char* dnnl_dt2str(dnnl_data_type_t v) { return name_of(v, "dnnl_data_type_", "unknown dt"); }
const char* dnnl_fpmath_mode2str(dnnl_fpmath_mode_t v) {
  return name_of(v, "dnnl_fpmath_mode_", "unknown fpmath_mode");
}
const char* dnnl_accumulation_mode2str(dnnl_accumulation_mode_t v) {
  return name_of(v, "dnnl_accumulation_mode_", "unknown accumulation_mode");
}
const char* dnnl_engine_kind2str(dnnl_engine_kind_t v) {
  return v == dnnl_any_engine ? "any" : name_of(v, "dnnl_", "unknown engine_kind");
}
const char* dnnl_sparse_encoding2str(dnnl_sparse_encoding_t v) {
  return name_of(v, "dnnl_sparse_encoding_", "unknown sparse_encoding");
}
const char* dnnl_fmt_tag2str(dnnl_format_tag_t v) {
  return name_of(v, "dnnl_format_tag_", "unknown fmt_tag");
}
const char* dnnl_fmt_kind2str(dnnl_format_kind_t v) {
  return name_of(v, "dnnl_format_kind_", "unknown fmt_kind");
}
const char* dnnl_prop_kind2str(dnnl_prop_kind_t v) {
  return name_of(v, "dnnl_prop_kind_", "unknown prop_kind");
}
const char* dnnl_prim_kind2str(dnnl_primitive_kind_t v) {
  return v == dnnl_undefined_primitive ? "undef" : name_of(v, "dnnl_", "unknown prim_kind");
}
const char* dnnl_alg_kind2str(dnnl_alg_kind_t v) { return name_of(v, "dnnl_alg_kind_", "unknown alg_kind"); }
const char* dnnl_rnn_flags2str(dnnl_rnn_flags_t v) {
  return v == dnnl_rnn_flags_undef ? "undef" : name_of(v, "dnnl_", "unknown rnn_flags");
}
const char* dnnl_rnn_direction2str(dnnl_rnn_direction_t v) {
  return name_of(v, "dnnl_rnn_direction_", "unknown rnn_direction");
}
const char* dnnl_scratchpad_mode2str(dnnl_scratchpad_mode_t v) {
  return name_of(v, "dnnl_scratchpad_mode_", "unknown scratchpad_mode");
}
const char* dnnl_rounding_mode2str(dnnl_rounding_mode_t v) {
  return name_of(v, "dnnl_rounding_mode_", "unknown rounding_mode");
}
const char* dnnl_quantization_mode2str(dnnl_quantization_mode_t v) {
  return name_of(v, "dnnl_quantization_mode_", "unknown quantization_mode");
}
const char* dnnl_cpu_isa2str(dnnl_cpu_isa_t v) { return name_of(v, "dnnl_", "unknown cpu_isa"); }
const char* dnnl_cpu_isa_hints2str(dnnl_cpu_isa_hints_t v) {
  return name_of(v, "dnnl_", "unknown cpu_isa_hints");
}

const char* dnnl_runtime2str(unsigned v) {
  switch (v) {
    case DNNL_RUNTIME_NONE: return "none";
    case DNNL_RUNTIME_SEQ: return "sequential";
    case DNNL_RUNTIME_OMP: return "OpenMP";
    case DNNL_RUNTIME_TBB: return "TBB";
    case DNNL_RUNTIME_THREADPOOL: return "threadpool";
    case DNNL_RUNTIME_OCL: return "OpenCL";
    case DNNL_RUNTIME_SYCL: return "SYCL";
    case DNNL_RUNTIME_ZE: return "Level Zero";
    default: return "unknown";
  }
}
