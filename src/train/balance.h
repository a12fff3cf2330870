#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "train/executor.h"

namespace headrace {

/// Gives each class about the same influence during training, and afterwards corrects the model's probabilities for
/// that.
class ClassBalance {
 public:
  /// `target` must outlive this object.
  ClassBalance(Balance method, const Dataset& dataset, const Target& target);

  /// Adds to `sampling` the share of each class's rows that is to be learned from.
  void add_sampling(Sampling& sampling) const { sampling.class_shares = kept_shares_; }
  /// Returns the weight of each class's rows. The result is empty unless the method is `kWeights`.
  [[nodiscard]] std::vector<float> class_weights() const;
  /// Returns the target with the class shares that hold after balancing.
  [[nodiscard]] Target balanced_target() const;

  /// Moves a model's margins to those of the balanced classes.
  void apply(Model& model) const { shift(model, 1); }
  /// Moves a model's margins back to those of the true class shares.
  void undo(Model& model) const { shift(model, -1); }

 private:
  void shift(Model& model, double sign) const;

  const Balance method_;
  const Target& target_;
  std::vector<double> factors_;  ///< The factor by which balancing multiplies each class's weight.
  std::map<uint32_t, double> kept_shares_;
};

/// Moves the margins until the validation rows' mean probabilities are the classes' true shares.
void match_class_shares(Executor& executor, Model& model);

}  // namespace headrace
