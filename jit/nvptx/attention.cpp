#include "jit/nvptx/attention.hpp"

#include <fmt/ranges.h>

#include <bit>
#include <numeric>

#include "jit/nvptx/libraries.hpp"
#include "jit/nvptx/printer.hpp"
#include "jit/nvptx/product.hpp"
#include "runtime/arithmetic.hpp"

namespace primjit::detail::nvptx {
namespace {

constexpr std::string_view key_tiles_library =
#include "device/key_tiles.cuh.inc"
    ;
constexpr std::string_view attention_library =
#include "device/attention.cuh.inc"
    ;

constexpr int threads = 128;
constexpr int64_t band_bytes = 16 << 20;

// How many neighbours one aligned access can move, along the rows or the columns.
int width_of(const Heads::Tensor& tensor, bool along_rows, int64_t most) {
  if ((along_rows ? tensor.row : tensor.column) != 1) return 1;
  int64_t width = std::gcd(std::gcd(most, tensor.offset), along_rows ? tensor.column : tensor.row);
  for (std::size_t d = 0; d < tensor.heads.size(); ++d)
    width = std::gcd(width, std::gcd(tensor.heads[d], tensor.members[d]));
  return static_cast<int>(width);
}

// Into a tile of `element`. cp.async can copy a part of its last piece, and a conversion cannot.
int fill_width(const Heads::Tensor& tensor, DataType element, bool along_rows, int64_t length) {
  const int64_t most = per_access(tensor.type);
  return width_of(tensor, along_rows, tensor.type == element ? most : std::gcd(most, length));
}

struct KeyTile {
  KeyTile(const Heads& heads, bool of_values) {
    const Heads::Tensor& tensor = of_values ? heads.values : heads.keys;
    const int64_t channels = of_values ? heads.value_size : heads.key_size;
    element = of_values ? heads.weight_factors : heads.score_factors;
    size = of_values ? heads.span() : round_up(channels, 16);
    along_keys = tensor.row != 0 && (tensor.column == 0 || tensor.row < tensor.column);
    width = fill_width(tensor, element, along_keys, along_keys ? heads.key_count : channels);
  }

  int64_t bytes() const { return round_up(size, along_keys ? 16 : 64) * HeadTiling::keys * 2; }
  std::string name() const {
    return fmt::format("KeyTile<{}, {}, {}, {}>", name_of(element), size, along_keys, width);
  }

  DataType element;
  int64_t size;
  bool along_keys;
  int width;
};

bool is_wide(const Heads& heads) {
  int64_t most = std::max({heads.rows(), heads.key_count, heads.value_size});
  for (const Heads::Tensor& tensor :
       {heads.src, heads.keys, heads.values, heads.mask.value_or(heads.dst), heads.dst})
    most = std::max({most, tensor.row, tensor.column});
  return most >= 1 << 29;
}

std::string product_of(std::string_view name, DataType element, int rows, int columns, bool along_k) {
  return fmt::format(R"(struct {0} {{
  using A = Factor<{1}, {2}, true, Fill::copy, 8>;
  using B = Factor<{1}, {3}, {4}, Fill::copy, 8>;
  using Total = f32;
{5}}};
)",
                     name, name_of(element), rows, columns, along_k,
                     instruction_of({.units = Units::mma, .elements = {element, element}}, f32));
}

// What both kernels need. A scale can wait until after the maximum only if it keeps the order of the scores.
std::string common_parameters(const Heads& heads) {
  return fmt::format(R"(  using Members = Group<{}>;
  static constexpr Index value_size = {};
  static constexpr bool scales_first = {};
)",
                     fmt::join(heads.members, ", "), heads.value_size,
                     heads.mask || heads.scale <= 0 || heads.scale > 1);
}

std::string parameters_of(const Heads& heads, const HeadTiling& tiling) {
  const KeyTile keys(heads, false);
  const KeyTile values(heads, true);
  const Heads::Tensor mask = heads.mask.value_or(Heads::Tensor{});
  return fmt::format(R"({}{}struct P {{
{}  using Scoring = ::Scoring;
  using Weighing = ::Weighing;
  using Queries = Panels<{}, {}, {}, {}>;
  using Keys = {};
  using Values = {};
  static constexpr int rows = {}, stages = {}, key_size = {}, padded_key_size = {}, span = {};
  static constexpr int mask_width = {}, dst_width = {};
  static constexpr bool rows_share_mask = {}, is_split = {};
}};
)",
                     product_of("Scoring", keys.element, tiling.rows, HeadTiling::keys, !keys.along_keys),
                     product_of("Weighing", values.element, tiling.rows, heads.span(), values.along_keys),
                     common_parameters(heads), name_of(keys.element), tiling.rows, keys.size,
                     fill_width(heads.src, keys.element, false, heads.key_size), keys.name(), values.name(),
                     tiling.rows, tiling.stages, heads.key_size, keys.size, heads.span(),
                     width_of(mask, false, std::gcd(heads.key_count, 2)),
                     width_of(heads.dst, false, std::gcd(heads.value_size, 4)),
                     mask.row == 0 && mask.members == Heads::Leading{}, tiling.splits > 1);
}

