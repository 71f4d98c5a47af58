// Copies or zeroes the elements of a box, whatever their type and alignment.

struct Box {
  long long first;
  long long count;
  long long rank;
  long long digits[24][2];  // The size and the stride of each, the smallest stride first.
};

// Without `from` it zeroes, writing only what is not zero yet. Elements of 4 bits have `bytes` 0, and one
// launch writes only those in the given half of a byte.
extern "C" __global__ void kernel(unsigned char* to, const unsigned char* from,
                                  const __grid_constant__ Box box, int bytes, int half) {
  const long long threads = static_cast<long long>(gridDim.x) * blockDim.x;
  for (long long i = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x; i < box.count;
       i += threads) {
    long long offset = box.first;
    long long rest = i;
#pragma unroll 1
    for (int d = 0; d < box.rank; ++d) {
      offset += rest % box.digits[d][0] * box.digits[d][1];
      rest /= box.digits[d][0];
    }
    if (bytes == 0 && offset % 2 != half) continue;
    const int mask = bytes > 0 ? 0xff : 0x0f << 4 * half;
    const long long start = bytes > 0 ? offset * bytes : offset / 2;
#pragma unroll 1
    for (long long at = start; at < start + max(bytes, 1); ++at) {
      const int old = to[at];
      const int wanted = (old & ~mask) | (from != nullptr ? from[at] & mask : 0);
      if (wanted != old) to[at] = wanted;
    }
  }
}
