#include "primitives/inspect/kernels.hpp"

#include <unistd.h>
#include <xxhash.h>
#include <primjit/unstable.hpp>

#include <algorithm>

#include "jit/llvm/kernel.hpp"
#include "jit/plan_text.hpp"
#include "primitives/choices.hpp"
#include "runtime/fail.hpp"
#include "runtime/float_mode.hpp"
#include "runtime/shared_file.hpp"

namespace primjit {
namespace detail {
namespace {

thread_local std::vector<unstable::CodeDump>* dumps = nullptr;

class Dumping {
 public:
  explicit Dumping(std::vector<unstable::CodeDump>& into) { dumps = &into; }
  ~Dumping() { dumps = nullptr; }
  Dumping(const Dumping&) = delete;
  Dumping& operator=(const Dumping&) = delete;
};

// perf looks for this path and no other. Other compilers in the process add their lines too.
void add_to_perf_map(std::string_view name, std::span<const std::uint8_t> instructions) {
  const std::string path = fmt::format("/tmp/perf-{}.map", getpid());
  const std::string line = fmt::format(
      "{:x} {:x} {}\n", reinterpret_cast<std::uintptr_t>(instructions.data()), instructions.size(), name);
  in_context([&] { append_to_own_file(path, line); }, "PRIMJIT_PERF_MAP: {}", path);
}

}  // namespace

bool is_dumping() { return dumps != nullptr; }

std::string kernel_name(std::string_view generator, int rows, int columns, std::string_view key) {
  return fmt::format("primjit_{}_{}x{}_{:08x}", generator, rows, columns,
                     XXH3_64bits(key.data(), key.size()) >> 32);
}

void announce_kernel(std::string name, const Code& code, std::string llvm_ir) {
  const std::span<const std::uint8_t> bytes = code.instructions();
  if (!is_dumping()) return add_to_perf_map(name, bytes);
  if (std::ranges::count(*dumps, name, &unstable::CodeDump::name) > 0) return;
  dumps->push_back(
      {std::move(name), {bytes.begin(), bytes.end()}, llvm::disassemble(bytes), std::move(llvm_ir)});
}

}  // namespace detail

std::string unstable::dump_plan(const PrimitiveDesc& desc) {
  return detail::plan_text(detail::Internals::choices(desc).definition.plan);
}

std::vector<unstable::CodeDump> unstable::dump_code(const PrimitiveDesc& desc) {
  using namespace detail;
  if (desc.engine().kind() != Engine::Kind::cpu) invalid("the descriptor is a GPU's, expected the CPU's");
  std::vector<CodeDump> result;
  const Dumping dumping(result);
  const DefaultFloatMode mode;
  Internals::candidate(desc).step.build();
  return result;
}

}  // namespace primjit
