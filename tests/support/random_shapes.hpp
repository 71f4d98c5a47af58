#pragma once

#include "tests/support/draw.hpp"

namespace primjit::test {

// A forward operation on row-major f32 tensors of about so many elements. Contractions size themselves.
Operation random_shape(PrimitiveKind kind, std::int64_t elements, Draw& draw);

}  // namespace primjit::test
