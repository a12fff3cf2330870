#pragma once

#include <memory>
#include <string>
#include "data/outputs.h"
#include "loss/gpu_kernels.h"
#include "loss/label_sample.h"
#include "prep/target.h"

namespace headrace {

/// The most rows that `Loss::differentiate` takes at once, unless one list of a ranking has more.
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
  /// Any other label is an error.
  struct LabelRange {
    double min = -HUGE_VAL;
    double max = HUGE_VAL;
    bool excludes_min = false;
  };

  virtual ~Loss() = default;

  /// As --loss takes it, with any parameters.
  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual Task task() const = 0;
  /// Whether the two compute the same, even if their names are spelled differently.
  [[nodiscard]] bool is_same_as(const Loss& other) const;

  // Labels.

  [[nodiscard]] virtual LabelRange label_range() const { return {}; }
  /// Sets how numeric labels are coded.
  virtual void code_labels(const LabelSample& /*labels*/, Target& /*target*/) const {}
  /// The margins of the best constant, one for each output.
  [[nodiscard]] virtual std::vector<float> starting_margins(const Target& target) const = 0;
  /// The levels of the quantiles that it predicts, if it was asked for any.
  [[nodiscard]] virtual std::vector<double> quantiles() const { return {}; }
  /// For a deviance, the power of the mean that the variance grows as. The margin is then the logarithm of the coded
  /// prediction, and the target may have an exposure. Under any other loss of a regression, it is the coded prediction.
  [[nodiscard]] virtual std::optional<double> variance_power() const { return std::nullopt; }
  [[nodiscard]] bool has_log_link() const { return variance_power().has_value(); }

  // Derivatives.

  /// Replaces the margins with the gradient of each row's weighted loss, and returns the sum of those losses. If
  /// `hessians` is given, it gets the second derivatives. It may be `values`, if only those are wanted.
  virtual double differentiate(const Features& rows, const Outputs& values, const Outputs* hessians) const = 0;
  /// The same on a GPU, as a kernel to run for each row.
  [[nodiscard]] virtual Kernel gpu_kernel(const GpuLossArguments& arguments) const = 0;
  /// Whether its Hessians only guide the size of a step. Their scale then changes as the fit improves, so a penalty
  /// must be relative to their mean.
  [[nodiscard]] virtual bool has_surrogate_hessians() const { return false; }
  /// The longest Newton step that can be trusted.
  [[nodiscard]] virtual double max_step() const { return HUGE_VAL; }

  // Scores.

  /// The unweighted loss of one output for one row of a regression, given its coded label.
  [[nodiscard]] virtual double row_loss(double /*margin*/, double /*label*/, size_t /*output*/) const { return NAN; }
  /// What turns the sum of a row's losses into the target's own units, as a squared error, a deviance or a log loss.
  [[nodiscard]] virtual double unit(const Target& /*target*/) const { return 1; }
  [[nodiscard]] virtual MetricName metric() const = 0;
  /// The value of that score, given the mean loss in the target's units.
  [[nodiscard]] virtual double metric_value(double mean_loss) const { return mean_loss; }
};

/// A shared loss, or null, that is stored and sent by the loss's name.
class LossHandle {
 public:
  LossHandle() = default;
  template <class Derived>
  LossHandle(std::shared_ptr<Derived> loss) : loss_(std::move(loss)) {}  // NOLINT(google-explicit-constructor)

  explicit operator bool() const { return loss_ != nullptr; }
  const Loss& operator*() const { return *loss_; }
  const Loss* operator->() const { return loss_.get(); }

  void fields(ArchiveWriter& archive) const;
  /// Throws NewerPart for a name that this headrace does not know.
  void fields(ArchiveReader& archive);

 private:
  std::shared_ptr<const Loss> loss_;
};

/// Returns the names that --loss takes, without any parameters.
[[nodiscard]] std::vector<std::string> regression_loss_names();
/// Returns the loss of a name such as "tweedie:1.3", or null if there is none. Throws a usage Error for bad parameters.
[[nodiscard]] LossHandle find_loss(const std::string& name);
/// Null for a task without a target.
[[nodiscard]] LossHandle default_loss(Task task);

}  // namespace headrace
