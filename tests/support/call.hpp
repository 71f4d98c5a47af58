#pragma once

#include "tests/support/platform.hpp"
#include "tests/support/reference.hpp"
#include "tests/support/tensor.hpp"

namespace primjit::test {

// Guarded arguments for one implementation, the scratchpad among them. Inputs are read-only.
class Call {
 public:
  Call(const PrimitiveDesc& desc, const Inputs& inputs, Placement placement = Placement::back,
       bool in_place = false);

  const std::vector<Argument>& args() const { return args_; }
  Tensor& operator[](Arg arg) { return tensors_.at(arg); }
  // Executes, and returns what the main output holds.
  Values run(const Primitive& primitive, const Stream& stream = Stream(tested_engine()));
  // What every output holds.
  Inputs results() const;
  // Which values are wrong, or nothing.
  std::string mismatches(const Expected& expected) const;
  // As Tensor::damage, for everything that can be written.
  std::string damage();

 private:
  std::map<Arg, Tensor> tensors_;
  std::vector<Arg> outputs_;
  std::vector<Argument> args_;
};

}  // namespace primjit::test
