// Products on sm_90a. One warpgroup fills tiles while the others multiply them with wgmma, 64 rows each. A
// block stays on its multiprocessor for task after task, so the next one's tiles arrive during an epilogue.

struct alignas(64) TensorMap {
  u64 opaque[16];
};

inline void copy_box(u32 to, u32 barrier, const TensorMap& map, int inner, int outer, int third = 0,
                     int fourth = 0) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5, "
      "%6}], [%2];" ::"r"(to),
      "l"(&map), "r"(barrier), "r"(inner), "r"(outer), "r"(third), "r"(fourth)
      : "memory");
}

// An mbarrier in shared memory.
struct Barrier {
  u32 address;

  void init(int count) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(count) : "memory");
  }
  void arrive() const { asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory"); }
  void arrive_and_expect(int bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes)
                 : "memory");
  }
  void arrive_after_copies() const {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(address) : "memory");
  }
  // For the end of the phase with this parity. A new barrier counts as past one of parity 1.
  void wait(u32 parity) const {
    for (u32 done = 0; done == 0;) {
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
          : "=r"(done)
          : "r"(address), "r"(parity)
          : "memory");
    }
  }
};

// A thread's position in the ring of stages.
template <class P> struct Ring {
  static constexpr int stage_bytes = P::A::bytes + P::B::bytes;

  char* tiles;
  int stage = 0;
  u32 parity = 0;

  char* tile_a() const { return tiles + stage * stage_bytes; }
  char* tile_b() const { return tile_a() + P::A::bytes; }
  Barrier full() const { return {shared_address(tiles) + P::stages * stage_bytes + stage * 16}; }
  Barrier empty() const { return {full().address + 8}; }
  char* slabs() const { return tiles + P::stages * stage_bytes + 128; }
  void advance() {
    if (++stage < P::stages) return;
    stage = 0;
    parity ^= 1;
  }
};

template <class P> constexpr bool copies = P::A::fill == Fill::copy || P::B::fill == Fill::copy;
template <class P>
constexpr int box_bytes =
    (P::A::fill == Fill::box ? P::A::bytes : 0) + (P::B::fill == Fill::box ? P::B::bytes : 0);

template <class F, class Get>
INLINE inline void fill_tile(const Get& get, char* tile, Barrier full, Index batch, Index row, Index k) {
  if constexpr (F::fill == Fill::copy) {
    typename F::template Filler<128>().start(get, tile, batch, row, k);
  } else if (threadIdx.x == 0) {
#pragma unroll
    for (int first = 0; first < F::rows; first += F::along_k ? F::rows : F::depth)
      get(shared_address(tile) + F::offset(first, 0), full.address, batch, row + first, k);
  }
}

template <class P, class GetA, class GetB>
INLINE inline void produce(Ring<P> ring, const GetA& get_a, const GetB& get_b) {
#pragma unroll 1
  for (Index number = blockIdx.x; number < Task<P>::count; number += gridDim.x) {
    const Task<P> task(number);
#pragma unroll 1
    for (int step = 0; step < task.steps; ++step, ring.advance()) {
      const Index k = task.k + static_cast<Index>(step) * P::A::depth;
      ring.empty().wait(ring.parity ^ 1);
      if (box_bytes<P> > 0 && threadIdx.x == 0) ring.full().arrive_and_expect(box_bytes<P>);
      fill_tile<typename P::A>(get_a, ring.tile_a(), ring.full(), task.batch, task.m, k);
      fill_tile<typename P::B>(get_b, ring.tile_b(), ring.full(), task.batch, task.n, k);
      if constexpr (copies<P>) ring.full().arrive_after_copies();
    }
  }
  if constexpr (copies<P>) asm volatile("cp.async.wait_all;" ::: "memory");
}

// How wgmma finds a tile from `row` and `k` on: eight lines take 1024 bytes, and where lines lie along the
// rows, the next 64 rows come after all of the stretch's lines.
template <class F> inline u64 descriptor(const char* tile, int row, int k) {
  constexpr u64 swizzle_128 = 1;
  constexpr u64 to_next_rows = F::along_k ? 16 : F::depth * 128;
  const u32 address = shared_address(tile) + F::offset(row, k);
  return address % (1 << 18) / 16 | to_next_rows / 16 << 16 | u64{1024} / 16 << 32 | swizzle_128 << 62;
}

// Keeps the compiler from moving a use of the accumulators across this point.
template <class T, int Count> INLINE inline void pin(T (&totals)[Count]) {
#pragma unroll
  for (T& total : totals) {
    if constexpr (is<T, f32>) {
      asm volatile("" : "+f"(total)::"memory");
    } else {
      asm volatile("" : "+r"(total)::"memory");
    }
  }
}

// P::instruction multiplies 64 rows by all columns over 32 bytes of the sum.
template <class P, class Finish> INLINE inline void consume(Ring<P> ring, int warp, const Finish& finish) {
  using A = typename P::A;
  using B = typename P::B;
  using T = typename P::Total;
  const bool signals = threadIdx.x % 32 == 0;
#pragma unroll 1
  for (Index number = blockIdx.x; number < Task<P>::count; number += gridDim.x) {
    const Task<P> task(number);
    T totals[B::rows / 2] = {};
    pin(totals);
    Barrier before{};
#pragma unroll 1
    for (int step = 0; step < task.steps; ++step, ring.advance()) {
      ring.full().wait(ring.parity);
      // wgmma reads through another proxy than the one that cp.async writes through.
      if constexpr (copies<P>) asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
      __syncwarp();
      asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
      for (int k = 0; k < A::depth; k += 2 * A::chunk)
        P::instruction(totals, descriptor<A>(ring.tile_a(), warp / 4 * 64, k),
                       descriptor<B>(ring.tile_b(), 0, k));
      asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
      asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
      if (step > 0 && signals) before.arrive();
      before = ring.empty();
    }
    __syncwarp();
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    pin(totals);
    if (signals) before.arrive();
    write_out<P, CoreLayout, 1, B::rows / 32>(
        totals, reinterpret_cast<T*>(ring.slabs() + warp * slab_bytes<T>), task, warp * 16, 0, finish);
  }
}

template <class P, class GetA, class GetB, class Finish>
INLINE inline void multiply_by_warpgroups(const GetA& get_a, const GetB& get_b, const Finish& finish) {
  // With 128 accumulators each, two consumers need registers of the producer's. Together they keep the 168
  // for each of 384 threads that the block starts with.
  constexpr bool trades_registers = P::warps_down == 8 && P::B::rows == 256;
  constexpr int producer_registers = copies<P> ? 88 : 40;
  extern __shared__ __align__(128) char shared[];
  const Ring<P> ring{shared + (0 - shared_address(shared)) % 1024};  // The swizzle follows the address.
  if (threadIdx.x == 0) {
    for (Ring<P> each = ring; each.parity == 0; each.advance()) {
      each.full().init((copies<P> ? 128 : 0) + (box_bytes<P> > 0 ? 1 : 0));
      each.empty().init(P::warps_down);
    }
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }
  __syncthreads();

  // The shuffle tells the compiler that a warp does not diverge here.
  const int warp = __shfl_sync(0xffffffff, threadIdx.x / 32, 0);
  if (warp < 4) {
    if constexpr (trades_registers)
      asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(producer_registers));
    if (copies<P> || threadIdx.x == 0) produce(ring, get_a, get_b);
  } else {
    if constexpr (trades_registers)
      asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"((3 * 168 - producer_registers) / 2));
    consume(ring, warp - 4, finish);
  }
}
