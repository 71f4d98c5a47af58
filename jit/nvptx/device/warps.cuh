// Products in which every warp both fills tiles and multiplies them, on the ordinary units or with mma.sync.

// A thread has 4 rows and 4 columns of each slab, and reads its factors 16 bytes at a time.
template <class P> struct OrdinaryUnits {
  using T = typename P::Total;
  static constexpr int chunk = P::A::chunk;
  static constexpr int run = P::B::along_k ? 1 : chunk;

  // The i-th of the four rows that one of `lanes` lanes has in a slab.
  template <class F> static int nth(int lane, int lanes, int i) {
    constexpr int together = F::along_k ? 1 : chunk;
    return (i / together * lanes + lane) * together + i % together;
  }
  static int row(int lane, int e) { return nth<typename P::A>(lane / 8, 4, e / 4); }
  static int column(int lane, int e) { return nth<typename P::B>(lane % 8, 8, e % 4); }

  template <class F>
  INLINE static void read(const char* tile, int first_row, int further, int lane, int lanes, int k,
                          T (&x)[4][chunk]) {
#pragma unroll
    for (int piece = 0; piece < 4; ++piece) {
      const int i = F::along_k ? piece : piece / chunk * chunk;
      const int term = F::along_k ? 0 : piece % chunk;
      const char* from =
          F::address(tile, first_row + nth<F>(lane, lanes, 0), further + nth<F>(0, lanes, i), k + term);
      const Vec<T, chunk> some = load<chunk, chunk>(reinterpret_cast<const T*>(from), 0);
#pragma unroll
      for (int v = 0; v < chunk; ++v) (F::along_k ? x[i][v] : x[i + v][term]) = some[v];
    }
  }

  template <int Down, int Along>
  INLINE static void multiply(const char* tile_a, const char* tile_b, int top, int left,
                              T (&totals)[Down * Along * 16]) {
    const int lane = threadIdx.x % 32;
#pragma unroll 2
    for (int k = 0; k < P::A::depth; k += chunk) {
      T a[Down][4][chunk];
#pragma unroll
      for (int down = 0; down < Down; ++down)
        read<typename P::A>(tile_a, top, down * 16, lane / 8, 4, k, a[down]);
#pragma unroll
      for (int along = 0; along < Along; ++along) {
        T b[4][chunk];
        read<typename P::B>(tile_b, left, along * 32, lane % 8, 8, k, b);
#pragma unroll
        for (int i = 0; i < chunk * Down * 16; ++i) {
          const int term = i / (Down * 16), down = i / 16 % Down, e = i % 16;
          T& total = totals[(down * Along + along) * 16 + e];
          total = op::fma(a[down][e / 4][term], b[e % 4][term], total);
        }
      }
    }
  }
};

// P::instruction multiplies 16 rows by 8 columns over 32 bytes of the sum.
template <class P> struct TensorCores : CoreLayout {
  using T = typename P::Total;

  // 16 rows and 32 bytes, as four matrices. Their order is that of the instruction's operands, which must lie
  // in neighbouring registers: down the rows first, but along the sum first if it `IsSecond` factor.
  template <class F, bool IsSecond>
  INLINE static void read(const char* tile, int first_row, int further, int k, u32 (&x)[4]) {
    const u32 lane = threadIdx.x % 32;
    const u32 row = first_row + (IsSecond ? lane / 16 : lane / 8 % 2) * 8 + further % F::period;
    const u32 term = (IsSecond ? lane / 8 % 2 : lane / 16) * F::chunk;
    u32 from = shared_address(tile) +
               (F::along_k ? F::offset(row + lane % 8, k + term) : F::offset(row, term + lane % 8));
    asm("" : "+r"(from));  // Keeps the constant part for the instruction, out of the registers.
    from += (further / F::period * F::period + (F::along_k ? 0 : k)) * 128;
    if constexpr (F::along_k) {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
                   : "r"(from));
    } else {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
                   : "r"(from));
    }
    // The cores would cut an f32 off rather than round it.
    if constexpr (is<typename F::Element, f32>) {
#pragma unroll
      for (u32& each : x) asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(each) : "f"(__uint_as_float(each)));
    }
  }

  template <int Down, int Along, int Terms = P::A::depth>
  INLINE static void multiply(const char* tile_a, const char* tile_b, int top, int left,
                              T (&totals)[Down * Along * 16], int first_k = 0) {
#pragma unroll
    for (int k = first_k; k < first_k + Terms; k += 2 * P::A::chunk) {
      u32 a[Down][4];
#pragma unroll
      for (int down = 0; down < Down; ++down) read<typename P::A, false>(tile_a, top, down * 16, k, a[down]);
#pragma unroll
      for (int half = 0; half < 2 * Along; ++half) {
        u32 b[4];
        read<typename P::B, true>(tile_b, left, half * 16, k, b);
#pragma unroll
        for (int down = 0; down < Down; ++down) {
          T* first = totals + down * Along * 16 + half * 8;
          P::instruction(first, a[down], b[0], b[1]);
          P::instruction(first + 4, a[down], b[2], b[3]);
        }
      }
    }
  }

  // Each run of P::scaled_terms terms is summed from zero, and then multiplied by scale(row, k), where the
  // row is one of P::scaled_factor's tile.
  template <int Down, int Along, class Scale>
  INLINE static void multiply_scaled(const char* tile_a, const char* tile_b, int top, int left,
                                     T (&totals)[Down * Along * 16], const Scale& scale) {
    const int lane = threadIdx.x % 32;
    constexpr bool down_rows = P::scaled_factor == 0;
#pragma unroll 1
    for (int k = 0; k < P::A::depth; k += P::scaled_terms) {
      // A thread has 2 rows and 8 columns of each slab.
      decltype(scale(0, 0)) scales[down_rows ? Down * 2 : Along * 8];
#pragma unroll
      for (int i = 0; i < sizeof scales / sizeof scales[0]; ++i)
        scales[i] =
            scale(down_rows ? top + row(lane, 0) + i * 8 : left + column(lane, 0) + i / 2 * 8 + i % 2, k);
      T sums[Down * Along * 16] = {};
      multiply<Down, Along, P::scaled_terms>(tile_a, tile_b, top, left, sums, k);
#pragma unroll
      for (int i = 0; i < Down * Along * 16; ++i) {
        const int which = down_rows ? i / 16 / Along * 2 + i / 2 % 2 : i / 4 % (Along * 4) * 2 + i % 2;
        totals[i] = op::fma(sums[i], scales[which].values()[0], totals[i]);
      }
    }
  }
};

