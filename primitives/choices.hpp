#pragma once

#include <primjit/primitive_desc.hpp>

#include <memory>
#include <string>
#include <vector>

#include "primitives/definition.hpp"
#include "primitives/drivers/driver.hpp"

namespace primjit::detail {

struct Candidate {
  Step step;
  MemoryDesc scratchpad;  // Absent unless the caller provides it.
};

// Everything that follows from a request without generating code: the cache's first level.
struct Choices {
  std::string key;
  Engine engine;
  Attributes attributes;
  Definition definition;
  std::vector<Arg> args = {};  // Inputs, then outputs.
  int outputs = 0;
  std::vector<Candidate> candidates = {};  // Best first.
  std::vector<Declined> declined = {};

  // A generous estimate of the memory that it holds.
  std::size_t bytes() const;
};

// Checks a request and lists what can run it.
std::shared_ptr<const Choices> choose(std::string_view key, const Operation& operation,
                                      const Attributes& attributes, const Engine& engine,
                                      const Target& target);

struct Internals {
  static const Choices& choices(const PrimitiveDesc& desc) { return *desc.choices_; }
  static std::size_t position(const PrimitiveDesc& desc) { return desc.position_; }
};

}  // namespace primjit::detail
