#include "loss/regression_losses.h"
#include "base/text.h"
#include "loss/formulas/gpu_kernels.h"
#include "runtime/errors.h"

namespace headrace {
namespace {

/// A loss that applies one formula to each row. Its coding of labels makes a margin of 0 the best constant.
template <class Formula>
class FormulaLoss : public Loss {
 public:
  explicit FormulaLoss(std::string name, Formula formula = {}) : name_(std::move(name)), formula_(formula) {}

  [[nodiscard]] std::string name() const final { return name_; }
  [[nodiscard]] Task task() const final { return Task::kRegression; }
  [[nodiscard]] std::vector<float> starting_margins(const Target& /*target*/) const final { return {0}; }

  double differentiate(const Features& rows, const Outputs& values, const Outputs* hessians) const final {
    double loss = 0;
    for (size_t r = 0; r < rows.rows; ++r) {
      const Derivatives<float> at = formula_.at(values[0][r], rows.labels[r], rows.weights[r]);
      loss += at.loss;
      values[0][r] = at.gradient;
      if (hessians != nullptr) (*hessians)[0][r] = at.hessian;
    }
    return loss;
  }

  [[nodiscard]] Kernel gpu_kernel(const GpuLossArguments& arguments) const final {
    return as_kernel(Differentiate<Formula>{arguments, formula_});
  }

  [[nodiscard]] double row_loss(double margin, double label, size_t /*output*/) const final {
    return formula_.at(margin, label, 1.0).loss;
  }

 private:
  const std::string name_;
  const Formula formula_;
};

class SquaredLoss final : public FormulaLoss<Squared> {
 public:
  SquaredLoss() : FormulaLoss("squared") {}

  void code_labels(const LabelSample& labels, Target& target) const override {
    target.mean = labels.moments.mean;
    target.scale = labels.moments.deviation() > 0 ? labels.moments.deviation() : 1;
  }
  [[nodiscard]] double unit(const Target& target) const override { return 2 * target.scale * target.scale; }
  [[nodiscard]] MetricName metric() const override { return {"rmse", "RMSE"}; }
  [[nodiscard]] double metric_value(double mean_squared_error) const override { return std::sqrt(mean_squared_error); }
};

class HuberLoss final : public FormulaLoss<Huber> {
 public:
  HuberLoss() : FormulaLoss("huber") {}

  void code_labels(const LabelSample& labels, Target& target) const override {
    constexpr int kReweightings = 50;
    target.scale = labels.robust_spread();
    target.mean = labels.quantile(0.5);
    for (int i = 0; i < kReweightings; ++i) {
      double gradient = 0;
      double hessian = 0;
      for (const auto& [label, weight] : labels.sorted) {
        const Derivatives<double> at = Huber::at(0.0, (label - target.mean) / target.scale, weight);
        gradient += at.gradient;
        hessian += at.hessian;
      }
      target.mean -= target.scale * gradient / hessian;
    }
  }
  [[nodiscard]] bool has_surrogate_hessians() const override { return true; }
  [[nodiscard]] double unit(const Target& target) const override {
    return Huber::kThreshold * target.scale * target.scale;
  }
  [[nodiscard]] MetricName metric() const override { return {"huber", "Huber loss"}; }
};

template <class Formula>
class DevianceLoss final : public FormulaLoss<Formula> {
 public:
  DevianceLoss(std::string name, const char* label, double power, Formula formula = {})
      : FormulaLoss<Formula>(std::move(name), formula), label_(label), power_(power) {}

  [[nodiscard]] std::optional<double> variance_power() const override { return power_; }
  [[nodiscard]] Loss::LabelRange label_range() const override { return {.min = 0, .excludes_min = power_ == 2}; }

  // Where most labels are zero, the mean deviance is far below their variance. A count's variance is at least its mean,
  // and a Tweedie distribution's follows from its share of zeros.
  void code_labels(const LabelSample& labels, Target& target) const override {
    target.mean = 0;
    target.scale = labels.moments.mean;
    if (power_ == 1) {
      target.min_dispersion = 1 / (target.scale * labels.mean_exposure);
    } else if (labels.share_of_zeros() > 0) {
      target.min_dispersion = -1 / ((2 - power_) * std::log(labels.share_of_zeros()));
    }
  }

  /// Under a logarithmic link, a Newton step can overshoot without bound.
  [[nodiscard]] double max_step() const override { return 0.7; }
  [[nodiscard]] double unit(const Target& target) const override { return 2 * std::pow(target.scale, 2 - power_); }
  [[nodiscard]] Loss::MetricName metric() const override { return {"deviance", label_}; }

 private:
  const char* const label_;
  const double power_;
};

LossHandle named_tweedie_loss(std::string name, double power) {
  return std::make_shared<DevianceLoss<Tweedie>>(std::move(name), "Tweedie deviance", power, Tweedie{power});
}

}  // namespace

LossHandle squared_loss() { return std::make_shared<SquaredLoss>(); }
LossHandle huber_loss() { return std::make_shared<HuberLoss>(); }
LossHandle poisson_loss() { return std::make_shared<DevianceLoss<Poisson>>("poisson", "Poisson deviance", 1); }
LossHandle gamma_loss() { return std::make_shared<DevianceLoss<Gamma>>("gamma", "gamma deviance", 2); }
LossHandle usual_tweedie_loss() { return named_tweedie_loss("tweedie", Tweedie().power); }

LossHandle tweedie_loss(const std::string& power) {
  // Closer to either end, the terms of the deviance cancel beyond what float32 holds.
  constexpr double kLowest = 1.01;
  constexpr double kHighest = 1.99;
  const double value = parse_as<double>(trim(power)).value_or(NAN);
  if (value >= kLowest && value <= kHighest) return named_tweedie_loss("tweedie:" + format_number(value), value);
  throw bad_option(
      formatted("[--loss]: the Tweedie power {} is not from {} to {}"_msg, quote(power), kLowest, kHighest),
      "Write it as in [--loss tweedie:1.5]. For 1 pass [--loss poisson], and for 2 [--loss gamma]."_msg);
}

}  // namespace headrace
