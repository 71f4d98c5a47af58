#pragma once

#include <string_view>

// The device code that several generators use.
namespace primjit::detail::nvptx {

inline constexpr std::string_view tiles_library =
#include "device/tiles.cuh.inc"
    ;
inline constexpr std::string_view warps_library =
#include "device/warps.cuh.inc"
    ;

}  // namespace primjit::detail::nvptx
