// Short vectors in registers, and their loads and stores. Offsets count elements. `Index` and `Unsigned` are
// the kernel's own: of 32 bits where that is enough.

// One of a single element stands for that in every lane.
template <class T, int Lanes> struct Vec {
  T lanes[Lanes];

  T& operator[](int lane) { return lanes[Lanes == 1 ? 0 : lane]; }
  const T& operator[](int lane) const { return lanes[Lanes == 1 ? 0 : lane]; }
};

// Each is of a number that is not negative.
inline Index quotient(Index x, Unsigned divisor) { return static_cast<Unsigned>(x) / divisor; }
inline Index modulo(Index x, Unsigned divisor) { return static_cast<Unsigned>(x) % divisor; }
// Whether 0 <= x < limit.
inline bool within(Index x, Unsigned limit) { return static_cast<Unsigned>(x) < limit; }

// What one instruction moves.
template <int Bytes> struct Chunk;
// clang-format off
template <> struct Chunk<1> { using Type = u8; };
template <> struct Chunk<2> { using Type = u16; };
template <> struct Chunk<4> { using Type = u32; };
template <> struct Chunk<8> { using Type = uint2; };
template <> struct Chunk<16> { using Type = uint4; };
// clang-format on

template <class T> inline T from_nibble(u32 bits) {
  return T{static_cast<decltype(T::value)>(is<T, s4> ? static_cast<s32>(bits << 28) >> 28 : bits & 15)};
}

template <class T> inline T read(const T* data, Index offset) {
  if constexpr (bits_of<T> == 4) {
    return from_nibble<T>(reinterpret_cast<const u8*>(data)[offset >> 1] >> (offset & 1) * 4);
  } else {
    return data[offset];
  }
}

// Threads must not write one byte together, so a launch writes the elements in one half of the bytes.
template <class T> inline void write_nibble(T* data, Index offset, T x, int half) {
  u8& byte = reinterpret_cast<u8*>(data)[offset >> 1];
  if ((offset & 1) == half) byte = (byte & 0xf0 >> 4 * half) | (x.value & 15) << 4 * half;
}

// Neighbours, in aligned pieces of `Piece` elements.
template <int Lanes, int Piece, class T> inline Vec<T, Lanes> load(const T* data, Index offset) {
  Vec<T, Lanes> x;
#pragma unroll
  for (int first = 0; first < Lanes; first += Piece) {
    if constexpr (Piece == 1) {
      x[first] = read(data, offset + first);
    } else if constexpr (bits_of<T> == 4) {
      const auto bytes = load<Piece / 2, Piece / 2>(reinterpret_cast<const u8*>(data), (offset + first) >> 1);
#pragma unroll
      for (int i = 0; i < Piece; ++i) x[first + i] = from_nibble<T>(bytes[i / 2] >> i % 2 * 4);
    } else {
      using Bits = typename Chunk<Piece * sizeof(T)>::Type;
      const Bits bits = *reinterpret_cast<const Bits*>(data + offset + first);
      const auto piece = bit_cast<Vec<T, Piece>>(bits);
#pragma unroll
      for (int i = 0; i < Piece; ++i) x[first + i] = piece[i];
    }
  }
  return x;
}

template <int Piece, class T, int Lanes> inline void store(T* data, Index offset, const Vec<T, Lanes>& x) {
  using Bits = typename Chunk<Piece * sizeof(T)>::Type;
#pragma unroll
  for (int first = 0; first < Lanes; first += Piece) {
    Vec<T, Piece> piece;
#pragma unroll
    for (int i = 0; i < Piece; ++i) piece[i] = x[first + i];
    *reinterpret_cast<Bits*>(data + offset + first) = bit_cast<Bits>(piece);
  }
}

// Two f16 or bf16 in one register, from sm_80 on.
template <class To> inline u32 pair_of(f32 low, f32 high) {
  u32 pair;
  if constexpr (is<To, f16>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
}

template <class To, class From, int Lanes> inline Vec<To, Lanes> convert(const Vec<From, Lanes>& x) {
  Vec<To, Lanes> y;
  if constexpr (is<From, f32> && is<To, f16, bf16> && Lanes > 1 && __CUDA_ARCH__ >= 800) {
#pragma unroll
    for (int i = 0; i < Lanes; i += 2) {
      const u32 pair = pair_of<To>(x[i], x[i + 1]);
      y[i].bits = pair;
      y[i + 1].bits = pair >> 16;
    }
  } else {
#pragma unroll
    for (int i = 0; i < Lanes; ++i) y[i] = cast<To>(x[i]);
  }
  return y;
}

// For the lambdas that a kernel is given, which keep their captures in registers only if they are inlined.
#define INLINE __attribute__((always_inline))
