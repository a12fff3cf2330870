// Stands in for Highway, so that the check builds on a machine without it.
#include "kernels/kernels.h"
#include "learners/kmeans/kmeans_learner.h"
#include "learners/linear/linear_learner.h"
#include "learners/mlp/mlp_learner.h"
#include "learners/pca/pca_learner.h"

namespace headrace {

const Kernels& vector_kernels() { return reference_kernels(); }

const std::vector<const Learner*>& learners() {
  static const std::vector<const Learner*> kOnGpu{&linear_learner(), &mlp_learner(), &kmeans_learner(), &pca_learner()};
  return kOnGpu;
}

}  // namespace headrace
