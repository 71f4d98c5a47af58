#pragma once

#include "bindings/c/convert.hpp"

#include <primjit/primitive.hpp>

#include <atomic>
#include <variant>

namespace primjit::c {

// The C forms of what a primitive descriptor has been asked for, each made at the first query. The C++
// objects keep their addresses across next_impl, and so serve as keys. The list only grows, which
// lets threads share it with no lock for a fork to inherit.
class Answers {
 public:
  Answers() = default;
  Answers(const Answers&) = delete;
  Answers& operator=(const Answers&) = delete;
  ~Answers() {
    for (const Node* node = first_; node != nullptr;) delete std::exchange(node, node->next);
  }

  template <class Source> const auto& of(const Source& source) {
    using Answer = decltype(to_c(source));
    for (const Node* node = first_; node != nullptr; node = node->next) {
      const auto* answer = std::get_if<Answer>(&node->answer);
      if (answer != nullptr && node->source == &source) return *answer;
    }
    auto* node = new Node{&source, to_c(source), first_};
    while (!first_.compare_exchange_weak(node->next, node)) {
    }
    return std::as_const(std::get<Answer>(node->answer));
  }

 private:
  struct Node {
    const void* source;
    std::variant<primjit_memory_desc_t, CForm> answer;
    const Node* next;
  };

  std::atomic<const Node*> first_ = nullptr;
};

}  // namespace primjit::c

struct primjit_engine {
  primjit::Engine value;
};

struct primjit_stream {
  primjit::Stream value;
  primjit_engine engine{value.engine()};
};

struct primjit_storage {
  primjit::Storage value;
};

struct primjit_memory {
  primjit::Memory value;
  primjit_engine engine{value.engine()};
  primjit_memory_desc_t desc = primjit::c::to_c(value.desc());
};

struct primjit_primitive_desc {
  primjit::PrimitiveDesc value;
  primjit_engine engine{value.engine()};
  primjit_engine scratchpad_engine{value.scratchpad_engine()};
  mutable primjit::c::Answers answers{};
};

struct primjit_primitive {
  primjit::Primitive value;
  primjit_primitive_desc desc{value.desc()};
};

struct primjit_bound_call {
  primjit::BoundCall value;
};
