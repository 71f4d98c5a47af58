#pragma once

#include <primjit/primitive_desc.hpp>

#include <string>
#include <vector>

namespace primjit {

struct TuneResult {
  /// What was measured of one implementation.
  struct Timing {
    std::string impl = {};
    double seconds = 0;      ///< For one execution.
    std::string wrong = {};  ///< If its result was checked and wrong, the first output that was.
  };

  PrimitiveDesc winner;
  std::vector<Timing> timings = {};  ///< In the order of next_impl.
};

/// Times a request's implementations on the stream, with random data of its own, and checks the result of the
/// fastest. The interpreter takes part only if it is alone. It takes about half a second, or several calls of
/// each, and logs none of them.
///
/// The winner goes into the tuning file at `path`, which is created with its folder or merged into,
/// atomically and from any number of processes at once. If that is tuning_file(), descriptors made afterwards
/// follow it. With an empty path nothing is stored.
///
/// Throws if the file is damaged, which is then left as it is, if no result is right, and for a request with
/// the deterministic attribute, whose choice may not depend on tuning.
PRIMJIT_API TuneResult tune(const PrimitiveDesc& desc, const Stream& stream, const std::string& path);

}  // namespace primjit
