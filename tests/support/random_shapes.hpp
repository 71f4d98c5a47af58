#pragma once

#include "tests/support/draw.hpp"

namespace primjit::test {

inline constexpr std::int64_t large_elements = 100'000;  // So many are split among threads.

// A forward operation on row-major f32 tensors of about so many elements. Contractions size themselves.
Operation random_shape(PrimitiveKind kind, std::int64_t elements, Draw& draw);
// One that Winograd's candidates take, if its types and layouts allow.
Convolution random_3x3_convolution(Draw& draw);

}  // namespace primjit::test
