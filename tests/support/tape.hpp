#pragma once

#include <deque>
#include <functional>

#include "tests/support/inexact.hpp"

namespace primjit::test {

struct Node {
  Inexact value;
  Total gradient;
};
using Nodes = std::vector<Node*>;
using Products = std::vector<std::pair<Node*, Node*>>;

// Evaluates a formula and, by the chain rule, its gradients, so that nobody derives those by hand.
class Tape {
 public:
  Tape(DataType type, MathMode mode, bool records) : type_(type), mode_(mode), records_(records) {}

  Node* leaf(const Range& value) { return &nodes_.emplace_back(Node{{value, type_}, Total(type_)}); }
  Node* sum(Products products);
  Node* plus(Node* a, Node* b);
  Node* times(Node* a, Node* b);
  Node* one_minus(Node* x);
  Node* activated(const EltwisePostOp& function, Node* x);
  // What x became by a rounding, which the gradient passes unchanged.
  Node* rounded(Node* x, const Range& value);

  // Takes the gradients that the results were given back to the leaves.
  void run_backwards();

 private:
  // Each input comes with the slope of the value along it.
  Node* derived(const Range& value, std::vector<std::pair<Node*, Inexact>> slopes);

  DataType type_;
  MathMode mode_;
  bool records_;
  std::deque<Node> nodes_;
  std::vector<std::function<void()>> steps_;
};

}  // namespace primjit::test
