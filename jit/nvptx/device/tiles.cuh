// What all product kernels share: the tiles of the factors in shared memory, the order of the result's tiles,
// and the way out of the accumulators. `P` is the generated struct that holds a product's parameters.

inline u32 shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

enum class Fill {
  copy,     // By cp.async. get(batch, row, k) gives the Source of `Width` elements.
  compute,  // Through registers. get(batch, row, k) loads them, and its result has their values().
  across,   // Likewise, with neighbouring threads in neighbouring rows.
  box,      // By TMA. get(to, barrier, batch, row, k) starts the copy of a box.
};

// Whether a factor has a scale for each group along the sum.
template <class P> constexpr bool is_scaled = P::scaled_factor >= 0;

// Stands for the function that loads a scale, in a product without groups.
struct NoScale {
  bool operator()(Index batch, Index row, Index k) const { return false; }
};

template <class Get> using ResultOf = decltype((*static_cast<const Get*>(nullptr))(0, 0, 0));

struct Source {
  const void* address;
  bool exists;
};

// Reads `size` of the bytes, and makes the rest 0.
template <int Bytes> inline void copy_async(u32 to, const void* from, int size) {
  if constexpr (Bytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(size) : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(to), "l"(from), "n"(Bytes), "r"(size)
                 : "memory");
  }
}

// `Rows` rows of a factor, for a stretch of the sum, in lines of 128 bytes. A line holds one row's stretch
// if `AlongK`, and otherwise one term of several rows. The eight chunks of a line are exchanged according to
// its number, which is TMA's 128-byte swizzle: eight lines then have each chunk in a different bank.
template <class T, int Rows, bool AlongK, Fill How, int Width> struct Factor {
  using Element = T;
  static constexpr int rows = Rows;
  static constexpr bool along_k = AlongK;
  static constexpr Fill fill = How;
  static constexpr int width = Width;
  static constexpr int depth = 128 / sizeof(T);
  static constexpr int chunk = 16 / sizeof(T);
  static constexpr int bytes = Rows * 128;
  static constexpr u32 period = AlongK ? 8 : depth;  // Of the swizzle, in rows.

  static u32 offset(u32 row, u32 k) {
    const u32 line = AlongK ? row : row / depth * depth + k;
    return line * 128 + ((AlongK ? k : row % depth) * sizeof(T) ^ line % 8 * 16);
  }

  // The swizzle repeats, so whole periods of a constant number of `further` rows end up in the instruction.
  static const char* address(const char* tile, u32 row, u32 further, u32 k) {
    return tile + offset(row + further % period, k) + further / period * period * 128;
  }

  // One thread's share of filling a tile. Between start and finish, what it loads waits in registers.
  template <int Threads, class Get> struct Filler {
    using Fetched = ResultOf<Get>;
    static constexpr int piece = How == Fill::copy ? Width : chunk;
    static constexpr int pieces = Rows * depth / piece;
    static constexpr int count = (pieces + Threads - 1) / Threads;
    // Single elements take a register each, which is too many to hold until finish.
    static constexpr bool packs_at_once = count * (chunk / Width) * sizeof(Fetched) > 4 * 32;

    // Calls visit(i, row, k) for each of its pieces.
    template <class Visit> INLINE static void for_each_piece(const Visit& visit) {
      const u32 thread = threadIdx.x % Threads;
      constexpr u32 inner = How == Fill::across ? Rows : depth / piece;
      static_assert(Threads % inner == 0 || inner % Threads == 0);
#pragma unroll
      for (u32 i = 0; i < count; ++i) {
        if (pieces % Threads != 0 && i * Threads + thread >= pieces) break;
        const u32 low = i * Threads % inner + thread % inner;
        const u32 high = i * Threads / inner + thread / inner;
        const u32 line = How == Fill::across ? low : high;
        const u32 along = (How == Fill::across ? high : low) * piece;
        visit(i, AlongK ? line : line / depth * depth + along, AlongK ? along : line % depth);
      }
    }

    INLINE void start(const Get& get, char* tile, Index batch, Index first_row, Index first_k) {
      for_each_piece([&](int i, int row, int k) INLINE {
        if constexpr (How == Fill::copy) {
          constexpr int size = Width * sizeof(T);
          const Source from = get(batch, first_row + row, first_k + k);
          copy_async<size>(shared_address(tile) + offset(row, k), from.address, from.exists ? size : 0);
        } else {
#pragma unroll
          for (int first = 0; first < chunk; first += Width) {
            fetched[i][first / Width] =
                get(batch, first_row + row + (AlongK ? 0 : first), first_k + k + (AlongK ? first : 0));
          }
          if constexpr (packs_at_once) packed[i] = pack(i);
        }
      });
    }

    INLINE void finish(char* tile) const {
      if constexpr (How != Fill::copy) {
        for_each_piece([&](int i, int row, int k) INLINE {
          *reinterpret_cast<uint4*>(tile + offset(row, k)) = packs_at_once ? packed[i] : pack(i);
        });
      }
    }

    INLINE uint4 pack(int i) const {
      Vec<Vec<T, Width>, chunk / Width> x;
#pragma unroll
      for (int part = 0; part < chunk / Width; ++part) x[part] = fetched[i][part].values();
      return bit_cast<uint4>(x);
    }

    Fetched fetched[count][piece / Width];
    uint4 packed[count];
  };
};

