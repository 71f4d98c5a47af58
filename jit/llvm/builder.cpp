#include "jit/llvm/builder.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace primjit::detail::llvm {
namespace {

Builder& builder_of(const Value& a, const Value& b) {
  return *(a.builder != nullptr ? a.builder : b.builder);
}
Type type_of(const Value& a, const Value& b) { return a.builder != nullptr ? a.type : b.type; }

Value arithmetic(LLVMOpcode of_integers, LLVMOpcode of_floats, const Value& a, const Value& b) {
  return builder_of(a, b).binary(type_of(a, b).is_float ? of_floats : of_integers, a, b);
}

std::vector<LLVMValueRef> refs_of(const Values& values) {
  std::vector<LLVMValueRef> refs;
  for (const Value& value : values) refs.push_back(value.ref);
  return refs;
}

void add_incoming(const Values& phis, const Values& values, LLVMBasicBlockRef from) {
  std::vector<LLVMValueRef> refs = refs_of(values);
  for (std::size_t i = 0; i < phis.size(); ++i) LLVMAddIncoming(phis[i].ref, &refs[i], &from, 1);
}

}  // namespace

Builder::Builder(Isa isa, std::initializer_list<Type> parameters)
    : isa_(isa),
      context_(LLVMContextCreate(), LLVMContextDispose),
      module_(LLVMModuleCreateWithNameInContext("primjit", context_.get()), LLVMDisposeModule),
      builder_(LLVMCreateBuilderInContext(context_.get()), LLVMDisposeBuilder) {
  std::vector<LLVMTypeRef> types;
  for (const Type type : parameters) types.push_back(lower(type));
  function_ = LLVMAddFunction(
      module_.get(), "kernel",
      LLVMFunctionType(LLVMVoidTypeInContext(context_.get()), types.data(), types.size(), /*IsVarArg=*/0));
  scopes_.push_back({new_block()});
  for (const Type type : parameters)
    parameters_.push_back(here(LLVMGetParam(function_, parameters_.size()), type));
}

LLVMModuleRef Builder::finish() {
  LLVMBuildRetVoid(at(scopes_.back().block));
  return module_.get();
}

LLVMTypeRef Builder::lower(Type type) const {
  LLVMContextRef context = context_.get();
  LLVMTypeRef element = type.bits == 0    ? LLVMPointerTypeInContext(context, 0)
                        : !type.is_float  ? LLVMIntTypeInContext(context, type.bits)
                        : type.bits == 16 ? LLVMHalfTypeInContext(context)
                        : type.bits == 32 ? LLVMFloatTypeInContext(context)
                                          : LLVMDoubleTypeInContext(context);
  return type.lanes == 0 ? element : LLVMVectorType(element, type.lanes);
}

LLVMBasicBlockRef Builder::new_block() {
  return LLVMAppendBasicBlockInContext(context_.get(), function_, "");
}

LLVMBuilderRef Builder::at(LLVMBasicBlockRef block) {
  LLVMPositionBuilderAtEnd(builder_.get(), block);
  return builder_.get();
}

Value Builder::here(LLVMValueRef ref, Type type) {
  return {this, ref, type, static_cast<int>(scopes_.size()) - 1};
}

// Only scalar arithmetic leaves a branch: a load might fault outside it, and vectors are worth skipping.
Value Builder::pure(LLVMOpcode opcode, std::uintptr_t detail, Type type, const Values& operands,
                    const std::function<LLVMValueRef(LLVMBuilderRef)>& emit) {
  Key key{opcode, detail, reinterpret_cast<std::uintptr_t>(lower(type))};
  int depth = 0;
  for (const Value& operand : operands) {
    key.push_back(reinterpret_cast<std::uintptr_t>(operand.ref));
    depth = std::max(depth, operand.depth);
  }
  const bool is_confined = type.lanes > 0 || opcode == LLVMLoad;
  for (int scope = depth; scope < std::ssize(scopes_); ++scope) {
    const auto found = scopes_[scope].known.find(key);
    if (found != scopes_[scope].known.end()) return found->second;
    if (is_confined && scopes_[scope].is_conditional) depth = scope;
  }
  LLVMValueRef ref = emit(at(scopes_[depth].block));
  if (LLVMIsConstant(ref) != 0) return {this, ref, type, 0};
  return scopes_[depth].known[std::move(key)] = {this, ref, type, depth};
}

