#pragma once

#include <primjit/arg.hpp>
#include <primjit/attributes.hpp>
#include <primjit/engine.hpp>
#include <primjit/operations.hpp>

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace primjit {

namespace detail {
struct Choices;
struct Internals;
}  // namespace detail

/// An implementation that cannot run a request, and why.
struct Declined {
  std::string name = {};
  std::string reason = {};
};

/// A request and a position in its list of implementations, best first. Making, copying or
/// advancing one compiles nothing. References that it returns keep their contents while it or a
/// copy lives, across next_impl too.
class PRIMJIT_API PrimitiveDesc {
 public:
  /// Takes the thread count, the instruction-set limit and the tuning file in force now. Throws Error for a
  /// request that is invalid, or that nothing can run.
  PrimitiveDesc(const Operation& operation, const Attributes& attributes, const Engine& engine);
  PrimitiveDesc(const Operation& operation, const Engine& engine) : PrimitiveDesc(operation, {}, engine) {}
  /// A backward pass, with the descriptor of its forward pass as a hint. Activations and gradients that
  /// are absent or `any` follow the forward pass's layouts, and the workspace is the one that it writes.
  /// Throws if the hint is not a forward pass of the same layer.
  PrimitiveDesc(const Operation& operation, const Attributes& attributes, const Engine& engine,
                const PrimitiveDesc& forward);

  /// Moving one copies it, so that none is ever empty.
  PrimitiveDesc(const PrimitiveDesc&) = default;
  PrimitiveDesc& operator=(const PrimitiveDesc&) = default;

  /// backend:algorithm:target[:variant], unique within this descriptor.
  const std::string& impl_info_str() const;
  /// Moves to the next implementation. At the last it returns false and changes nothing.
  bool next_impl();
  /// Moves to the implementation of this name, wherever it stands, or else to the first whose name starts
  /// with these parts, like "llvm" or "x64:dot". Otherwise it throws an Error that lists the names, and
  /// changes nothing.
  void select_impl(std::string_view name);
  const std::vector<Declined>& declined() const;
  /// A text for people: each implementation with its layouts, tiling, scratch memory, estimate and what
  /// bounds that, why they stand in this order, and those that declined. Its wording may change. It compiles
  /// nothing.
  std::string explain() const;

  const Engine& engine() const;
  const Engine& scratchpad_engine() const { return engine(); }
  const Attributes& attributes() const;
  PrimitiveKind kind() const { return static_cast<PrimitiveKind>(operation().index()); }
  /// The operation, with `any` layouts and defaults as this implementation resolved them.
  const Operation& operation() const;
  /// The same by kind; null when it is of another.
  template <class T> const T* operation_as() const { return std::get_if<T>(&operation()); }
  /// Every argument that a call needs, the scratchpad apart: inputs, then outputs.
  const std::vector<Arg>& args() const;
  int num_inputs() const;
  int num_outputs() const;
  /// Seconds for one execution, from a model of this machine.
  double time_estimate() const;
  /// The bytes that one execution needs beyond its inputs and outputs, whoever provides them.
  std::size_t memory_consumption() const;

  /// What an argument must look like. For one that is not used, the result converts to false.
  const MemoryDesc& arg_desc(Arg arg) const;
  /// Past index 0 come the other sources of a concat, a sum or a binary; an rnn's state and cell; or
  /// attention's keys, values and mask. dst and the gradients count an rnn's likewise.
  const MemoryDesc& src_desc(int index = 0) const;
  const MemoryDesc& diff_src_desc(int index = 0) const {
    return indexed({Arg::diff_src, Arg::diff_src_state, Arg::diff_src_cell}, index);
  }
  /// Index 1 is the bias, and 2 an rnn's state weights.
  const MemoryDesc& weights_desc(int index = 0) const {
    return indexed({Arg::weights, Arg::bias, Arg::state_weights}, index);
  }
  const MemoryDesc& diff_weights_desc(int index = 0) const {
    return indexed({Arg::diff_weights, Arg::diff_bias, Arg::diff_state_weights}, index);
  }
  const MemoryDesc& dst_desc(int index = 0) const {
    return indexed({Arg::dst, Arg::dst_state, Arg::dst_cell}, index);
  }
  const MemoryDesc& diff_dst_desc(int index = 0) const {
    return indexed({Arg::diff_dst, Arg::diff_dst_state, Arg::diff_dst_cell}, index);
  }
  const MemoryDesc& workspace_desc(int index = 0) const { return indexed({Arg::workspace}, index); }
  /// Under ScratchpadMode::user, a vector of u8, which may have length 0; otherwise not used.
  const MemoryDesc& scratchpad_desc(int index = 0) const { return indexed({Arg::scratchpad}, index); }

 private:
  friend struct detail::Internals;
  const MemoryDesc& indexed(std::initializer_list<Arg> args, int index) const;

  std::shared_ptr<const detail::Choices> choices_;
  std::size_t position_ = 0;
};

}  // namespace primjit
