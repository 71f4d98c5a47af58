#include "bindings/c/fields.hpp"

namespace primjit::c {
namespace {

static_assert(PRIMJIT_MAX_POST_OPS == max_post_ops);
static_assert(primjit_post_op_prelu + 1 == std::variant_size_v<PostOp>);

// Calls visit(name, member of `c`, a default C++ form) for the member that c.kind names.
template <class C, class Visit> void with_member(C& c, const Visit& visit) {
  switch (c.kind) {
    case primjit_post_op_eltwise: return visit("eltwise", c.eltwise, EltwisePostOp{});
    case primjit_post_op_binary: return visit("binary", c.binary, BinaryPostOp{});
    case primjit_post_op_sum: return visit("sum", c.sum, SumPostOp{});
    case primjit_post_op_prelu: return visit("prelu", c.prelu, PreluPostOp{});
  }
  invalid("kind is {}, expected 0 to {}", static_cast<int>(c.kind), std::variant_size_v<PostOp> - 1);
}

}  // namespace

void FromC::value(std::string_view name, const primjit_post_op_t& c, PostOp& cpp) const {
  within(name, [&] {
    require_zeros(c.reserved);
    with_member(c, [&](std::string_view member, const auto& fields, auto op) {
      value(member, fields, op);
      cpp = op;
    });
  });
}

void ToC::value(std::string_view /*name*/, primjit_post_op_t& c, const PostOp& cpp) const {
  c.kind = static_cast<primjit_post_op_kind_t>(cpp.index());
  with_member(c, [&]<class Op>(std::string_view member, auto& fields, const Op& /*op*/) {
    value(member, fields, std::get<Op>(cpp));
  });
}

Attributes from_c(const primjit_primitive_attr_t* attr) {
  Attributes attributes;
  if (attr != nullptr) FromC().value("attr", *attr, attributes);
  return attributes;
}

CForm to_c(const Attributes& attributes) {
  CForm form;
  ToC{form}.value("attr", *form.add<primjit_primitive_attr_t>(), attributes);
  return form;
}

}  // namespace primjit::c
