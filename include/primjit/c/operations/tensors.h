#pragma once

/* The formulas are in operations/tensors.hpp. */

#include <primjit/c/attributes.h>
#include <primjit/c/operations/kind.h>

#define PRIMJIT_MAX_SOURCES 256

typedef struct {
  primjit_primitive_kind_t kind; /* primjit_reorder */
  primjit_memory_desc_t src;
  primjit_memory_desc_t dst;
  primjit_reserved_t reserved;
} primjit_reorder_desc_t;

/* The operands broadcast to dst, and are PRIMJIT_ARG_SRC_AT(0), (1) and (2). */
typedef struct {
  primjit_primitive_kind_t kind; /* primjit_binary */
  primjit_memory_desc_t left;
  primjit_memory_desc_t right;
  primjit_memory_desc_t dst;
  primjit_binary_algorithm_t algorithm;
  primjit_memory_desc_t condition; /* For select only. */
  primjit_reserved_t reserved;
} primjit_binary_desc_t;

typedef enum PRIMJIT_ENUM_BASE {
  primjit_reduction_sum,
  primjit_reduction_mean,
  primjit_reduction_product,
  primjit_reduction_min,
  primjit_reduction_max,
  primjit_reduction_norm,
  primjit_reduction_norm_floor,
  primjit_reduction_norm_power,
  primjit_reduction_norm_power_floor,
} primjit_reduction_algorithm_t;

typedef struct {
  primjit_primitive_kind_t kind; /* primjit_reduction */
  primjit_memory_desc_t src;
  primjit_memory_desc_t dst; /* Has size 1 in the dimensions that are reduced. */
  primjit_reduction_algorithm_t algorithm;
  float p; /* Of the norms; 2 by default */
  float epsilon;
  primjit_reserved_t reserved;
} primjit_reduction_desc_t;

typedef struct {
  primjit_primitive_kind_t kind;        /* primjit_concat */
  int num_sources;                      /* Up to PRIMJIT_MAX_SOURCES */
  const primjit_memory_desc_t* sources; /* Source i is PRIMJIT_ARG_SRC_AT(i). */
  primjit_memory_desc_t dst;
  int axis; /* A negative one counts from the end. */
  primjit_reserved_t reserved;
} primjit_concat_desc_t;

typedef struct {
  primjit_primitive_kind_t kind;        /* primjit_sum */
  int num_sources;                      /* Up to PRIMJIT_MAX_SOURCES */
  const primjit_memory_desc_t* sources; /* Source i is PRIMJIT_ARG_SRC_AT(i). */
  primjit_memory_desc_t dst;
  int num_factors; /* As many as sources, or none for all 1. */
  const float* factors;
  primjit_reserved_t reserved;
} primjit_sum_desc_t;
