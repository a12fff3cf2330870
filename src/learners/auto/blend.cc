#include "learners/auto/blend.h"
#include <algorithm>
#include <functional>
#include <map>
#include <numeric>

namespace headrace {
namespace {

/// The prior on each weight has about this deviation, around its usual value.
constexpr double kPriorDeviation = 0.25;
/// A candidate must lower the loss by this share, and have this weight, to be worth its time in every prediction.
constexpr double kMinBlendGain = 2e-4;
constexpr double kMinBlendWeight = 0.1;

using Objective = std::function<double(const std::vector<double>&)>;

/// Returns where each tag's record starts. Two rows that share a tag cannot be told apart, so both are left out.
std::map<float, const float*> records_by_tag(const MeasuredRows& measured, size_t width) {
  std::map<float, const float*> records;
  for (size_t first = 0; first < measured.records.size(); first += width) {
    const float* record = &measured.records[first];
    const auto [place, is_new] = records.try_emplace(record[MeasuredRows::kTag], record);
    if (!is_new) place->second = nullptr;
  }
  std::erase_if(records, [](const auto& item) { return item.second == nullptr; });
  return records;
}

std::vector<size_t> candidates_with_a_loss(const SharedRows& rows) {
  std::vector<size_t> found;
  for (size_t c = 0; c < rows.candidates(); ++c) {
    if (std::isfinite(rows.loss_of(c))) found.push_back(c);
  }
  return found;
}

/// Returns the blend's loss, plus a pull towards the `prior` weights.
Objective penalised_loss(const SharedRows& rows, bool has_classes, double evidence, const std::vector<double>& prior) {
  double lowest_loss = INFINITY;
  for (size_t c = 0; c < rows.candidates(); ++c) lowest_loss = std::min(lowest_loss, rows.loss_of(c));
  // A regression's loss is a log likelihood only once it is divided by the noise.
  const double noise = has_classes ? 1 : 2 * lowest_loss;
  const double pull = noise / evidence / (2 * kPriorDeviation * kPriorDeviation);
  return [&rows, prior, pull](const std::vector<double>& weights) {
    double distance = 0;
    for (size_t c = 0; c < weights.size(); ++c) distance += (weights[c] - prior[c]) * (weights[c] - prior[c]);
    return rows.loss(weights) + pull * distance;
  };
}

/// Moves weight between pairs of the `kept` candidates, in ever smaller steps, for as long as that lowers the
/// objective.
std::vector<double> best_weights(const Objective& objective, size_t candidates, const std::vector<size_t>& kept) {
  constexpr int kStepSizes = 6;
  std::vector<double> weights(candidates);
  for (const size_t c : kept) weights[c] = 1 / static_cast<double>(kept.size());
  double lowest = objective(weights);
  const auto try_move = [&](size_t from, size_t to, double step) {
    std::vector<double> moved = weights;
    step = std::min(step, moved[from]);
    if (from == to || step == 0) return false;
    moved[from] -= step;
    moved[to] += step;
    const double value = objective(moved);
    if (!(value < lowest)) return false;
    weights = std::move(moved);
    lowest = value;
    return true;
  };
  for (int halvings = 0; halvings < kStepSizes;) {
    bool has_moved = false;
    for (const size_t from : kept) {
      for (const size_t to : kept) has_moved |= try_move(from, to, std::ldexp(0.25, -halvings));
    }
    if (!has_moved) ++halvings;
  }
  return weights;
}

}  // namespace

void SharedRows::add(std::span<const MeasuredRows* const> measured) {
  std::vector<std::map<float, const float*>> records;
  for (const MeasuredRows* rows : measured)
    records.push_back(records_by_tag(*rows, MeasuredRows::kFirstMargin + outputs_));
  for (const auto& [tag, record] : records.front()) {
    if (!std::ranges::all_of(records, [&](const auto& others) { return others.contains(tag); })) continue;
    labels_.push_back(record[MeasuredRows::kLabel]);
    weights_.push_back(record[MeasuredRows::kWeight]);
    exposures_.push_back(record[MeasuredRows::kExposure]);
    for (size_t c = 0; c < records.size(); ++c)
      std::copy_n(records[c].at(tag) + MeasuredRows::kFirstMargin, outputs_, std::back_inserter(margins_[c]));
  }
}

Features SharedRows::labels() const {
  return {.rows = rows(),
          .labels = const_cast<float*>(labels_.data()),
          .weights = const_cast<float*>(weights_.data()),
          .exposures = const_cast<float*>(exposures_.data())};
}

void SharedRows::write_margins(std::span<const double> weights, size_t first, size_t count, const Outputs& out) const {
  for (size_t k = 0; k < outputs_; ++k) {
    std::fill_n(out[k], count, 0.0F);
    for (size_t c = 0; c < candidates(); ++c) {
      const auto weight = static_cast<float>(weights[c]);
      for (size_t r = 0; weight > 0 && r < count; ++r) out[k][r] += weight * margins_[c][(first + r) * outputs_ + k];
    }
  }
}

double SharedRows::loss(std::span<const double> weights) const {
  std::vector<float> cells(outputs_ * kLossRows);
  const Outputs margins{cells.data(), kLossRows, outputs_};
  double total = 0;
  for (size_t first = 0; first < rows(); first += kLossRows) {
    const size_t count = std::min(kLossRows, rows() - first);
    write_margins(weights, first, count, margins);
    total += loss_.differentiate(labels().slice(first, count), margins, nullptr);
  }
  return total / std::accumulate(weights_.begin(), weights_.end(), 0.0);
}

double SharedRows::loss_of(size_t candidate) const {
  std::vector<double> weights(candidates());
  weights[candidate] = 1;
  return loss(weights);
}

MeasuredRows SharedRows::sample(std::span<const double> weights, size_t count) const {
  std::vector<float> cells(outputs_);
  const Outputs margins{cells.data(), 1, outputs_};
  MeasuredRows measured;
  for (size_t row = 0; row < rows(); row += (rows() + count - 1) / count) {
    write_margins(weights, row, 1, margins);
    measured.add(0, labels(), row, margins, 0);
  }
  return measured;
}

std::vector<double> revise_weights(const SharedRows& rows, bool has_classes, double evidence,
                                   const std::vector<double>& earlier) {
  // A model that is dropped could never come back.
  constexpr double kLeastWeight = 0.002;
  const std::vector<size_t> kept = candidates_with_a_loss(rows);
  if (kept.empty()) return earlier;
  std::vector<double> weights =
      best_weights(penalised_loss(rows, has_classes, evidence, earlier), earlier.size(), kept);
  for (double& weight : weights)
    weight = kLeastWeight + weight * (1 - kLeastWeight * static_cast<double>(weights.size()));
  return weights;
}

std::vector<double> choose_weights(const SharedRows& rows, bool has_classes, double evidence) {
  const size_t candidates = rows.candidates();
  std::vector<double> equal(candidates, 1 / static_cast<double>(candidates));
  std::vector<size_t> kept = candidates_with_a_loss(rows);
  if (kept.empty()) return equal;
  const Objective objective = penalised_loss(rows, has_classes, evidence, equal);
  std::vector<double> weights = best_weights(objective, candidates, kept);
  while (kept.size() > 1) {
    const size_t lightest = std::ranges::min(kept, {}, [&](size_t c) { return weights[c]; });
    std::erase(kept, lightest);
    std::vector<double> fewer = best_weights(objective, candidates, kept);
    if (weights[lightest] >= kMinBlendWeight &&
        objective(fewer) - objective(weights) > kMinBlendGain * rows.loss(weights))
      break;
    weights = std::move(fewer);
  }
  return weights;
}

}  // namespace headrace
