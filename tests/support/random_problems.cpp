#include "tests/support/random_problems.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include "tests/support/shapes.hpp"

namespace primjit::test {
namespace {

enum class Role { input, weights, output };

// Draws straight from the engine, whose sequence is the same in every standard library.
class Generator {
 public:
  explicit Generator(std::uint64_t seed) : engine_(seed) {}

  Problem problem(PrimitiveKind kind) {
    Problem result;
    Dims dst;
    do {
      result.operation = operation(kind);
      dst = declared_args(result).at(Arg::dst).dims();
    } while (work_of(result) > 3'000'000 || volume(dst) > 20'000);
    result.attributes = attributes(dst);
    result.data = one_in(4) ? Data::full : Data::exact;
    result.threads = pick({1, 2, 3, 7});
    return result;
  }

 private:
  std::int64_t between(std::int64_t low, std::int64_t high) { return low + engine_() % (high - low + 1); }
  bool one_in(int n) { return engine_() % n == 0; }
  template <class List> typename List::value_type pick_from(const List& list) {
    return list.begin()[engine_() % list.size()];
  }
  template <class T> T pick(std::initializer_list<T> list) { return pick_from(list); }

  // Mostly small, and often near a multiple of the vector length.
  std::int64_t extent(std::int64_t most) {
    if (one_in(8)) return 1;
    if (most < 16 || !one_in(3)) return between(1, one_in(3) ? most : std::min<std::int64_t>(most, 20));
    const std::int64_t multiple = between(1, most / 8) * 8;
    return multiple + between(-1, 1);
  }

  std::string permutation(std::size_t rank) {
    std::string tag(rank, 'a');
    std::iota(tag.begin(), tag.end(), 'a');
    if (one_in(3)) return tag;
    if (rank > 2 && one_in(2)) return tag.erase(1, 1) + 'b';
    for (std::size_t i = rank; i > 1; --i) std::swap(tag[i - 1], tag[engine_() % i]);
    return tag;
  }

  std::string with_blocks(std::string tag) {
    const auto rank = static_cast<std::int64_t>(tag.size());
    for (std::int64_t blocks = pick({1, 1, 1, 2, 3}), most = 16; blocks > 0; --blocks, most = 4) {
      const auto letter = static_cast<char>('a' + (rank > 1 && one_in(2) ? 1 : between(0, rank - 1)));
      std::replace(tag.begin(), tag.begin() + rank, letter, static_cast<char>(letter - 'a' + 'A'));
      tag += std::to_string(std::min<std::int64_t>(most, pick({2, 3, 4, 8, 8, 16, 16}))) + letter;
    }
    return tag;
  }

  MemoryDesc view(const Dims& dims, DataType type, const std::string& tag, Role role) {
    Dims parent = dims;
    Dims offsets = dims;
    for (std::size_t d = 0; d < dims.size(); ++d) {
      offsets[d] = one_in(2) ? 0 : between(0, 2);
      parent[d] += offsets[d] + (one_in(2) ? 0 : between(0, 3));
    }
    Layout layout = MemoryDesc(parent, type, tag).submemory(dims, offsets).layout();
    const std::int64_t step = one_in(4) ? between(2, 3) : 1;
    for (std::int64_t& stride : layout.strides) stride *= role != Role::output && one_in(8) ? 0 : step;
    return MemoryDesc::from_layout(dims, type, layout);
  }

  MemoryDesc laid_out(const Dims& dims, Role role, DataType type = f32, bool may_be_any = true) {
    if (dims.empty()) return {dims, type};
    if (may_be_any && one_in(role == Role::weights ? 2 : 10)) return {dims, type, "any"};
    const std::string tag = permutation(dims.size());
    if (one_in(4)) return view(dims, type, tag, role);
    return {dims, type, one_in(4) ? with_blocks(tag) : tag};
  }

  // Dimensions that broadcast to `dims`, of which the last `kept` stay as they are.
  Dims shrunk(const Dims& dims, std::size_t kept = 0) {
    Dims result;
    const std::size_t first = one_in(4) ? between(0, static_cast<std::int64_t>(dims.size() - kept)) : 0;
    for (std::size_t d = first; d < dims.size(); ++d) {
      result.push_back(d + kept < dims.size() && one_in(2) ? 1 : dims[d]);
    }
    return result;
  }

  // Neither NaN nor a constant comes of it, since they would hide what went before.
  PostOp post_op(const Dims& dst) {
    if (one_in(5)) return sum(pick({1.0f, 1.0f, -0.5f, 0.3f}));
    if (one_in(2)) {
      for (;;) {
        using enum EltwiseAlgorithm;
        const EltwisePostOp function = pick_from(eltwise_functions());
        const bool partial = function.algorithm == log || function.algorithm == sqrt ||
                             function.algorithm == exp ||
                             (function.algorithm == pow && function.beta != 2 && function.beta != 3);
        if (!partial) return function;
      }
    }
    using enum BinaryAlgorithm;
    const BinaryAlgorithm algorithm = pick({add, add, add, sub, mul, mul, div, min, max, gt, select});
    const DataType type = algorithm != div && one_in(5) ? pick({f16, bf16, s8, u8, s32}) : f32;
    const MemoryDesc operand = laid_out(one_in(3) ? dst : shrunk(dst), Role::input, type, false);
    if (algorithm != select) return binary(algorithm, operand);
    const DataType condition = pick({boolean, s8, f32});
    return binary(algorithm, operand, laid_out(shrunk(dst), Role::input, condition, false));
  }

  Attributes attributes(const Dims& dst) {
    Attributes result;
    for (int count = pick({0, 0, 1, 1, 2, 3, 5}); count > 0; --count) result.post_ops.push_back(post_op(dst));
    if (one_in(4)) result.store_mode = pick({StoreMode::add, StoreMode::sub, StoreMode::mul, StoreMode::div});
    result.deterministic = one_in(4);
    return result;
  }

  template <class Contraction> Contraction with_layouts(Contraction op) {
    op.src = laid_out(op.src.dims(), Role::input);
    op.weights = laid_out(op.weights.dims(), Role::weights);
    op.bias = one_in(2) ? laid_out(op.bias.dims(), Role::input) : MemoryDesc();
    op.dst = laid_out(op.dst.dims(), Role::output);
    return op;
  }

  Convolution random_convolution() {
    ConvolutionShape shape;
    shape.groups = one_in(3) ? extent(9) : 0;
    const bool depthwise = shape.groups > 0 && one_in(3);
    if (depthwise) shape.groups = extent(40);
    const std::int64_t groups = std::max<std::int64_t>(shape.groups, 1);
    shape.outputs = groups * (depthwise ? pick({1, 1, 2}) : extent(80 / groups));
    shape.src = {between(1, 3), groups * (depthwise ? 1 : extent(48 / groups))};
    const int spatial = pick({1, 2, 2, 2, 3});
    const bool pointwise = one_in(5);
    for (int d = 0; d < spatial; ++d) {
      const std::int64_t kernel = pointwise ? 1 : pick({1, 2, 3, 3, 3, 5});
      const std::int64_t dilation = pick({1, 1, 1, 2, 3});
      const std::int64_t reach = (kernel - 1) * dilation + 1;
      const std::int64_t before = one_in(4) ? between(-2, reach + 1) : reach / 2;
      const std::int64_t after = one_in(4) ? between(-2, reach + 1) : before;
      shape.src.push_back(std::max(extent(d + 1 == spatial ? 40 : 8), reach - before - after));
      shape.kernel.push_back(kernel);
      shape.strides.push_back(pick({1, 1, 1, 2, 2, 3}));
      shape.dilation.push_back(dilation);
      shape.padding.push_back(before);
      shape.padding_end.push_back(after);
    }
    return with_layouts(convolution(shape));
  }

  InnerProduct random_inner_product() {
    Dims src{extent(30), extent(100)};
    for (int more = pick({0, 0, 1, 2, 3}); more > 0; --more) src.push_back(between(1, 4));
    return with_layouts(inner_product(src, extent(140)));
  }

  Matmul random_matmul() {
    Dims src;
    for (int batches = pick({0, 0, 1, 2, 3}); batches > 0; --batches) src.push_back(between(1, 3));
    Dims weights = src;
    src.push_back(extent(50));
    src.push_back(extent(one_in(10) ? 3000 : 70));
    weights.push_back(src[src.size() - 1]);
    weights.push_back(extent(140));
    Dims dst = src;
    dst[dst.size() - 1] = weights[weights.size() - 1];
    Dims& broadcast = one_in(2) ? src : weights;
    broadcast = shrunk(broadcast, 2);
    return with_layouts(
        Matmul{.src = {src, f32}, .weights = {weights, f32}, .bias = {shrunk(dst), f32}, .dst = {dst, f32}});
  }

  Gemm random_gemm() {
    Gemm op{.column_major = one_in(2),
            .transpose_a = one_in(2),
            .transpose_b = one_in(2),
            .m = extent(80),
            .n = extent(140),
            .k = extent(one_in(10) ? 3000 : 70),
            .alpha = pick({1.0f, 1.0f, -2.0f, 0.3f}),
            .beta = pick({0.0f, 1.0f, -0.7f})};
    const auto leading = [&](std::int64_t rows, std::int64_t columns, bool transposed) {
      return one_in(2) ? 0 : (transposed != op.column_major ? rows : columns) + between(0, 9);
    };
    op.lda = leading(op.m, op.k, op.transpose_a);
    op.ldb = leading(op.k, op.n, op.transpose_b);
    op.ldc = leading(op.m, op.n, false);
    return op;
  }

  Reorder random_reorder() {
    Dims dims;
    for (std::int64_t rank = between(1, 6); std::ssize(dims) < rank;)
      dims.push_back(extent(160 / (rank * rank) + 2));
    const auto type = [&] { return one_in(3) ? pick_from(all_types()) : f32; };
    return {laid_out(dims, Role::input, type(), false), laid_out(dims, Role::output, type(), false)};
  }

  Operation operation(PrimitiveKind kind) {
    switch (kind) {
      case PrimitiveKind::convolution: return random_convolution();
      case PrimitiveKind::inner_product: return random_inner_product();
      case PrimitiveKind::matmul: return random_matmul();
      case PrimitiveKind::gemm: return random_gemm();
      default: break;
    }
    return random_reorder();
  }

  std::mt19937_64 engine_;
};

}  // namespace

Problem random_problem(PrimitiveKind kind, std::uint64_t seed) { return Generator(seed).problem(kind); }

}  // namespace primjit::test
