#include "learners/kmeans/kmeans_learner.h"

#include <cstdint>
#include <memory>

#include "base/text.h"
#include "learners/kmeans/kmeans_model.h"
#include "learners/kmeans/kmeans_trainer.h"
#include "runtime/errors.h"

namespace headrace {
namespace {

class KmeansLearner final : public Learner {
 public:
  KmeansLearner() {
    using enum ParamSpec::Kind;
    model = {.name = "kmeans",
             .title = "k-means clusters",
             .features = FeatureStyle::kNumbers,
             .unsupervised_task = Task::kClustering,
             .load = KmeansModel::load};
    params = {{"k", kInteger, 1, KmeansModel::kMaxClusters, "8", "The number of clusters"}};
    capabilities = {.can_update = true, .uses_gpu = true};
    gpu_trials = {{.params = {{"k", "3"}}, .epochs = 2}, {.params = {{"k", "3"}}, .is_update = true}};
  }

  void settle_params(const Transforms& /*transforms*/, Problem& problem) const override {
    const uint32_t clusters = problem.params.integer("k");
    if (problem.is_update || clusters <= problem.rows.training()) return;
    throw bad_option(
        formatted("{} cannot make {}", plural(problem.rows.training(), "training row"), plural(clusters, "cluster")),
        "Pass a smaller [--param k]."_msg);
  }

  [[nodiscard]] TrainerMemory memory(const Problem& problem) const override {
    const uint32_t clusters = problem.params.integer("k");
    return TrainerMemory::split(kmeans_trainer_bytes(problem, clusters),
                                clusters * problem.shape.dense * sizeof(float));
  }

  [[nodiscard]] double usual_passes(const Problem& problem) const override {
    return problem.rows.training() >= 1'000'000 ? 12 : 50;
  }

  [[nodiscard]] std::unique_ptr<Trainer> make_trainer(const Workspace& workspace,
                                                      const TrainSpec& spec) const override {
    return make_kmeans_trainer(workspace, spec);
  }
};

}  // namespace

const Learner& kmeans_learner() {
  static const KmeansLearner kLearner;
  return kLearner;
}

}  // namespace headrace
