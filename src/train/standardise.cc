#include "train/standardise.h"

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <vector>

#include "scan/scan.h"

namespace headrace {
namespace {

/// The position of each sum among those that NumberSums keeps for one number.
enum NumberSumIndex : size_t { kPresentWeight, kValueSum, kSquareSum, kSumsPerNumber };

/// Adds one number's values to its sums. `present_weight` returns a row's weight, or 0 if its value is missing.
void add_number_sums(const float* values, const float* weights, auto present_weight, size_t rows, double* sums) {
  constexpr size_t kLanes = 4;
  std::array<std::array<double, kLanes>, kSumsPerNumber> lanes{};
  const auto add_row = [&](size_t r, size_t lane) {
    const double weighted = double{weights[r]} * values[r];
    lanes[kPresentWeight][lane] += present_weight(r);
    lanes[kValueSum][lane] += weighted;
    lanes[kSquareSum][lane] += weighted * values[r];
  };
  size_t r = 0;
  for (; r + kLanes <= rows; r += kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane) add_row(r + lane, lane);
  }
  for (; r < rows; ++r) add_row(r, 0);
  for (size_t i = 0; i < lanes.size(); ++i) sums[i] = std::accumulate(lanes[i].begin(), lanes[i].end(), sums[i]);
}

}  // namespace

Sums NumberSums::run(Context& context, Dataset& dataset) const {
  std::vector<size_t> starts{0};
  for (const NumberFeature& feature : transforms.numbers) starts.push_back(starts.back() + feature.width());
  std::vector<double> sums(kSumsPerNumber * transforms.numbers.size());
  Scan scan(context, dataset, transforms, {nullptr, dataset.rule().weight, weight_unit});
  scan.run({kName, TrainingRows::kAll, std::nullopt}, 0, [&](const Features& rows, uint64_t) {
    context.pool().for_each(transforms.numbers.size(), context.pool().size(), [&](size_t n, unsigned) {
      const float* weights = rows.weights;
      const auto add = [&](auto present_weight) {
        add_number_sums(rows.dense_column(starts[n]), weights, present_weight, rows.rows, &sums[kSumsPerNumber * n]);
      };
      // Two loops without a branch run as vector instructions.
      if (!transforms.numbers[n].flags_missing) return add([=](size_t r) { return weights[r]; });
      add([=, missing = rows.dense_column(starts[n] + 1)](size_t r) { return weights[r] * (1 - missing[r]); });
    });
  });
  return {sums};
}

void standardise_exactly(Executor& executor, Transforms& transforms) {
  const std::vector<double> sums = executor.aggregate(NumberSums{transforms, executor.dataset().weight_unit()}).values;
  for (size_t n = 0; n < transforms.numbers.size(); ++n) {
    NumberFeature& feature = transforms.numbers[n];
    const double* own = &sums[kSumsPerNumber * n];
    const double mean = own[kValueSum] / own[kPresentWeight];
    const double variance = own[kSquareSum] / own[kPresentWeight] - mean * mean;
    feature.flags_missing = false;
    feature.scale.origin += mean / feature.scale.unit;
    if (variance > 0) feature.scale.unit /= std::sqrt(variance);
  }
}

}  // namespace headrace
