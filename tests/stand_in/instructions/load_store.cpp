// ld, st, atom and red.
#include <algorithm>

#include "instructions/lanewise.hpp"
#include "instructions/locations.hpp"
#include "instructions/numbers.hpp"

namespace stand_in {
namespace {

std::uint8_t* writable(Warp& warp, unsigned lane, Location location, unsigned bytes) {
  check_alignment(location.address, bytes);
  if (location.space == Space::global) return warp.block.global(location.address, bytes);
  require(location.space == Space::local, "the memory is read-only", Status::invalid_address_space);
  const Word size = warp.block.kernel.local_bytes;
  if (location.address >= size || bytes > size - location.address) {
    fail(Status::illegal_address, "out of bounds: {} bytes at offset {} of {} bytes of local memory", +bytes,
         static_cast<std::int64_t>(location.address), size);
  }
  return &warp.local[lane * size + location.address];
}

const std::uint8_t* readable(Warp& warp, unsigned lane, Location location, unsigned bytes) {
  if (location.space == Space::shared)
    return warp.block.shared.read(warp.access(lane), location.address, bytes);
  if (location.space == Space::local) return writable(warp, lane, location, bytes);
  check_alignment(location.address, bytes);
  if (location.space == Space::param) return warp.block.parameter(location.address, bytes);
  return warp.block.global(location.address, bytes);
}

// Threads run one at a time, so every ordering holds.
void take_ordering(Decoder& in) {
  in.take_any({"weak", "volatile", "relaxed", "acquire", "release", "acq_rel"});
  in.take_any({"cta", "gpu", "sys"});
}

unsigned take_hints_and_length(Decoder& in) {
  take_ordering(in);
  in.take_any({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  in.take_any(
      {"L1::evict_normal", "L1::evict_unchanged", "L1::evict_first", "L1::evict_last", "L1::no_allocate"});
  if (in.take("L2::cache_hint")) in.source(2, b64);
  if (in.take("v2")) return 2;
  if (in.take("v4")) return 4;
  if (!in.take("v8")) return 1;
  in.require_target(100);
  return 8;
}

// Calls `build` with a value of the unsigned type that is as wide as an element.
template <class Build> Action with_element(Decoder& in, Type type, unsigned count, const Build& build) {
  if (type.bytes() * count > 16) in.require_target(100);
  if (type.bytes() == 0 || type.bytes() * count > 32) in.refuse("unknown size");
  switch (type.bytes()) {
    case 1: return build(std::uint8_t{});
    case 2: return build(std::uint16_t{});
    case 4: return build(std::uint32_t{});
    default: return build(std::uint64_t{});
  }
}

Action load(Decoder& in) {
  const Address address = in.address(1, in.take_space());
  if (address.space == Space::global) in.take("nc");
  in.take_any({"L2::64B", "L2::128B", "L2::256B"});
  const std::vector<Row> rows = in.targets(0, take_hints_and_length(in));
  const Type type = in.take_type();
  return with_element(in, type, rows.size(), [&](auto zero) -> Action {
    return [=, extend = type.extender()](Warp& warp, Mask lanes) {
      warp.each(lanes, [&](unsigned lane) {
        const std::uint8_t* bytes =
            readable(warp, lane, locate(warp, lane, address), rows.size() * sizeof zero);
        for (const Row row : rows) {
          auto element = zero;
          std::memcpy(&element, bytes, sizeof element);
          warp[row][lane] = extend(element);
          bytes += sizeof element;
        }
      });
    };
  });
}

Action store(Decoder& in) {
  const Address address = in.address(0, in.take_space());
  const Type type = in.take_type();
  const std::vector<Row> rows = in.sources(1, take_hints_and_length(in), type);
  return with_element(in, type, rows.size(), [&](auto zero) -> Action {
    return [=](Warp& warp, Mask lanes) {
      const unsigned bytes = rows.size() * sizeof zero;
      warp.each(lanes, [&](unsigned lane) {
        const Location location = locate(warp, lane, address);
        const bool shared = location.space == Space::shared;
        std::uint8_t staged[32];
        std::uint8_t* target = shared ? staged : writable(warp, lane, location, bytes);
        for (std::size_t i = 0; i < rows.size(); ++i) {
          std::memcpy(target + i * sizeof zero, &warp[rows[i]][lane], sizeof zero);
        }
        if (shared) warp.block.shared.write(warp.access(lane), location.address, staged, bytes);
      });
    };
  });
}

using Update = std::function<Word(Word old, Word operand, Word replacement)>;

Update update_for(Decoder& in, std::string_view name, Type type, Space space) {
  if (type.is_float()) {
    if (name != "add" || type.bits < 32) in.refuse("unknown floating-point atomic");
    if (type == f64) return [](Word a, Word b, Word) { return bits_of(as_double(a) + as_double(b)); };
    if (space == Space::shared)
      return [](Word a, Word b, Word) { return bits_of(as_float(a) + as_float(b)); };
    return [](Word a, Word b, Word) { return flush(bits_of(as_float(flush(a)) + as_float(flush(b)))); };
  }
  if (name == "add") return [](Word a, Word b, Word) { return a + b; };
  if (name == "and") return [](Word a, Word b, Word) { return a & b; };
  if (name == "or") return [](Word a, Word b, Word) { return a | b; };
  if (name == "xor") return [](Word a, Word b, Word) { return a ^ b; };
  if (name == "exch") return [](Word, Word b, Word) { return b; };
  if (name == "cas") return [](Word a, Word b, Word c) { return a == b ? c : a; };
  if (name == "inc") return [](Word a, Word b, Word) { return a >= b ? 0 : a + 1; };
  if (name == "dec") return [](Word a, Word b, Word) { return a == 0 || a > b ? b : a - 1; };
  return [sign = type.is_signed() ? type.mask() / 2 + 1 : 0, greatest = name == "max"](Word a, Word b, Word) {
    return ((a ^ sign) < (b ^ sign)) == greatest ? b : a;
  };
}

Action atomic(Decoder& in, bool returns) {
  take_ordering(in);
  const Address address = in.address(returns, in.take_space());
  const auto name = in.expect_any({"add", "and", "or", "xor", "exch", "cas", "inc", "dec", "min", "max"});
  const Type type = in.take_type();
  if (type.bytes() < 2) in.refuse("unknown size");
  const Row operand = in.source(1 + returns, type),
            replacement = name == "cas" ? in.source(3, type) : operand;
  const Row result = returns ? in.target(0) : 0;
  return [=, update = update_for(in, name, type, address.space)](Warp& warp, Mask lanes) {
    warp.each(lanes, [&](unsigned lane) {
      const Location location = locate(warp, lane, address);
      require(location.space != Space::local, "an atomic on local memory", Status::invalid_address_space);
      std::uint8_t* bytes =
          location.space == Space::shared
              ? warp.block.shared.update_atomically(warp.access(lane), location.address, type.bytes())
              : writable(warp, lane, location, type.bytes());
      Word old = 0;
      std::memcpy(&old, bytes, type.bytes());
      const Word updated = update(old, warp[operand][lane] & type.mask(), warp[replacement][lane]);
      std::memcpy(bytes, &updated, type.bytes());
      if (returns) warp[result][lane] = old;
    });
  };
}

}  // namespace

Action decode_load_store(Decoder& in) {
  const std::string_view opcode = in.opcode();
  if (opcode == "ld" || opcode == "ldu") return load(in);
  if (opcode == "st") return store(in);
  if (opcode == "atom" || opcode == "red") return atomic(in, opcode == "atom");
  if (opcode == "prefetch" && !in.has("tensormap")) {
    in.expect_any({"L1", "L2"});
    in.address(0, in.take_space());
    return no_effect();
  }
  return {};
}

}  // namespace stand_in
