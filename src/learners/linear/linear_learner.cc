#include "learners/linear/linear_learner.h"

#include <cstddef>
#include <memory>

#include "learners/linear/linear_epochs.h"
#include "learners/linear/linear_finish.h"
#include "learners/linear/linear_model.h"

namespace headrace {
namespace {

class LinearLearner final : public Learner {
 public:
  LinearLearner() {
    using enum ParamSpec::Kind;
    model = {.name = "linear", .title = "A linear model", .load = LinearModel::load};
    params = {{"l1", kNumber, 0, 1e6, "", "The strength of the L1 penalty"},
              {"l2", kNumber, 0, 1e6, "", "The strength of the L2 penalty"},
              {"rate", kNumber, 1e-6, 1e3, "1", "A factor on the learning rate"},
              {"bits", kInteger, 8, 30, "22", "Hashed features share 2^bits weights", {}, /*changes_features=*/true}};
    capabilities = {.takes_crosses = true,
                    .takes_any_loss = true,
                    .can_rank = true,
                    .keeps_monotone = true,
                    .can_update = true,
                    .uses_gpu = true,
                    .shares_slots_among_outputs = true};
    gpu_trials = {{.params = {{"l2", "0.3"}}}, {.params = {{"l2", "0.3"}}, .epochs = {}}, {.task = Task::kMulticlass}};
    for (const std::string& loss : regression_loss_names())
      gpu_trials.push_back({.task = Task::kRegression, .loss = loss});
  }

  [[nodiscard]] TrainerMemory memory(const Problem& problem) const override {
    const size_t weights = weight_count(problem);
    TrainerMemory memory{.parameters = weights * (LinearTrainer::kBytesPerWeight - sizeof(float)),
                         .optimiser = weights * sizeof(float),
                         .activations = 4 * kMiB};
    if (finishes_with_lbfgs(problem)) {
      memory.gradients = weights * sizeof(double);
      memory.optimiser += Lbfgs::bytes(weights);
    }
    return memory;
  }

  [[nodiscard]] double usual_passes(const Problem& problem) const override {
    if (!finishes_with_lbfgs(problem)) return Learner::usual_passes(problem);
    return problem.rows.training() >= 1'000'000 ? 30 : 150;
  }

  [[nodiscard]] std::unique_ptr<Trainer> make_trainer(const Workspace& workspace,
                                                      const TrainSpec& spec) const override {
    if (finishes_with_lbfgs(spec.problem)) return std::make_unique<FinishingTrainer>(workspace, spec);
    return std::make_unique<EpochTrainer>(workspace, spec);
  }

 private:
  static size_t weight_count(const Problem& problem) {
    return LinearLayout(problem.shape, problem.target.outputs()).size();
  }

  static bool finishes_with_lbfgs(const Problem& problem) {
    // A ranking has gradients, but no loss that a line search could follow.
    return !problem.epochs && problem.target.task != Task::kRanking &&
           weight_count(problem) <= FinishingTrainer::kMaxWeights;
  }
};

}  // namespace

const Learner& linear_learner() {
  static const LinearLearner kLearner;
  return kLearner;
}

}  // namespace headrace
