#include "learners/auto/choose_candidates.h"
#include <algorithm>
#include <array>
#include "learners/auto/auto_model.h"
#include "learners/linear/linear_layout.h"
#include "learners/linear/linear_learner.h"
#include "learners/mlp/mlp_learner.h"
#include "learners/trees/trees_learner.h"

namespace headrace {
namespace {

/// What one level of effort allows.
struct Allowance {
  /// On more rows, the trees' own linear start has nearly all that a linear model would add.
  uint64_t linear_rows;
  /// The network may go through this many rows, over all of its epochs. It gets at least one epoch unless this is 0.
  uint64_t network_rows;
  /// Fits are repeated until they have had this many validation rows, within the two limits that follow.
  uint64_t validation_rows;
  uint32_t max_repeats;
  uint64_t repeated_cells;  ///< The rows times the features times the outputs, over all repeats.
};

constexpr std::array<Allowance, 3> kAllowances{{
    {.linear_rows = 1U << 15, .network_rows = 0, .validation_rows = 0, .max_repeats = 1, .repeated_cells = 0},
    {.linear_rows = 1U << 19,
     .network_rows = 1U << 22,
     .validation_rows = 1200,
     .max_repeats = 4,
     .repeated_cells = 1U << 19},
    {.linear_rows = UINT64_MAX,
     .network_rows = 1U << 25,
     .validation_rows = 100'000,
     .max_repeats = 5,
     .repeated_cells = 1U << 27},
}};

/// Trees grow a tree for each class in each round. With more classes than this, a network does better in far less time.
constexpr size_t kMaxTreeOutputs = 64;
constexpr uint64_t kMaxLinearWeights = 1U << 22;
constexpr uint64_t kMaxNetworkEpochs = 200;
constexpr uint64_t kLeastNetworkRows = 1U << 20;
/// On more rows, two fits hardly differ.
constexpr uint64_t kMaxDoubledRows = 1U << 17;

EnsemblePlan members_of(const AutoModel& model) {
  EnsemblePlan plan;
  for (const AutoModel::Member& member : model.members())
    plan.members.push_back({.learner = find_learner(member.model->type().name), .start = member.model.get()});
  return plan;
}

uint32_t repeats_for(const Allowance& allowance, const Problem& problem, const Transforms& transforms,
                     const SplitRule& rule) {
  // A fit takes as long as this many rows would, however few it has. Words or a list take as long as this many columns.
  constexpr uint64_t kRowsOfAnyFit = 2048;
  constexpr uint64_t kColumnsPerList = 16;
  // The latest rows cannot be rotated. Nor can rows that must stay unseen, to choose a threshold.
  if (std::isfinite(rule.cuts.validation_from) || problem.holds_out_validation) return 1;
  const uint64_t rows = problem.rows.training();
  const auto wanted = static_cast<uint64_t>(
      std::ceil(static_cast<double>(allowance.validation_rows) / (kValidationShare * static_cast<double>(rows))));
  const uint64_t columns = transforms.inputs.size() + kColumnsPerList * transforms.sparse.size();
  const uint64_t affordable =
      allowance.repeated_cells / (std::max(rows, kRowsOfAnyFit) * columns * problem.target.outputs());
  return static_cast<uint32_t>(std::clamp<uint64_t>(std::min(wanted, affordable), 1, allowance.max_repeats));
}

}  // namespace

EnsemblePlan choose_candidates(const TrainSpec& spec, const ModelSpec& model_spec, const SplitRule& rule) {
  if (const auto* start = dynamic_cast<const AutoModel*>(spec.start)) return members_of(*start);
  const Problem& problem = spec.problem;
  const Allowance& allowance = kAllowances.at(static_cast<size_t>(problem.effort));
  const uint64_t rows = problem.rows.training();
  const size_t outputs = problem.target.outputs();
  const bool is_best = problem.effort == Effort::kBest;
  const bool has_many_classes = problem.target.task == Task::kMulticlass && outputs > kMaxTreeOutputs;
  // A blend is chosen by the losses of single rows, which a ranking does not have.
  const bool can_blend = problem.target.task != Task::kRanking;

  EnsemblePlan plan{.repeats = repeats_for(allowance, problem, model_spec.transforms, rule)};
  plan.doubles_sole_model = plan.repeats == 1 && problem.effort != Effort::kQuick && rows <= kMaxDoubledRows;
  const auto add = [&](MemberPlan member) {
    if (model_spec.monotone.empty() || member.learner->capabilities.keeps_monotone)
      plan.members.push_back(std::move(member));
  };
  if (!has_many_classes || is_best) add({.learner = &trees_learner(), .is_averaged = true});
  if (!can_blend) return plan;
  if (!has_many_classes && is_best)
    add({.learner = &trees_learner(), .params = {{"depth", "10"}}, .is_averaged = true});

  const FeatureShape scaled = member_model_spec(model_spec, linear_learner().model.features).transforms.shape();
  if (rows <= allowance.linear_rows && LinearLayout(scaled, outputs).size() <= kMaxLinearWeights)
    add({.learner = &linear_learner()});

  if (allowance.network_rows == 0 && !has_many_classes) return plan;
  const uint64_t network_rows = std::max(allowance.network_rows, kLeastNetworkRows);
  const auto epochs = static_cast<uint32_t>(std::clamp<uint64_t>(network_rows / rows, 1, kMaxNetworkEpochs));
  add({.learner = &mlp_learner(), .max_epochs = epochs, .is_averaged = true});
  if (is_best)
    add({.learner = &mlp_learner(), .params = {{"hidden", "256,256,128"}}, .max_epochs = epochs, .is_averaged = true});
  return plan;
}

}  // namespace headrace