Value Builder::typed(const Value& x, Type type) {
  if (x.builder != nullptr) return x;
  const auto bits = [&] {
    return x.literal < 0 ? static_cast<std::uint64_t>(static_cast<std::int64_t>(x.literal))
                         : static_cast<std::uint64_t>(x.literal);
  };
  LLVMTypeRef element = lower(type.with_lanes(0));
  LLVMValueRef ref = type.is_float ? LLVMConstReal(element, static_cast<double>(x.literal))
                                   : LLVMConstInt(element, bits(), /*SignExtend=*/0);
  if (type.lanes > 0) ref = LLVMConstVector(std::vector(type.lanes, ref).data(), type.lanes);
  return {this, ref, type, 0};
}

Value Builder::constants(Type type, std::span<const std::int64_t> lanes) {
  std::vector<LLVMValueRef> refs;
  for (const std::int64_t lane : lanes) refs.push_back(typed(lane, type.with_lanes(0)).ref);
  return {this, LLVMConstVector(refs.data(), refs.size()), type.with_lanes(static_cast<int>(refs.size())), 0};
}

Value Builder::binary(LLVMOpcode opcode, const Value& a, const Value& b) {
  const Type type = type_of(a, b);
  const Values x{typed(a, type), typed(b, type)};
  LLVMValueRef neutral = typed(opcode == LLVMAdd ? 0 : opcode == LLVMMul ? 1 : -1, type).ref;
  if (opcode == LLVMAdd || opcode == LLVMMul || opcode == LLVMAnd) {
    if (x[0].ref == neutral || x[1].ref == neutral) return x[x[0].ref == neutral ? 1 : 0];
  }
  return pure(opcode, 0, type, x,
              [&](auto to) { return LLVMBuildBinOp(to, opcode, x[0].ref, x[1].ref, ""); });
}

Value Builder::compare(LLVMIntPredicate of_integers, LLVMRealPredicate of_floats, const Value& a,
                       const Value& b) {
  const Type type = type_of(a, b);
  const Values x{typed(a, type), typed(b, type)};
  return pure(LLVMICmp, type.is_float ? +of_floats : +of_integers, type.integer(1), x, [&](auto to) {
    return type.is_float ? LLVMBuildFCmp(to, of_floats, x[0].ref, x[1].ref, "")
                         : LLVMBuildICmp(to, of_integers, x[0].ref, x[1].ref, "");
  });
}

Value Builder::select(const Value& condition, const Value& a, const Value& b) {
  const Type type = type_of(a, b);
  const Values x{condition, typed(a, type), typed(b, type)};
  if (LLVMIsNull(condition.ref) != 0) return x[2];
  if (condition.ref == typed(1, condition.type).ref) return x[1];
  return pure(LLVMSelect, 0, type, x,
              [&](auto to) { return LLVMBuildSelect(to, x[0].ref, x[1].ref, x[2].ref, ""); });
}

Value Builder::cast(LLVMOpcode opcode, const Value& x, Type type) {
  if (x.type == type) return x;
  return pure(opcode, 0, type, {x},
              [&](auto to) { return LLVMBuildCast(to, opcode, x.ref, lower(type), ""); });
}

Value Builder::call(std::string_view name, Values operands) {
  const Type type = operands[0].type;
  for (Value& operand : operands) operand = typed(operand, type);
  return call(name, {type}, type, operands);
}

