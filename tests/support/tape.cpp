#include "tests/support/tape.hpp"

#include <ranges>

#include "tests/support/dot.hpp"

namespace primjit::test {

Node* Tape::derived(const Range& value, std::vector<std::pair<Node*, Inexact>> slopes) {
  Node* result = leaf(value);
  if (!records_) return result;
  steps_.emplace_back([result, slopes = std::move(slopes)] {
    for (const auto& [input, slope] : slopes) input->gradient.add(result->gradient.value() * slope);
  });
  return result;
}

Node* Tape::sum(Products products) {
  Dot dot(type_, mode_);
  for (const auto& [a, b] : products) dot.add(a->value.range, b->value.range);
  Node* result = leaf(dot.value().range);
  if (!records_) return result;
  steps_.emplace_back([this, result, products = std::move(products)] {
    const Range gradient = result->gradient.value().range;
    const auto through = [&](const Node* other) {
      Dot term(type_, mode_);
      term.add(gradient, other->value.range);
      return term.value();
    };
    for (const auto& [a, b] : products) {
      a->gradient.add(through(b));
      b->gradient.add(through(a));
    }
  });
  return result;
}

Node* Tape::plus(Node* a, Node* b) { return derived((a->value + b->value).range, {{a, 1}, {b, 1}}); }

Node* Tape::times(Node* a, Node* b) {
  return derived((a->value * b->value).range, {{a, b->value}, {b, a->value}});
}

Node* Tape::one_minus(Node* x) { return derived((1 - x->value).range, {{x, -1}}); }

Node* Tape::rounded(Node* x, const Range& value) { return derived(value, {{x, 1}}); }

Node* Tape::activated(const EltwisePostOp& function, Node* x) {
  const Range& at = x->value.range;
  const Inexact y(widened(apply(function, at, type_), type_, 1), type_);
  if (!records_) return leaf(y.range);
  Range slope = derivative(function, at, type_);
  if (at.contains(0)) slope.include(derivative(function, Range::of(0), type_));
  // These two may be taken from the result, which leaves an absolute error where they saturate.
  if (function.algorithm == EltwiseAlgorithm::logistic) slope.include((y * (1 - y)).range);
  if (function.algorithm == EltwiseAlgorithm::tanh) slope.include((1 - y * y).range);
  return derived(y.range, {{x, {slope, type_}}});
}

void Tape::run_backwards() {
  for (const auto& step : std::views::reverse(steps_)) step();
}

}  // namespace primjit::test
