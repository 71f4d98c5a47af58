#pragma once

// What the primjit command and the bindings need beyond the API. It may change in any release.

#include <primjit/primitive.hpp>

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace primjit::unstable {

struct CheckReport {
  std::int64_t compared = 0;
  std::int64_t wrong = 0;
  std::string first_wrong = {};  ///< Its index, value and the range expected.
};

/// Executes the primitive once and compares its outputs with the interpreter's: all of them on a
/// small problem, and on a large one the borders and a seeded sample of the rest.
PRIMJIT_API CheckReport execute_and_check(const Primitive& primitive, const Stream& stream,
                                          std::span<const Argument> args);

/// The request as one problem of `primjit bench`, or the nearest one where that syntax cannot say it all.
PRIMJIT_API std::string problem_text(const PrimitiveDesc& desc);

/// What PrimitiveDesc::explain() says, in parts.
struct Explanation {
  struct Share {
    std::string limit = {};  ///< arithmetic, L2, L3, memory or overhead.
    double seconds = 0;
  };
  struct Impl {
    std::string name = {};
    double estimate = 0;
    std::vector<Share> shares = {};  ///< Of the estimate, the largest first.
    int threads = 0;                 ///< 0 on a GPU.
    std::size_t scratch_bytes = 0;
    std::vector<std::string> layouts = {};  ///< One for each argument.
    std::vector<std::string> tiling = {};   ///< Lines, indented where they belong to the one above.
    std::string place = {};                 ///< Why it stands here, unless by its estimate.
  };

  std::vector<Impl> impls = {};
  std::vector<Declined> declined = {};
  std::vector<std::string> tuning = {};  ///< What became of the tuning file's entries for this problem.
};
PRIMJIT_API Explanation explanation(const PrimitiveDesc& desc);

/// The same bytes as a strided layout, where a packed one is nothing more than that: views and every
/// primitive take the result, and products run as fast on it. Any other descriptor is returned as it is.
PRIMJIT_API MemoryDesc unpacked(const MemoryDesc& desc);

/// Whether the result depends on what dst held before.
PRIMJIT_API bool reads_dst(const Operation& operation, const Attributes& attributes);

/// While one lives, its thread writes no verbose lines.
class PRIMJIT_API Unlogged {
 public:
  Unlogged();
  ~Unlogged();
  Unlogged(const Unlogged&) = delete;
  Unlogged& operator=(const Unlogged&) = delete;
};

/// Creates an empty tuning file if there is none. Throws if `tune` could not merge into it.
PRIMJIT_API void prepare_tuning_file(const std::string& path);

/// The stages that the primitive is defined by, which all implementations share.
PRIMJIT_API std::string dump_plan(const PrimitiveDesc& desc);

struct CodeDump {
  std::string name = {};          ///< As Linux perf shows it.
  std::string instructions = {};  ///< The machine code, without the constants that lie before it.
  std::string assembly = {};      ///< Empty in a build without LLVM.
  std::string llvm_ir = {};       ///< Empty for the other back ends' kernels.
};

/// Generates the kernels of a CPU descriptor's current implementation again, and gives each once.
PRIMJIT_API std::vector<CodeDump> dump_code(const PrimitiveDesc& desc);

/// Why the cache directory is not used; empty if it is, or if there is none. Creates it if it is missing.
PRIMJIT_API std::string cache_directory_obstacle();

/// The seconds between CUDA events before and after what `queue` gives to a GPU's stream. Waits for it.
PRIMJIT_API double time_on_gpu(const Stream& stream, const std::function<void()>& queue);

/// Returns when the work of all the GPU's streams is done.
PRIMJIT_API void wait_for_gpu(const Engine& engine);

/// An engine that stands for a GPU of an architecture, like "sm_90a". It needs no device, and serves only to
/// make descriptors and to dump their kernels.
PRIMJIT_API Engine gpu_target(std::string_view architecture);

struct KernelDump {
  std::string source = {};  ///< CUDA C++ that includes nothing.
  std::string ptx = {};
  std::string log = {};  ///< What NVRTC and ptxas said.
  int registers = 0;
  int spill_bytes = 0;   ///< Stored by each thread.
  int stack_bytes = 0;   ///< Of each thread, spills included.
  int shared_bytes = 0;  ///< Of each block, static and dynamic.
  int threads = 0;       ///< Of each block.
  std::int64_t blocks = 0;
};

/// Compiles the kernels of a GPU descriptor's current implementation to cubins, in the order of their
/// launches, and past every cache.
PRIMJIT_API std::vector<KernelDump> dump_kernels(const PrimitiveDesc& desc);

}  // namespace primjit::unstable
