#pragma once

/* The formulas and the dimensions are in operations/sequences.hpp. */

#include <primjit/c/attributes.h>
#include <primjit/c/memory.h>
#include <primjit/c/operations/kind.h>

#define PRIMJIT_MAX_RNN_LAYERS 256

typedef enum PRIMJIT_ENUM_BASE {
  primjit_rnn_vanilla,
  primjit_rnn_lstm,
  primjit_rnn_gru,
  primjit_rnn_linear_before_reset_gru,
} primjit_rnn_algorithm_t;

typedef enum PRIMJIT_ENUM_BASE {
  primjit_rnn_left_to_right,
  primjit_rnn_right_to_left,
  primjit_rnn_both_concatenated,
  primjit_rnn_both_summed,
} primjit_rnn_order_t;

typedef struct {
  primjit_primitive_kind_t kind; /* primjit_rnn */
  primjit_memory_desc_t src;
  primjit_memory_desc_t weights;
  primjit_memory_desc_t state_weights;
  primjit_memory_desc_t bias; /* May be absent, like the four states. */
  primjit_memory_desc_t dst;
  primjit_memory_desc_t src_state;
  primjit_memory_desc_t src_cell;
  primjit_memory_desc_t dst_state;
  primjit_memory_desc_t dst_cell;
  primjit_memory_desc_t peephole_weights; /* May be absent, like the next two. */
  primjit_memory_desc_t projection_weights;
  primjit_memory_desc_t attention;
  primjit_rnn_algorithm_t algorithm;
  primjit_rnn_order_t order;
  primjit_eltwise_algorithm_t activation; /* 0 is relu; primjit_op_desc_init sets tanh. */
  float alpha;
  float beta;
  primjit_direction_t direction;
  primjit_memory_desc_t diff_src;
  primjit_memory_desc_t diff_weights;
  primjit_memory_desc_t diff_state_weights;
  primjit_memory_desc_t diff_bias;
  primjit_memory_desc_t diff_dst;
  primjit_memory_desc_t diff_src_state;
  primjit_memory_desc_t diff_src_cell;
  primjit_memory_desc_t diff_dst_state;
  primjit_memory_desc_t diff_dst_cell;
  primjit_memory_desc_t diff_peephole_weights;
  primjit_memory_desc_t diff_projection_weights;
  int accumulate;
  primjit_reserved_t reserved;
} primjit_rnn_desc_t;

typedef enum PRIMJIT_ENUM_BASE {
  primjit_causal_none,
  primjit_causal_top_left,
  primjit_causal_bottom_right,
} primjit_causal_mask_t;

typedef struct {
  primjit_primitive_kind_t kind; /* primjit_attention */
  primjit_memory_desc_t src;     /* The queries */
  primjit_memory_desc_t keys;
  primjit_memory_desc_t values;
  primjit_memory_desc_t dst;
  primjit_memory_desc_t mask; /* May be absent. */
  float scale;                /* 0 stands for 1 / sqrt(the size of a key). */
  primjit_causal_mask_t causal;
  primjit_reserved_t reserved;
} primjit_attention_desc_t;
