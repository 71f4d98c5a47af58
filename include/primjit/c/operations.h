#pragma once

#include <primjit/c/operations/layers.h>
#include <primjit/c/operations/normalizations.h>
#include <primjit/c/operations/products.h>
#include <primjit/c/operations/sequences.h>
#include <primjit/c/operations/tensors.h>

/* Points to one of the primjit_*_desc_t structs of an operation. */
typedef const void* const_primjit_op_desc_t;

/* Fills the struct of an operation, of `size` bytes, with its kind and the defaults of its C++ twin. Unlike
 * zeros, that also sets the fields in which 0 means 0: an axis, an epsilon, lrn's factors, gemm's alpha
 * and an rnn's activation. */
PRIMJIT_C_API primjit_status_t primjit_op_desc_init(void* operation, size_t size,
                                                    primjit_primitive_kind_t kind);

/* The names are static text. */
PRIMJIT_C_API primjit_status_t primjit_primitive_kind_get_name(primjit_primitive_kind_t kind,
                                                               const char** name);
PRIMJIT_C_API primjit_status_t primjit_direction_get_name(primjit_direction_t direction, const char** name);
PRIMJIT_C_API primjit_status_t primjit_eltwise_algorithm_get_name(primjit_eltwise_algorithm_t algorithm,
                                                                  const char** name);
PRIMJIT_C_API primjit_status_t primjit_binary_algorithm_get_name(primjit_binary_algorithm_t algorithm,
                                                                 const char** name);
PRIMJIT_C_API primjit_status_t primjit_pooling_algorithm_get_name(primjit_pooling_algorithm_t algorithm,
                                                                  const char** name);
PRIMJIT_C_API primjit_status_t primjit_lrn_algorithm_get_name(primjit_lrn_algorithm_t algorithm,
                                                              const char** name);
PRIMJIT_C_API primjit_status_t primjit_resampling_algorithm_get_name(primjit_resampling_algorithm_t algorithm,
                                                                     const char** name);
PRIMJIT_C_API primjit_status_t primjit_reduction_algorithm_get_name(primjit_reduction_algorithm_t algorithm,
                                                                    const char** name);
PRIMJIT_C_API primjit_status_t primjit_rnn_algorithm_get_name(primjit_rnn_algorithm_t algorithm,
                                                              const char** name);
PRIMJIT_C_API primjit_status_t primjit_rnn_order_get_name(primjit_rnn_order_t order, const char** name);
PRIMJIT_C_API primjit_status_t primjit_causal_mask_get_name(primjit_causal_mask_t mask, const char** name);
