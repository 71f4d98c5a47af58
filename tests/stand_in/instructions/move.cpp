// mov, cvta and the special registers.
#include "instructions/lanewise.hpp"
#include "machine/block.hpp"

namespace stand_in {
namespace {

Action pack(Decoder& in, Type type, unsigned count) {
  const Type part = {Type::untyped, type.bits / count};
  const std::vector<Row> rows = in.sources(1, count, part);
  const auto join = [bits = part.bits, mask = part.mask()](Word low, Word high) {
    return (low & mask) | high << bits;
  };
  if (count == 2) return lanewise(in.target(0), join, rows[0], rows[1]);
  const auto join_four = [=](Word a, Word b, Word c, Word d) { return join(a, join(b, join(c, d))); };
  return lanewise(in.target(0), join_four, rows[0], rows[1], rows[2], rows[3]);
}

Action unpack(Decoder& in, Type type, unsigned count) {
  return [rows = in.targets(0, count), from = in.source(1, type), bits = type.bits / count](Warp& warp,
                                                                                            Mask lanes) {
    for (unsigned i = 0; i < rows.size(); ++i) {
      compute(warp[rows[i]], lanes, [&](Word x) { return x >> i * bits; }, warp[from]);
    }
  };
}

Action move(Decoder& in) {
  const Type type = in.take_type();
  for (const int side : {0, 1}) {
    if (in.operand(side).kind != Operand::list) continue;
    const unsigned count = in.operand(side).items.size();
    if (count != 2 && count != 4) in.refuse("packs two or four elements");
    return side == 0 ? unpack(in, type, count) : pack(in, type, count);
  }
  in.mark_as_copy();
  return unary(in, type, [](Word x) { return x; });
}

Action convert_address(Decoder& in) {
  const bool from_generic = in.take("to");
  const Word window = window_of(in.take_space());
  in.expect("u64");
  if (from_generic) return unary(in, b64, [=](Word x) { return x - window; });
  const Word mask = window != 0 ? window_size - 1 : b64.mask();
  return unary(in, b64, [=](Word x) { return (x & mask) + window; });
}

template <int axis> Word thread_index(const Warp& warp, unsigned lane) {
  const Extent& size = warp.block.launch.block;
  return warp.thread(lane) / (axis == 0 ? 1 : axis == 1 ? size[0] : size[0] * size[1]) % size[axis];
}
template <int axis> Word block_size(const Warp& warp, unsigned) { return warp.block.launch.block[axis]; }
template <int axis> Word block_index(const Warp& warp, unsigned) { return warp.block.position[axis]; }
template <int axis> Word grid_size(const Warp& warp, unsigned) { return warp.block.launch.grid[axis]; }

}  // namespace

Action decode_move(Decoder& in) {
  if (in.opcode() == "mov") return move(in);
  if (in.opcode() == "cvta") return convert_address(in);
  return {};
}

SpecialRegister special_register(std::string_view name) {
  static const std::map<std::string_view, SpecialRegister> registers = {
      {"%tid.x", thread_index<0>},
      {"%tid.y", thread_index<1>},
      {"%tid.z", thread_index<2>},
      {"%ntid.x", block_size<0>},
      {"%ntid.y", block_size<1>},
      {"%ntid.z", block_size<2>},
      {"%ctaid.x", block_index<0>},
      {"%ctaid.y", block_index<1>},
      {"%ctaid.z", block_index<2>},
      {"%nctaid.x", grid_size<0>},
      {"%nctaid.y", grid_size<1>},
      {"%nctaid.z", grid_size<2>},
      {"%laneid", [](const Warp&, unsigned lane) -> Word { return lane; }},
      {"%lanemask_lt", [](const Warp&, unsigned lane) { return (Word{1} << lane) - 1; }},
      {"%dynamic_smem_size",
       [](const Warp& warp, unsigned) -> Word { return warp.block.launch.dynamic_shared_bytes; }},
      {"WARP_SZ", [](const Warp&, unsigned) -> Word { return warp_size; }},
  };
  const auto found = registers.find(name);
  return found == registers.end() ? nullptr : found->second;
}

}  // namespace stand_in
