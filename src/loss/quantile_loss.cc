#include "loss/quantile_loss.h"
#include <set>
#include "base/text.h"
#include "runtime/errors.h"

namespace headrace {
namespace {

/// Returns the `width` of the Hessians, which is a small share of the rows' mean error.
float width_for(const Features& rows, const float* margins) {
  constexpr float kShare = 0.2F;
  constexpr float kMaxCountedError = 3;
  constexpr float kMinWidth = 1e-6F;
  float sum = 0;
  for (size_t r = 0; r < rows.rows; ++r) sum += std::min(std::abs(margins[r] - rows.labels[r]), kMaxCountedError);
  return kShare * sum / static_cast<float>(rows.rows) + kMinWidth;
}

/// No quantile lies between zero and the smallest positive label.
double nearly_zero(const LabelSample& labels, double spread) {
  constexpr double kOutlyingShare = 0.01;
  constexpr double kMaxShareOfSpread = 0.05;
  const double smallest = labels.quantile(std::lerp(labels.share_of_zeros(), 1, kOutlyingShare));
  return std::clamp(smallest / 2, 0.0, kMaxShareOfSpread * spread);
}

class PinballLoss : public Loss {
 public:
  explicit PinballLoss(std::vector<double> levels) : levels_(std::move(levels)) {}

  [[nodiscard]] Task task() const final { return Task::kRegression; }

  void code_labels(const LabelSample& labels, Target& target) const final {
    target.mean = labels.quantile(0.5);
    target.scale = labels.robust_spread();
    target.quantiles = quantiles();
    if (labels.share_of_zeros() > 0) target.nearly_zero = nearly_zero(labels, target.scale);
    for (const double level : target.quantiles)
      target.constant_margins.push_back(static_cast<float>((labels.quantile(level) - target.mean) / target.scale));
  }

  [[nodiscard]] std::vector<float> starting_margins(const Target& target) const final {
    return target.quantiles.empty() ? std::vector<float>{0} : target.constant_margins;
  }

  double differentiate(const Features& rows, const Outputs& values, const Outputs* hessians) const final {
    double loss = 0;
    for (size_t k = 0; k < values.count; ++k) {
      const auto level = static_cast<float>(levels_[k]);
      const float width = hessians != nullptr ? width_for(rows, values[k]) : Pinball::kUsualWidth;
      for (size_t r = 0; r < rows.rows; ++r) {
        const Derivatives<float> at = Pinball::at(values[k][r], rows.labels[r], rows.weights[r], level, width);
        loss += at.loss;
        values[k][r] = at.gradient;
        if (hessians != nullptr) (*hessians)[k][r] = at.hessian;
      }
    }
    return loss;
  }

  [[nodiscard]] Kernel gpu_kernel(const GpuLossArguments& arguments) const final {
    DifferentiateQuantiles kernel{arguments, {}};
    std::ranges::copy(levels_, kernel.levels.begin());
    return as_kernel(kernel);
  }

  [[nodiscard]] bool has_surrogate_hessians() const final { return true; }

  [[nodiscard]] double row_loss(double margin, double label, size_t output) const final {
    return Pinball::at(margin, label, 1.0, levels_[output], 1.0).loss;
  }

 protected:
  const std::vector<double> levels_;
};

class AbsoluteLoss final : public PinballLoss {
 public:
  AbsoluteLoss() : PinballLoss({0.5}) {}

  [[nodiscard]] std::string name() const override { return "absolute"; }
  [[nodiscard]] double unit(const Target& target) const override { return 2 * target.scale; }
  [[nodiscard]] MetricName metric() const override { return {"mae", "MAE"}; }
};

class QuantileLoss final : public PinballLoss {
 public:
  using PinballLoss::PinballLoss;

  [[nodiscard]] std::string name() const override {
    std::vector<std::string> texts;
    for (const double level : levels_) texts.push_back(format_number(level));
    return "quantile:" + join(texts, ",");
  }
  [[nodiscard]] std::vector<double> quantiles() const override { return levels_; }
  [[nodiscard]] double unit(const Target& target) const override {
    return target.scale / static_cast<double>(levels_.size());
  }
  [[nodiscard]] MetricName metric() const override { return {"pinball", "pinball loss"}; }
};

}  // namespace

LossHandle absolute_loss() { return std::make_shared<AbsoluteLoss>(); }

LossHandle quantile_loss(const std::string& levels) {
  const char* example = "Write them as in [--loss quantile:0.1,0.5,0.9]."_msg;
  std::set<double> values;
  for (const std::string& text : split(levels, ',')) {
    const double level = parse_as<double>(trim(text)).value_or(NAN);
    if (!(level > 0 && level < 1))
      throw bad_option(formatted("[--loss]: the quantile {} is not between 0 and 1"_msg, quote(text)), example);
    values.insert(level);
  }
  if (values.empty() || values.size() > Pinball::kMaxLevels)
    throw bad_option(formatted("[--loss] takes from 1 to {} quantiles"_msg, Pinball::kMaxLevels), example);
  return std::make_shared<QuantileLoss>(std::vector(values.begin(), values.end()));
}

}  // namespace headrace
