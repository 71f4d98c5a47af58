#include "tests/support/mirror.hpp"

#include "runtime/cuda/device.hpp"

namespace primjit::test {

using namespace detail::cuda;

Mirror::Mirror(const GuardedBuffer& host, const Engine& engine, std::size_t lead)
    : host_(host), engine_(engine), lead_(lead) {
  const Current current(Device::of(engine));
  api().allocate(&allocation_, lead + host.size());
}

Mirror::~Mirror() {
  release_quietly([this] {
    const Current current(Device::of(engine_));
    api().synchronize_context();
    api().free(allocation_);
  });
}

void Mirror::copy(bool to_device) const {
  const Current current(Device::of(engine_));
  api().synchronize_context();
  for (const std::span<std::byte> bytes : host_.open_bytes()) {
    std::byte* twin = data() + (bytes.data() - host_.data());
    api().copy(to_device ? twin : bytes.data(), to_device ? bytes.data() : twin, bytes.size(), nullptr);
  }
  api().synchronize_context();
}

}  // namespace primjit::test