// A tile of the result, and the stretches of the sum that one block adds up for it.
template <class P> struct Task {
  static constexpr Index tiles_m = (P::m + P::A::rows - 1) / P::A::rows;
  static constexpr Index tiles_n = (P::n + P::B::rows - 1) / P::B::rows;
  static constexpr Index tiles_k = (P::k + P::A::depth - 1) / P::A::depth;
  static constexpr Index split_tiles = (tiles_k + P::splits - 1) / P::splits;
  static constexpr Index count = tiles_m * tiles_n * P::batches * P::splits;

  // Tasks that run together lie in a band of tile rows, so that they share both factors in L2.
  explicit Task(Index number) {
    constexpr Index band = 16;
    const Index layer = quotient(number, tiles_m * tiles_n);
    const Index tile = modulo(number, tiles_m * tiles_n);
    const Index top = quotient(tile, band * tiles_n) * band;
    const Index in_band = tile - top * tiles_n;
    constexpr Index last = (tiles_m - 1) % band + 1;
    const Index column = top + band <= tiles_m ? quotient(in_band, band) : quotient(in_band, last);
    m = (top + in_band - column * (top + band <= tiles_m ? band : last)) * P::A::rows;
    n = column * P::B::rows;
    batch = modulo(layer, P::batches);
    split = P::splits == 1 ? 0 : quotient(layer, P::batches);
    k = split * split_tiles * P::A::depth;
    steps = min(split_tiles, tiles_k - split * split_tiles);
  }

  Index batch, split, m, n, k;
  int steps;
};

// A warp's accumulators are slabs of 16 rows and 32 columns, of which each thread has 16 elements.
constexpr int slab_pitch = 40;
template <class T> constexpr int slab_bytes = 16 * slab_pitch * sizeof(T);

// Where the tensor cores keep a thread's elements of a slab.
struct CoreLayout {
  static constexpr int run = 2;  // So many lie side by side.
  static int row(int lane, int e) { return lane / 4 + e / 2 % 2 * 8; }
  static int column(int lane, int e) { return e / 4 * 8 + lane % 4 * 2 + e % 2; }
};

// Stores one of the slabs from `First` to before `End`. Branches pick it, since an index would move the
// accumulators to memory.
template <class Layout, int First, int End, class T>
INLINE inline void store_slab(const T* totals, int which, T* slab) {
  if constexpr (End - First > 1) {
    constexpr int middle = (First + End) / 2;
    if (which < middle) {
      store_slab<Layout, First, middle>(totals, which, slab);
    } else {
      store_slab<Layout, middle, End>(totals, which, slab);
    }
  } else {
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int e = 0; e < 16; e += Layout::run) {
      Vec<T, Layout::run> x;
#pragma unroll
      for (int v = 0; v < Layout::run; ++v) x[v] = totals[First * 16 + e + v];
      store<Layout::run>(slab, Layout::row(lane, e) * slab_pitch + Layout::column(lane, e), x);
    }
    asm volatile("// slab %0" ::"r"(First));  // Keeps the compiler from merging the branches.
  }
}

// Passes the slabs through shared memory, so that finish(batch, split, m, n, totals) gets neighbouring
// columns whatever the layout. It returns a function that stores its results. Unless P::unrolls, the loop
// over the slabs keeps one copy of the epilogue.
template <class P, class Layout, int Down, int Along, int RowsApart = 16, class T, class Finish>
INLINE inline void write_out(const T (&totals)[Down * Along * 16], T* slab, const Task<P>& task, int top,
                             int left, const Finish& finish) {
  const int lane = threadIdx.x % 32;
#pragma unroll(P::unrolls ? Down* Along : 1)
  for (int which = 0; which < Down * Along; ++which) {
    const Index m = task.m + top + which / Along * RowsApart;
    const Index n = task.n + left + which % Along * 32;
    if (m >= P::m || n >= P::n) continue;
    store_slab<Layout, 0, Down * Along>(totals, which, slab);
    __syncwarp();
    constexpr int piece = P::lanes * sizeof(T) < 16 ? P::lanes : 16 / sizeof(T);
    constexpr int rows_at_once = P::lanes;
    const int column = lane * P::lanes % 32;
    // Past the ends it repeats the last results, so that no branch keeps a pair's loads from overlapping.
    const auto prepare = [&](int row) INLINE {
      return finish(task.batch, task.split, min(m + row, P::m - 1), min(n + column, P::n - P::lanes),
                    load<P::lanes, piece>(slab, row * slab_pitch + column));
    };
#pragma unroll 1
    for (int first = 0; first < 16; first += 2 * rows_at_once) {
      const int row = first + lane * P::lanes / 32;
      const auto write_upper = prepare(row);
      const auto write_lower = prepare(row + rows_at_once);
      if (n + column < P::n && m + row < P::m) write_upper();
      if (n + column < P::n && m + row + rows_at_once < P::m) write_lower();
    }
    __syncwarp();
  }
}
