#pragma once

#include <oneapi/dnnl/dnnl_types.h>

#include <algorithm>
#include <span>

#include "bindings/dnnl/boundary.hpp"

namespace primjit::dnnl {

template <class Enum> struct Enumerator {
  Enum value;
  const char* name;  // As the header spells it.
};

// All that oneDNN's header has, aliases after what they stand for.
template <class Enum> std::span<const Enumerator<Enum>> enumerators();

template <class Enum> Enum known(Enum value, std::string_view name) {
  if (std::ranges::count(enumerators<Enum>(), value, &Enumerator<Enum>::value) == 0)
    invalid("{} is {}, which is none of oneDNN's values for it", name, static_cast<int>(value));
  return value;
}

}  // namespace primjit::dnnl
