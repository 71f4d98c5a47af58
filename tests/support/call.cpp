#include "tests/support/call.hpp"

#include <algorithm>

namespace primjit::test {

namespace {

// The output that takes the place of an input, or else the input itself.
Arg overwriter_of(Arg input, const PrimitiveDesc& desc, const std::vector<Arg>& outputs) {
  for (const auto& [from, to] :
       {std::pair(Arg::src, Arg::dst), {Arg::src_state, Arg::dst_state}, {Arg::src_cell, Arg::dst_cell}}) {
    const Arg output = input == from ? to : input == gradient_arg(to) ? gradient_arg(from) : input;
    const bool agrees = desc.kind() != PrimitiveKind::rnn || desc.arg_desc(input) == desc.arg_desc(output);
    if (output != input && agrees && std::ranges::binary_search(outputs, output)) return output;
  }
  return input;
}

}  // namespace

Call::Call(const PrimitiveDesc& desc, const Inputs& inputs, Placement placement, bool in_place)
    : outputs_(desc.args().end() - desc.num_outputs(), desc.args().end()) {
  std::ranges::sort(outputs_);
  for (const auto& [arg, values] : inputs) {
    // An input that the primitive has no need of, such as A when alpha is 0.
    if (!desc.arg_desc(arg)) continue;
    const Arg owner = in_place ? overwriter_of(arg, desc, outputs_) : arg;
    Tensor& tensor = tensors_.try_emplace(owner, desc.arg_desc(arg), values, placement).first->second;
    if (owner != arg) args_.push_back({arg, tensor.memory()});
    if (!std::ranges::binary_search(outputs_, owner)) tensor.make_read_only();
  }
  for (const Arg arg : outputs_) tensors_.try_emplace(arg, desc.arg_desc(arg), placement);
  if (desc.scratchpad_desc()) tensors_.try_emplace(Arg::scratchpad, desc.scratchpad_desc(), placement);
  for (const auto& [arg, tensor] : tensors_) args_.push_back({arg, tensor.memory()});
}

Values Call::run(const Primitive& primitive, const Stream& stream) {
  primitive.execute(stream, args_);
  stream.wait();
  return tensors_.at(outputs_[0]).read();
}

Inputs Call::results() const {
  Inputs results;
  for (const Arg arg : outputs_) results[arg] = tensors_.at(arg).read();
  return results;
}

std::string Call::mismatches(const Expected& expected) const {
  for (const auto& [arg, ranges] : expected) {
    const Tensor& tensor = tensors_.at(arg);
    const std::string found = test::mismatches(tensor.read(), ranges, tensor.desc().dims());
    if (!found.empty()) return to_string(arg) + ": " + found;
  }
  return "";
}

std::string Call::damage() {
  for (auto& [arg, tensor] : tensors_) {
    if (!std::ranges::binary_search(outputs_, arg) && arg != Arg::scratchpad) continue;
    if (const std::string found = tensor.damage(); !found.empty()) return to_string(arg) + ": " + found;
  }
  return "";
}

}  // namespace primjit::test
