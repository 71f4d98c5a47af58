// What the torch.compile back end needs natively. It vouches for every address.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>
#include <xxhash.h>

#include <chrono>
#include <cstdint>
#include <vector>

#include "bindings/python/gil.hpp"
#include "bindings/python/module.hpp"

namespace primjit::python {
namespace {

namespace nb = nanobind;

// CPU primitives that run in order, in one call. Each argument lies at an offset in one of the buffers of a
// call. Buffer 0 is taken from the library's pool for each call, so any threads may run a sequence at once.
class Sequence {
 public:
  using Place = std::pair<std::size_t, std::size_t>;  // A buffer, and bytes into it.
  using Step = std::pair<Primitive, std::vector<Place>>;

  explicit Sequence(std::size_t temporary_bytes) : temporary_bytes_(temporary_bytes) {}

  void add(const Primitive& primitive, std::vector<Place> places) {
    steps_.emplace_back(primitive, std::move(places));
  }

  // Gives each step's seconds if they are asked for.
  std::vector<double> run(std::vector<std::uintptr_t> buffers, bool is_timed) const {
    using Clock = std::chrono::steady_clock;
    const Storage temporaries(temporary_bytes_);
    buffers.insert(buffers.begin(), reinterpret_cast<std::uintptr_t>(temporaries.data()));
    const Stream stream = stream_for(Engine::cpu(), 0, true);
    std::vector<void*> handles;
    std::vector<double> seconds;
    for (const auto& [primitive, places] : steps_) {
      handles.clear();
      for (const auto& [buffer, offset] : places)
        handles.push_back(reinterpret_cast<void*>(buffers.at(buffer) + offset));
      const Clock::time_point start = is_timed ? Clock::now() : Clock::time_point();
      primitive.execute_on_handles(stream, handles);
      if (is_timed) seconds.push_back(std::chrono::duration<double>(Clock::now() - start).count());
    }
    return seconds;
  }

 private:
  std::size_t temporary_bytes_;
  std::vector<Step> steps_;
};

}  // namespace

void bind_sequence(nb::module_& module) {
  using Unlocked = nb::call_guard<WithoutGil>;
  nb::class_<Sequence>(module, "Sequence")
      .def(nb::init<std::size_t>())
      .def("add", &Sequence::add)
      .def("run", &Sequence::run, Unlocked());
  module.def(
      "checksum",
      [](std::uintptr_t address, std::size_t bytes) {
        return XXH3_64bits(reinterpret_cast<const void*>(address), bytes);
      },
      Unlocked());
}

}  // namespace primjit::python
