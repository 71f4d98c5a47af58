#pragma once

/* The formulas are in operations/products.hpp. */

#include <primjit/c/memory.h>
#include <primjit/c/operations/kind.h>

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
  primjit_direction_t direction;
  primjit_memory_desc_t diff_src;
  primjit_memory_desc_t diff_weights;
  primjit_memory_desc_t diff_bias;
  primjit_memory_desc_t diff_dst;
  primjit_reserved_t reserved;
} primjit_convolution_desc_t;

/* With the kind primjit_deconvolution. */
typedef primjit_convolution_desc_t primjit_deconvolution_desc_t;

typedef struct {
  primjit_primitive_kind_t kind; /* primjit_inner_product */
  primjit_memory_desc_t src;     /* N x I, and up to three more dimensions */
  primjit_memory_desc_t weights; /* O x I, and the same further dimensions */
  primjit_memory_desc_t bias;    /* O, or absent */
  primjit_memory_desc_t dst;     /* N x O */
  primjit_direction_t direction;
  primjit_memory_desc_t diff_src;
  primjit_memory_desc_t diff_weights;
  primjit_memory_desc_t diff_bias;
  primjit_memory_desc_t diff_dst;
  primjit_reserved_t reserved;
} primjit_inner_product_desc_t;

typedef struct {
  primjit_primitive_kind_t kind; /* primjit_matmul */
  primjit_memory_desc_t src;     /* ... x M x K */
  primjit_memory_desc_t weights; /* ... x K x N */
  primjit_memory_desc_t bias;    /* Broadcasts to dst, or absent */
  primjit_memory_desc_t dst;     /* ... x M x N */
  primjit_reserved_t reserved;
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
  float alpha; /* 0 means 0. */
  int64_t lda;
  int64_t ldb;
  float beta;
  int64_t ldc;
  primjit_data_type_t data_type; /* f32 by default */
  primjit_reserved_t reserved;
} primjit_gemm_desc_t;