Value Builder::call(std::string_view name, std::initializer_list<Type> overloads, Type result,
                    const Values& operands) {
  std::vector<LLVMTypeRef> types;
  for (const Type type : overloads) types.push_back(lower(type));
  LLVMValueRef callee = LLVMGetIntrinsicDeclaration(
      module_.get(), LLVMLookupIntrinsicID(name.data(), name.size()), types.data(), types.size());
  return pure(LLVMCall, reinterpret_cast<std::uintptr_t>(callee), result, operands, [&](auto to) {
    return LLVMBuildCall2(to, LLVMGlobalGetValueType(callee), callee, refs_of(operands).data(),
                          operands.size(), "");
  });
}

Value Builder::shuffle(const Value& a, const Value& b, std::span<const std::int64_t> lanes) {
  const Values x{a, typed(b, a.type), constants({32}, lanes)};
  return pure(LLVMShuffleVector, 0, a.type.with_lanes(x[2].type.lanes), x,
              [&](auto to) { return LLVMBuildShuffleVector(to, x[0].ref, x[1].ref, x[2].ref, ""); });
}

Value Builder::insert(const Value& vector, const Value& scalar, int lane) {
  return pure(LLVMInsertElement, lane, vector.type, {vector, scalar}, [&](auto to) {
    return LLVMBuildInsertElement(to, vector.ref, scalar.ref, typed(lane, {}).ref, "");
  });
}

Value Builder::extract(const Value& vector, int lane) {
  return pure(LLVMExtractElement, lane, vector.type.with_lanes(0), {vector},
              [&](auto to) { return LLVMBuildExtractElement(to, vector.ref, typed(lane, {}).ref, ""); });
}

Value Builder::splat(const Value& scalar, int lanes) {
  const Type type = scalar.type.with_lanes(lanes);
  const Value anything{this, LLVMGetPoison(lower(type)), type, 0};
  return shuffle(insert(anything, scalar, 0), anything, std::vector<std::int64_t>(lanes));
}

Value Builder::field(const Value& pair, int number, Type type) {
  return pure(LLVMExtractValue, number, type, {pair},
              [&](auto to) { return LLVMBuildExtractValue(to, pair.ref, number, ""); });
}

Value Builder::advance(const Value& pointer, Type element, const Value& offset) {
  Value count = typed(offset, {});
  if (count.type.lanes == 0 && LLVMIsNull(count.ref) != 0) return pointer;
  return pure(LLVMGetElementPtr, reinterpret_cast<std::uintptr_t>(lower(element)),
              pointer_type.with_lanes(count.type.lanes), {pointer, count},
              [&](auto to) { return LLVMBuildGEP2(to, lower(element), pointer.ref, &count.ref, 1, ""); });
}

Value Builder::stack(Type element, int count) {
  LLVMBuilderRef entry = at(LLVMGetEntryBasicBlock(function_));
  return {this, LLVMBuildAlloca(entry, LLVMArrayType2(lower(element), count), ""), pointer_type, 0};
}

Value Builder::load(const Value& pointer, Type type) {
  return pure(LLVMLoad, 0, type, {pointer}, [&](auto to) {
    LLVMValueRef ref = LLVMBuildLoad2(to, lower(type), pointer.ref, "");
    LLVMSetAlignment(ref, 1);
    return ref;
  });
}

Value Builder::reload(const Value& pointer, Type type) {
  LLVMValueRef ref = LLVMBuildLoad2(at(scopes_.back().block), lower(type), pointer.ref, "");
  LLVMSetAlignment(ref, 1);
  return here(ref, type);
}

void Builder::store(const Value& pointer, const Value& x) {
  LLVMSetAlignment(LLVMBuildStore(at(scopes_.back().block), x.ref, pointer.ref), 1);
}

