#include "tests/support/call.hpp"

namespace primjit::test {

Call::Call(const PrimitiveDesc& desc, const Inputs& inputs, Placement placement) {
  for (const auto& [arg, values] : inputs) {
    // An input that the primitive has no need of, such as A when alpha is 0.
    if (!desc.arg_desc(arg)) continue;
    Tensor& tensor = tensors_.try_emplace(arg, desc.arg_desc(arg), values, placement).first->second;
    if (arg != Arg::dst) tensor.make_read_only();
  }
  for (const Arg arg : {Arg::dst, Arg::scratchpad}) {
    if (desc.arg_desc(arg)) tensors_.try_emplace(arg, desc.arg_desc(arg), placement);
  }
  for (const auto& [arg, tensor] : tensors_) args_.push_back({arg, tensor.memory()});
}

Values Call::run(const Primitive& primitive, const Stream& stream) {
  primitive.execute(stream, args_);
  stream.wait();
  return tensors_.at(Arg::dst).read();
}

std::string Call::damage() {
  for (auto& [arg, tensor] : tensors_) {
    if (arg != Arg::dst && arg != Arg::scratchpad) continue;
    if (const std::string found = tensor.damage(); !found.empty()) return to_string(arg) + ": " + found;
  }
  return "";
}

}  // namespace primjit::test
