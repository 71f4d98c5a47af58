#include "jit/flat_stage.hpp"

#include "runtime/arithmetic.hpp"
#include "runtime/layout.hpp"

namespace primjit::detail {

int64_t value_at(const Index& index, const int64_t* position) {
  int64_t value = index.constant;
  for (const Index::Term& term : index.terms) value += term.coefficient * position[term.axis];
  return index.divisor == 1 ? value : floor_div(value, index.divisor);
}

Place::Place(const Plan& plan, const Stage& stage, const Access& access)
    : tensor(access.tensor),
      type(plan.tensors[tensor].desc.type()),
      layout_(plan.tensors[tensor].desc.layout()),
      linear_(layout_.offset) {
  for (std::size_t dim = 0; dim < access.indices.size(); ++dim) {
    Index index = access.indices[dim];
    // Nothing bounds the coefficient of an axis that stays at 0.
    std::erase_if(index.terms, [&](const Index::Term& term) { return stage.axes[term.axis].extent <= 1; });
    const auto [low, high] = stage.range_of(index);
    const int64_t size = plan.tensors[tensor].desc.dims()[dim];
    if (low >= 0 && high < size && index.divisor == 1 && block_of(layout_, dim) == 1) {
      linear_ = linear_ + index * layout_.strides[dim];
    } else {
      irregular_.push_back({dim, size, std::move(index)});
    }
  }
}

std::optional<int64_t> Place::offset(const int64_t* position) const {
  int64_t sum = 0;
  for (const Dimension& dim : irregular_) {
    const int64_t i = value_at(dim.index, position);
    if (i < 0 || i >= dim.size) return std::nullopt;
    sum += offset_along(layout_, dim.number, i);
  }
  return sum + value_at(linear_, position);
}

FlatStage::FlatStage(const Plan& plan, const Stage& stage)
    : axes(stage.axes), has_points(stage.points(true) > 0), indices(stage.indices) {
  for (int axis = static_cast<int>(axes.size()); axis-- > 0;) {
    if (axes[axis].reduction) {
      reduction_axes.push_back(axis);
    } else {
      rows *= axes[axis].extent;
    }
  }
  const auto program_of = [this](const Expr& expr) {
    Program program = flatten(expr);
    longest_program = std::max(longest_program, program.size());
    return program;
  };
  for (const Access& load : stage.loads) loads.emplace_back(plan, stage, load);
  for (const Fold& fold : stage.folds) folds.push_back({fold.combiner, program_of(fold.term)});
  for (const Store& store : stage.stores) {
    stores.push_back({Place(plan, stage, store.access), program_of(store.value), stage.is_elementwise(store),
                      plan.copies_bits(stage, store)});
  }
}

void FlatStage::seek(int64_t row, int64_t* position) const {
  for (std::size_t axis = axes.size(); axis-- > 0;) {
    const int64_t extent = axes[axis].reduction ? 1 : axes[axis].extent;
    position[axis] = row % extent;
    row /= extent;
  }
}

}  // namespace primjit::detail
