/* dst = relu(src weights + bias) through the C API, on every implementation, checked against plain loops. */

#include <primjit/primjit.h>

#include <stdio.h>
#include <stdlib.h>

enum { rows = 37, depth = 96, columns = 83 };

static float src[rows][depth];
static float weights[depth][columns];
static float bias[columns];
static float dst[rows][columns];

static void check(primjit_status_t status) {
  if (status == primjit_success) return;
  fprintf(stderr, "%s\n", primjit_last_error());
  exit(EXIT_FAILURE);
}

static primjit_memory_desc_t matrix(int64_t height, int64_t width, const char* tag) {
  const int64_t dims[] = {height, width};
  primjit_memory_desc_t desc;
  check(primjit_memory_desc_init_by_tag(&desc, 2, dims, primjit_f32, tag));
  return desc;
}

static primjit_memory_t wrap(primjit_memory_desc_t desc, const_primjit_engine_t engine, void* data) {
  primjit_memory_t memory;
  check(primjit_memory_create(&memory, &desc, engine, data));
  return memory;
}

/* Small integers, whose sums are exact in any order. */
static void fill_inputs(void) {
  for (int k = 0; k < depth; ++k) {
    for (int m = 0; m < rows; ++m) src[m][k] = (float)((3 * m + 5 * k) % 11 - 5);
    for (int n = 0; n < columns; ++n) weights[k][n] = (float)((7 * k + 2 * n) % 13 - 6);
  }
  for (int n = 0; n < columns; ++n) bias[n] = (float)(n % 5);
}

/* Leaves dst at -1, which no relu gives, so that the next run cannot pass on this one's results. */
static int count_wrong_and_clear(void) {
  int wrong = 0;
  for (int m = 0; m < rows; ++m) {
    for (int n = 0; n < columns; ++n) {
      float sum = bias[n];
      for (int k = 0; k < depth; ++k) sum += src[m][k] * weights[k][n];
      wrong += dst[m][n] != (sum > 0 ? sum : 0);
      dst[m][n] = -1;
    }
  }
  return wrong;
}

int main(void) {
  primjit_engine_t cpu;
  primjit_stream_t stream;
  check(primjit_engine_create(&cpu, primjit_cpu, 0));
  check(primjit_stream_create(&stream, cpu, NULL));

  const primjit_matmul_desc_t matmul = {.kind = primjit_matmul,
                                        .src = matrix(rows, depth, "ab"),
                                        .weights = matrix(depth, columns, "any"),
                                        .bias = matrix(1, columns, "ab"),
                                        .dst = matrix(rows, columns, "ab")};
  const primjit_post_op_t relu = {.kind = primjit_post_op_eltwise,
                                  .eltwise = {.algorithm = primjit_eltwise_relu}};
  const primjit_primitive_attr_t attr = {.num_post_ops = 1, .post_ops = &relu};
  primjit_primitive_desc_t desc;
  check(primjit_primitive_desc_create(&desc, &matmul, &attr, cpu, NULL));

  fill_inputs();
  primjit_memory_t src_memory = wrap(matmul.src, cpu, src);
  primjit_memory_t plain_weights = wrap(matrix(depth, columns, "ab"), cpu, weights);
  primjit_memory_t bias_memory = wrap(matmul.bias, cpu, bias);
  primjit_memory_t dst_memory = wrap(matmul.dst, cpu, dst);

  /* Every implementation of a matmul wants the same layout of weights, so they are packed once. */
  const primjit_memory_desc_t* chosen;
  primjit_memory_t packed_weights;
  check(primjit_primitive_desc_query(desc, primjit_query_weights_md, 0, &chosen));
  check(primjit_memory_reorder(&packed_weights, stream, plain_weights, chosen));

  const primjit_exec_arg_t args[] = {{PRIMJIT_ARG_SRC, src_memory},
                                     {PRIMJIT_ARG_WEIGHTS, packed_weights},
                                     {PRIMJIT_ARG_BIAS, bias_memory},
                                     {PRIMJIT_ARG_DST, dst_memory}};
  int failures = 0;
  do {
    const char* name;
    double seconds;
    primjit_primitive_t primitive;
    check(primjit_primitive_desc_query(desc, primjit_query_impl_info_str, 0, &name));
    check(primjit_primitive_desc_query(desc, primjit_query_time_estimate_f64, 0, &seconds));
    check(primjit_primitive_create(&primitive, desc));
    check(primjit_primitive_execute(primitive, stream, 4, args));
    check(primjit_stream_wait(stream));
    primjit_primitive_destroy(primitive);

    const int wrong = count_wrong_and_clear();
    printf("%-36s estimated %9.1f us, %d wrong\n", name, seconds * 1e6, wrong);
    failures += wrong != 0;
  } while (primjit_primitive_desc_next_impl(desc) == primjit_success);

  primjit_memory_destroy(src_memory);
  primjit_memory_destroy(plain_weights);
  primjit_memory_destroy(packed_weights);
  primjit_memory_destroy(bias_memory);
  primjit_memory_destroy(dst_memory);
  primjit_primitive_desc_destroy(desc);
  primjit_stream_destroy(stream);
  primjit_engine_destroy(cpu);
  return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
