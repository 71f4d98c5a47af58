#pragma once

#include "bench/problem/problem.hpp"
#include "measure/timing.hpp"

#include <primjit/memory.hpp>
#include <primjit/settings.hpp>

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace primjit::bench {

/// An input's buffer, and the way to make later calls read a copy of it.
struct Movable {
  std::span<const std::byte> bytes = {};
  std::function<void(void*)> move_to = {};
};

/// One library, ready to be timed on one problem. All get their inputs from random_memory, and every
/// buffer from primjit's Storage.
struct Contender {
  std::string impl = {};
  Work work = {};
  /// An output as it is now, in f32 and row-major. Not set where there is nothing to compare.
  std::function<Memory(Arg)> output = {};
  std::vector<Movable> weights = {};  ///< Those that weights_of lists.
  /// Makes one call, and throws unless the interpreter agrees. Only primjit has it.
  std::function<void()> check = {};
};

/// Of several ways to do the same work, by a short trial of each.
Contender fastest_of(std::span<const Contender> forms);

/// Throws if the library cannot run the problem.
using Entrant = Contender (*)(const Problem& problem);

Contender primjit_execute(const Problem& problem);
Contender primjit_bind(const Problem& problem);
/// Not the problem itself, but the faster of its usual_forms.
Contender primjit_usual(const Problem& problem);
/// A descriptor and a primitive, with every level of the cache emptied before each.
Contender primjit_create(const Problem& problem);
/// The same with the cache left alone.
Contender primjit_hit(const Problem& problem);

Contender onednn_execute(const Problem& problem);
Contender onednn_create(const Problem& problem);
Contender onednn_hit(const Problem& problem);

Contender libxsmm_call(const Problem& problem);

/// These limit a peer's instruction set, before any other use of it, and return its name and version.
std::string start_onednn(Isa isa);
std::string start_libxsmm(Isa isa);

/// Whether oneDNN, once started, runs without VNNI. Its sums of two products of bytes then saturate.
bool onednn_lacks_vnni();

}  // namespace primjit::bench