// The tiles of P::stages stretches of the sum are in shared memory or on their way there. With
// get_scale(batch, row, k), one factor has scales for groups along the sum.
template <class P, class Units, class GetA, class GetB, class Finish, class GetScale = NoScale>
INLINE inline void multiply_by_warps(const GetA& get_a, const GetB& get_b, const Finish& finish,
                                     const GetScale& get_scale = {}) {
  using A = typename P::A;
  using B = typename P::B;
  using T = typename P::Total;
  constexpr int threads = 32 * P::warps_down * P::warps_along;
  constexpr int down = A::rows / P::warps_down / 16;
  constexpr int along = B::rows / P::warps_along / 32;
  constexpr bool is_async = A::fill == Fill::copy || B::fill == Fill::copy;
  static_assert(P::shared_bytes >= P::stages * (A::bytes + B::bytes) &&
                P::shared_bytes >= threads / 32 * slab_bytes<T>);
  extern __shared__ __align__(128) char shared[];

  const Task<P> task(blockIdx.x);
  const int warp = threadIdx.x / 32;
  const int top = warp / P::warps_along * down * 16;
  const int left = warp % P::warps_along * along * 32;
  const auto tile_of = [](u32 step) { return shared + step % P::stages * (A::bytes + B::bytes); };

  typename A::template Filler<threads, GetA> a{};
  typename B::template Filler<threads, GetB> b{};
  const auto start = [&](int step) INLINE {
    // A step past the last reads nothing, which in a long sum costs less than a branch between the loads and
    // the products.
    if (!is_async && Task<P>::split_tiles <= 8 && step >= task.steps) return;
    const Index k =
        step < task.steps ? task.k + static_cast<Index>(step) * A::depth : Task<P>::tiles_k * A::depth;
    a.start(get_a, tile_of(step), task.batch, task.m, k);
    b.start(get_b, tile_of(step) + A::bytes, task.batch, task.n, k);
    if constexpr (is_async) asm volatile("cp.async.commit_group;" ::: "memory");
  };
  const auto end = [&](int step) INLINE {
    a.finish(tile_of(step));
    b.finish(tile_of(step) + A::bytes);
  };

#pragma unroll 1
  for (int step = 0; step < P::stages - 1; ++step) {
    start(step);
    end(step);
  }
  // A long chain of f32 would drift, so it starts from zero again every 512 terms. Tensor cores add up many
  // terms at once, so their chains may be longer. Scaled groups start from zero anyway.
  constexpr int stretch = (is<Units, OrdinaryUnits<P>> ? 512 : P::longest_chain) / A::depth;
  constexpr bool is_blocked = !is_scaled<P> && is<T, f32> && Task<P>::split_tiles > stretch;
  T totals[down * along * 16] = {};
  T stretches[down * along * 16] = {};
#pragma unroll 1
  for (int step = 0; step < task.steps; ++step) {
    if constexpr (is_async) asm volatile("cp.async.wait_group %0;" ::"n"(P::stages - 2) : "memory");
    __syncthreads();  // This step's tile is whole, and the last step's is free.
    start(step + P::stages - 1);
    const char* tile = tile_of(step);
    if constexpr (is_scaled<P>) {
      const auto scale = [&](int row, int k) INLINE {
        return get_scale(task.batch, (P::scaled_factor == 0 ? task.m : task.n) + row,
                         task.k + static_cast<Index>(step) * A::depth + k);
      };
      Units::template multiply_scaled<down, along>(tile, tile + A::bytes, top, left, totals, scale);
    } else {
      Units::template multiply<down, along>(tile, tile + A::bytes, top, left, totals);
    }
    end(step + P::stages - 1);
    if (is_blocked && step % stretch == stretch - 1) {
#pragma unroll
      for (int i = 0; i < down * along * 16; ++i) {
        stretches[i] += totals[i];
        totals[i] = 0;
      }
    }
  }
#pragma unroll
  for (int i = 0; i < (is_blocked ? down * along * 16 : 0); ++i) totals[i] += stretches[i];
  if constexpr (is_async) asm volatile("cp.async.wait_group 0;" ::: "memory");
  __syncthreads();  // The slabs take the place of the tiles.
  write_out<P, Units, down, along>(totals, reinterpret_cast<T*>(shared + warp * slab_bytes<T>), task, top,
                                   left, finish);
}
