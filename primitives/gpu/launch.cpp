// Turns printed kernels into loaded code, and launches it.

#include <primjit/unstable.hpp>

#include <regex>

#include "primitives/choices.hpp"
#include "primitives/compiled_cache.hpp"
#include "primitives/gpu/offers.hpp"
#include "primitives/process_cache.hpp"
#include "runtime/cuda/nvrtc.hpp"
#include "runtime/fail.hpp"

namespace primjit {
namespace detail::gpu {
namespace {

struct Loaded {
  Loaded(const cuda::Device& device, const std::string& image, int shared_bytes)
      : module(device, image, shared_bytes), bytes(image.size()) {}

  cuda::Module module;
  std::size_t bytes;
};

std::shared_ptr<const Loaded> load(const nvptx::Kernel& kernel, const cuda::Device& device) {
  const Key key('g', device.index(), kernel.shared_bytes, kernel.source);
  return cached<Loaded>(CacheLevel::kernels, key.bytes(), [&] {
    const std::string image =
        compile_once([&] { return cuda::compiler_identity(device.architecture()) + '\n' + kernel.source; },
                     [&] { return cuda::compile(kernel.source, device.architecture()).image; });
    return Cache::Built{std::make_shared<const Loaded>(device, image, kernel.shared_bytes), image.size()};
  });
}

class Launcher final : public Driver {
 public:
  Launcher(nvptx::Kernel kernel, const Engine& engine) : kernel_(std::move(kernel)) {
    if (!cuda::is_target_only(engine)) code_ = load(kernel_, cuda::Device::of(engine));
  }

  void run(const Frame& frame) const override {
    std::array<void*, max_slots + 4> parameters;
    std::array<cuda::TensorMap, 2> maps;
    void* scratch = frame.scratch;
    int half = 0;
    std::size_t count = 0;
    for (const int slot : kernel_.slots)
      parameters[count++] = slot == nvptx::View::scratch ? &scratch : &frame.slots[slot];
    for (std::size_t i = 0; i < kernel_.arrays.size(); ++i) {
      maps[i] = kernel_.arrays[i].shape.map(frame.slots[kernel_.arrays[i].slot]);
      parameters[count++] = &maps[i];
    }
    if (!kernel_.numbers.empty()) parameters[count++] = const_cast<int64_t*>(kernel_.numbers.data());
    parameters[count] = &half;
    for (; half < (kernel_.writes_halves ? 2 : 1); ++half)
      code_->module.launch(kernel_.blocks, kernel_.threads, frame.stream, parameters.data());
  }

  std::size_t bytes() const override {
    return sizeof *this + kernel_.source.size() + (code_ ? code_->bytes : 0);
  }
  void list(std::vector<const nvptx::Kernel*>& kernels) const override { kernels.push_back(&kernel_); }

 private:
  nvptx::Kernel kernel_;
  std::shared_ptr<const Loaded> code_;
};

// The number before or after some words of ptxas's; 0 where it leaves them out.
int number_in(const std::string& log, const char* pattern) {
  std::smatch match;
  return std::regex_search(log, match, std::regex(pattern)) ? std::stoi(match[1]) : 0;
}

}  // namespace

Step launching(std::string name, const Cost& cost, std::string tiling, const Target& target,
               std::function<nvptx::Kernel()> print) {
  return {.name = std::move(name),
          .cost = cost,
          .rank = cost.seconds(),
          .build = [print = std::move(print),
                    engine = target.engine] { return std::make_unique<const Launcher>(print(), engine); },
          .threads = 0,
          .tiling = {std::move(tiling)}};
}

}  // namespace detail::gpu

std::vector<unstable::KernelDump> unstable::dump_kernels(const PrimitiveDesc& desc) {
  using namespace detail;
  if (desc.engine().kind() != Engine::Kind::gpu) invalid("the descriptor is the CPU's, expected a GPU's");
  const auto driver = Internals::candidate(desc).step.build();
  std::vector<const nvptx::Kernel*> kernels;
  driver->list(kernels);
  std::vector<KernelDump> dumps;
  for (const nvptx::Kernel* kernel : kernels) {
    const auto [image, ptx, log] = cuda::compile(kernel->source, cuda::architecture_of(desc.engine()));
    dumps.push_back({.source = kernel->source,
                     .ptx = ptx,
                     .log = log,
                     .registers = gpu::number_in(log, R"(Used (\d+) registers)"),
                     .spill_bytes = gpu::number_in(log, R"((\d+) bytes spill stores)"),
                     .stack_bytes = gpu::number_in(log, R"((\d+) bytes stack frame)"),
                     .shared_bytes = gpu::number_in(log, R"((\d+) bytes smem)") + kernel->shared_bytes,
                     .threads = kernel->threads,
                     .blocks = kernel->blocks});
  }
  return dumps;
}

}  // namespace primjit
