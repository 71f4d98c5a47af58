// Fused attention. A block takes a tile of one head's rows through the keys. Each warp has rows of its own,
// whose scores, weights and sums never leave its registers. `P` is the generated struct of parameters.

// With this floor under a maximum, hidden keys have a weight of 0 even before any other has been seen.
constexpr f32 least_maximum = -3.40282347e38f;

// A split leaves this for each row: the maximum, the total, two unused numbers, and the weighted sums.
template <class P> constexpr int state_size = 4 + (P::value_size + 3) / 4 * 4;

// The weight of a score that lies so far from the maximum. Unless P::scales_first, the scale is applied here,
// at no cost. Subtracting first keeps huge scores, and masks of the lowest finite number, from overflowing.
template <class P> inline f32 weight_of(f32 difference, const Sizes& sizes) {
  constexpr f32 log2_e = 1.44269504f;
  const f32 factor = P::scales_first ? log2_e : log2_e * __uint_as_float(sizes.scale_bits);
  f32 weight;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(weight) : "f"(difference * factor));
  return weight;
}

// The rows and keys of one block.
template <class P> struct Share {
  // Within a band of heads the last rows go first, since a causal mask leaves them the most keys.
  explicit Share(const Sizes& all) : sizes(all), rows(all.rows), keys(all.key_count) {
    const u32 splits = P::is_split ? sizes.splits : 1;
    const u32 tiles = quotient(rows + P::rows - 1, P::rows);
    const u32 heads = sizes.heads[0] * sizes.heads[1] * sizes.heads[2];
    const u32 task = blockIdx.x / splits, band = sizes.band;
    const u32 first_head = task / (band * tiles) * band;
    const u32 in_band = task - first_head * tiles, width = min(band, heads - first_head);
    head = first_head + in_band % width;
    split = blockIdx.x % splits;
    first_row = static_cast<Index>(tiles - 1 - in_band / width) * P::rows;
    first_key = split * sizes.stretch;
    end_key = min(last_key(first_row + P::rows - 1) + 1, first_key + static_cast<Index>(sizes.stretch));
  }

  // The last that a row sees, which may lie before the first.
  Index last_key(Index row) const {
    return min(P::Members::query(min(row, rows - 1)) + static_cast<Index>(sizes.ahead), keys - 1);
  }

  const Sizes& sizes;
  Index rows, keys, first_row, first_key, end_key;
  u32 head, split;
};

