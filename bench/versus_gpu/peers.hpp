#pragma once

#include "bench/problem/problem.hpp"

#include <primjit/primitive.hpp>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace primjit::bench {

/// A problem with its data on the GPU. A peer reads the same inputs and writes the same dst as primjit.
struct Setup {
  const Request& request;
  PrimitiveDesc desc;
  Stream stream;
  std::vector<Argument> arguments;

  void* handle(Arg arg) const;
  /// The bias in the type of dst, as both libraries want it; no memory if there is none.
  Memory converted_bias() const;
  /// The only post-op, if there is one. Throws for any other attribute that changes the result.
  std::optional<EltwiseAlgorithm> activation() const;
};

/// One of a peer's ways to run a problem. The call queues it on the stream, and throws if it is refused.
struct Rival {
  std::string name = {};
  std::function<void()> call = {};
};

/// The scratch memory that a peer may use.
inline constexpr std::size_t peer_workspace_bytes = std::size_t{1} << 30;
void* peer_workspace();

/// Each throws, saying why, if the peer is missing or does not take the problem.
std::vector<Rival> cublaslt_rivals(const Setup& setup);
std::vector<Rival> cudnn_rivals(const Setup& setup);
/// Moves as many bytes as the problem has to, and computes nothing.
std::vector<Rival> copy_rivals(const Setup& setup);

/// Call it once, after the engine is made and before any of the others.
void make_first_gpu_current();

/// Queues the filling of a memory with bytes that are a NaN in every floating-point type.
void spoil(const Stream& stream, const Memory& memory);

}  // namespace primjit::bench
