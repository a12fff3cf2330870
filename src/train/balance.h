#pragma once

#include "train/executor.h"

namespace headrace {

/// Makes each class count for about as much while a model learns, and corrects the model's probabilities back.
class ClassBalance {
 public:
  /// `target` must outlive this.
  ClassBalance(Balance method, const Dataset& dataset, const Target& target);

  /// Adds to `sampling` the share of each class's rows that is to be learned from.
  void add_sampling(Sampling& sampling) const { sampling.class_shares = kept_shares_; }
  /// What each class's rows are to weigh. It is empty unless the method is weights.
  [[nodiscard]] std::vector<float> class_weights() const;
  /// The target with the shares that the classes have while learning.
  [[nodiscard]] Target balanced_target() const;

  /// Moves a model's margins to those of the balanced classes.
  void apply(Model& model) const { shift(model, 1); }
  /// Moves them back to those of the true classes.
  void undo(Model& model) const { shift(model, -1); }

 private:
  void shift(Model& model, double sign) const;

  const Balance method_;
  const Target& target_;
  std::vector<double> factors_;  ///< By how much more each class counts than it does in the data.
  std::map<uint32_t, double> kept_shares_;
};

/// Moves the margins until the validation rows' mean probabilities are the classes' true shares.
void match_class_shares(Executor& executor, Model& model);

}  // namespace headrace
