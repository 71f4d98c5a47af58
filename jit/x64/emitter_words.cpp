// Products of 32-bit words, each of which holds one, two or four terms.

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

void Emitter::add_product(const Multiplier& how, const Vector& total, const Vector& left, const Vector& right,
                          const Vector& extra) {
  const Xbyak::PreferredEncoding encoding = wide() ? Xbyak::EvexEncoding : Xbyak::VexEncoding;
  if (!how.is_integer()) return how.has_dot ? vdpbf16ps(total, left, right) : vfmadd231ps(total, left, right);
  if (!how.widens())
    return how.left == u8 ? vpdpbusd(total, left, right, encoding) : vpdpbusd(total, right, left, encoding);
  if (how.has_dot) return vpdpwssd(total, left, right, encoding);
  vpmaddwd(extra, left, right);
  vpaddd(total, total, extra);
}

}  // namespace primjit::detail::x64
