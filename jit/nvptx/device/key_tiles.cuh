// How attention's tensors are addressed, and how they get into tiles. Lengths and strides are the kernel's
// arguments, so that one kernel serves them all.

constexpr int attention_threads = 128;
constexpr int tile_keys = 64;

// In elements. A head is a position of the keys' leading dimensions, and its members are the positions of
// src that share it. Rows are queries or keys, and columns are channels or, in a mask, keys.
struct Strides {
  s64 offset, heads[3], members[3], row, column;
};

// attention.cpp lists the same numbers in the same order.
struct Sizes {
  Strides src, keys, values, mask, dst;
  s64 heads[3];
  s64 rows;  // Of each head: every member of the first query, then of the second, and so on.
  s64 key_count;
  s64 ahead;  // Query i sees the keys up to i + ahead.
  s64 band;   // So many heads have room for their keys and values in L2.
  s64 splits;
  s64 stretch;  // The keys of one split.
  s64 scale_bits;
};

// The compiler cannot take what follows from this out of a loop, which has no registers to keep it in.
inline u32 fresh_thread() {
  u32 thread;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(thread));
  return thread % attention_threads;
}

// data + count * stride. With indices of 32 bits it is one instruction, of which the compiler would make six.
template <class T> inline T* moved(T* data, Index count, s64 stride) {
  if constexpr (is<Index, s32>) {
    u64 bytes;
    asm("mul.wide.s32 %0, %1, %2;" : "=l"(bytes) : "r"(s32(count)), "r"(s32(stride) * s32(sizeof(T))));
    return (T*)(reinterpret_cast<const char*>(data) + bytes);
  } else {
    return data + count * stride;
  }
}

template <class T> inline T* head_of(T* data, const Strides& strides, const Sizes& sizes, u32 head) {
  const u32 inner = sizes.heads[2], middle = sizes.heads[1];
  return data + strides.offset + head % inner * strides.heads[2] + head / inner % middle * strides.heads[1] +
         head / inner / middle * strides.heads[0];
}

// Takes the start of a head, whose members lie along three dimensions of these sizes.
template <Index Outer, Index Middle, Index Inner> struct Group {
  static Index query(Index row) { return quotient(row, Outer * Middle * Inner); }

  template <class T> static T* row_of(T* head, const Strides& strides, Index row) {
    return moved(head, query(row), strides.row) + modulo(row, Inner) * strides.members[2] +
           modulo(quotient(row, Inner), Middle) * strides.members[1] +
           modulo(quotient(row, Inner * Middle), Outer) * strides.members[0];
  }
};

// `Lines` runs of `Length` elements, as panels of 64 in a Factor's layout. Where `Width` is more than 1, the
// runs are contiguous in memory, and aligned to so many elements.
template <class T, int Lines, int Length, int Width> struct Panels {
  using Panel = Factor<T, Lines, true, Fill::copy, Width>;
  static constexpr int count = (Length + Panel::depth - 1) / Panel::depth;
  static constexpr int bytes = count * Panel::bytes;

  // There are only `lines` runs of `length`, and the rest becomes 0. move(pointer, line) goes from the first
  // run to another. What must be converted, or is too narrow for cp.async, is there at once.
  template <bool Unrolled, class Stored, class Move>
  INLINE static void fill(char* tile, const Stored* data, const Move& move, Index lines, Index length,
                          s64 stride) {
    constexpr bool is_async = Width > 1 && is<Stored, T>;
    constexpr int across = Panel::depth / Width;
    const u32 thread = fresh_thread();
    const int top = thread / across;
    const int left = thread % across * Width;
    // Even a copy of no bytes is given an address within the tensor.
    const int first = left < length ? left : 0;
    data = Width > 1 ? data + first : moved(data, first, stride);
#pragma unroll(!Unrolled ? 1 : is_async && Width == Panel::chunk ? Lines : 4)
    for (int further = 0; further < Lines; further += attention_threads / across) {
      const Index line = top + further;
      const Stored* start = move(data, min(line, lines - 1));
#pragma unroll(is_async || count <= 4 ? count : 1)
      for (int panel = 0; panel < count; ++panel) {
        const Index along = panel * Panel::depth + left;
        if (along >= Length) break;
        const int beyond = along < length ? panel * Panel::depth : 0;
        const Stored* from = Width > 1 ? start + beyond : moved(start, beyond, stride);
        const char* to = Panel::address(tile + panel * Panel::bytes, top, further, left);
        const int present = line < lines && along < length ? min(length - along, Index{Width}) : 0;
        if constexpr (is_async) {
          copy_async<Width * sizeof(T)>(shared_address(to), from, present * sizeof(T));
        } else {
          const Vec<T, Width> x = convert<T>(load<Width, Width>(from, 0));
          store<Width>(reinterpret_cast<T*>(const_cast<char*>(to)), 0, present > 0 ? x : Vec<T, Width>{});
        }
      }
    }
  }
};

// `Size` channels of a tile's keys or values, in lines along the dimension that is nearer in memory.
template <class T, int Size, bool AlongKeys, int Width> struct KeyTile {
  using Lines = Panels<T, AlongKeys ? Size : tile_keys, AlongKeys ? tile_keys : Size, Width>;
  static constexpr int bytes = Lines::bytes;

  // From the key at `first` on. A whole tile needs no tests, and only its code is unrolled.
  template <class Stored>
  INLINE static void fill(char* tile, const Stored* first, const Strides& strides, Index keys,
                          Index channels) {
    if (keys >= tile_keys) {
      fill<true>(tile, first, strides, tile_keys, channels);
    } else {
      fill<false>(tile, first, strides, keys, channels);
    }
  }

 private:
  template <bool Unrolled, class Stored>
  INLINE static void fill(char* tile, const Stored* first, const Strides& strides, Index keys,
                          Index channels) {
    const auto move = [&](const Stored* data, Index line)
                          INLINE { return moved(data, line, AlongKeys ? strides.column : strides.row); };
    Lines::template fill<Unrolled>(tile, first, move, AlongKeys ? channels : keys,
                                   AlongKeys ? keys : channels, AlongKeys ? strides.row : strides.column);
  }
};
