#pragma once

#include <llvm-c/Core.h>
#include <primjit/settings.hpp>

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

namespace primjit::detail::llvm {

class Builder;

// Owns an object of LLVM's C API.
template <class Handle> using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, void (*)(Handle)>;

struct Type {
  int bits = 64;  // 0 for a pointer.
  bool is_float = false;
  int lanes = 0;  // 0 for a scalar.

  Type integer(int new_bits) const { return {new_bits, false, lanes}; }
  Type real(int new_bits) const { return {new_bits, true, lanes}; }
  Type with_lanes(int new_lanes) const { return {bits, is_float, new_lanes}; }
  bool operator==(const Type&) const = default;
};
inline constexpr Type pointer_type{.bits = 0};

// An SSA value, or a literal that takes the type of what it is combined with.
struct Value {
  Value(long double number = 0) : literal(number) {}
  Value(Builder* owner, LLVMValueRef value, Type of, int scope)
      : builder(owner), ref(value), type(of), depth(scope) {}

  long double literal = 0;
  Builder* builder = nullptr;
  LLVMValueRef ref = nullptr;
  Type type;
  int depth = 0;  // The loops and branches around its definition.
};
using Values = std::vector<Value>;

// Writes the one function of a module. No IR pass runs afterwards, so it does what those would be needed
// for: each value is computed once, and outside the loops that it does not depend on.
class Builder {
 public:
  Builder(Isa isa, std::initializer_list<Type> parameters);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  Isa isa() const { return isa_; }
  Value parameter(int number) const { return parameters_[number]; }
  // Ends the function. The module lives as long as the builder.
  LLVMModuleRef finish();

  // A literal as a constant of the type; any other value as it is.
  Value typed(const Value& x, Type type);
  Value constants(Type type, std::span<const std::int64_t> lanes);

  Value binary(LLVMOpcode opcode, const Value& a, const Value& b);
  Value compare(LLVMIntPredicate of_integers, LLVMRealPredicate of_floats, const Value& a, const Value& b);
  Value select(const Value& condition, const Value& a, const Value& b);
  Value cast(LLVMOpcode opcode, const Value& x, Type type);
  // An intrinsic whose operands and result have the type of the first.
  Value call(std::string_view name, Values operands);
  // Any intrinsic with no side effect.
  Value call(std::string_view name, std::initializer_list<Type> overloads, Type result,
             const Values& operands);

  // The lanes of `b` are numbered after those of `a`.
  Value shuffle(const Value& a, const Value& b, std::span<const std::int64_t> lanes);
  Value insert(const Value& vector, const Value& scalar, int lane);
  Value extract(const Value& vector, int lane);
  Value splat(const Value& scalar, int lanes);
  // One of the two results of an intrinsic that reports overflow.
  Value field(const Value& pair, int number, Type type);

  // The address `offset` elements on; a vector of them for a vector of offsets.
  Value advance(const Value& pointer, Type element, const Value& offset);
  Value stack(Type element, int count);
  // For memory that the function does not write before the value's last use.
  Value load(const Value& pointer, Type type);
  Value reload(const Value& pointer, Type type);
  void store(const Value& pointer, const Value& x);

  // Runs `body` at least once, with a counter from `first` and the state that its last run returned.
  Values loop(const Value& first, const Value& end, std::int64_t step, const Values& state,
              const std::function<Values(const Value&, const Values&)>& body);
  Values branch(const Value& condition, const std::function<Values()>& then,
                const std::function<Values()>& otherwise);

 private:
  using Key = std::vector<std::uintptr_t>;
  struct Scope {
    LLVMBasicBlockRef block = nullptr;  // Where it goes on. Open until the scopes inside it have ended.
    bool is_conditional = false;
    std::map<Key, Value> known = {};
  };

  LLVMTypeRef lower(Type type) const;
  LLVMBasicBlockRef new_block();
  LLVMBuilderRef at(LLVMBasicBlockRef block);
  Value here(LLVMValueRef ref, Type type);
  Value pure(LLVMOpcode opcode, std::uintptr_t detail, Type type, const Values& operands,
             const std::function<LLVMValueRef(LLVMBuilderRef)>& emit);

  Isa isa_;
  Owned<LLVMContextRef> context_;
  Owned<LLVMModuleRef> module_;
  Owned<LLVMBuilderRef> builder_;
  LLVMValueRef function_;
  Values parameters_;
  std::vector<Scope> scopes_;
};

// Integers wrap, compare as signed and divide and shift as unsigned. Comparisons with NaN are false.
Value operator+(const Value& a, const Value& b);
Value operator-(const Value& a, const Value& b);
Value operator*(const Value& a, const Value& b);
Value operator/(const Value& a, const Value& b);
Value operator&(const Value& a, const Value& b);
Value operator|(const Value& a, const Value& b);
Value operator<<(const Value& a, const Value& b);
Value operator>>(const Value& a, const Value& b);
Value operator<(const Value& a, const Value& b);
Value operator<=(const Value& a, const Value& b);
Value equal(const Value& a, const Value& b);
Value below(const Value& a, const Value& b);  // As unsigned.
Value shift_signed(const Value& a, const Value& b);
inline Value select(const Value& condition, const Value& a, const Value& b) {
  return condition.builder->select(condition, a, b);
}
inline Value lesser(const Value& a, const Value& b) { return select(b < a, b, a); }
inline Value greater(const Value& a, const Value& b) { return select(a < b, b, a); }
inline Value is_nan(const Value& x) { return x.builder->compare(LLVMIntNE, LLVMRealUNO, x, x); }
inline Value magnitude(const Value& x) { return x.builder->call("llvm.fabs", {x}); }
inline Value to_bits(const Value& x) { return x.builder->cast(LLVMBitCast, x, x.type.integer(x.type.bits)); }
inline Value to_float(const Value& x) { return x.builder->cast(LLVMBitCast, x, x.type.real(x.type.bits)); }
// Truncates or extends an integer.
Value resize(const Value& x, int bits, bool is_signed);

}  // namespace primjit::detail::llvm
