#pragma once

#include <primjit/export.h>

#include <stddef.h>
#include <stdint.h>

/* In C++ the enums get a base type, so that one may hold any int, as it does in C. */
#ifdef __cplusplus
#define PRIMJIT_C_API extern "C" PRIMJIT_API
#define PRIMJIT_ENUM_BASE : int
#else
#define PRIMJIT_C_API PRIMJIT_API
#define PRIMJIT_ENUM_BASE
#endif

/* Room at the end of a struct, from which later releases take their new fields. It must be all zeros.
 * A field that is larger, such as a memory descriptor, will be given by a pointer. */
typedef uint64_t primjit_reserved_t[8];

typedef enum PRIMJIT_ENUM_BASE {
  primjit_success,
  primjit_invalid_arguments, /* The request is wrong in itself. */
  primjit_unimplemented,     /* The request is valid, but this build or machine cannot run it. */
  primjit_out_of_memory,
  primjit_runtime_error, /* The operating system or a device failed. */
  primjit_iterator_ends, /* No failure: there is no next implementation. */
} primjit_status_t;

/* The message of the calling thread's latest failure, which lasts until its next; "" before the first. */
PRIMJIT_C_API const char* primjit_last_error(void);

/* s4 and u4 hold two elements in a byte, the first in its low half. */
typedef enum PRIMJIT_ENUM_BASE {
  primjit_data_type_undef,
  primjit_f32,
  primjit_f64,
  primjit_f16,
  primjit_bf16,
  primjit_s8,
  primjit_u8,
  primjit_s16,
  primjit_u16,
  primjit_s32,
  primjit_u32,
  primjit_s64,
  primjit_u64,
  primjit_boolean,
  primjit_s4,
  primjit_u4,
} primjit_data_type_t;

typedef struct {
  const char* name; /* Static text. */
  int bits;
  int has_infinity;
  double lowest; /* The finite extremes. Those of s64 and u64 are rounded towards 0. */
  double highest;
  primjit_reserved_t reserved;
} primjit_data_type_info_t;

PRIMJIT_C_API primjit_status_t primjit_data_type_get_info(primjit_data_type_t data_type,
                                                          primjit_data_type_info_t* info);
/* The bytes that `count` elements take, rounded up. */
PRIMJIT_C_API primjit_status_t primjit_data_type_get_size(primjit_data_type_t data_type, size_t count,
                                                          size_t* size);
PRIMJIT_C_API primjit_status_t primjit_data_type_parse(primjit_data_type_t* data_type, const char* name);

/* The bits of f16 and bf16 values. Narrowing rounds once, to nearest even. */
PRIMJIT_C_API uint16_t primjit_f16_from_double(double value);
PRIMJIT_C_API float primjit_f16_to_float(uint16_t bits);
PRIMJIT_C_API uint16_t primjit_bf16_from_double(double value);
PRIMJIT_C_API float primjit_bf16_to_float(uint16_t bits);
