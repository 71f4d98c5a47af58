#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/cuda/module.hpp"

namespace primjit::detail::nvptx {

// CUDA C++ that includes nothing, and how to launch it. Its parameters are, in order: a pointer for each
// slot, aligned to 16 bytes; a tensor map for each array; one struct of the numbers, if there are any; and
// the half of each byte that it is to write, if it stores 4 bits and so needs two launches.
struct Kernel {
  struct Array {
    int slot = 0;
    cuda::TiledArray shape = {};
  };

  std::string source = {};
  std::vector<int> slots = {};  // View::scratch stands for the step's own scratch memory.
  std::vector<Array> arrays = {};
  std::vector<std::int64_t> numbers = {};
  bool writes_halves = false;
  std::int64_t blocks = 0;
  int threads = 0;
  int shared_bytes = 0;  // Dynamic.
};

}  // namespace primjit::detail::nvptx
