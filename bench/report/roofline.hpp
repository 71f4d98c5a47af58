#pragma once

#include "bench/report/results.hpp"

#include <primjit/engine.hpp>

#include <span>
#include <string>
#include <vector>

namespace primjit::bench {

struct Roof {
  std::string name = {};
  double rate = 0;  ///< GFLOP/s or GB/s.
};

struct Roofs {
  Roof arithmetic = {};
  std::vector<Roof> bandwidths = {};  ///< The highest first.
};

/// Measures the CPU's, in about a second. For a GPU, or without AVX2, they are the highest rates of the rows.
Roofs roofs_of(const Engine& engine, std::span<const Row> rows);

/// An SVG element with a point for each problem's fastest row, which links to "#problem-N".
std::string roofline_plot(std::span<const Candidates> problems, const Roofs& roofs);

}  // namespace primjit::bench