// As `Sizes` in key_tiles.cuh has them.
std::vector<int64_t> sizes_of(const Heads& heads, const HeadTiling& tiling) {
  std::vector<int64_t> all;
  const auto add = [&](const Heads::Leading& some) { all.insert(all.end(), some.begin(), some.end()); };
  for (const Heads::Tensor& tensor :
       {heads.src, heads.keys, heads.values, heads.mask.value_or(Heads::Tensor{}), heads.dst}) {
    all.push_back(tensor.offset);
    add(tensor.heads);
    add(tensor.members);
    all.insert(all.end(), {tensor.row, tensor.column});
  }
  add(heads.counts);
  const int64_t band = band_bytes / 2 / (heads.key_size + heads.value_size) / heads.key_count;
  all.insert(all.end(),
             {heads.rows(), heads.key_count, heads.ahead, std::clamp<int64_t>(band, 1, heads.count()),
              tiling.splits, tiling.stretch(heads), std::bit_cast<std::uint32_t>(heads.scale)});
  return all;
}

// Takes the kernel's pointers one by one, and then its body.
class AttentionPrinter {
 public:
  AttentionPrinter(const Heads& heads, const HeadTiling& tiling)
      : is_wide_(is_wide(heads)), kernel_{.numbers = sizes_of(heads, tiling), .threads = threads} {}

  void add(std::string_view name, const Heads::Tensor& tensor, bool is_stored = false) {
    kernel_.slots.push_back(tensor.slot);
    pointers_ += fmt::format("{}{}* {}, ", is_stored ? "" : "const ", name_of(tensor.type), name);
  }

  Kernel finish(std::string_view parameters, std::string_view call, int64_t blocks, int64_t shared_bytes) {
    kernel_.blocks = blocks;
    kernel_.shared_bytes = static_cast<int>(shared_bytes);
    kernel_.source = fmt::format(
        "{}\n{}\nextern \"C\" __global__ void __launch_bounds__({}, 1) kernel({}const Sizes sizes) {{\n  "
        "{};\n}}\n",
        preamble(is_wide_, {tiles_library, warps_library, key_tiles_library, attention_library}), parameters,
        threads, pointers_, call);
    return std::move(kernel_);
  }

 private:
  bool is_wide_;
  Kernel kernel_;
  std::string pointers_;
};

constexpr Heads::Tensor states{.slot = View::scratch, .type = f32};

}  // namespace

// The sums of 256 channels take half of a thread's registers.
int Heads::span() const { return static_cast<int>(round_up(even_size(value_size, 256), 16)); }

bool Heads::streams() const {
  return keys.type == score_factors && values.type == weight_factors && KeyTile(*this, false).width == 8 &&
         KeyTile(*this, true).width == 8 && !is_wide(*this);
}

int64_t HeadTiling::stretch(const Heads& heads) const {
  return round_up(ceil_div(heads.seen_keys(), splits), keys);
}

int64_t HeadTiling::blocks(const Heads& heads) const {
  return heads.count() * ceil_div(heads.rows(), rows) * splits;
}

int64_t HeadTiling::shared_bytes(const Heads& heads) const {
  return rows * round_up(heads.key_size, 64) * 2 +
         stages * (KeyTile(heads, false).bytes() + KeyTile(heads, true).bytes());
}

int64_t HeadTiling::scratch_bytes(const Heads& heads) const {
  return splits == 1 ? 0 : heads.count() * heads.rows() * splits * (4 + round_up(heads.value_size, 4)) * 4;
}

Kernel print_attention(const Heads& heads, const HeadTiling& tiling) {
  AttentionPrinter out(heads, tiling);
  out.add("src", heads.src);
  out.add("keys", heads.keys);
  out.add("values", heads.values);
  if (heads.mask) out.add("mask", *heads.mask);
  out.add("out", tiling.splits > 1 ? states : heads.dst, true);
  return out.finish(parameters_of(heads, tiling),
                    fmt::format("attend<P>(src, keys, values, {}, out, sizes)",
                                heads.mask ? "mask" : "static_cast<const void*>(nullptr)"),
                    tiling.blocks(heads), tiling.shared_bytes(heads));
}

Kernel print_merge(const Heads& heads, const HeadTiling& tiling) {
  AttentionPrinter out(heads, tiling);
  out.add("states", states);
  out.add("dst", heads.dst, true);
  return out.finish(fmt::format("struct P {{\n{}}};\n", common_parameters(heads)),
                    "merge_splits<P>(states, dst, sizes)",
                    ceil_div(heads.count() * heads.rows() * heads.value_size, threads), 0);
}

}  // namespace primjit::detail::nvptx
