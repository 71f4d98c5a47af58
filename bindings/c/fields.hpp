#pragma once

#include "bindings/c/convert.hpp"
#include "bindings/fields.hpp"

#include <algorithm>
#include <type_traits>
#include <utility>

// Operations and attributes between their C and C++ forms, field by field.
namespace primjit::c {

inline constexpr std::size_t max_quantized = max_sources + 2;  // With the weights and dst.

// Calls `how` with the name and both forms of each field that `cpp` has. One that the list lacks, or that
// `c` lacks, does not compile.
template <class C, class Cpp, class How> void each_field(C& c, Cpp& cpp, const How& how) {
  static_assert(bindings::lists_fields_of<Cpp>());

#define PRIMJIT_OTHER(name, way, in_c) \
  if constexpr (requires { cpp.name; }) how.way(#in_c, c.in_c, cpp.name);
#define PRIMJIT_VALUE(name) PRIMJIT_OTHER(name, value, name)
#define PRIMJIT_ARRAY(name, most) \
  if constexpr (requires { cpp.name; }) how.array(#name, most, c.num_##name, c.name, cpp.name);
  PRIMJIT_FIELDS(PRIMJIT_VALUE, PRIMJIT_ARRAY, PRIMJIT_OTHER)
}

// Copies and validates. An error begins with the path to its field.
struct FromC {
  template <class C, class Cpp> void value(std::string_view name, const C& c, Cpp& cpp) const {
    if constexpr (requires { Twin<C>::last; }) {
      cpp = from_c(c, name);
    } else if constexpr (std::is_scalar_v<C>) {
      cpp = static_cast<Cpp>(c);
    } else {
      within(name, [&] {
        if constexpr (requires { c.reserved; }) require_zeros(c.reserved);
        each_field(c, cpp, *this);
      });
    }
  }
  void value(std::string_view name, const primjit_memory_desc_t& c, MemoryDesc& cpp) const {
    cpp = from_c(&c, name);
  }
  void value(std::string_view name, const primjit_list_t& c, Dims& cpp) const {
    cpp =
        naming(name, [&] { return dims_from_c(c.values, checked_count(c.count, max_rank, "count"), name); });
  }
  void value(std::string_view name, const primjit_post_op_t& c, PostOp& cpp) const;

  template <class C, class Cpp> void defaulted(std::string_view name, const C& c, Cpp& cpp) const {
    if constexpr (std::is_scalar_v<C>) {
      if (c == C{}) return;
    }
    value(name, c, cpp);
  }

  template <class C, class Cpp>
  void array(std::string_view name, std::size_t most, int count, const C* c, std::vector<Cpp>& cpp) const {
    if (count == 0) return;
    cpp.resize(checked_count(count, most, fmt::format("num_{}", name)));
    for (int i = 0; i < count; ++i) value(fmt::format("{}[{}]", name, i), non_null(c, name)[i], cpp[i]);
  }
};

// Fills a C form that starts as zeros.
struct ToC {
  template <class C, class Cpp> void value(std::string_view /*name*/, C& c, const Cpp& cpp) const {
    if constexpr (std::is_scalar_v<C>) {
      c = static_cast<C>(cpp);
    } else {
      each_field(c, cpp, *this);
    }
  }
  void value(std::string_view /*name*/, primjit_memory_desc_t& c, const MemoryDesc& cpp) const {
    c = to_c(cpp);
  }
  void value(std::string_view /*name*/, primjit_list_t& c, const Dims& cpp) const {
    c.count = static_cast<int>(cpp.size());
    std::ranges::copy(cpp, c.values);
  }
  void value(std::string_view name, primjit_post_op_t& c, const PostOp& cpp) const;

  template <class C, class Cpp> void defaulted(std::string_view name, C& c, const Cpp& cpp) const {
    value(name, c, cpp);
  }

  template <class C, class Cpp>
  void array(std::string_view name, std::size_t /*most*/, int& count, const C*& c,
             const std::vector<Cpp>& cpp) const {
    count = static_cast<int>(cpp.size());
    if (count == 0) return;
    C* values = form.add<C>(cpp.size());
    for (int i = 0; i < count; ++i) value(name, values[i], cpp[i]);
    c = values;
  }

  CForm& form;
};

}  // namespace primjit::c
