#pragma once

/* The formulas are in operations/layers.hpp. */

#include <primjit/c/attributes.h>
#include <primjit/c/operations/kind.h>

typedef struct {
  primjit_primitive_kind_t kind; /* primjit_eltwise */
  primjit_memory_desc_t src;
  primjit_memory_desc_t dst;
  primjit_eltwise_algorithm_t algorithm;
  float alpha;
  float beta;
  primjit_direction_t direction;
  primjit_memory_desc_t diff_src;
  primjit_memory_desc_t diff_dst;
  int from_dst; /* The backward pass reads dst instead of src. */
  primjit_reserved_t reserved;
} primjit_eltwise_desc_t;

typedef struct {
  primjit_primitive_kind_t kind; /* primjit_prelu */
  primjit_memory_desc_t src;
  primjit_memory_desc_t weights; /* Broadcast to src */
  primjit_memory_desc_t dst;
  primjit_direction_t direction;
  primjit_memory_desc_t diff_src;
  primjit_memory_desc_t diff_weights;
  primjit_memory_desc_t diff_dst;
  primjit_reserved_t reserved;
} primjit_prelu_desc_t;

typedef struct {
  primjit_primitive_kind_t kind; /* primjit_softmax */
  primjit_memory_desc_t src;
  primjit_memory_desc_t dst;
  int axis; /* 0 means 0. A negative one counts from the end. */
  int logarithm;
  primjit_direction_t direction;
  primjit_memory_desc_t diff_src;
  primjit_memory_desc_t diff_dst;
  primjit_reserved_t reserved;
} primjit_softmax_desc_t;

typedef enum PRIMJIT_ENUM_BASE {
  primjit_pooling_max,
  primjit_pooling_average,              /* Divides by the taps that lie inside src. */
  primjit_pooling_average_with_padding, /* Divides by the size of the kernel. */
} primjit_pooling_algorithm_t;

typedef struct {
  primjit_primitive_kind_t kind; /* primjit_pooling */
  primjit_memory_desc_t src;     /* N x C x spatial */
  primjit_memory_desc_t dst;
  primjit_pooling_algorithm_t algorithm;
  primjit_list_t kernel;
  primjit_list_t strides;     /* 1 by default */
  primjit_list_t dilation;    /* 1, the default, is dense */
  primjit_list_t padding;     /* Before each dimension; 0 by default */
  primjit_list_t padding_end; /* After each dimension; `padding` by default */
  primjit_direction_t direction;
  primjit_memory_desc_t diff_src;
  primjit_memory_desc_t diff_dst;
  primjit_reserved_t reserved;
} primjit_pooling_desc_t;

typedef enum PRIMJIT_ENUM_BASE {
  primjit_lrn_across_channels,
  primjit_lrn_within_channel,
} primjit_lrn_algorithm_t;

typedef struct {
  primjit_primitive_kind_t kind; /* primjit_lrn */
  primjit_memory_desc_t src;     /* N x C, and up to three spatial dimensions */
  primjit_memory_desc_t dst;
  primjit_lrn_algorithm_t algorithm;
  int64_t size; /* 5 by default */
  float alpha;  /* 0 means 0, for beta and k too. */
  float beta;
  float k;
  primjit_direction_t direction;
  primjit_memory_desc_t diff_src;
  primjit_memory_desc_t diff_dst;
  primjit_reserved_t reserved;
} primjit_lrn_desc_t;

typedef enum PRIMJIT_ENUM_BASE {
  primjit_resampling_nearest,
  primjit_resampling_linear,
} primjit_resampling_algorithm_t;

typedef struct {
  primjit_primitive_kind_t kind; /* primjit_resampling */
  primjit_memory_desc_t src;     /* N x C x spatial */
  primjit_memory_desc_t dst;
  primjit_resampling_algorithm_t algorithm;
  primjit_direction_t direction;
  primjit_memory_desc_t diff_src;
  primjit_memory_desc_t diff_dst;
  int f32_positions;
  primjit_reserved_t reserved;
} primjit_resampling_desc_t;

typedef struct {
  primjit_primitive_kind_t kind; /* primjit_shuffle */
  primjit_memory_desc_t src;
  primjit_memory_desc_t dst;
  int axis;       /* 0 means 0. A negative one counts from the end. */
  int64_t groups; /* 1 by default */
  primjit_direction_t direction;
  primjit_memory_desc_t diff_src;
  primjit_memory_desc_t diff_dst;
  primjit_reserved_t reserved;
} primjit_shuffle_desc_t;
