#include "loss/loss.h"

#include <gtest/gtest.h>

#include "base/random.h"
#include "loss/formulas/gpu_kernels.h"

namespace headrace {
namespace {

constexpr float kStep = 0.01F;

/// One row, with as many margins as the loss takes.
class EachLoss : public testing::TestWithParam<std::string> {
 protected:
  static LossHandle loss() { return find_loss(GetParam()); }

  struct Result {
    double loss;
    std::vector<float> gradients;
    std::vector<float> hessians;
  };

  static Result differentiate(std::vector<float> margins, float label, float weight) {
    std::vector<float> hessians(margins.size());
    const Outputs second{hessians.data(), 1, hessians.size()};
    const double value = loss()->differentiate({.rows = 1, .labels = &label, .weights = &weight},
                                               {margins.data(), 1, margins.size()}, &second);
    return {value, margins, hessians};
  }

  void for_each_case(const std::function<void(const std::vector<float>& margins, float label, float weight)>& check) {
    const Task task = loss()->task();
    const size_t outputs = task == Task::kMulticlass ? 3 : std::max<size_t>(loss()->quantiles().size(), 1);
    for (int i = 0; i < 50; ++i) {
      std::vector<float> margins(outputs);
      std::ranges::generate(margins, [&] { return static_cast<float>(3 * random_.unit() - 1.5); });
      const auto step = static_cast<float>(random_.below(task == Task::kBinary ? 2 : 3));
      const float lowest = loss()->label_range().excludes_min ? 0.25F : 0;
      const float label = task == Task::kRegression ? lowest + 1.25F * step : step;
      const auto is_at_kink = [&](float margin) {
        const float distance = std::abs(margin - label);
        return distance < 2 * kStep || std::abs(distance - Huber::kThreshold) < 2 * kStep;
      };
      if (loss()->has_surrogate_hessians() && std::ranges::any_of(margins, is_at_kink)) continue;
      check(margins, label, static_cast<float>(0.5 + random_.unit()));
    }
  }

 private:
  Random random_{0};
};

TEST_P(EachLoss, DerivativesMatchFiniteDifferences) {
  for_each_case([](const std::vector<float>& margins, float label, float weight) {
    const Result at = differentiate(margins, label, weight);
    for (size_t k = 0; k < margins.size(); ++k) {
      const auto moved = [&](float shift) {
        std::vector<float> other = margins;
        other[k] += shift;
        return differentiate(other, label, weight);
      };
      EXPECT_NEAR(at.gradients[k], (moved(kStep).loss - moved(-kStep).loss) / (2 * kStep), 2e-3);
      if (loss()->has_surrogate_hessians()) {
        EXPECT_GT(at.hessians[k], 0);
        continue;
      }
      EXPECT_NEAR(at.hessians[k], (moved(kStep).gradients[k] - moved(-kStep).gradients[k]) / (2 * kStep), 2e-3);
    }
  });
}

TEST_P(EachLoss, TheGpuKernelAgreesWithTheCpu) {
  for_each_case([](const std::vector<float>& margins, float label, float weight) {
    const Result wanted = differentiate(margins, label, weight);
    for (const bool wants_hessians : {false, true}) {
      std::vector<float> found(margins.size());
      float value = 0;
      const GpuLossArguments arguments{{.rows = 1, .labels = &label, .weights = &weight},
                                       Matrix::of(margins.data(), 1, margins.size()),
                                       Matrix::of(found.data(), 1, found.size()),
                                       &value,
                                       wants_hessians};
      loss()->gpu_kernel(arguments)(0);
      EXPECT_NEAR(value, wanted.loss, 1e-4);
      if (wants_hessians && loss()->has_surrogate_hessians()) continue;  // The CPU adapts those to its rows.
      for (size_t k = 0; k < found.size(); ++k)
        EXPECT_NEAR(found[k], (wants_hessians ? wanted.hessians : wanted.gradients)[k], 1e-4);
    }
  });
}

std::vector<std::string> row_losses() {
  std::vector<std::string> names = regression_loss_names();
  names.insert(names.end(), {"tweedie:1.1", "tweedie:1.9", "quantile:0.05", "logistic", "softmax"});
  return names;
}

INSTANTIATE_TEST_SUITE_P(Losses, EachLoss, testing::ValuesIn(row_losses()));

// A pair's weight follows from the ranks, which a small step does not change.
TEST(RankingLoss, DerivativesAreThoseOfPairsWeightedByTheirChangeOfNdcg) {
  const std::vector<double> margins{0.3, -1.2, 2.0, 0.9, -0.4, 1.4};
  const std::vector<size_t> ranks{3, 5, 0, 2, 4, 1};
  std::vector<float> labels{0, 3, 1, 0, 2, 1};
  const auto gain = [&](size_t row) { return std::pow(2.0, labels[row]) - 1; };
  const auto discount = [](size_t rank) { return 1 / std::log2(static_cast<double>(rank + 2)); };
  const double ideal = 7 * discount(0) + 3 * discount(1) + discount(2) + discount(3);
  const auto pair_losses = [&](size_t moved, double shift) {
    std::vector<double> at = margins;
    at[moved] += shift;
    double sum = 0;
    for (size_t i = 0; i < at.size(); ++i) {
      for (size_t j = 0; j < at.size(); ++j) {
        const double change = (gain(i) - gain(j)) * std::abs(discount(ranks[i]) - discount(ranks[j])) / ideal;
        if (labels[i] > labels[j]) sum += change * std::log1p(std::exp(at[j] - at[i]));
      }
    }
    return sum;
  };

  std::vector<float> gradients(margins.begin(), margins.end());
  std::vector<float> hessians(margins.size());
  std::vector<float> weights(margins.size(), 1);
  std::vector<float> starts{1, 0, 0, 0, 0, 0};
  const Outputs second{hessians.data(), hessians.size(), 1};
  const double loss =
      default_loss(Task::kRanking)
          ->differentiate({.rows = 6, .labels = labels.data(), .weights = weights.data(), .list_starts = starts.data()},
                          {gradients.data(), gradients.size(), 1}, &second);
  double reached = 0;
  for (size_t row = 0; row < margins.size(); ++row) {
    reached += gain(row) * discount(ranks[row]);
    const double up = pair_losses(row, kStep);
    const double down = pair_losses(row, -kStep);
    EXPECT_NEAR(gradients[row], (up - down) / (2 * kStep), 1e-4);
    EXPECT_NEAR(hessians[row], (up + down - 2 * pair_losses(row, 0)) / (kStep * kStep), 1e-4);
  }
  EXPECT_NEAR(loss / 6, 1 - reached / ideal, 1e-6);
}

}  // namespace

}  // namespace headrace
