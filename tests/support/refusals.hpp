#pragma once

#include "tests/support/fixtures.hpp"

namespace primjit::test {

using Words = std::initializer_list<const char*>;

inline testing::AssertionResult is_refused(const Operation& operation, const Attributes& attributes,
                                           Words words) {
  return refuses([&] { return PrimitiveDesc(operation, attributes, Engine::cpu()); }, words);
}
inline testing::AssertionResult is_refused(const Operation& operation, Words words) {
  return is_refused(operation, {}, words);
}

template <class Op, class Field>
Op changed(Op op, Field Op::* field, const std::type_identity_t<Field>& value) {
  op.*field = value;
  return op;
}

}  // namespace primjit::test
