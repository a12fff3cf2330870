#include "learners/trees/trees_learner.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "learners/trees/histograms.h"
#include "learners/trees/monotone.h"
#include "learners/trees/plan_inputs.h"
#include "learners/trees/tree_trainer.h"
#include "learners/trees/trees_model.h"
#include "runtime/errors.h"

namespace headrace {
namespace {

/// The slots that hashed categories and words share, divided by the number of outputs.
constexpr uint64_t kHashedSlots = 1U << 21;

class TreesLearner final : public Learner {
 public:
  TreesLearner() {
    using enum ParamSpec::Kind;
    model = {.name = "trees",
             .title = "Boosted trees",
             .step = "round",
             .features = FeatureStyle::kRaw,
             .load = trees::TreesModel::load};
    params = {{"rounds", kInteger, 1, 100'000, "", "The rounds of boosting"},
              {"depth", kInteger, 1, 20, "6", "The depth of each tree"},
              {"bins", kInteger, 2, 4096, "256", "The bins that each number is cut into"},
              {"rate", kNumber, 1e-4, 1, "", "The learning rate"},
              {"l1", kNumber, 0, 1e9, "0", "The L1 penalty on the leaves"},
              {"l2", kNumber, 0, 1e9, "", "The L2 penalty on the leaves"},
              {"min_child_weight", kNumber, 0, 1e9, "", "The least sum of Hessians in a leaf"},
              {"subsample", kNumber, 0.01, 1, "", "The share of the rows that each round draws"},
              {"colsample", kNumber, 0.01, 1, "", "The share of the columns that each split draws"},
              {"bits", kInteger, 8, 14, "9", "Words and long lists share 2^bits inputs", {}, /*changes_features=*/true},
              {"plain",
               kChoice,
               0,
               0,
               "false",
               "Learn only what XGBoost's format can hold",
               {"false", "true"},
               /*changes_features=*/true}};
    capabilities = {.takes_any_loss = true,
                    .can_rank = true,
                    .keeps_monotone = true,
                    .can_update = true,
                    .keeps_rows = true,
                    .stops_updates_early = true,
                    .needs_recalibration = true,
                    .shares_slots_among_outputs = true};
    costs = {.extra_bytes = 64 * kMiB};
    min_shard_rows = 1U << 22;
  }

  void choose_features(const Params& values, TransformOptions& options) const override {
    options.hashed_slots = kHashedSlots;
    options.slots_per_value = 16;  // A statistic mixes up the values that share a slot.
    options.dense_slots = uint64_t{1} << values.integer("bits");
    options.is_portable = values.text("plain") == "true";
  }

  void settle_params(const Transforms& /*transforms*/, Problem& problem) const override {
    if (problem.directions.empty() || problem.params.integer("depth") <= trees::kMaxMonotoneDepth) return;
    throw bad_option(formatted("[--monotone] takes trees with a depth of at most {}"_msg, trees::kMaxMonotoneDepth),
                     "Pass a smaller [--param depth]."_msg);
  }

  /// The crosses are not known before the rows are, so they are taken to be as large as they may be.
  [[nodiscard]] TrainerMemory memory(const Problem& problem) const override {
    const FeatureShape& shape = problem.shape;
    const trees::TreeOptions options(problem);
    const uint64_t outputs = problem.target.outputs();
    const uint64_t scores = std::min<uint64_t>(outputs, trees::kMaxLabelScores);
    const uint64_t crosses =
        options.is_plain ? 0 : std::min(shape.tables.size() * shape.tables.size() / 2, trees::kMaxCrosses);
    const uint64_t cross_slots = std::min(trees::kMaxCrossSlots / outputs, crosses * problem.rows.training());
    const uint64_t slots = std::accumulate(shape.tables.begin(), shape.tables.end(), cross_slots);
    const uint64_t words = std::accumulate(shape.sparse.begin(), shape.sparse.end(), uint64_t{0});
    const uint64_t weights = (slots + words) * outputs;
    const uint64_t columns = shape.dense / 2 * (options.bins / kByteValues + 1) +
                             (shape.tables.size() + crosses) * (2 + scores) +
                             std::min<uint64_t>(words, shape.sparse.size() * options.sparse_inputs);
    const uint64_t rounds =
        options.rounds.value_or(static_cast<uint32_t>(trees::TreeOptions::kUsualRates / options.rate));
    const uint64_t nodes =
        std::min(rounds * options.round_nodes, options.rounds ? UINT64_MAX : trees::TreeOptions::kMaxSearchedNodes);
    const uint64_t forest_bytes = nodes * sizeof(trees::Node) + kMiB;
    const trees::ChunkLayout chunk(problem.rows.training(), columns, problem.target, true);
    return {.parameters = slots * (2 + scores) * sizeof(float) + weights * (sizeof(float) + 1) + forest_bytes,
            .gradients = trees::Histograms::min_bytes(columns),
            .optimiser = weights * sizeof(Weight) + (trees::kForestCopies - 1) * forest_bytes,
            .activations = 6 * chunk.bytes()};
  }

  [[nodiscard]] std::unique_ptr<Trainer> make_trainer(const Workspace& workspace,
                                                      const TrainSpec& spec) const override {
    return trees::make_trainer(workspace, spec);
  }
};

}  // namespace

const Learner& trees_learner() {
  static const TreesLearner kLearner;
  return kLearner;
}

}  // namespace headrace
