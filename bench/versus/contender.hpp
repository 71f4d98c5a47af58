#pragma once

#include "bench/measure/timing.hpp"
#include "bench/problem/problem.hpp"

#include <primjit/memory.hpp>
#include <primjit/settings.hpp>

#include <functional>
#include <string>

namespace primjit::bench {

/// One library, ready to be timed on one problem. All get their inputs from random_memory, and every
/// buffer from primjit's Storage.
struct Contender {
  std::string impl = {};
  Work work = {};
  /// dst as it is now, in f32 and row-major. Not set where the work computes nothing.
  std::function<Memory()> result = {};
};

/// Throws if the library cannot run the request.
using Entrant = Contender (*)(const Request& request);

Contender primjit_execute(const Request& request);
Contender primjit_bind(const Request& request);
/// A descriptor and a primitive, with every level of the cache emptied before each.
Contender primjit_create(const Request& request);
/// The same with the cache left alone.
Contender primjit_hit(const Request& request);

Contender onednn_execute(const Request& request);
Contender onednn_create(const Request& request);
Contender onednn_hit(const Request& request);

Contender libxsmm_call(const Request& request);

/// These limit a peer's instruction set, before any other use of it, and return its name and version.
std::string start_onednn(Isa isa);
std::string start_libxsmm(Isa isa);

}  // namespace primjit::bench
