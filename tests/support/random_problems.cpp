#include "tests/support/random_problems.hpp"

#include <algorithm>

#include "tests/support/random_shapes.hpp"
#include "tests/support/samples.hpp"

namespace primjit::test {
namespace {

using Kind = PrimitiveKind;

bool is_one_of(PrimitiveKind kind, std::initializer_list<PrimitiveKind> kinds) {
  return std::ranges::find(kinds, kind) != kinds.end();
}

// Gives an operation its direction, types and layouts.
class Dresser {
 public:
  Dresser(PrimitiveKind kind, Draw& draw) : kind_(kind), draw_(draw) {}

  template <class Op> void dress(Op& op, bool in_place) {
    in_place_ = in_place;
    if constexpr (requires { op.direction; }) op.direction = direction_ = any_direction();
    choose_types(op);
    const bool states_gradients = is_backward(direction_) && draw_.one_in(2);
    if (in_place || (is_backward(direction_) && !states_gradients)) draw_.forbid_broadcasts();
    lay_out_sources(op);
    lay_out(op.dst, dst_, kind_ == Kind::reorder ? Role::given_output : Role::output);
    if (in_place) op.dst = first_;
    lay_out_parameters(op);
    if constexpr (requires { op.diff_src; }) {
      if (states_gradients) lay_out_gradients(op);
    }
  }
  void dress(Gemm&, bool) {}

  void dress(Rnn& op, bool) {
    using enum Direction;
    op.direction = draw_.pick({forward, forward, forward_training, backward_data, backward, backward});
    src_ = op.direction == forward && draw_.one_in(3) ? draw_.pick({s8, u8})
           : draw_.one_in(2)                          ? f32
                                                      : any_float();
    const DataType precise = src_ == f64 ? f64 : f32;
    if (is_backward(op.direction)) draw_.forbid_broadcasts();
    lay_out(op.src, src_, Role::input);
    lay_out(op.weights, is_float(src_) ? src_ : s8, Role::weights);
    lay_out(op.state_weights, op.weights.type(), Role::weights);
    if (op.projection_weights)
      op.projection_weights = {op.projection_weights.dims(), op.weights.type(), "any"};
    lay_out(op.bias, precise, Role::input);
    lay_out(op.src_state, draw_.pick({src_, src_, precise}), Role::input);
    lay_out(op.src_cell, precise, Role::input);
    lay_out(op.dst, draw_.pick({src_, src_, precise}), Role::output);
    lay_out(op.dst_state, draw_.pick({src_, src_, precise}), Role::output);
    lay_out(op.dst_cell, precise, Role::output);
    if (!is_backward(op.direction) || draw_.one_in(2)) return;
    lay_out(op.diff_src = op.src, precise, Role::output);
    lay_out(op.diff_dst = op.dst, precise, Role::input);
    lay_out(op.diff_weights = op.weights, precise, Role::output);
    lay_out(op.diff_state_weights = op.state_weights, precise, Role::output);
    lay_out(op.diff_src_state = op.src_state, precise, Role::output);
    lay_out(op.diff_dst_state = op.dst_state, precise, Role::input);
  }

  void dress(Attention& op, bool) {
    const DataType usual = draw_.pick({f32, f32, f32, bf16, bf16, f16, f64});
    const bool mixed = draw_.one_in(4);
    for (MemoryDesc* desc : {&op.src, &op.keys, &op.values, &op.mask, &op.dst})
      lay_out(*desc, mixed ? any_float() : usual, desc == &op.dst ? Role::output : Role::input);
  }

 private:
  Direction any_direction() {
    using enum Direction;
    if (is_contraction(kind_))
      return draw_.pick({forward, forward, forward_training, backward_data, backward_weights});
    return draw_.pick({forward, forward, forward_training, backward_data, backward});
  }

  DataType any_float() { return draw_.pick({f32, f64, f16, bf16}); }

  // Mostly `usual`.
  DataType beside(DataType usual) {
    if (in_place_ || !mixed_ || draw_.one_in(2)) return usual;
    if (takes_all_types_) return draw_.pick_from(types_);
    return is_backward(direction_) || draw_.one_in(2) ? any_float() : draw_.pick({s8, u8});
  }

  template <class Op> void choose_types(const Op& op) {
    takes_all_types_ =
        is_one_of(kind_, {Kind::reorder, Kind::concat, Kind::shuffle, Kind::binary, Kind::reduction});
    const bool copies = is_one_of(kind_, {Kind::reorder, Kind::concat, Kind::shuffle});
    bool orders = false;
    if constexpr (std::is_same_v<Op, Binary>) orders = op.algorithm >= BinaryAlgorithm::min;
    if constexpr (std::is_same_v<Op, Reduction>) {
      orders = op.algorithm == ReductionAlgorithm::min || op.algorithm == ReductionAlgorithm::max;
    }
    std::erase_if(types_, [&](DataType type) {
      return !copies && (facts_of(type).bits == 4 || (type == boolean && !orders));
    });

    src_ = weights_ = dst_ = f32;
    if (draw_.one_in(2)) return;
    mixed_ = draw_.one_in(2);
    src_ = takes_all_types_                              ? draw_.pick_from(types_)
           : !is_backward(direction_) && draw_.one_in(3) ? draw_.pick({s8, u8})
                                                         : any_float();
    weights_ = beside(src_);
    dst_ = beside(src_);
    if (!is_contraction(kind_) || is_backward(direction_)) return;
    if (!is_float(src_)) {
      weights_ = draw_.pick({s8, s8, s8, u8, s4, u4});
      dst_ = draw_.pick({s8, u8, s32, s32, f32, f32, bf16});
    } else if (src_ != f64 && draw_.one_in(3)) {
      weights_ = draw_.pick({s8, u8, s4, u4});
    }
  }

