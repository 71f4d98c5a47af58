#pragma once

#include <vector>

#include "jit/forms.hpp"

// Any stage with its layouts applied, and what a GPU's generators ask about its accesses.
namespace primjit::detail::nvptx {

using forms::Affine;
using forms::Form;
using forms::View;

using Axes = std::vector<int>;  // Innermost first.

struct Nest {
  struct Fold {
    Combiner combiner = Combiner::sum;
    Program term = {};
  };
  struct Store {
    View view = {};
    Program value = {};
    bool elementwise = false;
  };

  std::vector<Axis> axes = {};  // None has an extent below 2.
  std::vector<View> loads = {};
  std::vector<Form> indices = {};
  std::vector<Fold> folds = {};
  std::vector<Store> stores = {};
  std::vector<int> unaliased = {};  // The slots that are only read, and that no output may replace.

  forms::Space space();
  int64_t extent(int axis) const { return axis < 0 ? 1 : axes[axis].extent; }
  // A double, as the count may be vast.
  double points(const Axes& some) const;
  // Those of one kind, in the order in which they move the view.
  Axes axes_along(const View& view, bool of_reduction) const;
  // The one that moves the view least; -1 if none does.
  int nearest_axis(const View& view) const;
  // Whether the form walks the axes as it would one axis that counts their points.
  bool walks_as_one(const Affine& affine, const Axes& some) const;
  // How many elements it touches, about.
  double footprint(const View& view) const;
  // Whether 32 bits are too few for its indices.
  bool is_wide() const;
};

// Takes a stage that has rows.
Nest lower(const Plan& plan, const Stage& stage);

// Whether the element, or its existence, changes along the axis.
bool depends_on(const View& view, int axis);

// So many neighbouring positions of an axis, from a multiple of that number on, which one thread takes
// together.
struct Lanes {
  int axis = -1;
  int count = 1;
};

// How many of the lanes' elements one aligned access can move. 0 unless they are neighbours that exist
// together.
int piece_of(const View& view, const Lanes& lanes);

// Whether all of the lanes have the same element.
bool is_shared(const View& view, const Lanes& lanes);

// The most lanes that divide the axis, up to a power of two.
Lanes lanes_along(const Nest& nest, int axis, int most);

// As many of those as one access to the view can move.
Lanes lanes_for(const Nest& nest, const View& view, int axis, int most);

// How many elements fill an access of 16 bytes, up to 16.
int per_access(DataType type);

}  // namespace primjit::detail::nvptx
