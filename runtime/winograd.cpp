#include "runtime/winograd.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numbers>
#include <span>

#include "runtime/arithmetic.hpp"
#include "runtime/layout.hpp"
#include "runtime/parallel.hpp"
#include "runtime/run_sums.hpp"

namespace primjit::detail::winograd {
namespace {

// Where the polynomials are evaluated, besides infinity. Pairs keep the matrices sparse, and these two, which
// lie evenly around 1, give a smaller error than 1 and 2.
std::span<const double> points(int tile) {
  constexpr double root = std::numbers::sqrt2;
  static constexpr std::array of_two{0.0, 1.0, -1.0};
  static constexpr std::array of_four{0.0, root / 2, -root / 2, root, -root};
  return tile == 2 ? std::span<const double>(of_two) : of_four;
}

using Filter = std::array<std::array<double, 3>, 6>;

Filter filter_transform(int tile) {
  Filter rows{};
  std::size_t row = 0;
  for (const double p : points(tile)) {
    double divisor = 1;
    for (const double other : points(tile)) divisor *= other == p ? 1 : p - other;
    rows[row++] = {1 / divisor, p / divisor, p * p / divisor};
  }
  rows[row] = {0, 0, 1};
  return rows;
}

std::size_t output_dim(const MemoryDesc& weights) { return weights.rank() - 4; }

// In elements of the weights' own type.
int64_t room(const MemoryDesc& weights, int tile) {
  const std::size_t o = output_dim(weights);
  const int64_t words = ceil_div(weights.dims()[o + 1], weights.type() == s8 ? 2 : 1);
  return (tile + 2) * (tile + 2) * round_up(weights.dims()[o], panel_outputs) * words * 32 /
         bits_of(weights.type());
}

using Row = std::array<double, panel_outputs>;

// Of a panel's outputs, which lie `apart` elements from each other.
template <class Element> Row read(const std::byte* from, int64_t apart) {
  Row row;
  for (int64_t i = 0; i < panel_outputs; ++i) {
    Element element;
    std::memcpy(&element, from + i * apart * sizeof element, sizeof element);
    row[i] = static_cast<float>(element);
  }
  return row;
}

void write_floats(const Row& row, std::byte* to) {
  std::array<float, panel_outputs> values;
  std::ranges::transform(row, values.begin(), [](double x) { return static_cast<float>(x); });
  std::memcpy(to, values.data(), sizeof values);
}

void write_halves(const Row& row, std::byte* to) {
  for (int64_t i = 0; i < panel_outputs; ++i) {
    const auto value = static_cast<std::int16_t>(whole_factor * row[i]);
    std::memcpy(to + 4 * i, &value, sizeof value);
  }
}

Row mixed(const std::array<double, 3>& by, const std::array<Row, 3>& rows) {
  Row sum;
  for (std::size_t i = 0; i < sum.size(); ++i)
    sum[i] = by[0] * rows[0][i] + by[1] * rows[1][i] + by[2] * rows[2][i];
  return sum;
}

}  // namespace

// Each row has the coefficients of the polynomial whose roots are the other points.
Matrix input_transform(int tile) {
  const std::span<const double> roots = points(tile);
  Matrix rows(roots.size() + 1, std::vector<double>(roots.size() + 1));
  for (std::size_t j = 0; j < rows.size(); ++j) {
    std::vector<double>& row = rows[j];
    row[0] = 1;
    for (std::size_t k = 0; k < roots.size(); ++k) {
      for (std::size_t i = row.size(); k != j && i-- > 0;)
        row[i] = (i > 0 ? row[i - 1] : 0) - roots[k] * row[i];
    }
    std::ranges::replace_if(row, [](double x) { return std::abs(x) < 1e-9; }, 0);
  }
  return rows;
}

Matrix output_transform(int tile) {
  Matrix rows(tile);
  for (int i = 0; i < tile; ++i) {
    for (const double p : points(tile)) rows[i].push_back(std::pow(p, i));
    rows[i].push_back(i + 1 == tile ? 1 : 0);
  }
  return rows;
}

bool can_carry(const MemoryDesc& weights) {
  if (weights.format() != Format::packed || weights.rank() < 4) return false;
  const std::size_t o = output_dim(weights);
  const Dims& dims = weights.dims();
  const Layout& layout = weights.layout();
  const DataType type = weights.type();
  if (dims[o] * dims[o + 1] * 9 != weights.element_count() || dims[o + 2] != 3 || dims[o + 3] != 3 ||
      !(type == f32 || type == f16 || type == bf16 || has_run_sums(weights)))
    return false;
  const auto outputs = static_cast<int64_t>(o);
  return (layout.block_dims == Dims{outputs} || layout.block_dims == Dims{outputs, outputs + 1}) &&
         layout.block_sizes[0] == panel_outputs;
}

MemoryDesc with_room(const MemoryDesc& weights, int tile) {
  Layout layout = weights.layout();
  layout.offset = room(weights, tile);
  return MemoryDesc::from_layout(weights.dims(), weights.type(), layout);
}

int tile_of(const MemoryDesc& weights) {
  const int64_t offset = weights.layout().offset;
  if (offset == 0 || !can_carry(weights)) return 0;
  return offset == room(weights, 2) ? 2 : weights.type() != s8 && offset == room(weights, 4) ? 4 : 0;
}

void write_transformed(const MemoryDesc& weights, void* handle, Executor* executor, int threads) {
  const int tile = tile_of(weights);
  if (tile == 0) return;
  const int size = tile + 2;
  const Filter g = filter_transform(tile);
  const Layout& layout = weights.layout();
  const std::size_t o = output_dim(weights);
  const int64_t inputs = weights.dims()[o + 1];
  const int64_t panels = ceil_div(weights.dims()[o], panel_outputs);
  constexpr int64_t in_chunk = chunk_outputs / panel_outputs;
  const DataType type = weights.type();
  const auto read_row = type == f32    ? read<float>
                        : type == f16  ? read<primjit::half>
                        : type == bf16 ? read<bfloat16>
                                       : read<std::int8_t>;
  const int64_t block = block_of(layout, o + 1);
  const int terms = type == s8 ? 2 : 1;
  const int64_t words = ceil_div(inputs, terms);
  auto* const bytes = static_cast<std::byte*>(handle);
  parallel_for(executor, inputs * panels < 256 ? 1 : threads, panels, [&](int64_t panel, int) {
    const int64_t first = panel / in_chunk * in_chunk;
    const int64_t point_stride = std::min(in_chunk, panels - first) * words * panel_row_bytes;
    for (int64_t input = 0; input < words * terms; ++input) {
      const int64_t from = layout.offset + panel * layout.strides[o] + offset_along(layout, o + 1, input);
      std::byte* const to =
          bytes + ((first * size * size + panel - first) * words + input / terms) * panel_row_bytes +
          input % terms * 2;
      std::array<std::array<Row, 3>, 6> half;  // G g
      for (int x = 0; x < 3; ++x) {
        std::array<Row, 3> column;
        for (int y = 0; y < 3; ++y) {
          const int64_t element = from + y * layout.strides[o + 2] + x * layout.strides[o + 3];
          column[y] = read_row(bytes + element * bits_of(type) / 8, block);
        }
        for (int y = 0; y < size; ++y) half[y][x] = mixed(g[y], column);
      }
      for (int point = 0; point < size * size; ++point) {
        (terms == 1 ? write_floats : write_halves)(mixed(g[point % size], half[point / size]),
                                                   to + point * point_stride);
      }
    }
  });
}

}  // namespace primjit::detail::winograd
