#pragma once

#include <string>

#include "primitives/choices.hpp"

namespace primjit::detail {

// A problem of `primjit bench`: words without commas, quotes or anything else that a shell would change. It
// has the resolved layouts, so a request reads the same whether it names them or leaves them to the library.
//
// Tuning files are keyed by this text. A later release that spells a request differently must still find
// them.
std::string problem_text(const Choices& choices);

}  // namespace primjit::detail
