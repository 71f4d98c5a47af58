#include "jit/interpreter.hpp"

#include <cstring>

namespace primjit::detail {
namespace {

// One thread's place in a stage.
class Cursor {
 public:
  Cursor(const FlatStage& stage, void* const* buffers, std::byte* work)
      : stage_(stage),
        buffers_(buffers),
        values_(reinterpret_cast<Scalar*>(work)),
        reduced_(values_ + stage.longest_program),
        position_(reinterpret_cast<std::int64_t*>(reduced_ + stage.folds.size())) {}

  void run(std::int64_t row) {
    stage_.seek(row, position_);
    for (std::size_t i = 0; i < stage_.folds.size(); ++i) reduced_[i] = total_of(stage_.folds[i]);
    for (const FlatStage::FlatStore& store : stage_.stores) {
      if (store.elementwise) {
        stage_.for_each_point(position_, [&] { make(store); });
      } else {
        make(store);
      }
    }
  }

 private:
  bool evaluate(const Program& program) {
    return stage_.evaluate(program, position_, reduced_, values_, [this](std::size_t number) {
      const Place& place = stage_.loads[number];
      const std::optional<std::int64_t> offset = place.offset(position_);
      return offset ? std::optional(read_element(buffers_[place.tensor], *offset, place.type)) : std::nullopt;
    });
  }

  Scalar total_of(const FlatStage::FlatFold& fold) {
    const Instruction& last = fold.term.back();
    // As in `combine`, a product is added without being rounded.
    const bool fused = fold.combiner == Combiner::sum && last.op == Op::mul && is_float(last.type);
    Total total(fold.combiner, last.type);
    stage_.for_each_point(position_, [&] {
      if (!evaluate(fold.term)) return;
      total.add(fused ? values_[last.operands[0]] * values_[last.operands[1]]
                      : values_[fold.term.size() - 1]);
    });
    return convert(total.value(), last.type);
  }

  std::byte* address_of(const Place& place) const {
    return static_cast<std::byte*>(buffers_[place.tensor]) + size_of(place.type, *place.offset(position_));
  }

  void make(const FlatStage::FlatStore& store) {
    const Place& to = store.place;
    if (store.copies_bits) {
      const Place& from = stage_.loads[static_cast<std::size_t>(store.value[0].immediate)];
      std::memmove(address_of(to), address_of(from), size_of(to.type));
    } else if (evaluate(store.value)) {
      write_element(buffers_[to.tensor], *to.offset(position_), to.type, values_[store.value.size() - 1]);
    }
  }

  const FlatStage& stage_;
  void* const* buffers_;
  Scalar* values_;
  Scalar* reduced_;
  std::int64_t* position_;
};

}  // namespace

std::size_t Interpreter::work_bytes() const {
  return (stage_.longest_program + stage_.folds.size() + stage_.axes.size()) * sizeof(Scalar);
}

void Interpreter::run(std::int64_t first, std::int64_t end, void* const* buffers, std::byte* work) const {
  const DefaultScalarMode mode;
  Cursor cursor(stage_, buffers, work);
  for (std::int64_t row = first; row < end; ++row) cursor.run(row);
}

}  // namespace primjit::detail
