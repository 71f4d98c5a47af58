#pragma once

#include <primjit/primjit.hpp>

#include <map>
#include <string>

#include "tests/support/elements.hpp"

namespace primjit::test {

using Descs = std::map<Arg, MemoryDesc>;
using Inputs = std::map<Arg, Values>;

enum class Data {
  exact,  // Multiples of 1/16, whose products add up without rounding: one wrong term shows.
  full,   // All bits of the type in use: lost precision shows.
};

struct Problem {
  Operation operation = {};
  Attributes attributes = {};
  Data data = Data::exact;
  // Values to use in place of generated ones. Those of dst are what it holds beforehand.
  Inputs values = {};
  int threads = 3;
  // dst is src, or diff_src is diff_dst. An rnn's states do likewise, each where the descriptors agree.
  bool in_place = false;
  // A backward pass is given its forward pass. One that reads a workspace always is.
  bool hinted = false;
};

inline PrimitiveKind kind_of(const Problem& problem) {
  return static_cast<PrimitiveKind>(problem.operation.index());
}
// Whether it is a sum of products of two tensors.
bool is_contraction(PrimitiveKind kind);
Direction direction_of(const Operation& operation);
inline bool is_backward(Direction direction) { return direction >= Direction::backward_data; }
Operation with_direction(Operation operation, Direction direction);
// The forward pass that goes before a backward one.
Problem forward_of(const Problem& problem);
bool has_workspace(const Operation& operation);
// diff_src for src, and so on.
Arg gradient_arg(Arg tensor);

// The arguments as the problem states them, without the workspace. Scales and zero points are vectors.
struct Operands {
  Descs sources;   // What the operation's formula reads.
  Descs attached;  // What the attributes read.
  Descs outputs;   // The first is the main one: dst, diff_src or diff_weights.
};
Operands operands_of(const Problem& problem);
// All of them together.
Descs declared_args(const Problem& problem);
// For each element of the tensor, the position of its scale or zero point.
Offsets quantization_positions(const Quantization& quantization, const Dims& dims);

// Values for every input, and for dst if the problem reads it. They depend on the problem alone.
Inputs make_inputs(const Problem& problem);
// The terms of all sums, or else the elements.
std::int64_t work_of(const Problem& problem);

// All of the problem, with the command that repeats it as nearly as its syntax can.
std::string to_string(const Problem& problem);

}  // namespace primjit::test
