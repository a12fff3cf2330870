#include "learners/trees/tree_options.h"

#include <algorithm>
#include <cmath>
#include "train/epoch_schedule.h"

namespace headrace::trees {
namespace {

constexpr uint32_t kRoundsWithoutValidation = 100;
constexpr uint32_t kUpdateRoundsWithoutValidation = 10;
constexpr double kUpdateGain = 24;
constexpr double kRateWithoutValidation = 0.05;
constexpr double kRateForGivenRounds = 0.3;

/// More rows need a higher rate to finish in time, and bear it without overfitting.
double rate_for_rows(double rows) { return std::clamp(0.04 * std::pow(rows / 50'000, 0.4), 0.04, 0.2); }

/// A round's time on few rows depends only on its number of trees, so many classes get a higher rate.
double rate_for_few_rows(double rows, size_t outputs) {
  constexpr double kFewRows = 5000;
  return rows < kFewRows ? std::min(0.04 * std::sqrt(static_cast<double>(outputs)), 0.2) : 0;
}

/// A quantile of a few rows is noisy. But the rows of a heavy tail have tiny Hessians, and must be able to fill a leaf.
double usual_child_weight(const Problem& problem) {
  constexpr double kRowsForAQuantile = 20;
  if (problem.target.task != Task::kRegression || !problem.loss->has_surrogate_hessians()) return 1;
  const double most = std::clamp(static_cast<double>(problem.rows.training()) / 200, 1.0, kRowsForAQuantile);
  return std::clamp(2 * kRowsForAQuantile / problem.label_variance, 1.0, most);
}

}  // namespace

TreeOptions::TreeOptions(const Problem& problem) {
  const Params& params = problem.params;
  const auto rows = static_cast<double>(problem.rows.training());
  const double new_share = rows / (rows + static_cast<double>(problem.earlier_rows));
  const bool is_large = problem.rows.training() > kMaxSmallTableRows;
  rounds = params.has("rounds") ? params.integer("rounds") : problem.epochs;
  const bool has_given_rounds = rounds.has_value();
  guards_against_noise = !has_given_rounds || is_large;
  depth = params.integer("depth");
  round_nodes = std::min<uint64_t>(uint64_t{2} << depth, 2 * problem.rows.training()) * problem.target.outputs();
  // With many classes, there is room for only a few rounds. Their trees are seldom even half full.
  const double rate_for_nodes = kUsualRates * static_cast<double>(round_nodes) / 4 / kMaxSearchedNodes;
  double usual_rate = rounds ? kRateForGivenRounds
                             : std::clamp(std::max(rate_for_nodes, rate_for_few_rows(rows, problem.target.outputs())),
                                          rate_for_rows(rows), kRateForGivenRounds);
  if (!rounds && !EpochSchedule::can_validate(problem.rows)) {
    rounds = problem.is_update ? kUpdateRoundsWithoutValidation : kRoundsWithoutValidation;
    // An update's steps add up to the new rows' share of all rows.
    usual_rate = problem.is_update ? new_share / *rounds : kRateWithoutValidation;
  }
  rate = params.optional_number("rate").value_or(usual_rate);
  bins = params.integer("bins");
  sparse_inputs = 1U << params.integer("bits");
  l1 = params.number("l1");
  l2 = params.optional_number("l2").value_or(guards_against_noise ? std::clamp(rows / 50, 1.0, 10.0) : 1);
  min_child_weight = params.optional_number("min_child_weight").value_or(usual_child_weight(problem));
  has_relative_penalties = problem.loss->has_surrogate_hessians();
  max_step = problem.loss->max_step();
  hessian_unit = problem.dispersion();
  l2 *= hessian_unit;
  min_child_weight *= hessian_unit;
  row_share = params.optional_number("subsample");
  uses_windows = is_large && !row_share;
  draws_by_gradient = (!rounds || is_large) && !row_share;
  // A few validation rows cannot show that an update has fitted noise, which the earlier rows would have refuted.
  min_gain = rounds ? 0 : kUpdateGain * (1 - new_share);
  const double usual_column_share = is_large ? 0.8 : 0.5;
  column_share = params.optional_number("colsample").value_or(has_given_rounds ? 1 : usual_column_share);
  is_plain = params.text("plain") == "true";
}

TreeOptions TreeOptions::for_mean_hessian(double mean) const {
  TreeOptions scaled = *this;
  if (!has_relative_penalties || !(mean > 0)) return scaled;
  scaled.hessian_unit = mean;
  scaled.l2 *= mean;
  scaled.min_child_weight *= mean;
  return scaled;
}

double TreeOptions::leaf_value(double gradient, double hessian) const {
  const double size = std::max(std::abs(gradient) - l1, 0.0) / std::max(hessian + l2, 1e-20);
  return -rate * std::copysign(std::min(size, max_step), gradient);
}

}  // namespace headrace::trees