Values Builder::loop(const Value& first, const Value& end, std::int64_t step, const Values& state,
                     const std::function<Values(const Value&, const Values&)>& body) {
  LLVMBasicBlockRef head = new_block();
  scopes_.push_back({head});
  Values initial = state;
  initial.push_back(typed(first, {}));
  Values phis;
  for (const Value& value : initial)
    phis.push_back(here(LLVMBuildPhi(at(head), lower(value.type), ""), value.type));
  Values next = body(phis.back(), {phis.begin(), phis.end() - 1});
  next.push_back(phis.back() + step);
  const Value again = next.back() < end;
  LLVMBasicBlockRef after = new_block();
  LLVMBuildCondBr(at(scopes_.back().block), again.ref, head, after);
  add_incoming(phis, next, scopes_.back().block);
  scopes_.pop_back();
  LLVMBuildBr(at(scopes_.back().block), head);
  add_incoming(phis, initial, std::exchange(scopes_.back().block, after));
  next.pop_back();
  for (Value& value : next) value = here(value.ref, value.type);
  return next;
}

Values Builder::branch(const Value& condition, const std::function<Values()>& then,
                       const std::function<Values()>& otherwise) {
  if (LLVMIsConstant(condition.ref) != 0) return LLVMIsNull(condition.ref) != 0 ? otherwise() : then();
  LLVMBasicBlockRef after = new_block();
  std::array<LLVMBasicBlockRef, 2> heads{};
  Values phis;
  for (const int side : {0, 1}) {
    heads[side] = new_block();
    scopes_.push_back({heads[side], true});
    const Values values = side == 0 ? then() : otherwise();
    LLVMBasicBlockRef last = scopes_.back().block;
    scopes_.pop_back();
    LLVMBuildBr(at(last), after);
    for (std::size_t i = phis.size(); i < values.size(); ++i)
      phis.push_back(here(LLVMBuildPhi(at(after), lower(values[i].type), ""), values[i].type));
    add_incoming(phis, values, last);
  }
  LLVMBuildCondBr(at(std::exchange(scopes_.back().block, after)), condition.ref, heads[0], heads[1]);
  return phis;
}

Value operator+(const Value& a, const Value& b) { return arithmetic(LLVMAdd, LLVMFAdd, a, b); }
Value operator-(const Value& a, const Value& b) { return arithmetic(LLVMSub, LLVMFSub, a, b); }
Value operator*(const Value& a, const Value& b) { return arithmetic(LLVMMul, LLVMFMul, a, b); }
Value operator/(const Value& a, const Value& b) { return arithmetic(LLVMUDiv, LLVMFDiv, a, b); }
Value operator&(const Value& a, const Value& b) { return builder_of(a, b).binary(LLVMAnd, a, b); }
Value operator|(const Value& a, const Value& b) { return builder_of(a, b).binary(LLVMOr, a, b); }
Value operator<<(const Value& a, const Value& b) { return builder_of(a, b).binary(LLVMShl, a, b); }
Value operator>>(const Value& a, const Value& b) { return builder_of(a, b).binary(LLVMLShr, a, b); }
Value shift_signed(const Value& a, const Value& b) { return builder_of(a, b).binary(LLVMAShr, a, b); }
Value operator<(const Value& a, const Value& b) {
  return builder_of(a, b).compare(LLVMIntSLT, LLVMRealOLT, a, b);
}
Value operator<=(const Value& a, const Value& b) {
  return builder_of(a, b).compare(LLVMIntSLE, LLVMRealOLE, a, b);
}
Value equal(const Value& a, const Value& b) { return builder_of(a, b).compare(LLVMIntEQ, LLVMRealOEQ, a, b); }
Value below(const Value& a, const Value& b) {
  return builder_of(a, b).compare(LLVMIntULT, LLVMRealOLT, a, b);
}

Value resize(const Value& x, int bits, bool is_signed) {
  const LLVMOpcode opcode = bits < x.type.bits ? LLVMTrunc : is_signed ? LLVMSExt : LLVMZExt;
  return x.builder->cast(opcode, x, x.type.integer(bits));
}

}  // namespace primjit::detail::llvm
