#pragma once

#include <fmt/format.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <primjit/primjit.hpp>
#include <typeinfo>

#include "bindings/fields.hpp"
#include "bindings/python/names.hpp"

// Values between C++ and Python. A struct is the dataclass of its name in operations.py or attributes.py, a
// list is a tuple, and an absent tensor or type is None.
namespace primjit::python {

namespace nb = nanobind;

nb::handle dataclass_of(const std::type_info& type);
template <class T> nb::handle dataclass_of() {
  static const nb::handle found = dataclass_of(typeid(T));
  return found;
}

[[noreturn]] void wrong_type(std::string_view name, nb::handle value, std::string_view expected);
// Of a string, a NumPy or PyTorch type, or a PyTorch device.
std::string text_of(nb::handle value);

template <class T, class How> void each_field(T& record, const How& how) {
  static_assert(bindings::lists_fields_of<T>());
#define PRIMJIT_FIELD(name, ...)           \
  if constexpr (requires { record.name; }) \
    how(std::string_view(#name) == "type" ? "dtype" : #name, record.name);
  PRIMJIT_FIELDS(PRIMJIT_FIELD, PRIMJIT_FIELD, PRIMJIT_FIELD)
}

template <class T>
concept Named = std::is_enum_v<T> || std::is_same_v<T, Engine>;
template <class T>
concept List = requires(T list) { list.push_back(*list.begin()); } && !std::is_same_v<T, std::string>;
template <class T>
concept Variant = requires { std::variant_size<T>::value; };

// `name` is for errors.
template <class T> T from_python(nb::handle value, std::string_view name);

template <class V, std::size_t index = 0> V alternative_from(nb::handle value, std::string_view name) {
  if constexpr (index == std::variant_size_v<V>) {
    wrong_type(name, value, std::is_same_v<V, Operation> ? "an operation, such as a Matmul" : "a post-op");
  } else {
    using T = std::variant_alternative_t<index, V>;
    if (value.type().is(dataclass_of<T>())) return from_python<T>(value, name);
    return alternative_from<V, index + 1>(value, name);
  }
}

template <class T> T from_python(nb::handle value, std::string_view name) {
  if constexpr (std::is_same_v<T, MemoryDesc> || std::is_same_v<T, DataType>) {
    if (value.is_none()) return T{};
  }
  if constexpr (Named<T>) {
    try {
      return parse<T>(text_of(value));
    } catch (const Error& error) {
      if (std::is_same_v<T, Engine>) throw;
      throw Error(error.status(), fmt::format("{}: {}", name, error.what()));
    }
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, MemoryDesc>) {
    T result{};
    if (nb::try_cast(value, result)) return result;
    wrong_type(name, value,
               std::is_same_v<T, MemoryDesc> ? "a MemoryDesc"
               : std::is_same_v<T, bool>     ? "True or False"
               : std::is_integral_v<T>       ? "an integer in range"
                                             : "a number");
  } else if constexpr (List<T>) {
    if (PySequence_Check(value.ptr()) == 0) wrong_type(name, value, "a sequence");
    T result;
    for (const nb::handle item : value) result.push_back(from_python<typename T::value_type>(item, name));
    return result;
  } else if constexpr (Variant<T>) {
    return alternative_from<T>(value, name);
  } else {
    if (!value.type().is(dataclass_of<T>()))
      wrong_type(name, value, nb::type_name(dataclass_of<T>()).c_str());
    T result;
    each_field(result, [&]<class Field>(const char* field, Field& to) {
      to = from_python<Field>(value.attr(field), field);
    });
    return result;
  }
}

template <class T> nb::object to_python(const T& value) {
  if constexpr (std::is_same_v<T, MemoryDesc> || std::is_same_v<T, DataType>) {
    if (value == T{}) return nb::none();
  }
  if constexpr (Named<T>) {
    return nb::cast(name_of(value));
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, MemoryDesc>) {
    return nb::cast(value);
  } else if constexpr (List<T>) {
    nb::list items;
    for (const auto& item : value) items.append(to_python(item));
    return nb::tuple(items);
  } else if constexpr (Variant<T>) {
    return std::visit([](const auto& alternative) { return to_python(alternative); }, value);
  } else {
    nb::dict fields;
    each_field(value, [&](const char* field, const auto& from) { fields[field] = to_python(from); });
    return dataclass_of<T>()(**fields);
  }
}

}  // namespace primjit::python
