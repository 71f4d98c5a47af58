#pragma once

#include <random>

#include "tests/support/problem.hpp"

namespace primjit::test {

// What a tensor is used for. Only an input may broadcast, and a given one may not be `any`.
enum class Role { input, given, weights, output, given_output };

// The parts of a random problem. It draws straight from the engine, whose sequence is the same in every
// standard library.
class Draw {
 public:
  explicit Draw(std::uint64_t seed) : engine_(seed) {}

  std::int64_t between(std::int64_t low, std::int64_t high) { return low + engine_() % (high - low + 1); }
  bool one_in(int n) { return engine_() % n == 0; }
  template <class List> typename List::value_type pick_from(const List& list) {
    return list.begin()[engine_() % list.size()];
  }
  template <class T> T pick(std::initializer_list<T> list) { return pick_from(list); }

  // Mostly small, and often near a multiple of the vector length.
  std::int64_t extent(std::int64_t most);
  // Of about so many elements at most, often with one long dimension.
  Dims shape(std::int64_t rank, std::int64_t elements);
  // Dimensions that broadcast to `dims`, of which the last `kept` stay as they are.
  Dims shrunk(const Dims& dims, std::size_t kept = 0);
  // Counted from either end.
  int axis(std::size_t index, std::size_t rank) { return static_cast<int>(one_in(3) ? index - rank : index); }

  // Permuted, blocked, strided or a window. Tensors of one rank often share their layout, as in a network.
  MemoryDesc laid_out(const Dims& dims, DataType type, Role role);
  // From now on no input has a stride of 0, so that it can also describe its gradient.
  void forbid_broadcasts() { broadcasts_ = false; }

  Attributes attributes(const Operation& operation);

 private:
  std::string permutation(std::size_t rank);
  std::string with_blocks(std::string tag);
  MemoryDesc view(const Dims& dims, DataType type, const std::string& tag, bool may_broadcast);
  PostOp post_op(const Dims& dst, bool integral);
  Quantization quantization(Arg tensor, const Dims& dims, bool grouped);
  void quantize(const Operation& operation, Attributes& attributes);

  std::mt19937_64 engine_;
  std::map<std::size_t, std::string> usual_tags_;
  bool uniform_ = !one_in(3);
  bool broadcasts_ = true;
};

}  // namespace primjit::test
