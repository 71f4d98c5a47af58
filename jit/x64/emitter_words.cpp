// Work on 32-bit words that hold several elements: taking them apart, filling them, and multiplying them.

#include "jit/x64/emitter.hpp"

namespace primjit::detail::x64 {

void Emitter::broadcast_word(const Vector& to, const Xbyak::Reg64& base, std::int64_t offset, int bytes) {
  if (bytes == word_bytes) return vbroadcastss(to, at(base, offset));
  const Vector low = sized(to, 16);
  vxorps(low, low, low);
  if (bytes >= 2) vpinsrw(low, low, at(base, offset), 0);
  if (bytes % 2 != 0) vpinsrb(low, low, at(base, offset + bytes - 1), bytes - 1);
  vbroadcastss(to, low);
}

void Emitter::broadcast_ones(const Vector& to, int bytes) {
  vmovups(to, pooled(0x01010101U >> 8 * (word_bytes - bytes)));
}

void Emitter::widen_half(const Vector& words, DataType type, bool upper) {
  if (type == bf16) return upper ? vandps(words, words, bits(0xffff0000)) : vpslld(words, words, 16);
  if (type == u8) return upper ? vpsrlw(words, words, 8) : vandps(words, words, bits(0x00ff00ff));
  if (!upper) vpsllw(words, words, 8);
  vpsraw(words, words, 8);
}

void Emitter::extract_field(const Vector& words, DataType type, int first_bit) {
  if (type == bf16) return widen_half(words, type, first_bit > 0);
  const int width = bits_of(type);
  if (width == 4 && wide()) {  // A permutation looks at the low 4 bits alone.
    Pattern values{};
    for (int i = 0; i < 16; ++i)
      values[i] = std::bit_cast<std::uint32_t>(static_cast<float>(type == s4 ? (i ^ 8) - 8 : i));
    if (first_bit > 0) vpsrld(words, words, first_bit);
    const Xbyak::Zmm whole(words.getIdx());
    return vpermps(whole, whole, pooled(values));
  }
  const int above = 32 - width - first_bit;
  if (lowest(type) < 0) {
    if (above > 0) vpslld(words, words, above);
    vpsrad(words, words, 32 - width);
  } else {
    if (first_bit > 0) vpsrld(words, words, first_bit);
    if (above > 0) vandps(words, words, bits((1U << width) - 1));
  }
  vcvtdq2ps(words, words);
}

void Emitter::insert_field(const Vector& words, const Vector& value, DataType type, int field) {
  const int width = bits_of(type);
  type == bf16 ? round_to_bf16(value) : vcvtps2dq(value, value);
  if (width == 8) vpmaxsd(value, value, bits(static_cast<std::uint32_t>(lowest(type))));
  if (type != bf16 && lowest(type) < 0) vandps(value, value, bits((1U << width) - 1));
  if (field == 0) return vmovaps(words, value);
  vpslld(value, value, field * width);
  vorps(words, words, value);
}

void Emitter::to_halves(const Vector& values) {
  vcvtps2dq(values, values);
  vpshuflw(values, values, 0xa0);
  vpshufhw(values, values, 0xa0);
}

// A shuffle of bytes gives 0 where the index is negative.
void Emitter::split_signs(const Vector& weights, const Vector& masks, DataType left) {
  vpshufb(masks, in_register(all_lanes(~0U), masks), weights);
  vxorps(masks, masks, bits(left == u8 ? 0x7f7f7f7f : ~0U));
  vpabsb(weights, weights);
}

void Emitter::sign_bits(const Xbyak::Reg32& to, const Vector& from) {
  if (!wide()) return vmovmskps(to, from);
  vpmovd2m(k1, from);
  kmovw(to, k1);
}

void Emitter::add_product(const Multiplier& how, const Vector& total, const Vector& left, const Vector& right,
                          const Vector& extra) {
  const Xbyak::PreferredEncoding encoding = wide() ? Xbyak::EvexEncoding : Xbyak::VexEncoding;
  if (!how.is_integer()) return how.has_dot ? vdpbf16ps(total, left, right) : vfmadd231ps(total, left, right);
  if (how.has_dot) {
    if (how.widens()) return vpdpwssd(total, left, right, encoding);
    return how.right == s8 ? vpdpbusd(total, left, right, encoding) : vpdpbusd(total, right, left, encoding);
  }
  if (how.widens()) {
    vpmaddwd(extra, left, right);
  } else {
    vpmaddubsw(extra, left, right);
    vpmaddwd(extra, extra, bits(0x00010001));
  }
  vpaddd(total, total, extra);
}

}  // namespace primjit::detail::x64
