#include "metrics/error_bars.h"
#include <algorithm>
#include <array>
#include <cmath>
#include <set>

namespace headrace {
namespace {

const MarginBins kLevelBins(5);

}  // namespace

double error_bar(double standard_error, size_t count) {
  // The 97.5% point of Student's t: from a table for the first degrees of freedom, and then from its expansion.
  constexpr std::array kFirstPoints{12.706, 4.303, 3.182, 2.776};
  const auto freedom = static_cast<double>(count - 1);
  const double point = count - 2 < kFirstPoints.size() ? kFirstPoints.at(count - 2)
                                                       : 1.96 + 2.372 / freedom + 2.823 / (freedom * freedom);
  return point * standard_error;
}

Scores mean_over_folds(std::span<const FoldReport> folds) {
  std::map<std::string, std::vector<double>> values;
  std::map<std::string, double> baselines;
  Scores mean;
  for (const FoldReport& fold : folds) {
    mean.rows += fold.scores.rows;
    for (const auto& [name, value] : fold.scores.metrics) values[name].push_back(value);
    for (const auto& [name, value] : fold.scores.baseline) baselines[name] += value;
  }
  const auto metric_count = [](const FoldReport& fold) { return fold.scores.metrics.size(); };
  for (const auto& [name, one_value] : std::ranges::max_element(folds, {}, metric_count)->scores.metrics) {
    const auto count = static_cast<double>(values[name].size());
    const Moments moments = Moments::of(values[name]);
    mean.add(name, moments.mean, baselines[name] / count);
    if (count > 1)
      mean.error_bars[name] = error_bar(std::sqrt(moments.squares / (count - 1) / count), values[name].size());
  }
  return mean;
}

Jackknife::Jackknife(MetricSpec spec) : spec_(std::move(spec)) {
  spec_.target.labels.clear();
  spec_.with_calibration = true;
  centre_ = spec_.loss->starting_margins(spec_.target)[0];
  for (size_t p = 0; p < kParts; ++p) parts_.push_back(empty_part());
}

Jackknife::Part Jackknife::empty_part() const {
  return {MetricSet(spec_), std::vector<double>(spec_.target.task == Task::kBinary ? 2 * kLevelBins.size() : 0)};
}

void Jackknife::Part::merge(const Part& other) {
  metrics.merge(other.metrics);
  std::ranges::transform(levels, other.levels, levels.begin(), std::plus());
}

void Jackknife::add(const ScoredBatch& batch, const uint8_t* row_parts, size_t part) {
  const Features& rows = batch.rows;
  const std::string_view numbers(reinterpret_cast<const char*>(row_parts), rows.rows);
  const auto number = static_cast<char>(part);
  std::vector<uint32_t> own_rows;
  for (size_t r = numbers.find(number); r != std::string_view::npos; r = numbers.find(number, r + 1))
    own_rows.push_back(static_cast<uint32_t>(r));
  std::erase_if(own_rows, [&](uint32_t r) { return std::isnan(rows.labels[r]); });
  const auto taken = [&]<class Cell>(const Cell* cells) {
    std::vector<Cell> own(cells != nullptr ? own_rows.size() : 0);
    for (size_t i = 0; i < own.size(); ++i) own[i] = cells[own_rows[i]];
    return own;
  };
  std::vector<float> labels = taken(rows.labels);
  std::vector<float> weights = taken(rows.weights);
  std::vector<float> exposures = taken(rows.exposures);
  const std::vector<RowScore> scores = taken(batch.scores);
  auto& [metrics, levels] = parts_[part];
  metrics.add({{.rows = labels.size(),
                .labels = labels.data(),
                .weights = weights.data(),
                .exposures = exposures.empty() ? nullptr : exposures.data()},
               scores.data()});
  for (size_t i = 0; i < labels.size() && !levels.empty(); ++i)
    levels[2 * kLevelBins.bin_of(scores[i].margin - centre_) + (labels[i] == 1 ? 1 : 0)] += weights[i];
}

size_t Jackknife::parts_with_rows() const {
  return std::ranges::count_if(parts_, [](const Part& part) { return part.metrics.loss().rows() > 0; });
}

void Jackknife::merge(const Jackknife& other) {
  for (size_t p = 0; p < parts_.size(); ++p) parts_[p].merge(other.parts_[p]);
}

Metrics Jackknife::metrics_without(size_t left_out) const {
  Part rest = empty_part();
  for (size_t p = 0; p < kParts; ++p) {
    if (p != left_out) rest.merge(parts_[p]);
  }
  const ScoreWalk walk = [&](const std::function<void(const ScoreLevel&)>& visit) {
    for (size_t bin = kLevelBins.size(); bin-- > 0;)
      visit({.positive = rest.levels[2 * bin + 1], .negative = rest.levels[2 * bin]});
  };
  return rest.metrics.finish(rest.levels.empty() ? std::nullopt : std::optional(areas_of(walk)[0])).metrics;
}

void Jackknife::finish(Scores& scores) const {
  std::map<std::string, std::vector<double>> values;
  for (size_t p = 0; p < parts_.size(); ++p) {
    if (parts_[p].metrics.loss().rows() == 0) continue;
    for (const auto& [name, value] : metrics_without(p)) values[name].push_back(value);
  }
  static const std::set<std::string> kShares{"accuracy", "auc", "pr_auc", "coverage"};
  for (const auto& [name, value] : scores.metrics) {
    const size_t count = values[name].size();
    // A score that one part decides, such as an AUC from one positive row, has no error that the others could show.
    if (count < 2 || count < parts_with_rows()) continue;
    const double share_kept = static_cast<double>(count - 1) / static_cast<double>(count);
    double bar = error_bar(std::sqrt(share_kept * Moments::of(values[name]).squares), count);
    // If no row went wrong, up to about three in as many rows still might.
    if (kShares.contains(name) && value > 1 - 1e-12) bar = std::min(1.0, 3 / static_cast<double>(scores.rows));
    if (std::isfinite(bar)) scores.error_bars[name] = std::max(scores.error_bars[name], bar);
  }
}

}  // namespace headrace
