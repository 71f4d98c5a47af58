#pragma once

/* The formulas are in operations/normalizations.hpp. `statistics` describes both PRIMJIT_ARG_MEAN and
 * PRIMJIT_ARG_VARIANCE, and may be absent for the default. */

#include <primjit/c/memory.h>
#include <primjit/c/operations/kind.h>

typedef struct {
  primjit_primitive_kind_t kind; /* primjit_batch_normalization */
  primjit_memory_desc_t src;     /* N x C, and up to three more dimensions */
  primjit_memory_desc_t dst;
  primjit_memory_desc_t scale;      /* C, or absent */
  primjit_memory_desc_t shift;      /* C, or absent */
  primjit_memory_desc_t statistics; /* C */
  float epsilon;                    /* 0 means 0. */
  int given_statistics;
  int relu;
  primjit_direction_t direction;
  primjit_memory_desc_t diff_src;
  primjit_memory_desc_t diff_dst;
  primjit_reserved_t reserved;
} primjit_batch_normalization_desc_t;

typedef struct {
  primjit_primitive_kind_t kind; /* primjit_layer_normalization */
  primjit_memory_desc_t src;     /* ... x C */
  primjit_memory_desc_t dst;
  primjit_memory_desc_t scale;      /* C, or absent */
  primjit_memory_desc_t shift;      /* C, or absent */
  primjit_memory_desc_t statistics; /* The dimensions of src without the last */
  float epsilon;                    /* 0 means 0. */
  int given_statistics;
  int rms;
  primjit_direction_t direction;
  primjit_memory_desc_t diff_src;
  primjit_memory_desc_t diff_dst;
  primjit_reserved_t reserved;
} primjit_layer_normalization_desc_t;

typedef struct {
  primjit_primitive_kind_t kind; /* primjit_group_normalization */
  primjit_memory_desc_t src;     /* N x C, and up to three more dimensions */
  primjit_memory_desc_t dst;
  primjit_memory_desc_t scale;      /* C, or absent */
  primjit_memory_desc_t shift;      /* C, or absent */
  primjit_memory_desc_t statistics; /* N x groups */
  float epsilon;                    /* 0 means 0. */
  int given_statistics;
  int64_t groups; /* 1 by default */
  primjit_direction_t direction;
  primjit_memory_desc_t diff_src;
  primjit_memory_desc_t diff_dst;
  primjit_reserved_t reserved;
} primjit_group_normalization_desc_t;