// The online softmax of one warp. A thread has two rows of every 16, and of each a quarter of the columns.
template <class P> struct Softmax {
  static constexpr int down = P::rows / (attention_threads / 32) / 16;
  static constexpr int own_rows = 2 * down;
  static constexpr int own_keys = tile_keys / 4;
  using Scores = f32[own_rows * own_keys];
  // The accumulators of 16 keys, in pairs, lie just as the first factor of the next product must.
  using Weights = u32[own_rows * own_keys / 2];

  INLINE Softmax(const Share<P>& its_share, Index its_top) : share(its_share), top(its_top) {
#pragma unroll
    for (f32& each : maximum) each = least_maximum;
  }

  Index row(int lane, int r) const { return top + CoreLayout::row(lane, 0) + r * 8; }
  static int column(int lane, int c) { return CoreLayout::column(lane, c / 2 * 4 + c % 2); }
  // Where the tensor cores keep it, among so many columns of a thread's.
  static int place(int r, int c, int columns) { return r / 2 * 2 * columns + c / 2 * 4 + r % 2 * 2 + c % 2; }

  INLINE static void score(const char* queries, const char* keys, Scores& scores) {
    using Cores = TensorCores<typename P::Scoring>;
    using A = typename P::Scoring::A;
    using B = typename P::Scoring::B;
    constexpr int panels = P::padded_key_size / A::depth;
    const int first_row = threadIdx.x / 32 * down * 16;
#pragma unroll(panels <= 4 ? 4 : 1)
    for (int panel = 0; panel < panels; ++panel, queries += A::bytes, keys += B::bytes)
      Cores::template multiply<down, tile_keys / 32>(queries, keys, first_row, 0, scores);
    Cores::template multiply<down, tile_keys / 32, P::padded_key_size % A::depth>(queries, keys, first_row, 0,
                                                                                  scores);
  }

  // Past the ends it repeats the last elements, so that no branch keeps the loads from overlapping.
  template <class T> INLINE void add_mask(const T* head, Index first_key, Scores& scores) const {
    const Strides& strides = share.sizes.mask;
    const f32 scale = __uint_as_float(share.sizes.scale_bits);
    constexpr int width = P::mask_width;
    const int lane = fresh_thread() % 32;
#pragma unroll
    for (int c = 0; c < own_keys; c += width) {
      // Single elements would run out of registers if all were loaded at once.
      if (width == 1 && !P::rows_share_mask && c == own_keys / 2) __syncwarp();
      const Index key = min(first_key + column(lane, c), share.keys - width);
      const T* first = width > 1 ? head + key : moved(head, key, strides.column);
#pragma unroll
      for (int r = 0; r < own_rows; ++r) {
        const T* from = P::rows_share_mask
                            ? first
                            : P::Members::row_of(first, strides, min(row(lane, r), share.rows - 1));
        const Vec<T, width> x = load<width, width>(from, 0);
#pragma unroll
        for (int v = 0; v < width; ++v) {
          f32& each = scores[place(r, c + v, own_keys)];
          each = fma(each, scale, widen(x[v]));
        }
      }
    }
  }

  INLINE void hide_later_keys(Index first_key, Scores& scores) const {
    const int lane = fresh_thread() % 32;
#pragma unroll
    for (int r = 0; r < own_rows; ++r) {
      const Index reach = share.last_key(row(lane, r)) - first_key - column(lane, 0);
#pragma unroll
      for (int c = 0; c < own_keys; ++c) {
        if (column(0, c) > reach) scores[place(r, c, own_keys)] = __uint_as_float(0xff800000);
      }
    }
  }

  // Turns scores into weights. The maximum passes over a NaN, but its weight spoils the total.
  INLINE void weigh(Scores& scores, Weights& weights) {
#pragma unroll
    for (int r = 0; r < own_rows; ++r) {
      f32 most = maximum[r];
#pragma unroll
      for (int c = 0; c < own_keys; ++c) most = fmaxf(most, scores[place(r, c, own_keys)]);
      most = fmaxf(most, __shfl_xor_sync(0xffffffff, most, 1));
      most = fmaxf(most, __shfl_xor_sync(0xffffffff, most, 2));
      const f32 fading = weight_of<P>(maximum[r] - most, share.sizes);
      maximum[r] = most;
      f32 added = 0;
#pragma unroll
      for (int c = 0; c < own_keys; ++c) {
        f32& each = scores[place(r, c, own_keys)];
        each = weight_of<P>(each - most, share.sizes);
        added += each;
      }
      total[r] = fma(total[r], fading, added);
#pragma unroll
      for (int c = 0; c < own_keys; c += 2) {
        const int at = place(r, c, own_keys);
        weights[at / 2] = pair_of<typename P::Weighing::B::Element>(scores[at], scores[at + 1]);
      }
#pragma unroll
      for (int c = 0; c < P::span / 4; ++c) sums[place(r, c, P::span / 4)] *= fading;
    }
  }

  INLINE void absorb(const Weights& weights, const char* values) {
    using Product = typename P::Weighing;
#pragma unroll
    for (int key = 0; key < tile_keys; key += 16) {
#pragma unroll
      for (int channel = 0; channel < P::span; channel += 16) {
        u32 b[4];
        TensorCores<Product>::template read<typename Product::B, true>(values, 0, channel, key, b);
#pragma unroll
        for (int d = 0; d < down; ++d) {
          f32* first = sums + place(2 * d, channel / 4, P::span / 4);
          const u32* a = weights + place(2 * d, key / 4, own_keys) / 2;
          Product::instruction(first, a, b[0], b[1]);
          Product::instruction(first + 4, a, b[2], b[3]);
        }
      }
    }
  }

  // Neighbouring lanes trade pairs of a row's sums, after which each has four neighbours of every 16
  // channels. A quad then stores whole sectors.
  INLINE Vec<f32, P::span / 4> in_fours(int r) const {
    const bool is_odd = threadIdx.x % 2 != 0;
    Vec<f32, P::span / 4> x;
#pragma unroll
    for (int i = 0; i < P::span / 8; ++i) {
      const int c = i / 2 * 4 + i % 2;
      const f32 low = sums[place(r, c, P::span / 4)];
      const f32 high = sums[place(r, c + 2, P::span / 4)];
      const f32 traded = __shfl_xor_sync(0xffffffff, is_odd ? low : high, 1);
      x[c] = is_odd ? traded : low;
      x[c + 2] = is_odd ? high : traded;
    }
    return x;
  }

  // Into dst, or with P::is_split into the states.
  template <class T> INLINE void finish(T* out, Index first_channel) const {
    const Sizes& sizes = share.sizes;
    constexpr int width = P::is_split ? 4 : P::dst_width;
    const int lane = fresh_thread() % 32;
    const Index left = first_channel + lane % 2 * 8 + lane / 2 % 2 * 4;
    if constexpr (!P::is_split) out = head_of(out, sizes.dst, sizes, share.head);
#pragma unroll
    for (int r = 0; r < own_rows; ++r) {
      f32 whole = total[r] + __shfl_xor_sync(0xffffffff, total[r], 1);
      whole += __shfl_xor_sync(0xffffffff, whole, 2);
      const Vec<f32, P::span / 4> x = in_fours(r);
      if (row(lane, r) >= share.rows) continue;
      T* to;
      if constexpr (P::is_split) {
        to =
            out + ((share.head * sizes.rows + row(lane, r)) * sizes.splits + share.split) * state_size<P> + 4;
        if (left == 0) store<2>(to, -4, Vec<f32, 2>{{maximum[r], whole}});
      } else {
        to = P::Members::row_of(out, sizes.dst, row(lane, r));
      }
      // A total is 0, or else at least 1, the weight of the maximum.
      const f32 factor = P::is_split ? 1 : whole == 0 ? 0 : __fdividef(1, whole);
#pragma unroll
      for (int c = 0; c < P::span / 4; c += width) {
        Vec<f32, width> y;
#pragma unroll
        for (int v = 0; v < width; ++v) y[v] = factor == 0 ? 0 : x[c + v] * factor;
        const Index channel = left + c / 4 * 16 + c % 4;
        if (channel < P::value_size)
          store<width>(width > 1 ? to + channel : moved(to, channel, sizes.dst.column), 0, convert<T>(y));
      }
    }
  }

  const Share<P>& share;
  Index top;
  f32 maximum[own_rows];
  f32 total[own_rows] = {};  // Of this thread's columns.
  f32 sums[own_rows * P::span / 4] = {};
};

