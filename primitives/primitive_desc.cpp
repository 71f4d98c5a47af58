#include <primjit/primitive_desc.hpp>

#include <fmt/ranges.h>

#include <algorithm>

#include "jit/executable_memory.hpp"
#include "primitives/choices.hpp"
#include "primitives/process_cache.hpp"
#include "runtime/fail.hpp"

namespace primjit {
namespace detail {

void add_to_key(Key& key, const Engine& engine) { key.add(engine.kind(), engine.index()); }

}  // namespace detail

namespace {

const MemoryDesc& absent() {
  static const MemoryDesc desc;
  return desc;
}

}  // namespace

PrimitiveDesc::PrimitiveDesc(const Operation& operation, const Attributes& attributes, const Engine& engine) {
  if (attributes.threads < 0 || attributes.threads > max_threads)
    detail::invalid("the attributes have {} threads, expected 0 to {}", attributes.threads, max_threads);
  const detail::Target target{max_cpu_isa(), attributes.threads > 0 ? attributes.threads : num_threads(),
                              attributes.deterministic};
  const std::shared_ptr<const detail::Tuning> tuning = detail::tuning_in_force();
  const detail::Key key(operation, attributes, engine, target, detail::executable_memory_denied(),
                        tuning ? tuning->serial() : 0);
  choices_ = detail::cached<detail::Choices>(detail::CacheLevel::descriptors, key.bytes(), [&] {
    const auto choices = std::make_shared<const detail::Choices>(key.bytes(), operation, attributes, engine,
                                                                 target, tuning.get());
    return detail::Cache::Built{choices, choices->bytes()};
  });
}

const std::string& PrimitiveDesc::impl_info_str() const {
  return detail::Internals::candidate(*this).step.name;
}

bool PrimitiveDesc::next_impl() {
  if (choices_->candidate(position_ + 1) == nullptr) return false;
  ++position_;
  return true;
}

void PrimitiveDesc::select_impl(std::string_view name) {
  std::vector<std::string_view> names;
  while (const detail::Candidate* next = choices_->candidate(names.size()))
    names.emplace_back(next->step.name);
  const auto starts_so = [&](std::string_view whole) {
    return whole.starts_with(name) && whole.substr(name.size()).starts_with(':');
  };
  auto found = std::ranges::find(names, name);
  if (found == names.end()) found = std::ranges::find_if(names, starts_so);
  if (found == names.end()) {
    std::string reasons;
    for (const Declined& each : declined())
      reasons += fmt::format("; {} declined: {}", each.name, each.reason);
    detail::invalid("no implementation is named '{}'; there are {}{}", name, fmt::join(names, ", "), reasons);
  }
  position_ = static_cast<std::size_t>(found - names.begin());
}

const std::vector<Declined>& PrimitiveDesc::declined() const { return choices_->declined(); }
const Engine& PrimitiveDesc::engine() const { return choices_->engine; }
const Attributes& PrimitiveDesc::attributes() const { return choices_->attributes; }
const Operation& PrimitiveDesc::operation() const { return detail::Internals::definition(*this).operation; }
const std::vector<Arg>& PrimitiveDesc::args() const { return choices_->args; }
int PrimitiveDesc::num_inputs() const { return static_cast<int>(args().size()) - num_outputs(); }
int PrimitiveDesc::num_outputs() const { return choices_->outputs; }
double PrimitiveDesc::time_estimate() const { return detail::Internals::candidate(*this).step.seconds(); }

std::size_t PrimitiveDesc::memory_consumption() const {
  const detail::Candidate& candidate = detail::Internals::candidate(*this);
  return candidate.scratchpad ? candidate.scratchpad.size_bytes() : candidate.step.scratch_bytes;
}

const MemoryDesc& PrimitiveDesc::arg_desc(Arg arg) const {
  if (arg == Arg::scratchpad) return detail::Internals::candidate(*this).scratchpad;
  const std::vector<detail::Tensor>& tensors = detail::Internals::definition(*this).plan.tensors;
  const auto found = std::ranges::find(tensors, arg, &detail::Tensor::arg);
  return found == tensors.end() ? absent() : found->desc;
}

const MemoryDesc& PrimitiveDesc::src_desc(int index) const {
  if (kind() == PrimitiveKind::rnn) return indexed({Arg::src, Arg::src_state, Arg::src_cell}, index);
  if (kind() == PrimitiveKind::attention)
    return indexed({Arg::src, Arg::keys, Arg::values, Arg::mask}, index);
  return index >= 0 && index < max_sources ? arg_desc(src_arg(index)) : absent();
}

const MemoryDesc& PrimitiveDesc::indexed(std::initializer_list<Arg> args, int index) const {
  return index >= 0 && index < std::ssize(args) ? arg_desc(args.begin()[index]) : absent();
}

}  // namespace primjit
