// The only list of learners.
#include "train/learner.h"

namespace headrace {

/// Names a learner, whose folder defines `const Learner& NAME_learner()`.
#define HEADRACE_LEARNER(name)       \
  [] {                               \
    const Learner& name##_learner(); \
    return &name##_learner();        \
  }()

const std::vector<const Learner*>& learners() {
  // clang-format off
  static const std::vector<const Learner*> kAll{
      HEADRACE_LEARNER(auto),
      HEADRACE_LEARNER(linear),
      HEADRACE_LEARNER(trees),
      HEADRACE_LEARNER(mlp),
      
      HEADRACE_LEARNER(kmeans),
      HEADRACE_LEARNER(pca),
  };
  // clang-format on
  return kAll;
}

}  // namespace headrace
