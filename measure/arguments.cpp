#include "measure/arguments.hpp"

#include "measure/data.hpp"

#include <primjit/error.hpp>
#include <primjit/unstable.hpp>

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <limits>
#include <string>
#include <utility>

namespace primjit::measure {
namespace {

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
  if (rlimit space{}; getrlimit(RLIMIT_AS, &space) == 0)
    bytes = std::min(bytes, static_cast<double>(space.rlim_cur));
  return bytes;
}

/// Replaces the inputs of a backward pass that are results of its forward pass.
void run_forward_pass(const Request& forward, const PrimitiveDesc& desc, std::vector<Argument>& arguments) {
  constexpr std::array of_forward = {Arg::dst, Arg::workspace, Arg::mean, Arg::variance};
  if (std::ranges::find_first_of(of_forward, desc.args()) == of_forward.end()) return;
  const PrimitiveDesc pass = describe(forward, desc.engine());
  const std::span results = outputs_of(pass);
  const Stream stream(desc.engine());
  const std::vector<Argument> written = make_arguments(forward, pass);
  Primitive(pass).execute(stream, written);
  for (Argument& argument : arguments) {
    if (std::ranges::count(results, argument.arg) > 0)
      argument.memory = reorder(stream, memory_of(written, argument.arg), argument.memory.desc());
  }
  stream.wait();
}

/// Not by a reorder, which refuses to write a tensor that is broadcast.
Memory moved_to(const Engine& engine, const Memory& host) {
  if (engine == host.engine()) return host;
  Memory memory(host.desc(), engine);
  auto* mapped = memory.map<std::byte>();
  std::copy_n(host.map<std::byte>(), host.desc().size_bytes(), mapped);
  memory.unmap(mapped);
  return memory;
}

bool reads_result(const Request& request) {
  return request.in_place || unstable::reads_dst(request.operation, request.attributes);
}

}  // namespace

std::optional<Request> forward_pass_of(const Request& request) {
  Request forward = request;
  forward.attributes = {};
  forward.in_place = false;
  const auto turn = [](auto& operation) {
    if constexpr (requires { operation.direction; }) {
      // A backward pass need not name the tensors that it does not read.
      if (!operation.src) operation.src = operation.diff_src;
      if (!operation.dst) operation.dst = operation.diff_dst;
      if constexpr (requires { operation.weights; }) {
        if (!operation.weights) operation.weights = operation.diff_weights;
      }
      return std::exchange(operation.direction, Direction::forward_training);
    } else {
      return Direction::forward;
    }
  };
  const Direction direction = std::visit(turn, forward.operation);
  if (direction == Direction::forward || direction == Direction::forward_training) return std::nullopt;
  return forward;
}

PrimitiveDesc describe(const Request& request, const Engine& engine) {
  const std::optional<Request> forward = forward_pass_of(request);
  if (!forward) return {request.operation, request.attributes, engine};
  return {request.operation, request.attributes, engine, describe(*forward, engine)};
}

std::span<const Arg> outputs_of(const PrimitiveDesc& desc) {
  return std::span(desc.args()).last(static_cast<std::size_t>(desc.num_outputs()));
}

Arg result_of(const PrimitiveDesc& desc) {
  constexpr std::array results = {Arg::dst, Arg::diff_src, Arg::diff_weights};
  const std::span outputs = outputs_of(desc);
  return *std::ranges::find_first_of(results, outputs);
}

Arg overwritten_by(Arg result) { return result == Arg::dst ? Arg::src : Arg::diff_dst; }

std::vector<Arg> weights_of(const PrimitiveDesc& desc) {
  std::vector<Arg> args;
  for (const Arg arg : {Arg::weights, Arg::state_weights, Arg::projection_weights})
    args.insert(args.end(), {arg, scales_arg(arg), zero_points_arg(arg)});
  std::erase_if(args, [&](Arg arg) { return std::ranges::count(desc.args(), arg) == 0; });
  return args;
}

double bytes_of(const PrimitiveDesc& desc) { return bytes_of(desc, desc.args()); }

double bytes_of(const PrimitiveDesc& desc, std::span<const Arg> args) {
  double bytes = 0;
  for (const Arg arg : args) {
    const MemoryDesc& tensor = desc.arg_desc(arg);
    bytes += static_cast<double>(std::min(
        tensor.size_bytes(), size_of(tensor.type(), static_cast<std::size_t>(tensor.element_count()))));
  }
  return bytes;
}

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

std::vector<Argument> make_arguments(const Request& request, const PrimitiveDesc& desc) {
  std::vector<Argument> arguments;
  for (const Arg arg : desc.args())
    arguments.push_back({arg, moved_to(desc.engine(), random_memory(request, arg, desc.arg_desc(arg)))});
  if (desc.scratchpad_desc())
    arguments.push_back({Arg::scratchpad, Memory(desc.scratchpad_desc(), desc.engine())});
  if (const auto forward = forward_pass_of(request)) run_forward_pass(*forward, desc, arguments);
  if (request.in_place) {
    Argument& result = *std::ranges::find(arguments, result_of(desc), &Argument::arg);
    const Memory& input = memory_of(arguments, overwritten_by(result.arg));
    if (input.desc() != result.memory.desc()) {
      throw Error(Status::invalid_argument,
                  fmt::format("--inplace needs one descriptor for {} and {}, got {} and {}",
                              to_string(overwritten_by(result.arg)), to_string(result.arg),
                              to_string(input.desc()), to_string(result.memory.desc())));
    }
    result.memory = input;
  }
  return arguments;
}

const Memory& memory_of(const std::vector<Argument>& arguments, Arg arg) {
  const auto found = std::ranges::find(arguments, arg, &Argument::arg);
  if (found == arguments.end()) throw Error(Status::invalid_argument, "the problem has no " + to_string(arg));
  return found->memory;
}

std::function<void()> restorer(const Request& request, void* result, std::size_t bytes) {
  if (!reads_result(request)) return {};
  auto* first = static_cast<std::byte*>(result);
  return [first, saved = std::vector<std::byte>(first, first + bytes)] { std::ranges::copy(saved, first); };
}

std::function<void()> restorer(const Request& request, const Stream& stream, const Memory& result) {
  if (result.engine().kind() == Engine::Kind::cpu)
    return restorer(request, result.data_handle(), result.desc().size_bytes());
  if (!reads_result(request)) return {};
  const Primitive copy(PrimitiveDesc(Reorder{result.desc(), result.desc()}, result.engine()));
  const Memory saved(result.desc(), result.engine());
  copy.execute(stream, {{Arg::src, result}, {Arg::dst, saved}});
  return copy.bind(stream, {{Arg::src, saved}, {Arg::dst, result}});
}

}  // namespace primjit::measure
