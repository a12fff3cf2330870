#include "learners/pca/pca_learner.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>

#include "base/text.h"
#include "learners/pca/pca_model.h"
#include "learners/pca/pca_trainer.h"
#include "runtime/errors.h"

namespace headrace {
namespace {

class PcaLearner final : public Learner {
 public:
  PcaLearner() {
    using enum ParamSpec::Kind;
    model = {.name = "pca",
             .title = "Principal components",
             .features = FeatureStyle::kNumbers,
             .unsupervised_task = Task::kProjection,
             .load = PcaModel::load};
    params = {{.name = "method",
               .kind = kChoice,
               .help = "How to find the components",
               .choices = {"exact", "randomised", "randomized"}},
              {"components", kInteger, 1, 32768, "", "The number of components"}};
    capabilities = {.uses_gpu = true};
    gpu_trials = {{.params = {{"components", "1"}}, .epochs = {}}};
  }

  void settle_params(const Transforms& transforms, Problem& problem) const override {
    constexpr size_t kUsualComponents = 10;
    const size_t columns = transforms.numbers.size();
    if (!problem.params.has("components"))
      problem.params.set("components", std::to_string(std::min(kUsualComponents, columns)));
    if (problem.params.integer("components") <= columns) return;
    throw bad_option(formatted("[--param components]: there are only {} of numbers"_msg, plural(columns, "column")),
                     "Ask for no more than that.");
  }

  [[nodiscard]] TrainerMemory memory(const Problem& problem) const override {
    return TrainerMemory::split(pca_trainer_bytes(problem),
                                problem.params.integer("components") * problem.shape.dense * sizeof(float));
  }

  [[nodiscard]] double usual_passes(const Problem& /*problem*/) const override { return 4; }

  [[nodiscard]] std::unique_ptr<Trainer> make_trainer(const Workspace& workspace,
                                                      const TrainSpec& spec) const override {
    return make_pca_trainer(workspace, spec);
  }
};

}  // namespace

const Learner& pca_learner() {
  static const PcaLearner kLearner;
  return kLearner;
}

}  // namespace headrace
