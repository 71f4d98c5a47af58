#pragma once

#include "bench/problem/drivers.hpp"

#include <map>
#include <string>
#include <string_view>

namespace primjit::bench {

using LoggedValues = std::map<std::string, std::string, std::less<>>;

/// The KEY:VALUE words of a log's attributes or auxiliary field. Those of 1.x get their later spelling.
LoggedValues parse_logged_values(std::string_view field);

/// An eltwise function as ALGORITHM:ALPHA:BETA in today's terms, from any version's.
std::string todays_function(std::string_view algorithm, std::string_view alpha, std::string_view beta);

/// The values of a problem's --attr options, by their keys. Throws Error for an attribute that changes the
/// work and that primjit lacks.
LoggedValues attribute_options(const LoggedValues& attributes, const Driver& driver,
                               std::string_view dst_type);

}  // namespace primjit::bench
