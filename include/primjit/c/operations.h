#pragma once

#include <primjit/c/memory.h>

/* The first field of every operation's struct, which tells the others apart. */
typedef enum PRIMJIT_ENUM_BASE {
  primjit_undefined_primitive,
  primjit_convolution,
  primjit_inner_product,
  primjit_matmul,
  primjit_gemm,
  primjit_reorder,
} primjit_primitive_kind_t;

/* Points to one of the primjit_*_desc_t structs below. */
typedef const void* const_primjit_op_desc_t;

/* A value for every spatial dimension, as in {2, {1, 1}}, or none for the default. */
typedef struct {
  int count;
  primjit_dims_t values;
} primjit_list_t;

typedef enum PRIMJIT_ENUM_BASE {
  primjit_convolution_auto, /* Also allows algorithms that round differently from the plain sum. */
  primjit_convolution_direct,
} primjit_convolution_algorithm_t;

typedef struct {
  primjit_primitive_kind_t kind; /* primjit_convolution */
  primjit_memory_desc_t src;     /* N x I x spatial */
  primjit_memory_desc_t weights; /* O x I x kernel, or with groups G x O/G x I/G x kernel */
  primjit_memory_desc_t bias;    /* O, or absent */
  primjit_memory_desc_t dst;     /* N x O x spatial */
  primjit_list_t strides;        /* 1 by default */
  primjit_list_t dilation;       /* 1, the default, is dense */
  primjit_list_t padding;        /* Before each dimension; 0 by default */
  primjit_list_t padding_end;    /* After each dimension; `padding` by default */
  primjit_convolution_algorithm_t algorithm;
} primjit_convolution_desc_t;

typedef struct {
  primjit_primitive_kind_t kind; /* primjit_inner_product */
  primjit_memory_desc_t src;     /* N x I, and up to three more dimensions */
  primjit_memory_desc_t weights; /* O x I, and the same further dimensions */
  primjit_memory_desc_t bias;    /* O, or absent */
  primjit_memory_desc_t dst;     /* N x O */
} primjit_inner_product_desc_t;

typedef struct {
  primjit_primitive_kind_t kind; /* primjit_matmul */
  primjit_memory_desc_t src;     /* ... x M x K */
  primjit_memory_desc_t weights; /* ... x K x N */
  primjit_memory_desc_t bias;    /* Broadcasts to dst, or absent */
  primjit_memory_desc_t dst;     /* ... x M x N */
} primjit_matmul_desc_t;

/* C = alpha op(A) op(B) + beta C, as in BLAS. A leading dimension of 0 means dense. */
typedef struct {
  primjit_primitive_kind_t kind; /* primjit_gemm */
  int column_major;
  int transpose_a;
  int transpose_b;
  int64_t m;
  int64_t n;
  int64_t k;
  float alpha; /* Has no default: 0 means 0. */
  int64_t lda;
  int64_t ldb;
  float beta;
  int64_t ldc;
  primjit_data_type_t data_type; /* f32 by default */
} primjit_gemm_desc_t;

typedef struct {
  primjit_primitive_kind_t kind; /* primjit_reorder */
  primjit_memory_desc_t src;
  primjit_memory_desc_t dst;
} primjit_reorder_desc_t;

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

/* The names are static text. */
PRIMJIT_C_API primjit_status_t primjit_primitive_kind_get_name(primjit_primitive_kind_t kind,
                                                               const char** name);
PRIMJIT_C_API primjit_status_t primjit_eltwise_algorithm_get_name(primjit_eltwise_algorithm_t algorithm,
                                                                  const char** name);
PRIMJIT_C_API primjit_status_t primjit_binary_algorithm_get_name(primjit_binary_algorithm_t algorithm,
                                                                 const char** name);

#define PRIMJIT_MAX_POST_OPS 32

typedef enum PRIMJIT_ENUM_BASE {
  primjit_post_op_eltwise,
  primjit_post_op_binary,
  primjit_post_op_sum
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
    float scale; /* Of what dst held before. Has no default: 0 means 0. */
  } sum;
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

typedef struct {
  int num_post_ops;
  const primjit_post_op_t* post_ops; /* May be null when there are none. */
  primjit_store_mode_t store_mode;
  primjit_scratchpad_mode_t scratchpad_mode;
  int deterministic; /* The same bits for any thread count. */
} primjit_primitive_attr_t;
