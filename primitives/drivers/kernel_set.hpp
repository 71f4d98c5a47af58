#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "jit/x64/kernel.hpp"
#include "primitives/process_cache.hpp"

namespace primjit::detail {

// Gets a driver's kernels through the cache, and keeps them alive.
class KernelSet {
 public:
  // `generate` is that of the specification's own back end, and also gets what is `more`.
  template <class Kernel = x64::Kernel, class Spec, class... More>
  Kernel get(const Spec& spec, const More&... more) {
    const Key key(Spec::generator, spec);
    std::shared_ptr<const Code> code = cached<Code>(CacheLevel::kernels, key.bytes(), [&] {
      std::shared_ptr<const Code> generated = generate(spec, more...);
      if (is_dumping() || perf_map()) announce(spec, key, *generated);
      return Cache::Built{generated, generated->size()};
    });
    const auto kernel = code->entry<Kernel>();
    if (std::ranges::find(codes_, code) == codes_.end()) codes_.push_back(std::move(code));
    return kernel;
  }

  std::size_t bytes() const {
    std::size_t sum = 0;
    for (const auto& code : codes_) sum += code->size();
    return sum;
  }

 private:
  template <class Spec> static void announce(const Spec& spec, const Key& key, const Code& code) {
    if constexpr (requires { source_of(spec); }) {
      announce_kernel(kernel_name(Spec::generator, spec.tile.rows(), spec.tile.row_points(), key.bytes()),
                      code, is_dumping() ? source_of(spec) : "");
    } else {
      announce_kernel(kernel_name(Spec::generator, spec.tile.rows, spec.tile.columns, key.bytes()), code, "");
    }
  }

  std::vector<std::shared_ptr<const Code>> codes_;
};

}  // namespace primjit::detail
