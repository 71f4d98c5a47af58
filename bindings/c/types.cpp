#include "bindings/c/convert.hpp"

#include <bit>
#include <cmath>

using namespace primjit;
using namespace primjit::c;

primjit_status_t primjit_data_type_get_info(primjit_data_type_t data_type, primjit_data_type_info_t* info) {
  return guarded(__func__, [&] {
    const DataType type = from_c(data_type, "data_type");
    const char* name = to_string(type).data();
    const auto low = static_cast<double>(lowest(type));
    auto high = static_cast<double>(highest(type));
    if (high > highest(type)) high = std::nextafter(high, 0);
    deref(info, "info") = {name, bits_of(type), has_infinity(type), low, high, {}};
  });
}

primjit_status_t primjit_data_type_get_size(primjit_data_type_t data_type, size_t count, size_t* size) {
  return guarded(__func__, [&] { deref(size, "size") = size_of(from_c(data_type, "data_type"), count); });
}

primjit_status_t primjit_data_type_parse(primjit_data_type_t* data_type, const char* name) {
  return guarded(__func__, [&] {
    deref(data_type, "data_type") = static_cast<primjit_data_type_t>(parse_data_type(non_null(name, "name")));
  });
}

uint16_t primjit_f16_from_double(double value) { return half(value).bits; }
float primjit_f16_to_float(uint16_t bits) { return std::bit_cast<half>(bits); }
uint16_t primjit_bf16_from_double(double value) { return bfloat16(value).bits; }
float primjit_bf16_to_float(uint16_t bits) { return std::bit_cast<bfloat16>(bits); }
