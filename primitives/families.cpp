#include "primitives/families.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "jit/x64/kernel.hpp"
#include "primitives/drivers/machine.hpp"
#include "primitives/drivers/turns.hpp"
#include "primitives/stage_offers.hpp"

namespace primjit::detail {
namespace {

Target for_first(Target target) {
  target.wants_all = false;
  return target;
}

struct GpuStageOffers {
  GpuStageOffers(const Plan& plan, const Stage& stage, const gpu::Target& target)
      : offers_(gpu::offers_for(plan, stage, target)), points_(stage.points()) {}
  double points() const { return points_; }
  Offers general() const { return offers_; }

 private:
  Offers offers_;
  double points_;
};

bool stores_anything(const Stage& stage) {
  const auto is_made = [&](const Store& store) {
    return stage.points(true) > 0 || !stage.is_elementwise(store);
  };
  return stage.points(false) > 0 && std::ranges::any_of(stage.stores, is_made);
}

// A family's candidates are those of the heaviest piece, each with the family's best for every other one, or
// the general back end's where it has none.
template <class Piece, class Family, class Join>
Offers combined(const std::vector<Piece>& pieces, const Family& family, const Join& join) {
  const auto heaviest = std::ranges::max_element(pieces, {}, &Piece::points);
  Offers offers = heaviest->offer(family);
  std::vector<Step> steps(pieces.size());
  for (std::size_t i = 0; i < pieces.size() && !offers.steps.empty(); ++i) {
    if (&pieces[i] == &*heaviest) continue;
    Offers own = pieces[i].offer(family);
    if (own.steps.empty())
      own.steps = pieces[i].offer([](const auto& stage) { return stage.general(); }).steps;
    if (own.steps.empty()) {
      offers.declined.push_back({offers.steps[0].name, own.declined[0].reason});
      offers.steps.clear();
      break;
    }
    steps[i] = std::move(own.steps[0]);
  }
  for (Step& choice : offers.steps) {
    std::string name = choice.name;
    steps[heaviest - pieces.begin()] = std::move(choice);
    choice = join(std::move(name), steps);
  }
  return offers;
}

// One stage, or a loop of several.
template <class Offered> class Piece {
 public:
  template <class AnyTarget> static std::vector<Piece> all_of(const Plan& plan, const AnyTarget& target) {
    std::vector<Piece> pieces;
    auto loop = plan.loops.begin();
    for (std::size_t first = 0, end = 0; first < plan.stages.size(); first = end) {
      Piece piece(plan, loop != plan.loops.end() && loop->first == first ? &*loop++ : nullptr);
      end = piece.loop_ != nullptr ? piece.loop_->end : first + 1;
      for (const Stage& stage : std::span(plan.stages).subspan(first, end - first)) {
        if (stores_anything(stage)) piece.stages_.push_back({{plan, stage, target}});
      }
      if (!piece.stages_.empty()) pieces.push_back(std::move(piece));
    }
    return pieces;
  }

  // A loop goes before a stage of the same size, since it has more ways to go wrong.
  double points() const {
    double sum = 0;
    for (const Single& single : stages_) sum += single.points();
    return loop_ != nullptr ? 4 * sum * static_cast<double>(loop_->turns) : sum;
  }

  template <class Family> Offers offer(const Family& family) const {
    if (loop_ == nullptr) return stages_[0].offer(family);
    Offers offers = combined(stages_, family, [&](std::string name, const std::vector<Step>& steps) {
      return in_turns(in_sequence(std::move(name), steps, plan_, plan_.tensors.size()), plan_, *loop_);
    });
    if constexpr (requires { family.isa; }) {
      offers.steps.resize(std::min<std::size_t>(offers.steps.size(), 2));
      // The estimates leave out that a cut loop finds its gates and some weights in the cache.
      for (Step& step : offers.steps) step.rank *= 1.1;
      if (!offers.steps.empty()) offer_cuts(family, offers);
    }
    return offers;
  }

 private:
  struct Single {
    double points() const { return stage.points(); }
    template <class Family> Offers offer(const Family& family) const { return family(stage); }

    Offered stage;
  };

  Piece(const Plan& plan, const Loop* loop) : plan_(plan), loop_(loop) {}

  void offer_cuts(const Target& target, Offers& offers) const {
    for (const CutLoop& cut : CutLoop::of(plan_, *loop_, target)) {
      std::vector<std::vector<Step>> steps;
      for (const Parts& parts : cut.stages()) {
        std::vector<Step>& shapes = steps.emplace_back();
        for (const Plan& shape : parts.shapes()) {
          const StageOffers part(shape, shape.stages[0], for_first(target.alone()));
          Offers own = part.x64(target.isa);
          if (own.steps.empty()) return;
          shapes.push_back(std::move(own.steps[0]));
        }
      }
      const std::string name =
          steps[std::ranges::max_element(stages_, {}, &Single::points) - stages_.begin()][0].name;
      offers.steps.push_back(cut.run(name, std::move(steps)));
    }
    std::ranges::stable_sort(offers.steps, {}, &Step::rank);
  }

  const Plan& plan_;
  const Loop* loop_;
  std::vector<Single> stages_;
};

struct X64Family : Target {
  Offers operator()(const StageOffers& stage) const { return stage.x64(isa); }
};

template <class Offered, class Family>
void add_family(const Plan& plan, const std::vector<Piece<Offered>>& pieces, const Family& family,
                Offers& offers) {
  Offers own = combined(pieces, family, [&](std::string name, const std::vector<Step>& steps) {
    return in_sequence(std::move(name), steps, plan, 0);
  });
  std::ranges::move(own.steps, std::back_inserter(offers.steps));
  std::ranges::move(own.declined, std::back_inserter(offers.declined));
}

// What an instruction set needs for a plan's products of f32 alone, and about what it takes for all of the
// plan if its vectors are full and contiguous.
struct Roofline {
  Roofline(const Plan& plan, Isa isa, const Target& target) {
    double products = 0;
    double rest = 0;
    for (const Stage& stage : plan.stages) {
      const double vectors = stage.points() / x64::lanes_of(isa);
      const auto is_f32 = [&](int which) {
        return plan.tensors[stage.loads[stage.factor(which)].tensor].desc.type() == f32;
      };
      if (!stage.is_contraction()) {
        rest += 3 * vectors * static_cast<double>(stage.folds.size() + stage.stores.size());
      } else {
        (is_f32(0) && is_f32(1) ? products : rest) += vectors / machine::multiply_adds_per_cycle(isa);
      }
    }
    double bytes = 0;
    for (const Tensor& tensor : plan.tensors) bytes += static_cast<double>(tensor.desc.size_bytes());
    const int threads = target.deterministic ? 1 : target.threads;
    least = machine::seconds(products / threads, 1);
    usual = machine::seconds(
        std::max(products + rest, machine::cycles_of(machine::streaming(bytes))) / threads, 1);
  }

