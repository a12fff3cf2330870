#include "loss/loss.h"

#include <gtest/gtest.h>

#include "base/random.h"

namespace headrace {
namespace {

/// One row, with as many margins as the loss takes.
class EachLoss : public testing::TestWithParam<const Loss*> {
 protected:
  struct Result {
    double loss;
    std::vector<float> gradients;
    std::vector<float> hessians;
  };

  static Result differentiate(std::vector<float> margins, float label, float weight) {
    std::vector<float> hessians(margins.size());
    const Outputs second{hessians.data(), 1, hessians.size()};
    const double loss = GetParam()->differentiate({.rows = 1, .labels = &label, .weights = &weight},
                                                  {margins.data(), 1, margins.size()}, &second);
    return {loss, margins, hessians};
  }

  void for_each_case(const std::function<void(const std::vector<float>& margins, float label, float weight)>& check) {
    const Task task = GetParam()->task();
    const size_t outputs = task == Task::kMulticlass ? 3 : 1;
    for (int i = 0; i < 50; ++i) {
      std::vector<float> margins(outputs);
      std::ranges::generate(margins, [&] { return static_cast<float>(3 * random_.unit() - 1.5); });
      const auto step = static_cast<float>(random_.below(task == Task::kBinary ? 2 : 3));
      check(margins, task == Task::kRegression ? 1.25F * step : step, static_cast<float>(0.5 + random_.unit()));
    }
  }

 private:
  Random random_{0};
};

TEST_P(EachLoss, DerivativesMatchFiniteDifferences) {
  constexpr float kStep = 0.01F;
  for_each_case([](const std::vector<float>& margins, float label, float weight) {
    const Result at = differentiate(margins, label, weight);
    for (size_t k = 0; k < margins.size(); ++k) {
      const auto moved = [&](float shift) {
        std::vector<float> other = margins;
        other[k] += shift;
        return differentiate(other, label, weight);
      };
      EXPECT_NEAR(at.gradients[k], (moved(kStep).loss - moved(-kStep).loss) / (2 * kStep), 2e-3);
      EXPECT_NEAR(at.hessians[k], (moved(kStep).gradients[k] - moved(-kStep).gradients[k]) / (2 * kStep), 2e-3);
    }
  });
}

TEST_P(EachLoss, TheGpuKernelAgreesWithTheCpu) {
  for_each_case([](const std::vector<float>& margins, float label, float weight) {
    const Result wanted = differentiate(margins, label, weight);
    for (const bool wants_hessians : {false, true}) {
      std::vector<float> found(margins.size());
      float loss = 0;
      const GpuLossArguments arguments{{.rows = 1, .labels = &label, .weights = &weight},
                                       Matrix::of(margins.data(), 1, margins.size()),
                                       Matrix::of(found.data(), 1, found.size()),
                                       &loss,
                                       wants_hessians};
      GetParam()->gpu_kernel(arguments)(0);
      EXPECT_NEAR(loss, wanted.loss, 1e-4);
      for (size_t k = 0; k < found.size(); ++k)
        EXPECT_NEAR(found[k], (wants_hessians ? wanted.hessians : wanted.gradients)[k], 1e-4);
    }
  });
}

INSTANTIATE_TEST_SUITE_P(Losses, EachLoss, testing::ValuesIn(losses()),
                         [](const auto& one) { return std::string(one.param->name()); });

}  // namespace

}  // namespace headrace
