#include "bench/measure/data.hpp"

#include <primjit/error.hpp>
#include <primjit/primitive.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <random>
#include <string>
#include <type_traits>

namespace primjit::bench {
namespace {

/// The values of one tensor, in row-major order.
class Values {
 public:
  Values(const Request& request, Arg arg)
      : bits_(static_cast<unsigned>(arg)),
        scale_(arg == Arg::weights ? 1 / std::sqrt(std::max(request.products_per_output, 1.0)) : 1),
        is_condition_(arg >= post_op_condition_arg(0) && arg < post_op_condition_arg(max_post_ops)) {}

  template <class T> T next() {
    const std::uint64_t bits = bits_();
    const int sign = (bits & 1) != 0 ? -1 : 1;
    if (is_condition_) return static_cast<T>(sign > 0 ? 1 : 0);
    if constexpr (std::is_integral_v<T>) {
      // Up to 7, which every integer type holds.
      const auto magnitude = static_cast<std::int64_t>(1 + (bits >> 1) % 7);
      return static_cast<T>(std::is_signed_v<T> ? sign * magnitude : magnitude);
    } else {
      return static_cast<T>(sign * scale_ * (0.25 + static_cast<double>(bits >> 40) * 0x1p-24));
    }
  }

 private:
  std::mt19937_64 bits_;
  double scale_;
  bool is_condition_;
};

/// Calls store(offset) for each element of an unblocked layout, in row-major order.
template <class Store>
void for_each_offset(const MemoryDesc& desc, const Store& store, std::size_t dim, std::int64_t offset) {
  if (dim == desc.rank()) {
    store(offset);
    return;
  }
  for (std::int64_t i = 0; i < desc.dims()[dim]; ++i) {
    for_each_offset(desc, store, dim + 1, offset + i * desc.layout().strides[dim]);
  }
}

template <class T> void fill_as(const Memory& memory, Values& values) {
  auto* data = static_cast<T*>(memory.data_handle());
  const auto store = [&](std::int64_t offset) { data[offset] = values.next<T>(); };
  for_each_offset(memory.desc(), store, 0, memory.desc().layout().offset);
}

void fill_nibbles(const Memory& memory, Values& values) {
  std::generate_n(static_cast<std::uint8_t*>(memory.data_handle()), memory.desc().size_bytes(), [&] {
    const auto low = values.next<std::uint8_t>();
    return static_cast<std::uint8_t>(low | values.next<std::uint8_t>() << 4);
  });
}

template <class... Types> void fill(const Memory& memory, Values& values) {
  const DataType type = memory.desc().type();
  if (bits_of(type) == 4) fill_nibbles(memory, values);
  ((type == data_type_of<Types> ? fill_as<Types>(memory, values) : void()), ...);
}

/// Linux grants more memory than it has and kills the process that touches it, so a failed
/// allocation cannot be relied on.
double free_bytes() {
  double bytes = std::numeric_limits<double>::infinity();
  std::ifstream info("/proc/meminfo");
  for (std::string word; info >> word;) {
    if (double kibibytes = 0; word == "MemAvailable:" && info >> kibibytes) bytes = kibibytes * 1024;
  }
  std::ifstream container("/sys/fs/cgroup/memory.max");
  if (double limit = 0; container >> limit) bytes = std::min(bytes, limit);
  return bytes;
}

}  // namespace

void require_memory(const PrimitiveDesc& desc) {
  double total = 0;
  double largest = 0;
  for (const Arg arg : desc.args()) {
    const auto bytes = static_cast<double>(desc.arg_desc(arg).size_bytes());
    total += bytes;
    largest = std::max(largest, bytes);
  }
  // Filling, checking and restoring each keep a copy of one tensor for a while.
  const double needed = total + largest + static_cast<double>(desc.memory_consumption());
  if (const double available = free_bytes(); needed > available) {
    throw Error(Status::out_of_memory, fmt::format("needs {:.1f} GiB of memory, but {:.1f} GiB are free",
                                                   needed / 0x1p30, available / 0x1p30));
  }
}

Memory random_memory(const Request& request, Arg arg, const MemoryDesc& desc) {
  const Engine cpu = Engine::cpu();
  if (desc.element_count() == 0) return {desc, cpu};
  const bool unblocked = desc.format() == Format::strided && desc.layout().block_dims.empty();
  Memory memory(unblocked ? desc : MemoryDesc(desc.dims(), desc.type()), cpu);
  Values values(request, arg);
  fill<float, double, half, bfloat16, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t,
       std::uint32_t, std::int64_t, std::uint64_t, bool>(memory, values);
  return unblocked ? memory : reorder(Stream(cpu), memory, desc);
}

std::vector<Argument> random_arguments(const Request& request, const PrimitiveDesc& desc) {
  std::vector<Argument> arguments;
  for (const Arg arg : desc.args())
    arguments.push_back({arg, random_memory(request, arg, desc.arg_desc(arg))});
  if (desc.scratchpad_desc())
    arguments.push_back({Arg::scratchpad, Memory(desc.scratchpad_desc(), desc.engine())});
  return arguments;
}

const Memory& memory_of(const std::vector<Argument>& arguments, Arg arg) {
  const auto found = std::ranges::find(arguments, arg, &Argument::arg);
  if (found == arguments.end()) throw Error(Status::invalid_argument, "the problem has no " + to_string(arg));
  return found->memory;
}

std::function<void()> dst_restorer(const Request& request, void* dst, std::size_t bytes) {
  const auto is_sum = [](const PostOp& post_op) { return std::holds_alternative<SumPostOp>(post_op); };
  const Attributes& attributes = request.attributes;
  if (attributes.store_mode == StoreMode::assign && std::ranges::none_of(attributes.post_ops, is_sum))
    return {};
  auto* first = static_cast<std::byte*>(dst);
  return [first, saved = std::vector<std::byte>(first, first + bytes)] { std::ranges::copy(saved, first); };
}

}  // namespace primjit::bench