  double least;
  double usual;
};

// LLVM takes fifty times as long to make a primitive, so it goes first only for a clear and large gain.
double rank_of_general(double seconds) { return 2 * seconds + 20e-6; }

}  // namespace

Offers offers_for(const Plan& plan, const gpu::Target& target) {
  const auto stages = Piece<GpuStageOffers>::all_of(plan, target);
  if (stages.empty()) return {{in_sequence(target.name("empty"), {}, {}, 0)}, {}};
  Offers offers;
  add_family(plan, stages, [](const GpuStageOffers& stage) { return stage.general(); }, offers);
  return offers;
}

std::optional<Step> certain_first(const Plan& plan, const Target& target) {
  if (!plan.loops.empty()) return {};
  const auto stages = Piece<StageOffers>::all_of(plan, for_first(target));
  Offers offers;
  std::optional<Isa> widest;
  for (const Isa isa : {Isa::avx512, Isa::avx2}) {
    if (stages.empty() || !isa_obstacle(isa, target.isa).empty()) continue;
    if (!offers.steps.empty() && offers.steps[0].rank <= Roofline(plan, isa, target).least) break;
    widest = widest.value_or(isa);
    add_family(plan, stages, X64Family{target.with(isa)}, offers);
    std::ranges::stable_sort(offers.steps, {}, &Step::rank);
  }
  if (!widest || offers.steps.empty() ||
      offers.steps[0].rank > rank_of_general(Roofline(plan, *widest, target).usual))
    return {};
  return std::move(offers.steps[0]);
}

Offers offers_for(const Plan& plan, const Target& target) {
  const auto stages = Piece<StageOffers>::all_of(plan, target);
  Offers offers;
  if (stages.empty()) {
    const bool generates = isa_obstacle(Isa::avx2, target.isa).empty();
    offers.steps.push_back(in_sequence(
        generates ? fmt::format("x64:empty:{}", to_string(target.isa)) : "ref:interpreter", {}, {}, 0));
    return offers;
  }
  for (const Isa isa : {Isa::avx512, Isa::avx2}) {
    if (std::string obstacle = isa_obstacle(isa, target.isa); !obstacle.empty()) {
      offers.declined.push_back({fmt::format("x64:all:{}", to_string(isa)), std::move(obstacle)});
    } else {
      add_family(plan, stages, X64Family{target.with(isa)}, offers);
    }
  }
  const std::size_t tuned = offers.steps.size();
  add_family(plan, stages, [](const StageOffers& stage) { return stage.general(); }, offers);
  for (Step& step : std::span(offers.steps).subspan(tuned)) step.rank = rank_of_general(step.rank);
  std::ranges::stable_sort(offers.steps, {}, &Step::rank);
  add_family(
      plan, stages, [](const StageOffers& stage) { return Offers{{stage.interpreted()}, {}}; }, offers);
  return offers;
}

}  // namespace primjit::detail
