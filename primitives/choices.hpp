#pragma once

#include <primjit/primitive_desc.hpp>

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "primitives/definition.hpp"
#include "primitives/drivers/driver.hpp"
#include "primitives/tuning/tuning.hpp"
#include "runtime/fail.hpp"

namespace primjit::detail {

// Runs `act`, whose errors then start with the operation's name.
template <class Act> auto naming(const Operation& operation, const Act& act) {
  return in_context(act, "{}", to_string(static_cast<PrimitiveKind>(operation.index())));
}

struct Candidate {
  Step step;
  MemoryDesc scratchpad;  // Absent unless the caller provides it.
};

// Everything that follows from a request without generating code: the cache's first level.
struct Choices {
  // Checks the request.
  Choices(std::string_view request_key, const Operation& operation, const Attributes& its_attributes,
          const Engine& on, const Target& machine, const Tuning* tuning);

  // Best first; null past the last. Where the first is certain, the others are found when they are asked for.
  const Candidate* candidate(std::size_t position) const {
    return position < first_.candidates.size() ? &first_.candidates[position] : later_candidate(position);
  }
  const std::vector<Declined>& declined() const { return is_complete_ ? first_.declined : later().declined; }
  // The candidates' steps again, in any order, with their tiling in words.
  std::vector<Step> explained() const;
  // A generous estimate of the memory that it holds.
  std::size_t bytes() const;

  std::string key;
  Engine engine;
  Attributes attributes;
  Definition definition;
  bool chooses_weights;  // Those of a convolution are `any`, so a candidate may have its own.
  Target target;
  Verdict tuned;
  std::vector<Arg> args;  // Inputs, then outputs.
  int outputs = 0;

 private:
  struct List {
    std::vector<Candidate> candidates = {};
    std::vector<Declined> declined = {};
  };

  void add(Offers offers, List& list) const;
  void follow_tuning();
  const List& later() const;
  const Candidate* later_candidate(std::size_t position) const;

  List first_;
  bool is_complete_ = true;
  mutable std::mutex finding_later_;
  mutable std::atomic<bool> has_later_ = false;
  mutable List later_;
};

struct Internals {
  static const Choices& choices(const PrimitiveDesc& desc) { return *desc.choices_; }
  static const Candidate& candidate(const PrimitiveDesc& desc) {
    return *desc.choices_->candidate(desc.position_);
  }
  static const Definition& definition(const PrimitiveDesc& desc) {
    const Definition* own = candidate(desc).step.definition.get();
    return own != nullptr ? *own : desc.choices_->definition;
  }
  static PrimitiveDesc first(PrimitiveDesc desc) {
    desc.position_ = 0;
    return desc;
  }
  static std::size_t position(const PrimitiveDesc& desc) { return desc.position_; }
};

}  // namespace primjit::detail
