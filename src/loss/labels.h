// Whether the labels of a table suit a loss.
#pragma once

#include "loss/loss.h"

namespace headrace {

/// Throws a data Error if a training or test row has a label that the loss does not take.
void check_label_range(const Loss& loss, const LabelColumn& column);

/// Returns the lowest label of the training rows.
[[nodiscard]] double lowest_training_label(const LabelColumn& column);

/// Sets how a new model's numeric labels are coded. `moments` are those of the training rows under `rule`. Throws a
/// data Error if the loss cannot learn from them.
void fit_label_coding(const Loss& loss, const LabelColumn& column, const SplitRule& rule, const Moments& moments,
                      Target& target);

struct SuitableLoss {
  LossHandle loss;
  std::string reason;  ///< What the labels look like, such as "counts".
};

/// Returns a loss that suits a regression's training labels better than squared error, if there is one. Like squared
/// error, it aims at the mean.
[[nodiscard]] std::optional<SuitableLoss> suitable_loss(const LabelColumn& column, const SplitRule& rule,
                                                        const Moments& moments);

}  // namespace headrace
