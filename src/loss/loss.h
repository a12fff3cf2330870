#pragma once

#include <string_view>
#include "data/outputs.h"
#include "loss/gpu_kernels.h"
#include "prep/target.h"

namespace headrace {

/// The most rows that `Loss::differentiate` takes at once.
inline constexpr size_t kLossRows = 512;

/// What a learner minimises. A model gives each row one or more margins, and the loss says how well they fit its label,
/// and what they predict. Learners know no particular loss.
class Loss {
 public:
  /// The score that reports this loss.
  struct MetricName {
    const char* key;    ///< As in the JSON.
    const char* label;  ///< For a plot's axis.
  };

  virtual ~Loss() = default;

  [[nodiscard]] virtual std::string_view name() const = 0;
  [[nodiscard]] virtual Task task() const = 0;

  // Labels.

  /// A lower label is an error.
  [[nodiscard]] virtual double min_label() const { return -std::numeric_limits<double>::infinity(); }
  /// Sets how a regression's labels are coded, given their moments over the training rows.
  virtual void code_labels(const Moments& /*labels*/, Target& /*target*/) const {}
  /// The margins of the best constant, one for each output.
  [[nodiscard]] virtual std::vector<float> starting_margins(const Target& target) const = 0;

  /// The least variance that coded labels have around even a perfect prediction, at the mean label.
  [[nodiscard]] virtual double min_dispersion(const Target& /*target*/) const { return 0; }

  // Derivatives.

  /// Replaces the margins with the gradient of each row's weighted loss, and returns the sum of those losses. If
  /// `hessians` is given, it gets the second derivatives. It may be `values`, if only those are wanted.
  virtual double differentiate(const Features& rows, const Outputs& values, const Outputs* hessians) const = 0;
  /// The same on a GPU, as a kernel to run for each row.
  [[nodiscard]] virtual Kernel gpu_kernel(const GpuLossArguments& arguments) const = 0;

  // The link of a regression. Classes get their probabilities from loss/link.h.

  /// The coded label that a margin predicts.
  [[nodiscard]] virtual double inverse_link(double margin) const { return margin; }
  /// The ONNX operator that does the same.
  [[nodiscard]] virtual std::string_view inverse_link_operator() const { return "Identity"; }
  [[nodiscard]] bool has_identity_link() const { return inverse_link_operator() == "Identity"; }

  // Scores.

  /// The unweighted loss of one row of a regression, given its coded label.
  [[nodiscard]] virtual double row_loss(double /*margin*/, double /*label*/) const { return NAN; }
  /// What turns such a loss into the target's own units, as a squared error, a deviance or a log loss.
  [[nodiscard]] virtual double unit(const Target& /*target*/) const { return 1; }
  [[nodiscard]] virtual MetricName metric() const = 0;
  /// The value of that score, given the mean loss in the target's units.
  [[nodiscard]] virtual double metric_value(double mean_loss) const { return mean_loss; }
};

/// Every loss. The first of each task is that task's default.
[[nodiscard]] const std::vector<const Loss*>& losses();
/// Null if no loss has that name.
[[nodiscard]] const Loss* find_loss(std::string_view name);
/// Null for a task without a target.
[[nodiscard]] const Loss* default_loss(Task task);

/// A pointer to a loss, or null, that is stored and sent by the loss's name.
class LossHandle {
 public:
  LossHandle(const Loss* loss = nullptr) : loss_(loss) {}  // NOLINT(google-explicit-constructor)

  [[nodiscard]] const Loss* get() const { return loss_; }
  const Loss& operator*() const { return *loss_; }
  const Loss* operator->() const { return loss_; }

  void fields(ArchiveWriter& archive) const;
  /// Throws NewerPart for a name that this headrace does not know.
  void fields(ArchiveReader& archive);

 private:
  const Loss* loss_;
};

}  // namespace headrace
