#pragma once

#include <primjit/c/operations.h>

/* The role of a tensor in a call. */
#define PRIMJIT_ARG_SRC 1
#define PRIMJIT_ARG_WEIGHTS 2
#define PRIMJIT_ARG_BIAS 3
#define PRIMJIT_ARG_DST 4
#define PRIMJIT_ARG_DIFF_SRC 5
#define PRIMJIT_ARG_DIFF_WEIGHTS 6
#define PRIMJIT_ARG_DIFF_BIAS 7
#define PRIMJIT_ARG_DIFF_DST 8
#define PRIMJIT_ARG_WORKSPACE 9
#define PRIMJIT_ARG_SCRATCHPAD 10
#define PRIMJIT_ARG_MEAN 11
#define PRIMJIT_ARG_VARIANCE 12
#define PRIMJIT_ARG_SCALE 13 /* Of a normalization, like the three after it. */
#define PRIMJIT_ARG_SHIFT 14
#define PRIMJIT_ARG_DIFF_SCALE 15
#define PRIMJIT_ARG_DIFF_SHIFT 16
#define PRIMJIT_ARG_STATE_WEIGHTS 17 /* Of an rnn, like the nine after it. */
#define PRIMJIT_ARG_SRC_STATE 18
#define PRIMJIT_ARG_SRC_CELL 19
#define PRIMJIT_ARG_DST_STATE 20
#define PRIMJIT_ARG_DST_CELL 21
#define PRIMJIT_ARG_DIFF_STATE_WEIGHTS 22
#define PRIMJIT_ARG_DIFF_SRC_STATE 23
#define PRIMJIT_ARG_DIFF_SRC_CELL 24
#define PRIMJIT_ARG_DIFF_DST_STATE 25
#define PRIMJIT_ARG_DIFF_DST_CELL 26
#define PRIMJIT_ARG_KEYS 27 /* Of attention, like the two after it. */
#define PRIMJIT_ARG_VALUES 28
#define PRIMJIT_ARG_MASK 29
#define PRIMJIT_ARG_PEEPHOLE_WEIGHTS 30 /* Of an rnn, like the four after it. */
#define PRIMJIT_ARG_PROJECTION_WEIGHTS 31
#define PRIMJIT_ARG_ATTENTION 32
#define PRIMJIT_ARG_DIFF_PEEPHOLE_WEIGHTS 33
#define PRIMJIT_ARG_DIFF_PROJECTION_WEIGHTS 34
/* One of several sources, counted from 0. It evaluates `index` twice. */
#define PRIMJIT_ARG_SRC_AT(index) ((index) == 0 ? PRIMJIT_ARG_SRC : 0x3000 + (index))
/* The right operand or prelu's weights, and select's condition, of the post-op at `position` in the chain. */
#define PRIMJIT_ARG_POST_OP(position) (0x1000 + (position))
#define PRIMJIT_ARG_POST_OP_CONDITION(position) (0x2000 + (position))
/* The values of the scales and of the zero points that the attributes give the argument `tensor`. */
#define PRIMJIT_ARG_SCALES(tensor) (0x10000 + (tensor))
#define PRIMJIT_ARG_ZERO_POINTS(tensor) (0x20000 + (tensor))

/* Writes as primjit_memory_desc_to_string does. */
PRIMJIT_C_API primjit_status_t primjit_arg_to_string(int arg, char* buffer, size_t size, size_t* length);

/* A request and a position in its list of implementations, best first. */
typedef struct primjit_primitive_desc* primjit_primitive_desc_t;
typedef const struct primjit_primitive_desc* const_primjit_primitive_desc_t;

/* A null `attr` gives the defaults. `hint_forward` is the descriptor of a backward pass's forward pass, or
 * null. */
PRIMJIT_C_API primjit_status_t primjit_primitive_desc_create(primjit_primitive_desc_t* desc,
                                                             const_primjit_op_desc_t operation,
                                                             const primjit_primitive_attr_t* attr,
                                                             const_primjit_engine_t engine,
                                                             const_primjit_primitive_desc_t hint_forward);
PRIMJIT_C_API primjit_status_t primjit_primitive_desc_clone(primjit_primitive_desc_t* clone,
                                                            const_primjit_primitive_desc_t desc);
/* At the last implementation this returns primjit_iterator_ends and changes nothing. */
PRIMJIT_C_API primjit_status_t primjit_primitive_desc_next_impl(primjit_primitive_desc_t desc);
/* Moves to the implementation of this name, or else to the first whose name starts with these parts. For an
 * unknown one, the error lists the names. */
PRIMJIT_C_API primjit_status_t primjit_primitive_desc_select_impl(primjit_primitive_desc_t desc,
                                                                  const char* name);
/* A text for people about all the implementations. Writes as primjit_memory_desc_to_string does. */
PRIMJIT_C_API primjit_status_t primjit_primitive_desc_explain(const_primjit_primitive_desc_t desc,
                                                              char* buffer, size_t size, size_t* length);
/* Times the implementations, moves to the fastest whose result is right, and merges it into the tuning file
 * at `path`, unless that is "". `seconds`, unless null, gets its time. */
PRIMJIT_C_API primjit_status_t primjit_primitive_desc_tune(primjit_primitive_desc_t desc,
                                                           const_primjit_stream_t stream, const char* path,
                                                           double* seconds);
PRIMJIT_C_API void primjit_primitive_desc_destroy(primjit_primitive_desc_t desc);

