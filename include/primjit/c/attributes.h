#pragma once

#include <primjit/c/memory.h>

/* The formulas are in attributes.hpp. */
typedef enum PRIMJIT_ENUM_BASE {
  primjit_eltwise_relu,
  primjit_eltwise_elu,
  primjit_eltwise_tanh,
  primjit_eltwise_logistic,
  primjit_eltwise_exp,
  primjit_eltwise_log,
  primjit_eltwise_sqrt,
  primjit_eltwise_square,
  primjit_eltwise_abs,
  primjit_eltwise_linear,
  primjit_eltwise_clip,
  primjit_eltwise_pow,
  primjit_eltwise_round,
  primjit_eltwise_softplus,
  primjit_eltwise_swish,
  primjit_eltwise_mish,
  primjit_eltwise_gelu_erf,
  primjit_eltwise_gelu_tanh,
  primjit_eltwise_hardswish,
  primjit_eltwise_hardsigmoid,
} primjit_eltwise_algorithm_t;

typedef enum PRIMJIT_ENUM_BASE {
  primjit_binary_add,
  primjit_binary_sub,
  primjit_binary_mul,
  primjit_binary_div,
  primjit_binary_min,
  primjit_binary_max,
  primjit_binary_right,
  primjit_binary_eq,
  primjit_binary_ne,
  primjit_binary_lt,
  primjit_binary_le,
  primjit_binary_gt,
  primjit_binary_ge,
  primjit_binary_select,
} primjit_binary_algorithm_t;

#define PRIMJIT_MAX_POST_OPS 32

typedef enum PRIMJIT_ENUM_BASE {
  primjit_post_op_eltwise,
  primjit_post_op_binary,
  primjit_post_op_sum,
  primjit_post_op_prelu,
} primjit_post_op_kind_t;

/* Only the member that `kind` names is read. All zeros make a relu. */
typedef struct {
  primjit_post_op_kind_t kind;
  struct {
    primjit_eltwise_algorithm_t algorithm;
    float alpha;
    float beta;
  } eltwise;
  struct {
    primjit_binary_algorithm_t algorithm;
    primjit_memory_desc_t operand;   /* The right one, which broadcasts to dst. */
    primjit_memory_desc_t condition; /* For select only. */
  } binary;
  struct {
    float scale; /* Of what dst held before. 0 means 0. */
    int zero_point;
    primjit_data_type_t data_type; /* dst's by default */
  } sum;
  struct {
    primjit_memory_desc_t weights; /* Broadcast to dst. */
  } prelu;
  primjit_reserved_t reserved;
} primjit_post_op_t;

/* How the result reaches dst after the post-ops: =, +=, -=, *= or /=. */
typedef enum PRIMJIT_ENUM_BASE {
  primjit_store_assign,
  primjit_store_add,
  primjit_store_sub,
  primjit_store_mul,
  primjit_store_div,
} primjit_store_mode_t;

typedef enum PRIMJIT_ENUM_BASE {
  primjit_scratchpad_mode_library,
  primjit_scratchpad_mode_user, /* The caller passes PRIMJIT_ARG_SCRATCHPAD. */
} primjit_scratchpad_mode_t;

/* How the scales or the zero points of one tensor are laid out; attributes.hpp says how they are applied. */
typedef struct {
  int tensor;            /* PRIMJIT_ARG_*: a source, the weights or dst; the first source by default */
  int mask;              /* Bit d is set if the values vary along dimension d. */
  primjit_list_t groups; /* How many neighbours share a value, along each of the last dimensions. */
  primjit_data_type_t data_type; /* f32 for scales and s32 for zero points by default */
  primjit_reserved_t reserved;
} primjit_quantization_t;

/* The least precision in which an implementation may multiply f32 values. */
typedef enum PRIMJIT_ENUM_BASE {
  primjit_math_mode_strict,
  primjit_math_mode_tf32,
  primjit_math_mode_bf16,
} primjit_math_mode_t;

typedef struct {
  int num_post_ops;
  const primjit_post_op_t* post_ops;
  primjit_store_mode_t store_mode;
  primjit_scratchpad_mode_t scratchpad_mode;
  int deterministic; /* The same bits for any thread count. */
  int num_scales;
  const primjit_quantization_t* scales;
  int num_zero_points;
  const primjit_quantization_t* zero_points;
  primjit_math_mode_t math_mode;
  int threads; /* The most that the primitive may use; 0 for the process's setting. */
  primjit_reserved_t reserved;
} primjit_primitive_attr_t;
