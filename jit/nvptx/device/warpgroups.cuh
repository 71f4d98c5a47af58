// Products on sm_90a. One warpgroup fills tiles while the others multiply them with wgmma, in one team
// or two. A block stays on its multiprocessor for task after task, so the next one's tiles arrive during an
// epilogue. With two teams, they are also multiplied during it.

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
  void arrive_as_warp() const {
    if (threadIdx.x % 32 == 0)
      asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory");
  }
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

template <class P> constexpr bool copies = P::A::fill == Fill::copy || P::B::fill == Fill::copy;
// Only the second factor can be decoded, and have a scale for each run of the sum.
template <class P> constexpr bool decodes = P::B::fill == Fill::compute;
template <class P> constexpr int scaled_runs = P::A::depth / P::scaled_terms;
template <class P>
constexpr int box_bytes =
    (P::A::fill == Fill::box ? P::A::bytes : 0) + (P::B::fill == Fill::box ? P::B::bytes : 0);

// A block of 384 threads starts with 168 registers for each. With 128 accumulators, the consumers need some
// of the producer's.
template <class P>
constexpr bool trades_registers =
    P::warps_down * P::teams == 8 && P::A::rows * P::B::rows == 128 * 32 * P::warps_down;
template <class P>
constexpr int producer_registers = !trades_registers<P> ? 168
                                   : decodes<P>         ? 104
                                   : copies<P>          ? 88
                                                        : 40;

// A thread's position in the ring of stages.
template <class P> struct Ring {
  static constexpr int stage_bytes = P::A::bytes + P::B::bytes;
  static constexpr int barrier_bytes = 256, slabs_bytes = P::warps_down * P::teams * slab_bytes<f32>;

  char* tiles;
  int stage = 0;
  u32 parity = 0;

  char* tile_a() const { return tiles + stage * stage_bytes; }
  char* tile_b() const { return tile_a() + P::A::bytes; }
  Barrier full() const { return {shared_address(tiles) + P::stages * stage_bytes + stage * 16}; }
  Barrier empty() const { return {full().address + 8}; }
  Barrier turn_of(int team) const {
    return {shared_address(tiles) + P::stages * stage_bytes + 128 + team * 8};
  }
  char* slabs() const { return tiles + P::stages * stage_bytes + barrier_bytes; }
  f32* scales() const {
    return reinterpret_cast<f32*>(slabs() + slabs_bytes) + stage * scaled_runs<P> * P::B::rows;
  }
  void skip(int steps) {
    parity ^= (stage + steps) / P::stages % 2;
    stage = (stage + steps) % P::stages;
  }
  void advance() {
    if (++stage < P::stages) return;
    stage = 0;
    parity ^= 1;
  }
};

template <class F, class Get>
INLINE inline void fill_tile(const Get& get, char* tile, Barrier full, Index batch, Index row, Index k) {
  if constexpr (F::fill == Fill::copy) {
    typename F::template Filler<128, Get>().start(get, tile, batch, row, k);
  } else if (threadIdx.x == 0) {
#pragma unroll
    for (int first = 0; first < F::rows; first += F::along_k ? F::rows : F::depth)
      get(shared_address(tile) + F::offset(first, 0), full.address, batch, row + first, k);
  }
}

// A producer's share of a tile that is decoded, and of its scales.
template <class P, class Get, class GetScale> struct Decoding {
  INLINE void start(const Get& get, const GetScale& get_scale, const Task<P>& task, Index k) {
    filler.start(get, nullptr, task.batch, task.n, k);
#pragma unroll
    for (int run = 0; run < scaled_runs<P>; ++run)
      scales[run] = get_scale(task.batch, task.n + threadIdx.x % P::B::rows, k + run * P::scaled_terms);
  }

  INLINE void finish(const Ring<P>& ring) const {
    filler.finish(ring.tile_b());
    if constexpr (is_scaled<P>) {
#pragma unroll
      for (int run = 0; run < scaled_runs<P>; ++run) {
        if (threadIdx.x < P::B::rows) ring.scales()[run * P::B::rows + threadIdx.x] = scales[run].values()[0];
      }
    }
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncwarp();
    ring.full().arrive_as_warp();
  }

  using Filler = typename P::B::template Filler<128, Get>;
  Filler filler;
  ResultOf<GetScale> scales[scaled_runs<P>];
  static constexpr int registers = (sizeof filler.fetched + (is_scaled<P> ? sizeof scales : 0)) / 4;
};

