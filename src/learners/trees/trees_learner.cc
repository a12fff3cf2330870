#include "learners/trees/trees_learner.h"
#include "learners/trees/tree_trainer.h"
#include "learners/trees/trees_model.h"
#include "learners/trees/xgboost.h"

namespace headrace {
namespace {

class TreesLearner final : public Learner {
 public:
  TreesLearner() {
    using enum ParamSpec::Kind;
    model = {.name = "trees",
             .title = "Boosted trees",
             .step = "round",
             .features = FeatureStyle::kRaw,
             .load = TreesModel::load};
    params = {{"rounds", kInteger, 1, 100'000, "", "The rounds of boosting"},
              {"depth", kInteger, 1, 20, "6", "The depth of each tree"},
              {"bins", kInteger, 2, 4096, "256", "The bins that each number is cut into"},
              {"rate", kNumber, 1e-4, 1, "", "The learning rate"},
              {"l1", kNumber, 0, 1e9, "0", "The L1 penalty on the leaves"},
              {"l2", kNumber, 0, 1e9, "1", "The L2 penalty on the leaves"},
              {"min_child_weight", kNumber, 0, 1e9, "1", "The least sum of Hessians in a leaf"},
              {"subsample", kNumber, 0.01, 1, "1", "The share of the rows that each round draws"},
              {"colsample", kNumber, 0.01, 1, "1", "The share of the columns that each split draws"},
              {"bits", kInteger, 8, 14, "9", "Hashed features share 2^bits inputs"}};
    capabilities = {.can_update = true,
                    .is_self_driven = true,
                    .sums_over_all_rows = true,
                    .stops_updates_early = true,
                    .needs_recalibration = true};
    costs = {.extra_bytes = 160 * kMiB, .row_bytes = 64};
    libraries = {
        {"XGBoost", [] { return xgboost::version() + (xgboost::has_cuda() ? ", with CUDA" : ", for the CPU"); }}};
  }

  /// It reserves only once it has its own share of the rows.
  [[nodiscard]] TrainerMemory memory(const Problem& /*problem*/) const override { return {}; }

  [[nodiscard]] std::unique_ptr<Trainer> make_trainer(const Workspace& workspace,
                                                      const TrainSpec& spec) const override {
    return make_tree_trainer(workspace, spec);
  }
};

}  // namespace

const Learner& trees_learner() {
  static const TreesLearner kLearner;
  return kLearner;
}

}  // namespace headrace
