#include "learn/standardise.h"

#include "exec/scan.h"

namespace headrace {
namespace {

struct Sums {
  double weight = 0;
  double values = 0;
  double squares = 0;
};

/// `missing` may be null.
void add(const float* values, const float* missing, const float* weights, size_t rows, Sums& sums) {
  constexpr size_t kLanes = 4;
  std::array<std::array<double, kLanes>, 3> lanes{};
  const auto add_row = [&](size_t r, size_t lane) {
    const double weighted = double{weights[r]} * values[r];
    lanes[0][lane] += missing != nullptr ? weights[r] * (1 - missing[r]) : weights[r];
    lanes[1][lane] += weighted;
    lanes[2][lane] += weighted * values[r];
  };
  size_t r = 0;
  for (; r + kLanes <= rows; r += kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane) add_row(r + lane, lane);
  }
  for (; r < rows; ++r) add_row(r, 0);
  for (size_t lane = 0; lane < kLanes; ++lane)
    sums = {sums.weight + lanes[0][lane], sums.values + lanes[1][lane], sums.squares + lanes[2][lane]};
}

}  // namespace

void standardise_exactly(Context& context, Dataset& dataset, Transforms& transforms) {
  std::vector<size_t> starts{0};
  for (const NumberFeature& feature : transforms.numbers) starts.push_back(starts.back() + feature.width());
  std::vector<Sums> sums(transforms.numbers.size());
  Scan scan(context, dataset, transforms, {nullptr, dataset.rule().weight, dataset.weight_unit()});
  scan.run({"standardising", TrainingRows::kAll, std::nullopt}, 0, [&](const Features& rows, uint64_t) {
    context.pool().for_each(sums.size(), context.pool().size(), [&](size_t n, unsigned) {
      add(rows.dense_column(starts[n]),
          transforms.numbers[n].flags_missing ? rows.dense_column(starts[n] + 1) : nullptr, rows.weights, rows.rows,
          sums[n]);
    });
  });
  for (size_t n = 0; n < sums.size(); ++n) {
    NumberFeature& feature = transforms.numbers[n];
    const double mean = sums[n].values / sums[n].weight;
    const double variance = sums[n].squares / sums[n].weight - mean * mean;
    feature.flags_missing = false;
    feature.scale.origin += mean / feature.scale.unit;
    if (variance > 0) feature.scale.unit /= std::sqrt(variance);
  }
}

}  // namespace headrace
