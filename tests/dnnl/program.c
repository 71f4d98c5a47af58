/* A program for oneDNN. It prints which library it runs on, and a product. */

#include <oneapi/dnnl/dnnl.h>
#include <stdio.h>

int main(void) {
  const float a[] = {1, 2};
  const float b[] = {3, 4};
  float c = 0;
  if (dnnl_sgemm('N', 'N', 1, 1, 2, 1, a, 2, b, 1, 0, &c, 1) != dnnl_success) return 1;
  printf("%s %g\n", dnnl_version()->hash, c);
  return 0;
}
