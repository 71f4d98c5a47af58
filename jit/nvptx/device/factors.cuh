// The elements of a product's factors between their load and their first use. They wait in registers as they
// lie in memory: even unpacking them would wait for the load, and so for each load in turn.

// Leaves `words` alone unless the bytes exist, with no branch.
template <int Bytes> inline void load_if(bool exists, const void* from, u32* words) {
#define LOAD_IF(rest, ...) \
  asm volatile("{ .reg .pred p; setp.ne.u32 p, " rest "; }" : __VA_ARGS__ : "r"(u32{exists}), "l"(from))
  if constexpr (Bytes == 16) {
    LOAD_IF("%4, 0; @p ld.global.v4.u32 {%0, %1, %2, %3}, [%5]", "+r"(words[0]), "+r"(words[1]),
            "+r"(words[2]), "+r"(words[3]));
  } else if constexpr (Bytes == 8) {
    LOAD_IF("%2, 0; @p ld.global.v2.u32 {%0, %1}, [%3]", "+r"(words[0]), "+r"(words[1]));
  } else if constexpr (Bytes == 4) {
    LOAD_IF("%1, 0; @p ld.global.u32 %0, [%2]", "+r"(words[0]));
  } else if constexpr (Bytes == 2) {
    LOAD_IF("%1, 0; @p ld.global.u16 %0, [%2]", "+r"(words[0]));
  } else {
    LOAD_IF("%1, 0; @p ld.global.u8 %0, [%2]", "+r"(words[0]));
  }
}

// Aligned pieces of `Piece` neighbours. What does not exist is 0. A single lane stands for all.
template <class T, int Lanes, int Piece> struct Raw {
  static constexpr int bytes = (Piece * bits_of<T> + 7) / 8;
  static constexpr bool is_lone_nibble = Piece * bits_of<T> == 4;  // Its second word says which half it is.

  INLINE void fetch(int lane, bool exists, const T* data, Index offset) {
    u32* piece = words[lane / Piece];
    if constexpr (bits_of<T> == 4) {
      load_if<bytes>(exists, reinterpret_cast<const u8*>(data) + (offset >> 1), piece);
      if constexpr (is_lone_nibble) piece[1] = offset & 1;
    } else {
      load_if<bytes>(exists, data + offset, piece);
    }
  }

  // The word that has a lane, and the lane's first bit in that.
  u32 word(int lane) const { return words[lane / Piece][lane % Piece * bits_of<T> / 32]; }
  static constexpr int place(int lane) { return lane % Piece * bits_of<T> % 32; }

  INLINE T operator[](int lane) const {
    lane %= Lanes;
    if constexpr (bits_of<T> == 4) {
      return from_nibble<T>(word(lane) >> (is_lone_nibble ? words[lane][1] * 4 : place(lane)));
    } else if constexpr (bits_of<T> == 64) {
      return bit_cast<T>(word(lane) | u64{words[lane / Piece][lane % Piece * 2 + 1]} << 32);
    } else {
      return bit_cast<T>(static_cast<typename Chunk<sizeof(T)>::Type>(word(lane) >> place(lane)));
    }
  }

  u32 words[Lanes / Piece][is_lone_nibble ? 2 : (bytes + 3) / 4] = {};
};

// The sums of two pairs of f16 or bf16.
template <class T> inline u32 add_pairs(u32 a, u32 b) {
  if constexpr (is<T, f16>) {
    asm("add.rn.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  } else {
    asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(0x3f803f80), "r"(b));
  }
  return a;
}

// (x & mask) ^ flips in one instruction, of which the compiler would make two.
inline u32 masked(u32 x, u32 mask, u32 flips) {
  asm("lop3.b32 %0, %0, %1, %2, 0x6a;" : "+r"(x) : "r"(mask), "r"(flips));
  return x;
}

// Integers of 4 or 8 bits less any zero point of as few, as f16 or bf16, two at a time. An integer's bits
// become the last of a float in which they count ones, and what the rest of that float stands for is
// subtracted.
template <class To, class T, int Lanes, int Piece, class... Zero>
INLINE inline Vec<To, Lanes> decode(const Raw<T, Lanes, Piece>& x, Zero... zero_point) {
  constexpr u32 both = 0x10001;
  constexpr u32 carrier = (is<To, f16> ? 0x6400 : 0x4300) * both;
  constexpr int carried = is<To, f16> ? 1024 : 128;
  constexpr int top = 1 << (bits_of<T> - 1);
  constexpr int flip = is_signed<T> ? top : 0;
  // bf16 has room for 7 bits, so a byte's top bit goes into what is subtracted. Nor does it hold the sum of
  // the carrier and a zero point of 8 bits.
  constexpr bool splits_bytes = is<To, bf16> && bits_of<T> == 8;
  constexpr bool takes_two_steps = is<To, bf16> && ((bits_of<T> == 8) || ... || (bits_of<Zero> == 8));
  const auto pair = [](int value) { return pair_of<To>(value, value); };
  constexpr int bias = splits_bytes ? top - flip : takes_two_steps ? 0 : -carried - flip;
  const u32 rest = pair((bias - ... - widen(zero_point)));

  Vec<u32, Lanes / 2> pairs;
#pragma unroll
  for (int lane = 0; lane < Lanes; lane += 2) {
    const u32 word = x.word(lane), byte = x.place(lane) / 8;
    const u32 spread = bits_of<T> == 4 ? __byte_perm(word, word >> 4, byte * 0x101 + 0x400)
                                       : __byte_perm(word, 0, byte * 0x101 + 0x100);
    u32& y = pairs[lane / 2];
    if constexpr (splits_bytes) {
      y = add_pairs<To>(masked(spread, 0x7f * both, carrier),
                        masked(spread, top * both, carrier | (0x8000 + top - flip) * both));
    } else {
      y = masked(spread, (2 * top - 1) * both, carrier | flip * both);
      if constexpr (takes_two_steps) y = add_pairs<To>(y, pair(-carried - flip));
    }
    if constexpr (bias != 0 || sizeof...(Zero) > 0) y = add_pairs<To>(y, rest);
  }
  return bit_cast<Vec<To, Lanes>>(pairs);
}
