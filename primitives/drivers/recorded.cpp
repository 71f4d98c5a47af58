#include "primitives/drivers/recorded.hpp"

#include "runtime/float_mode.hpp"

namespace primjit::detail {
namespace {

class RecordedDriver final : public Driver {
 public:
  RecordedDriver(Recording recording, std::unique_ptr<const Driver> loops)
      : recording_(std::move(recording)), loops_(std::move(loops)) {}

  void run(const Frame& frame) const override {
    Addresses bases;
    recording_.find_bases(frame.slots, bases);
    recording_.play(bases);
  }

  DirectCall bind(void* const* slots) const override {
    struct Bound {
      const Recording* recording;
      Addresses bases;
    };
    const auto bound = std::make_shared<Bound>(Bound{&recording_, {}});
    recording_.find_bases(slots, bound->bases);
    return {[](const void* state) {
              const DefaultFloatMode mode;
              static_cast<const Bound*>(state)->recording->play(static_cast<const Bound*>(state)->bases);
            },
            bound};
  }

  std::size_t bytes() const override { return sizeof *this + recording_.bytes() + loops_->bytes(); }

 private:
  Recording recording_;
  std::unique_ptr<const Driver> loops_;
};

}  // namespace

Recording::Recording(const Nest& nest) {
  for (const View& view : nest.views) slots_.push_back(view.slot);
}

void* const* Recording::null_slots() {
  static constexpr std::array<void*, max_slots> slots{};
  return slots.data();
}

void Recording::add(x64::Kernel kernel, const x64::Run& run, const Addresses& bases) {
  Call& call = calls_.emplace_back(Call{kernel, run});
  for (std::size_t v = 0; v < slots_.size(); ++v) call.run.offsets[v] += static_cast<std::int64_t>(bases[v]);
}

std::unique_ptr<const Driver> Recording::driver(std::unique_ptr<const Driver> loops) && {
  return std::make_unique<const RecordedDriver>(std::move(*this), std::move(loops));
}

void Recording::find_bases(void* const* slots, Addresses& bases) const {
  for (std::size_t v = 0; v < slots_.size(); ++v) bases[v] = View::base(slots_[v], slots);
}

void Recording::play(const Addresses& bases) const {
  static constexpr x64::Pass only_pass;
  for (const Call& call : calls_) call.kernel(&call.run, bases.data(), &only_pass);
}

}  // namespace primjit::detail
