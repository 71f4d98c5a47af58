// wgmma. Each warp computes its 16 rows when it issues the instruction. Until the wait, the operands
// count as being read and the accumulators may not be used, so the early result cannot be observed.
#include <cstdio>
#include <cstring>

#include "instructions/fragments.hpp"
#include "machine/block.hpp"
#include "machine/tensor_map.hpp"

namespace stand_in {
namespace {

struct Descriptor {
  explicit Descriptor(Word bits)
      : start((bits & 0x3fff) << 4),
        leading((bits >> 16 & 0x3fff) << 4),
        stride((bits >> 32 & 0x3fff) << 4),
        span(bits >> 62 == 0 ? 16 : 256 >> (bits >> 62)) {
    require((bits >> 49 & 7) == 0, "a descriptor's base offset is not implemented",
            Status::illegal_instruction);
    require((bits & 0x3ff1'c000'c000'c000) == 0, "a descriptor has reserved bits set",
            Status::illegal_instruction);
  }

  // K-major: the address of 16 bytes along K. `line` is a row of A or a column of B.
  std::uint32_t along_k(unsigned line, unsigned half) const {
    return swizzle(start + line / 8 * stride + line % 8 * span + half * (span == 16 ? leading : 16), span);
  }

  // MN-major: the address of the 16-bit elements at `k` of the eight lines from `line`.
  std::uint32_t across_lines(unsigned line, unsigned k) const {
    if (span == 16) return start + line / 8 * stride + k / 8 * leading + k % 8 * span;
    return swizzle(start + 2 * line / span * leading + 2 * line % span + k / 8 * stride + k % 8 * span, span);
  }

  std::uint32_t start, leading, stride, span;
};

void read_lines(Warp& warp, Word bits, bool transposed, unsigned first, std::span<Line> lines) {
  const Descriptor descriptor(bits);
  const Access access = {{warp.block.agents.warpgroup(warp.index / 4), warp.products.issued, warp.line()},
                         warp.known};
  const auto read = [&](std::uint32_t address) { return warp.block.shared.read(access, address, 16); };
  for (unsigned i = 0; i < lines.size(); i += transposed ? 8 : 1) {
    if (!transposed) {
      for (const unsigned half : {0, 1})
        std::memcpy(&lines[i][4 * half], read(descriptor.along_k(first + i, half)), 16);
      continue;
    }
    for (unsigned k = 0; k < 16; ++k) {
      const std::uint8_t* elements = read(descriptor.across_lines(first + i, k));
      for (unsigned j = 0; j < 8; ++j) {
        std::memcpy(reinterpret_cast<char*>(lines[i + j].data()) + 2 * k, elements + 2 * j, 2);
      }
    }
  }
}

bool converge_warpgroup_member(Warp& warp, Mask lanes) {
  require((warp.index | 3) < warp.block.agents.warps, "the warpgroup has fewer than four warps",
          Status::illegal_instruction);
  return warp.converge_whole(lanes);
}

void issue(Warp& warp, const std::array<Word, 2>& descriptors, std::span<const Row> accumulators) {
  ProductQueue& queue = warp.products;
  require(queue.fenced, "no wgmma.fence precedes the first wgmma", Status::launch_failed);
  auto& history = warp.block.descriptors[warp.index / 4];
  if (history.size() == queue.issued) history.push_back(descriptors);
  require(history[queue.issued++] == descriptors, "the warps of a warpgroup give different descriptors",
          Status::illegal_instruction);
  queue.writer.resize(warp.block.kernel.rows);
  for (const Row row : accumulators) queue.writer[row] = queue.issued;
  warp.block.note_progress();
}

Action multiply(Decoder& in) {
  unsigned columns = 0, depth = 0;
  const std::string shape(in.take_prefixed("m64n"));
  if (std::sscanf(shape.c_str(), "m64n%3uk%3u", &columns, &depth) != 2) in.refuse("unknown shape");
  Product product = Product::take(in, depth);
  const unsigned unit = product.a.is_float() || columns <= 24 ? 8 : 16;
  if (columns == 0 || columns % unit != 0 || columns > max_product_columns) in.refuse("unknown shape");

  const std::vector<Row> d = in.accumulators(0, columns / 2);
  const bool a_in_registers = in.operand(1).kind == Operand::list;
  const std::vector<Row> a = in.sources(1, a_in_registers ? 4 : 1, b64);
  const Row b = in.source(2, b64);
  const Predicate accumulates = in.predicate(in.operand(3));
  std::size_t next = 4;
  const auto flag = [&](Word off, Word on) {
    const Word value = in.literal(next++);
    if (value != off && value != on) in.refuse("a scale or transpose flag is out of range");
    return value == on;
  };
  for (int i = 0; i < 2 && product.a.is_float(); ++i) product.negates ^= flag(1, -Word{1});
  const bool transpose_a = product.a.bits == 16 && !a_in_registers && flag(0, 1);
  const bool transpose_b = product.a.bits == 16 && flag(0, 1);

  return [=](Warp& warp, Mask lanes) {
    if (!converge_warpgroup_member(warp, lanes)) return;
    const std::array descriptors = {a_in_registers ? 0 : warp.uniform(a[0], lanes, b64),
                                    warp.uniform(b, lanes, b64)};
    issue(warp, descriptors, d);
    std::array<Line, product_rows> left;
    std::array<Line, max_product_columns> storage;
    const std::span right(storage.data(), columns);
    if (a_in_registers) {
      left = rows_from_registers(warp, a);
    } else {
      read_lines(warp, descriptors[0], transpose_a, warp.index % 4 * product_rows, left);
    }
    read_lines(warp, descriptors[1], transpose_b, 0, right);
    const bool keeps = warp.uniform(accumulates.row, lanes, pred) != accumulates.negated;
    product.run(warp, left, right, std::span(d).first(keeps ? d.size() : 0), d);
  };
}

// The wait is for the operation of the whole warpgroup, so one thread may then release its stage.
Action wait(Word allowed_groups) {
  return [=](Warp& warp, Mask lanes) {
    if (!converge_warpgroup_member(warp, lanes)) return;
    ProductQueue& queue = warp.products;
    for (; queue.groups.size() > allowed_groups; queue.groups.pop_front()) {
      for (unsigned other = warp.index & ~3u; other <= (warp.index | 3); ++other) {
        if (warp.block.warps[other].products.issued < queue.groups.front()) return warp.retry_later(lanes);
      }
      queue.retired = queue.groups.front();
      std::uint32_t& known = warp.known[warp.block.agents.warpgroup(warp.index / 4)];
      known = std::max(known, queue.retired);
    }
  };
}

}  // namespace

Action decode_wgmma(Decoder& in) {
  if (in.opcode() != "wgmma") return {};
  in.require_target(90, 'a');
  in.expect("sync");
  in.expect("aligned");
  const std::string_view name = in.expect_any({"mma_async", "wait_group", "commit_group", "fence"});
  if (name == "mma_async") return multiply(in);
  if (name == "wait_group") return wait(in.literal(0));
  return [commits = name == "commit_group"](Warp& warp, Mask lanes) {
    if (!converge_warpgroup_member(warp, lanes)) return;
    if (commits) {
      warp.products.groups.push_back(warp.products.issued);
    } else {
      warp.products.fenced = true;
    }
  };
}

}  // namespace stand_in
