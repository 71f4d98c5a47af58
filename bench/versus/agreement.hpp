#pragma once

#include "bench/versus/contender.hpp"

#include <primjit/primitive_desc.hpp>

namespace primjit::bench {

/// Throws unless the outputs that the two contenders hold now differ by no more than rounding explains.
/// A workspace is each library's own affair.
void require_agreement(const PrimitiveDesc& desc, const Contender& ours, const Contender& peer);

}  // namespace primjit::bench
