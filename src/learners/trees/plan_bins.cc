#include "learners/trees/plan_bins.h"

#include <algorithm>
#include <cmath>

namespace headrace::trees {
namespace {

constexpr size_t kMaxEdgeRows = 1U << 16;
constexpr size_t kMaxEdgeCells = 1U << 22;

/// Returns a threshold that sends `low` left and `high` right.
float between(float low, float high) {
  const float middle = low / 2 + high / 2;
  return middle > low ? middle : high;
}

/// Returns at most `count` thresholds. Each distinct value gets a bin of its own if there are enough. Otherwise a bin
/// is closed once it has its share of the rows that are left, so a common value takes no bins from the others.
std::vector<float> quantile_thresholds(std::span<const float> sorted, size_t count) {
  std::vector<size_t> starts;  // Where each distinct value starts.
  for (size_t i = 0; i < sorted.size(); ++i) {
    if (i == 0 || sorted[i] != sorted[i - 1]) starts.push_back(i);
  }
  starts.push_back(sorted.size());
  const size_t values = starts.size() - 1;
  const auto is_common = [&](size_t v) { return (starts[v + 1] - starts[v]) * (count + 1) >= sorted.size(); };
  size_t common_left = 0;
  size_t other_rows_left = sorted.size();
  for (size_t v = 0; v < values; ++v) {
    if (!is_common(v)) continue;
    ++common_left;
    other_rows_left -= starts[v + 1] - starts[v];
  }

  std::vector<float> thresholds;
  size_t rows_in_bin = 0;
  for (size_t v = 0; v + 1 < values && thresholds.size() < count; ++v) {
    if (is_common(v)) {
      --common_left;
    } else {
      rows_in_bin += starts[v + 1] - starts[v];
    }
    const size_t bins_left = count + 1 - thresholds.size();
    const size_t other_bins_left = bins_left - std::min(common_left, bins_left - 1);
    const bool is_full = rows_in_bin * other_bins_left >= other_rows_left;
    if (!is_full && !is_common(v) && !is_common(v + 1) && values - v > bins_left) continue;
    thresholds.push_back(between(sorted[starts[v]], sorted[starts[v + 1]]));
    other_rows_left -= std::exchange(rows_in_bin, 0);
  }
  return thresholds;
}

std::vector<BinColumn> number_columns(uint32_t input, std::span<float> values, size_t count, bool has_all_rows) {
  const size_t rows = values.size();
  values = values.first(std::remove(values.begin(), values.end(), kMissing) - values.begin());
  std::ranges::sort(values);
  // Values beyond the sample's get bins of their own, so that a column which is rarely set still counts.
  const bool adds_outer_bins = !has_all_rows && !values.empty() && count > BinEdges::kGroup;
  std::vector<float> thresholds = quantile_thresholds(values, count - (adds_outer_bins ? 2 : 0));
  if (adds_outer_bins) {
    thresholds.insert(thresholds.begin(), values.front());
    thresholds.push_back(std::nextafter(values.back(), INFINITY));
  }
  std::vector<BinColumn> columns;
  const bool varies = !thresholds.empty() || !has_all_rows || (!values.empty() && values.size() < rows);
  if (varies) add_number_columns(input, thresholds, values.empty() ? 0 : values[values.size() / 2], columns);
  return columns;
}

/// Returns thresholds around `centre`. They are evenly spaced within `knee` of it, and then ever further apart, up to
/// `reach`.
std::vector<float> thresholds_around(double centre, double knee, double reach) {
  constexpr int kSteps = 63;
  std::vector<float> thresholds;
  const double step = std::asinh(reach / knee) / kSteps;
  for (int i = -kSteps; i < kSteps; ++i)
    thresholds.push_back(static_cast<float>(centre + knee * std::sinh((i + 0.5) * step)));
  return thresholds;
}

/// Returns two thresholds for each halving of a share, down to that of a single row.
std::vector<float> share_thresholds(uint64_t rows) {
  std::vector<float> thresholds;
  for (int i = 2 * static_cast<int>(std::bit_width(rows)); i > 0; --i)
    thresholds.push_back(std::exp2(static_cast<float>(-i) / 2));
  return thresholds;
}

}  // namespace

std::vector<BinColumn> feature_columns(Context& context, const Problem& problem, const Inputs& inputs,
                                       uint32_t max_bins, const Features& sample) {
  const size_t features = inputs.first_margin();
  const size_t rows = std::min({sample.rows, kMaxEdgeRows, std::max(kMaxEdgeCells / (features + 1), kTileRows)});
  const Reservation memory =
      context.budget().reserve(rows * (features * sizeof(float) + sizeof(size_t)), "choosing bins");
  const Pages<float> cells(rows * features + 1);
  const Outputs values{cells.data(), rows, features};
  inputs.write_features(sample.slice(0, rows), values);

  const std::vector<uint32_t> categories = inputs.categories();
  // The missing values' bin counts as one, where that lets a column fit in a byte.
  const size_t max_thresholds = max_bins - (max_bins < kByteValues ? 1 : 2);
  std::vector<std::vector<BinColumn>> of_input(features);
  const WorkerReservation workers = context.pool().reserve_helpers(features, rows * sizeof(size_t), "choosing bins");
  context.pool().for_each(features, workers.count, [&](size_t index, unsigned) {
    const auto input = static_cast<uint32_t>(index);
    if (categories[input] == 0) {
      of_input[input] = number_columns(input, {values[input], rows}, max_thresholds, rows == problem.rows.training());
    } else if (categories[input] <= kByteValues) {
      of_input[input] = {{input, categories[input]}};
    }
  });
  std::vector<BinColumn> columns;
  for (const std::vector<BinColumn>& some : of_input) columns.insert(columns.end(), some.begin(), some.end());

  return columns;
}

std::vector<BinColumn> with_learned_columns(std::vector<BinColumn> columns, const Problem& problem,
                                            const Inputs& inputs) {
  auto input = static_cast<uint32_t>(inputs.first_margin());
  if (inputs.plan().has_linear_start) {
    for (const float margin : problem.starting_margins())
      add_number_columns(input++, thresholds_around(std::isfinite(margin) ? margin : 0, 1, 16), 0, columns);
  }
  for (size_t s = 0; s < inputs.plan().statistics.size(); ++s) {
    add_number_columns(input++, share_thresholds(problem.rows.training() + problem.earlier_rows), 0, columns);
    for (size_t score = 0; score < inputs.plan().scores.size(); ++score)
      add_number_columns(input++, thresholds_around(0, 0.1, 30), 0, columns);
  }
  for (BinColumn& column : problem.directions.empty() ? std::span<BinColumn>() : columns) {
    if (column.input < inputs.first_table()) column.direction = problem.directions[2 * size_t{column.input}];
    // The linear start moves the right way with each constrained column, so the trees must not move against it.
    if (column.input >= inputs.first_margin() && column.input < inputs.first_of_statistic(0)) column.direction = 1;
  }
  return columns;
}

}  // namespace headrace::trees