/* Beside each is the type that `result` points to. The index is 0 unless stated. */
typedef enum PRIMJIT_ENUM_BASE {
  primjit_query_undef,
  primjit_query_engine,                 /* const_primjit_engine_t */
  primjit_query_scratchpad_engine,      /* const_primjit_engine_t */
  primjit_query_attr,                   /* const primjit_primitive_attr_t* */
  primjit_query_primitive_kind,         /* primjit_primitive_kind_t */
  primjit_query_num_of_inputs_s32,      /* int */
  primjit_query_num_of_outputs_s32,     /* int */
  primjit_query_time_estimate_f64,      /* double, in seconds */
  primjit_query_memory_consumption_s64, /* int64_t, in bytes beyond inputs and outputs */
  primjit_query_impl_info_str,          /* const char* */
  primjit_query_num_of_declined_s32,    /* int */

  primjit_query_arg_s32 = 32,        /* int: PRIMJIT_ARG_*; the index runs over inputs, then outputs */
  primjit_query_declined_name_str,   /* const char*; the index runs over those that declined */
  primjit_query_declined_reason_str, /* const char*; likewise */

  /* The operation as this implementation resolved it. By kind, the pointer is null for another kind. */
  primjit_query_op_d = 64,     /* const_primjit_op_desc_t */
  primjit_query_convolution_d, /* const primjit_convolution_desc_t*, and so on */
  primjit_query_inner_product_d,
  primjit_query_matmul_d,
  primjit_query_gemm_d,
  primjit_query_reorder_d,
  primjit_query_deconvolution_d,
  primjit_query_eltwise_d,
  primjit_query_softmax_d,
  primjit_query_pooling_d,
  primjit_query_lrn_d,
  primjit_query_batch_normalization_d,
  primjit_query_layer_normalization_d,
  primjit_query_group_normalization_d,
  primjit_query_shuffle_d,
  primjit_query_prelu_d,
  primjit_query_resampling_d,
  primjit_query_binary_d,
  primjit_query_reduction_d,
  primjit_query_concat_d,
  primjit_query_sum_d,
  primjit_query_rnn_d,
  primjit_query_attention_d,

  /* const primjit_memory_desc_t*, by index. It points to all zeros for an argument that is not used. */
  primjit_query_exec_arg_md = 128, /* The index is a PRIMJIT_ARG_*. */
  primjit_query_src_md,
  primjit_query_diff_src_md,
  primjit_query_weights_md, /* Index 1 is the bias, and 2 an rnn's state weights. */
  primjit_query_diff_weights_md,
  primjit_query_dst_md,
  primjit_query_diff_dst_md,
  primjit_query_workspace_md,
  primjit_query_scratchpad_md,
} primjit_query_t;

/* A pointer that this gives belongs to `desc`, and keeps its contents until `desc` is destroyed, across
 * next_impl too. Several threads may query one descriptor at once. */
PRIMJIT_C_API primjit_status_t primjit_primitive_desc_query(const_primjit_primitive_desc_t desc,
                                                            primjit_query_t what, int index, void* result);

/* The code of one implementation. Any threads may run it at once. */
typedef struct primjit_primitive* primjit_primitive_t;
typedef const struct primjit_primitive* const_primjit_primitive_t;

typedef struct {
  int arg;                       /* PRIMJIT_ARG_* */
  const_primjit_memory_t memory; /* Null counts as missing. */
} primjit_exec_arg_t;

PRIMJIT_C_API primjit_status_t primjit_primitive_create(primjit_primitive_t* primitive,
                                                        const_primjit_primitive_desc_t desc);
/* The descriptor belongs to the primitive. */
PRIMJIT_C_API primjit_status_t primjit_primitive_get_primitive_desc(const_primjit_primitive_t primitive,
                                                                    const_primjit_primitive_desc_t* desc);
/* Checks the arguments that the primitive uses before it writes anything, and ignores the others. */
PRIMJIT_C_API primjit_status_t primjit_primitive_execute(const_primjit_primitive_t primitive,
                                                         const_primjit_stream_t stream, int num_args,
                                                         const primjit_exec_arg_t* args);
PRIMJIT_C_API void primjit_primitive_destroy(primjit_primitive_t primitive);

/* A primitive with checked arguments. It uses the data handles that they had when it was bound. */
typedef struct primjit_bound_call* primjit_bound_call_t;
typedef const struct primjit_bound_call* const_primjit_bound_call_t;

PRIMJIT_C_API primjit_status_t primjit_primitive_bind(primjit_bound_call_t* call,
                                                      const_primjit_primitive_t primitive,
                                                      const_primjit_stream_t stream, int num_args,
                                                      const primjit_exec_arg_t* args);
PRIMJIT_C_API primjit_status_t primjit_bound_call_execute(const_primjit_bound_call_t call);
PRIMJIT_C_API void primjit_bound_call_destroy(primjit_bound_call_t call);

/* A new handle to `memory` in the layout and type of `desc`. If it is so already, the two handles refer to
 * the same memory. */
PRIMJIT_C_API primjit_status_t primjit_memory_reorder(primjit_memory_t* reordered,
                                                      const_primjit_stream_t stream,
                                                      const_primjit_memory_t memory,
                                                      const primjit_memory_desc_t* desc);
/* The same, with the result on `engine` rather than the stream's. Between engines, the stream is a GPU's. */
PRIMJIT_C_API primjit_status_t primjit_memory_reorder_to_engine(primjit_memory_t* reordered,
                                                                const_primjit_stream_t stream,
                                                                const_primjit_memory_t memory,
                                                                const primjit_memory_desc_t* desc,
                                                                const_primjit_engine_t engine);

/* Runs a gemm on plain pointers, as a BLAS call would. The operation's `kind` is not read. */
PRIMJIT_C_API primjit_status_t primjit_gemm_execute(const_primjit_stream_t stream,
                                                    const primjit_gemm_desc_t* operation, const void* a,
                                                    const void* b, void* c);
