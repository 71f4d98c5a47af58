// Turns a tile in shared memory, so that a warp both reads and writes neighbours.

// read(a, b) gives `ReadLanes` elements along a, and write(a, b, x) takes `WriteLanes` along b.
template <class T, int Threads, int SizeA, int SizeB, int ReadLanes, int WriteLanes, class Read, class Write>
INLINE inline void transpose(const Read& read, const Write& write) {
  // One more bank in each line spreads a column over the banks.
  __shared__ T tile[SizeB][SizeA + (sizeof(T) < 4 ? 4 / sizeof(T) : 1)];
  constexpr int size = SizeA * SizeB;
#pragma unroll
  for (int first = 0; first < size; first += Threads * ReadLanes) {
    const unsigned at = first + threadIdx.x * ReadLanes;
    if (size % (Threads * ReadLanes) != 0 && at >= size) break;
    const Vec<T, ReadLanes> x = read(at % SizeA, at / SizeA);
#pragma unroll
    for (int v = 0; v < ReadLanes; ++v) tile[at / SizeA][at % SizeA + v] = x[v];
  }
  __syncthreads();
#pragma unroll 4
  for (int first = 0; first < size; first += Threads * WriteLanes) {
    const unsigned at = first + threadIdx.x * WriteLanes;
    if (size % (Threads * WriteLanes) != 0 && at >= size) break;
    Vec<T, WriteLanes> x;
#pragma unroll
    for (int v = 0; v < WriteLanes; ++v) x[v] = tile[at % SizeB + v][at / SizeB];
    write(at / SizeB, at % SizeB, x);
  }
}