// Tiles of keys and of values take turns in the pipeline, which has room for P::stages of each. Values of
// more than P::span channels take several passes. Without a mask, its type is void.
template <class P, class Src, class Key, class Value, class Mask, class Out>
INLINE inline void attend(const Src* src, const Key* keys, const Value* values, const Mask* mask, Out* out,
                          const Sizes& sizes) {
  extern __shared__ __align__(128) char shared[];
  const Share<P> share(sizes);
  const auto key_tile = [](u32 step) {
    return shared + P::Queries::bytes + step % P::stages * P::Keys::bytes;
  };
  const auto value_tile = [](u32 step) {
    return shared + P::Queries::bytes + P::stages * P::Keys::bytes + step % P::stages * P::Values::bytes;
  };
  const auto key_of = [&](Unsigned step) { return share.first_key + static_cast<Index>(step) * tile_keys; };
  const auto commit = [] { asm volatile("cp.async.commit_group;" ::: "memory"); };
  const auto wait = [] { asm volatile("cp.async.wait_group %0;" ::"n"(2 * P::stages - 2) : "memory"); };

  src = head_of(src, sizes.src, sizes, share.head);
  keys = head_of(keys, sizes.keys, sizes, share.head);
  values = head_of(values, sizes.values, sizes, share.head);
  if constexpr (!is<Mask, void>) mask = head_of(mask, sizes.mask, sizes, share.head);
  const auto to_query = [&](const Src* data, Index row)
                            INLINE { return P::Members::row_of(data, sizes.src, share.first_row + row); };
  P::Queries::template fill<true>(shared, src, to_query, share.rows - share.first_row, P::key_size,
                                  sizes.src.column);

  // In short tiles, which may be nearly empty, a warp passes over the keys that none of its rows sees. The
  // shuffle tells the compiler that its lanes agree.
  constexpr int warp_rows = Softmax<P>::down * 16;
  const Index top = share.first_row + __shfl_sync(0xffffffff, threadIdx.x / 32, 0) * warp_rows;
  const Index last_key = top < share.rows ? share.last_key(top + warp_rows - 1) : -1;

#pragma unroll 1
  for (Index first_channel = 0; first_channel < P::value_size; first_channel += P::span) {
    const auto fetch_keys = [&](Unsigned step) INLINE {
      if (key_of(step) < share.end_key)
        P::Keys::fill(key_tile(step), moved(keys, key_of(step), sizes.keys.row), sizes.keys,
                      share.keys - key_of(step), P::key_size);
      commit();
    };
    const auto fetch_values = [&](Unsigned step) INLINE {
      if (key_of(step) < share.end_key)
        P::Values::fill(value_tile(step), moved(values, key_of(step), sizes.values.row), sizes.values,
                        share.keys - key_of(step), P::value_size - first_channel);
      commit();
    };
#pragma unroll 1
    for (int step = 0; step < P::stages; ++step) {
      fetch_keys(step);
      if (step + 1 < P::stages) fetch_values(step);
    }

    Softmax<P> softmax(share, top);
#pragma unroll 1
    for (Unsigned step = 0; key_of(step) < share.end_key; ++step) {
      const Index first_key = key_of(step);
      const bool sees = P::rows > 64 || first_key <= last_key;
      typename Softmax<P>::Weights weights;
      wait();
      __syncthreads();  // These keys are whole, and the last values are free.
      fetch_values(step + P::stages - 1);
      if (sees) {
        typename Softmax<P>::Scores scores = {};
        softmax.score(shared, key_tile(step), scores);
        if constexpr (!is<Mask, void>) {
          softmax.add_mask(mask, first_key, scores);
        } else if constexpr (P::scales_first) {
#pragma unroll
          for (f32& each : scores) each *= __uint_as_float(sizes.scale_bits);
        }
        if (first_key + tile_keys - 1 > share.last_key(top)) softmax.hide_later_keys(first_key, scores);
        softmax.weigh(scores, weights);
      }
      wait();
      __syncthreads();  // These values are whole, and these keys are free.
      fetch_keys(step + P::stages);
      if (sees) softmax.absorb(weights, value_tile(step));
    }
    asm volatile("cp.async.wait_group 0;" ::: "memory");
    if (top < share.rows) softmax.finish(out, first_channel);
    if constexpr (P::value_size <= P::span) break;
    values = moved(values, P::span, sizes.values.column);
    __syncthreads();
  }
}

// A thread for each result, which takes the splits in order.
template <class P, class T> INLINE inline void merge_splits(const f32* states, T* dst, const Sizes& sizes) {
  const u32 number = blockIdx.x * attention_threads + threadIdx.x;
  const u32 row = number / P::value_size, channel = number % P::value_size, rows = sizes.rows;
  if (row >= sizes.heads[0] * sizes.heads[1] * sizes.heads[2] * rows) return;
  const int splits = sizes.splits;
  states += row * sizes.splits * state_size<P>;
  f32 most = least_maximum, total = 0, sum = 0;
#pragma unroll 8
  for (int split = 0; split < splits; ++split) most = fmaxf(most, states[split * state_size<P>]);
#pragma unroll 8
  for (int split = 0; split < splits; ++split) {
    const f32* state = states + split * state_size<P>;
    const f32 fading = weight_of<P>(state[0] - most, sizes);
    total = fma(state[1], fading, total);
    sum = fma(state[4 + channel], fading, sum);
  }
  T* to = P::Members::row_of(head_of(dst, sizes.dst, sizes, row / rows), sizes.dst, row % rows);
  *moved(to, channel, sizes.dst.column) = cast<T>(total == 0 ? 0 : sum / total);
}
