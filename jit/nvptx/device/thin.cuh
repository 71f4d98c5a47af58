// Products of few rows, whose time goes into reading the second factor once. No tile is in shared memory: the
// warps of a block take stretches of the sum in turn, and load them straight into the operands of mma.sync.
//
// The order of terms makes no difference if both factors have the same, so each thread of a quad takes a
// quarter of a run, as neighbours. The second factor is the instruction's first, so that 8 rows fill the
// other.

// Where all tiles are whole, it spares the loads their tests.
inline Index assumed_below(Index x, Index limit, bool always) {
  if (always) __builtin_assume(x < limit);
  return x;
}

// Adds a run's products to the sums of 16 columns.
template <class P, int Down, int Words>
INLINE inline void multiply_run(const Vec<u32, Words> (&rows)[Down], const Vec<u32, Words>& left,
                                const Vec<u32, Words>& right, f32 (&sums)[Down][4]) {
#pragma unroll
  for (int i = 0; i < Words; i += 2) {
    const u32 columns[4] = {left[i], right[i], left[i + 1], right[i + 1]};
#pragma unroll
    for (int down = 0; down < Down; ++down)
      P::instruction(sums[down], columns, rows[down][i], rows[down][i + 1]);
  }
}

// Adds up the warps' totals, in a fixed order.
template <class P, int Along, int Down, class Finish>
INLINE inline void finish_together(const f32 (&totals)[Along][Down][4], const Task<P>& task,
                                   const Finish& finish) {
  constexpr int pitch = P::B::rows + 4, across = P::B::rows / P::lanes, piece = P::lanes < 4 ? P::lanes : 4;
  static_assert(P::shared_bytes >= sizeof(f32[P::teams][P::A::rows][pitch]));
  extern __shared__ __align__(128) char shared[];
  const auto parts = reinterpret_cast<f32(*)[P::A::rows][pitch]>(shared);
  const int lane = threadIdx.x % 32;
#pragma unroll
  for (int i = 0; i < Along * Down * 4; ++i) {
    const int along = i / 4 / Down, down = i / 4 % Down, e = i % 4;
    parts[threadIdx.x / 32][down * 8 + CoreLayout::column(lane, e)][along * 16 + CoreLayout::row(lane, e)] =
        totals[along][down][e];
  }
  __syncthreads();
#pragma unroll 1
  for (int item = threadIdx.x; item < P::A::rows * across; item += 32 * P::teams) {
    const int row = item / across, column = item % across * P::lanes;
    if (task.m + row >= P::m || task.n + column >= P::n) continue;
    Vec<f32, P::lanes> total{};
#pragma unroll
    for (int team = 0; team < P::teams; ++team) {
      const Vec<f32, P::lanes> part = load<P::lanes, piece>(parts[team][row], column);
#pragma unroll
      for (int v = 0; v < P::lanes; ++v) total[v] += part[v];
    }
    finish(task.batch, task.split, task.m + row, task.n + column, total)();
  }
}

// With get_scale(batch, row, k), the second factor has a scale for each run.
template <class P, class GetA, class GetB, class Finish, class GetScale = NoScale>
INLINE inline void multiply_thin(const GetA& get_a, const GetB& get_b, const Finish& finish,
                                 const GetScale& get_scale = {}) {
  using Words = Vec<u32, P::B::width / 2>;
  using Columns = ResultOf<GetB>;
  using Scale = ResultOf<GetScale>;
  constexpr int down = P::A::rows / 8, along = P::B::rows / 16, run = 4 * P::B::width;
  // So many runs are loaded before the first is used: a power of two, whose bytes fit beside the totals.
  constexpr int spare_bytes = 4 * (down < 4 ? 48 : 24);
  constexpr int room = spare_bytes / (2 * along * (sizeof(Columns) + (is_scaled<P> ? sizeof(Scale) : 0)));
  constexpr int runs = room >= 8 ? 8 : room >= 4 ? 4 : room >= 2 ? 2 : 1;

  const Task<P> task(blockIdx.x);
  const int lane = threadIdx.x % 32;
  const Index end = min(task.k + static_cast<Index>(task.steps) * P::A::depth, P::k);
  constexpr bool has_whole_runs = P::splits == 1 && P::k % (runs * run) == 0;
  const auto row = [&](int i) {
    return assumed_below(task.m + i * 8 + lane / 4, P::m, P::m % P::A::rows == 0);
  };
  const auto column = [&](int i) {
    return assumed_below(task.n + i * 8 + lane / 4, P::n, P::n % P::B::rows == 0);
  };
  f32 totals[along][down][4] = {};
#pragma unroll 1
  for (Index first = task.k + threadIdx.x / 32 * runs * run; first < end; first += P::teams * runs * run) {
    const auto term = [&](int i) {
      const Index k = first + i * run + lane % 4 * P::B::width;
      return P::splits > 1 ? (k < end ? k : P::k) : assumed_below(k, P::k, has_whole_runs);
    };
    Columns columns[runs][2 * along];
    Scale scales[runs][2 * along];
#pragma unroll
    for (int i = 0; i < runs * 2 * along; ++i)
      columns[i % runs][i / runs] = get_b(task.batch, column(i / runs), term(i % runs));
    // A quad's threads share their sums, so those past the end of the sum need the scale too.
#pragma unroll
    for (int i = 0; i < runs * 2 * along; ++i) {
      scales[i % runs][i / runs] = get_scale(task.batch, column(i / runs),
                                             assumed_below(first + i % runs * run, P::k, has_whole_runs));
    }
#pragma unroll
    for (int i = 0; i < runs; ++i) {
      Words rows[down];
#pragma unroll
      for (int d = 0; d < down; ++d) rows[d] = bit_cast<Words>(get_a(task.batch, row(d), term(i)).values());
#pragma unroll
      for (int a = 0; a < along; ++a) {
        f32 sums[down][4] = {};
        multiply_run<P>(rows, bit_cast<Words>(columns[i][2 * a].values()),
                        bit_cast<Words>(columns[i][2 * a + 1].values()), is_scaled<P> ? sums : totals[a]);
        if constexpr (is_scaled<P>) {
#pragma unroll
          for (int e = 0; e < down * 4; ++e) {
            f32& total = totals[a][e / 4][e % 4];
            total = op::fma(sums[e / 4][e % 4], scales[i][2 * a + e / 2 % 2].values()[0], total);
          }
        }
      }
    }
  }
  finish_together(totals, task, finish);
}