// How many steps' loads are in flight together, so that the producer waits for memory once for all of them.
template <class P, class Get, class GetScale> constexpr int steps_at_once() {
  if constexpr (decodes<P>) {
    constexpr int for_addresses = copies<P> ? 88 : 56;
    const int room = (producer_registers<P> - for_addresses) / Decoding<P, Get, GetScale>::registers;
    return room < 1 ? 1 : room > 4 ? 4 : room;
  }
  return 1;
}

template <class P, class GetA, class GetB, class GetScale>
INLINE inline void produce(Ring<P> ring, const GetA& get_a, const GetB& get_b, const GetScale& get_scale) {
  constexpr int at_once = steps_at_once<P, GetB, GetScale>();
#pragma unroll 1
  for (Index number = blockIdx.x; number < Task<P>::count; number += gridDim.x) {
    const Task<P> task(number);
#pragma unroll 1
    for (int first = 0; first < task.steps; first += at_once) {
      const auto k = [&](int i) { return task.k + static_cast<Index>(first + i) * P::A::depth; };
      const auto fill = [&](int i, const auto& fill_b) INLINE {
        ring.empty().wait(ring.parity ^ 1);
        if (box_bytes<P> > 0 && threadIdx.x == 0) ring.full().arrive_and_expect(box_bytes<P>);
        fill_tile<typename P::A>(get_a, ring.tile_a(), ring.full(), task.batch, task.m, k(i));
        fill_b();
        if constexpr (copies<P>) ring.full().arrive_after_copies();
        ring.advance();
      };
      if constexpr (decodes<P>) {
        Decoding<P, GetB, GetScale> steps[at_once];
#pragma unroll
        for (int i = 0; i < at_once; ++i) steps[i].start(get_b, get_scale, task, k(i));
#pragma unroll
        for (int i = 0; i < at_once; ++i) {
          if (first + i < task.steps) fill(i, [&]() INLINE { steps[i].finish(ring); });
        }
      } else {
        fill(0, [&]() INLINE {
          fill_tile<typename P::B>(get_b, ring.tile_b(), ring.full(), task.batch, task.n, k(0));
        });
      }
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

// Starts the products of a stage's terms from `first` on, for a warp's rows. P::instruction multiplies 64
// rows by all columns over 32 bytes of the sum.
template <class P, int Terms, class T, int Count>
INLINE inline void start_products(const Ring<P>& ring, int top, int first, bool from_zero, T (&sums)[Count]) {
  using A = typename P::A;
  using B = typename P::B;
  constexpr int down = 2 * Count / B::rows;
  __syncwarp();
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
  for (int k = first; k < first + Terms; k += 2 * A::chunk) {
#pragma unroll
    for (int d = 0; d < down; ++d) {
      P::instruction(sums + d * B::rows / 2,
                     descriptor<A>(ring.tile_a(), d * P::warps_down * 16 + top / 64 * 64, k),
                     descriptor<B>(ring.tile_b(), 0, k), !from_zero || k > first);
    }
  }
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <class P> INLINE inline void wait_for_tiles(const Ring<P>& ring) {
  ring.full().wait(ring.parity);
  // wgmma reads through another proxy than the one that cp.async writes through.
  if constexpr (copies<P>) asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Each run of terms is summed from zero, and then multiplied by its columns' scales.
template <class P, int Count>
INLINE inline void add_scaled_steps(Ring<P>& ring, int top, int steps, f32 (&totals)[Count]) {
  f32 sums[Count] = {};
#pragma unroll 1
  for (int step = 0; step < steps; ++step, ring.advance()) {
    wait_for_tiles(ring);
#pragma unroll
    for (int run = 0; run < scaled_runs<P>; ++run) {
      pin(sums);
      start_products<P, P::scaled_terms>(ring, top, run * P::scaled_terms, true, sums);
      asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
      pin(sums);
      const f32* scales = ring.scales() + run * P::B::rows + CoreLayout::column(threadIdx.x % 32, 0);
#pragma unroll
      for (int i = 0; i < Count; ++i)
        totals[i] = op::fma(sums[i], load<2, 2>(scales, i / 4 * 8)[i % 2], totals[i]);
    }
    __syncwarp();
    ring.empty().arrive_as_warp();
  }
}

// Takes the next steps of the ring into the sums. It calls hand_over() once it has started the last.
template <class P, class T, int Count, class HandOver>
INLINE inline void add_steps(Ring<P>& ring, int top, int steps, T (&sums)[Count], const HandOver& hand_over) {
  pin(sums);
  Barrier before{};
#pragma unroll 1
  for (int step = 0; step < steps; ++step, ring.advance()) {
    wait_for_tiles(ring);
    start_products<P, P::A::depth>(ring, top, 0, false, sums);
    asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
    if (step > 0) before.arrive_as_warp();
    before = ring.empty();
  }
  hand_over();
  __syncwarp();
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  pin(sums);
  before.arrive_as_warp();
}

template <class P, class Finish> INLINE inline void consume(Ring<P> ring, int warp, const Finish& finish) {
  using B = typename P::B;
  using T = typename P::Total;
  constexpr int rows_at_once = P::warps_down * 16, down = P::A::rows / rows_at_once,
                count = down * B::rows / 2;
  constexpr int stretch = P::longest_chain / P::A::depth;
  const int team = P::teams == 1 ? 0 : warp / P::warps_down, top = warp % P::warps_down * 16;
#pragma unroll 1
  for (Index number = blockIdx.x, turn = 0; number < Task<P>::count; number += gridDim.x, ++turn) {
    const Task<P> task(number);
    if (modulo(turn, P::teams) != team) {
      ring.skip(task.steps);
      continue;
    }
    T totals[count] = {};
    if constexpr (is_scaled<P>) {
      add_scaled_steps(ring, top, task.steps, totals);
    } else if constexpr (is<T, f32> && Task<P>::split_tiles > stretch) {
      static_assert(P::teams == 1);
#pragma unroll 1
      for (int first = 0; first < task.steps; first += stretch) {
        T sums[count] = {};
        add_steps(ring, top, min(stretch, task.steps - first), sums, [] {});
#pragma unroll
        for (int i = 0; i < count; ++i) totals[i] += sums[i];
      }
    } else {
      // A stage's barrier tells apart only two rounds of the ring, so a team may not look at it earlier.
      if constexpr (P::teams > 1) ring.turn_of(team).wait(modulo(quotient(turn + 1, 2) + 1, 2));
      add_steps(ring, top, task.steps, totals, [&]() INLINE {
        if constexpr (P::teams > 1) ring.turn_of(1 - team).arrive_as_warp();
      });
    }
    write_out<P, CoreLayout, down, B::rows / 32, rows_at_once>(
        totals, reinterpret_cast<T*>(ring.slabs() + warp * slab_bytes<T>), task, top, 0, finish);
  }
}

template <class P, class GetA, class GetB, class Finish, class GetScale = NoScale>
INLINE inline void multiply_by_warpgroups(const GetA& get_a, const GetB& get_b, const Finish& finish,
                                          const GetScale& get_scale = {}) {
  constexpr int scale_bytes = is_scaled<P> ? scaled_runs<P> * P::B::rows * sizeof(f32) : 0;
  static_assert(P::shared_bytes >= 1024 + P::stages * (Ring<P>::stage_bytes + scale_bytes) +
                                       Ring<P>::barrier_bytes + Ring<P>::slabs_bytes);
  extern __shared__ __align__(128) char shared[];
  const Ring<P> ring{shared + (0 - shared_address(shared)) % 1024};  // The swizzle follows the address.
  if (threadIdx.x == 0) {
    for (int team = 0; team < 2 && P::teams > 1; ++team) ring.turn_of(team).init(P::warps_down);
    for (Ring<P> each = ring; each.parity == 0; each.advance()) {
      each.full().init((copies<P> ? 128 : 0) + (decodes<P> ? 4 : 0) + (box_bytes<P> > 0 ? 1 : 0));
      each.empty().init(P::warps_down);
    }
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }
  __syncthreads();

  // The shuffle tells the compiler that a warp does not diverge here.
  const int warp = __shfl_sync(0xffffffff, threadIdx.x / 32, 0);
  if (warp < 4) {
    if constexpr (trades_registers<P>)
      asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(producer_registers<P>));
    if (copies<P> || decodes<P> || threadIdx.x == 0) produce(ring, get_a, get_b, get_scale);
  } else {
    if constexpr (trades_registers<P>)
      asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"((3 * 168 - producer_registers<P>) / 2));
    consume(ring, warp - 4, finish);
  }
}
