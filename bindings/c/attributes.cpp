#include "bindings/c/convert.hpp"

namespace primjit::c {
namespace {

static_assert(PRIMJIT_MAX_POST_OPS == max_post_ops);

void append(std::vector<PostOp>& chain, const primjit_post_op_t& op) {
  switch (op.kind) {
    case primjit_post_op_eltwise:
      chain.emplace_back(EltwisePostOp{from_c(op.eltwise.algorithm, "eltwise.algorithm"), op.eltwise.alpha,
                                       op.eltwise.beta});
      return;
    case primjit_post_op_binary:
      chain.emplace_back(BinaryPostOp{from_c(op.binary.algorithm, "binary.algorithm"),
                                      from_c(&op.binary.operand, "binary.operand"),
                                      from_c(&op.binary.condition, "binary.condition")});
      return;
    case primjit_post_op_sum: chain.emplace_back(SumPostOp{op.sum.scale}); return;
  }
  invalid("kind is {}, expected 0 to {}", static_cast<int>(op.kind), static_cast<int>(primjit_post_op_sum));
}

void fill(primjit_post_op_t& result, const EltwisePostOp& op) {
  result.kind = primjit_post_op_eltwise;
  result.eltwise = {static_cast<primjit_eltwise_algorithm_t>(op.algorithm), op.alpha, op.beta};
}

void fill(primjit_post_op_t& result, const BinaryPostOp& op) {
  result.kind = primjit_post_op_binary;
  result.binary = {static_cast<primjit_binary_algorithm_t>(op.algorithm), to_c(op.operand),
                   to_c(op.condition)};
}

void fill(primjit_post_op_t& result, const SumPostOp& op) {
  result.kind = primjit_post_op_sum;
  result.sum = {op.scale};
}

void fill(primjit_post_op_t& /*result*/, const PreluPostOp& /*op*/) { invalid("prelu has no C form"); }

}  // namespace

Attributes from_c(const primjit_primitive_attr_t* attr) {
  if (attr == nullptr) return {};
  Attributes result{.store_mode = from_c(attr->store_mode, "attr.store_mode"),
                    .scratchpad = from_c(attr->scratchpad_mode, "attr.scratchpad_mode"),
                    .deterministic = attr->deterministic != 0};
  const std::size_t count = checked_count(attr->num_post_ops, max_post_ops, "attr.num_post_ops");
  result.post_ops.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    const primjit_post_op_t& op = non_null(attr->post_ops, "attr.post_ops")[i];
    naming(fmt::format("attr.post_ops[{}]", i), [&] { append(result.post_ops, op); });
  }
  return result;
}

CAttributes to_c(const Attributes& attributes) {
  CAttributes result{};
  for (const PostOp& post_op : attributes.post_ops) {
    std::visit([&](const auto& op) { fill(result.post_ops.emplace_back(), op); }, post_op);
  }
  result.attr = {static_cast<int>(result.post_ops.size()), result.post_ops.data(),
                 static_cast<primjit_store_mode_t>(attributes.store_mode),
                 static_cast<primjit_scratchpad_mode_t>(attributes.scratchpad), attributes.deterministic};
  return result;
}

}  // namespace primjit::c

using namespace primjit::c;

primjit_status_t primjit_eltwise_algorithm_get_name(primjit_eltwise_algorithm_t algorithm,
                                                    const char** name) {
  return guarded(__func__, [&] { deref(name, "name") = to_string(from_c(algorithm, "algorithm")).data(); });
}

primjit_status_t primjit_binary_algorithm_get_name(primjit_binary_algorithm_t algorithm, const char** name) {
  return guarded(__func__, [&] { deref(name, "name") = to_string(from_c(algorithm, "algorithm")).data(); });
}
