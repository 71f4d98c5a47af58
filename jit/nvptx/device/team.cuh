// The threads that share a row, and fold it.

// clang-format off
// A sum of integers wraps, so that its order makes no difference.
struct Sum {
  template <class T> static T of(T a, T b) {
    if constexpr (is<T, f32, f64>) return a + b; else return static_cast<u64>(a) + b;
  }
};
struct Product { template <class T> static T of(T a, T b) { return op::mul(a, b); } };
struct Min { template <class T> static T of(T a, T b) { return op::min(a, b); } };
struct Max { template <class T> static T of(T a, T b) { return op::max(a, b); } };
// clang-format on

// A block has `Rows` teams of `Members` threads. Neighbouring threads are members of one team, or with
// `Across` the same member of neighbouring teams. A row has `Points`, which the members take in turn.
template <int Members, int Rows, bool Across, Index Points, bool Unrolled> struct Team {
  static constexpr Index steps = (Points + Members - 1) / Members;

  static int member() { return Across ? threadIdx.x / Rows : threadIdx.x % Members; }
  static int place() { return Across ? threadIdx.x % Rows : threadIdx.x / Members; }
  static Index row() { return static_cast<Index>(blockIdx.x) * Rows + place(); }

  // Calls visit(step, point) for this thread's points, and pause() after every few.
  template <class Visit, class Pause> INLINE static void walk(const Visit& visit, const Pause& pause) {
    if constexpr (Unrolled) {
#pragma unroll
      for (int step = 0; step < steps; ++step) {
        const Index point = step * Members + member();
        if ((step + 1) * Members <= Points || point < Points) visit(step, point);
      }
    } else {
      constexpr Index stretch = 32 * Members;
#pragma unroll 1
      for (Index first = member(); first < Points; first += stretch) {
        const Index end = min(first + stretch, Points);
#pragma unroll 4
        for (Index point = first; point < end; point += Members) visit(0, point);
        pause();
      }
    }
  }
  template <class Visit> INLINE static void walk(const Visit& visit) {
    walk(visit, [] {});
  }

  // Every member gets the result. add(step, point, total) takes in a point's terms. A long sum is made in
  // stretches that each start from zero, and are added up in f64.
  template <class Combiner, int Lanes, class T, class Add>
  INLINE static Vec<T, Lanes> fold(T identity, const Add& add) {
    constexpr bool is_blocked = is<Combiner, Sum> && is<T, f32, f64> && !Unrolled && steps > 32;
    Vec<T, Lanes> total;
    Vec<f64, Lanes> stretches{};
#pragma unroll
    for (int v = 0; v < Lanes; ++v) total[v] = identity;
    walk([&](int step, Index point) INLINE { add(step, point, total); },
         [&] {
#pragma unroll
           for (int v = 0; v < (is_blocked ? Lanes : 0); ++v) {
             stretches[v] += total[v];
             total[v] = 0;
           }
         });
    return share<Combiner>(is_blocked ? convert<T>(stretches) : total);
  }

  // By shuffles within a warp, and then through shared memory.
  template <class Combiner, class T, int Lanes> INLINE static Vec<T, Lanes> share(Vec<T, Lanes> total) {
    constexpr int distance = Across ? Rows : 1;
    constexpr int in_warp = distance >= 32 ? 1 : Members < 32 / distance ? Members : 32 / distance;
#pragma unroll
    for (int other = 1; other < in_warp; other *= 2) {
#pragma unroll
      for (int v = 0; v < Lanes; ++v)
        total[v] = Combiner::of(total[v], __shfl_xor_sync(0xffffffff, total[v], other * distance));
    }
    if constexpr (in_warp < Members) {
      __shared__ T partial[Members / in_warp][Lanes][Rows];
#pragma unroll
      for (int v = 0; v < Lanes; ++v) {
        if (member() % in_warp == 0) partial[member() / in_warp][v][place()] = total[v];
      }
      __syncthreads();
#pragma unroll
      for (int v = 0; v < Lanes; ++v) {
        total[v] = partial[0][v][place()];
#pragma unroll 8
        for (int warp = 1; warp < Members / in_warp; ++warp)
          total[v] = Combiner::of(total[v], partial[warp][v][place()]);
      }
      __syncthreads();
    }
    return total;
  }
};
