#pragma once

#include "tests/support/problem.hpp"
#include "tests/support/tensor.hpp"

namespace primjit::test {

// Guarded arguments for one implementation, the scratchpad among them. Inputs are read-only.
class Call {
 public:
  Call(const PrimitiveDesc& desc, const Inputs& inputs, Placement placement = Placement::back);

  const std::vector<Argument>& args() const { return args_; }
  Tensor& operator[](Arg arg) { return tensors_.at(arg); }
  // Executes, and returns what dst holds.
  Values run(const Primitive& primitive, const Stream& stream = Stream(Engine::cpu()));
  // As Tensor::damage, for everything that can be written.
  std::string damage();

 private:
  std::map<Arg, Tensor> tensors_;
  std::vector<Argument> args_;
};

}  // namespace primjit::test