  void lay_out(MemoryDesc& desc, DataType type, Role role) {
    if (desc) desc = draw_.laid_out(desc.dims(), type, role);
  }

  template <class Op> void lay_out_sources(Op& op) {
    const Role role = is_contraction(kind_) ? Role::input : Role::given;
    const auto lay_out_source = [&](MemoryDesc& desc) {
      lay_out(desc, first_ ? beside(src_) : src_, role);
      if (!first_) first_ = desc;
    };
    if constexpr (requires { op.sources; }) {
      for (MemoryDesc& source : op.sources) lay_out_source(source);
    } else if constexpr (requires { op.left; }) {
      lay_out_source(op.left);
      lay_out_source(op.right);
      lay_out(op.condition, draw_.pick({boolean, s8, f32}), role);
    } else {
      lay_out_source(op.src);
    }
  }

  template <class Op> void lay_out_parameters(Op& op) {
    const DataType precise = src_ == f64 ? f64 : f32;
    const auto parameter = [&] { return is_float(src_) && draw_.one_in(2) ? src_ : precise; };
    if constexpr (requires { op.bias; }) {
      lay_out(op.weights, weights_, Role::weights);
      if (draw_.one_in(2)) op.bias = {};
      lay_out(op.bias, !is_float(src_) && draw_.one_in(2) ? s32 : parameter(), Role::input);
    } else if constexpr (requires { op.weights; }) {
      lay_out(op.weights, weights_, Role::input);
    } else if constexpr (requires { op.statistics; }) {
      const Role role = direction_ == Direction::backward ? Role::output : Role::input;
      lay_out(op.scale, parameter(), role);
      lay_out(op.shift, parameter(), role);
      lay_out(op.statistics, precise, op.given_statistics ? Role::input : Role::output);
    }
  }

  template <class Op> void lay_out_gradients(Op& op) {
    const auto lay_out_gradient = [&](MemoryDesc& gradient, const MemoryDesc& of, Role role) {
      if (of) lay_out(gradient = of, beside(of.type()), role);
    };
    lay_out_gradient(op.diff_src, op.src, Role::output);
    lay_out_gradient(op.diff_dst, op.dst, in_place_ ? Role::given : Role::input);
    if (in_place_) op.diff_src = op.diff_dst;
    if constexpr (requires { op.diff_weights; }) lay_out_gradient(op.diff_weights, op.weights, Role::output);
    if constexpr (requires { op.diff_bias; }) lay_out_gradient(op.diff_bias, op.bias, Role::output);
  }

  PrimitiveKind kind_;
  Draw& draw_;
  Direction direction_ = Direction::forward;
  std::vector<DataType> types_ = all_types();
  bool in_place_ = false;
  bool takes_all_types_ = false;
  bool mixed_ = false;
  DataType src_ = f32;
  DataType weights_ = f32;
  DataType dst_ = f32;
  MemoryDesc first_;
};

bool is_affordable(const Problem& problem, std::int64_t elements) {
  if (kind_of(problem) == Kind::rnn)
    return work_of(problem) <= std::max<std::int64_t>(100'000, 15 * elements);
  if (kind_of(problem) == Kind::attention) return work_of(problem) <= 2'000'000;
  const bool contracts = is_contraction(kind_of(problem));
  const auto fits = [&](const auto& entry) {
    return entry.first == Arg::weights ||
           volume(entry.second.dims()) <= std::max<std::int64_t>(2 * elements, contracts ? 20'000 : 0);
  };
  return work_of(problem) <= (contracts ? 3'000'000 : 8 * elements) &&
         std::ranges::all_of(declared_args(problem), fits);
}

// Sums of integers that use all 32 or 64 bits would saturate, or wrap in an order that is not promised.
bool may_use_all_bits(const Problem& problem) {
  if (problem.attributes.post_ops.empty() &&
      is_one_of(kind_of(problem), {Kind::reorder, Kind::concat, Kind::shuffle, Kind::binary}))
    return true;
  const auto* op = std::get_if<Reduction>(&problem.operation);
  const Descs descs = declared_args(problem);
  return std::ranges::none_of(descs, [&](const auto& entry) {
    const DataType type = entry.second.type();
    return !is_float(type) &&
           facts_of(type).bits >
               (op && op->algorithm <= ReductionAlgorithm::max && entry.first == Arg::src ? 32 : 8);
  });
}

}  // namespace

Problem random_problem(PrimitiveKind kind, std::uint64_t seed) {
  Draw draw(seed * kind_count + static_cast<int>(kind));
  const std::int64_t elements =
      draw.one_in(16) ? large_elements : draw.pick({100, 600, 600, 3'000, 3'000, 10'000});
  Problem problem;
  do {
    problem.operation = random_shape(kind, elements, draw);
  } while (!is_affordable(problem, elements));
  problem.in_place = may_run_in_place(problem) && draw.one_in(5);
  std::visit([&](auto& op) { Dresser(kind, draw).dress(op, problem.in_place); }, problem.operation);
  problem.attributes = draw.attributes(problem.operation);
  problem.hinted = is_backward(direction_of(problem.operation)) && draw.one_in(2);
  problem.data = draw.one_in(4) && may_use_all_bits(problem) ? Data::full : Data::exact;
  problem.threads = draw.pick({1, 2, 3, 7});
  return problem;
}

}  // namespace primjit::test
