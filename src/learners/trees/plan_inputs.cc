#include "learners/trees/plan_inputs.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "learners/trees/choose_crosses.h"
#include "learners/trees/ordered_means.h"

namespace headrace::trees {
namespace {

/// A slot that every row has counts as much as a clear effect, since it may matter together with others.
constexpr float kEvidenceOfPresence = 20;
constexpr uint64_t kMaxLinearWeights = 1U << 23;
constexpr uint32_t kMaxSlotsWithoutStatistic = 10;
constexpr uint32_t kMaxSlotsWithoutLinearStart = 32;

/// Returns the scores of the label itself, of the positive class, or of the commonest classes.
std::vector<LabelScore> label_scores(const Target& target, const Features& sample) {
  if (!has_classes(target.task)) {
    const Moments labels = Moments::of(std::vector<double>(sample.labels, sample.labels + sample.rows),
                                       std::vector<double>(sample.weights, sample.weights + sample.rows));
    if (!(labels.deviation() > 0)) return {LabelScore()};
    return {{.mean = static_cast<float>(labels.mean), .unit = static_cast<float>(1 / labels.deviation())}};
  }
  std::vector<uint32_t> classes(target.shares.size());
  std::iota(classes.begin(), classes.end(), 0);
  std::ranges::stable_sort(classes, std::greater(), [&](uint32_t k) { return target.shares[k]; });
  classes.resize(std::min(classes.size(), kMaxLabelScores));
  if (target.task == Task::kBinary) classes = {1};
  std::vector<LabelScore> scores;
  for (const uint32_t k : classes) {
    const double share = target.shares[k];
    const double deviation = std::sqrt(std::max(share * (1 - share), 1e-12));
    scores.push_back({static_cast<float>(k), static_cast<float>(share), static_cast<float>(1 / deviation)});
  }
  return scores;
}

/// Chooses the prior under which the rows of a slot best predict the next one.
float best_prior(const ScoreColumns& scores, std::span<const uint32_t> slots) {
  OrderedMeans means(slots.size());
  float best = 0;
  double best_gain = -1;
  for (const float prior : {64.0F, 16.0F, 4.0F, 1.0F}) {
    double gain = 0;
    for (const std::vector<float>& score : scores) gain += means.fit(score, slots, prior).of_mean.gain;
    if (gain > best_gain) std::tie(best, best_gain) = std::pair(prior, gain);
  }
  return best;
}

/// Keeps every slot of a small sparse feature. The large ones share `count` inputs, which go to the slots whose values
/// say most about the label, and the commonest.
std::vector<std::vector<uint32_t>> choose_sparse_slots(Context& context, const FeatureShape& shape, size_t count,
                                                       const ScoreColumns& scores, const Features& sample) {
  struct Candidate {
    float evidence;
    uint32_t feature;
    uint32_t slot;
  };
  std::vector<std::vector<uint32_t>> chosen(shape.sparse.size());
  std::vector<Candidate> best;
  for (uint32_t s = 0; s < shape.sparse.size(); ++s) {
    const uint32_t slots = shape.sparse[s];
    if (slots <= count) {
      chosen[s].resize(slots);
      std::iota(chosen[s].begin(), chosen[s].end(), 0);
      continue;
    }
    const Reservation memory = context.budget().reserve(uint64_t{slots} * 3 * sizeof(float), "choosing inputs");
    std::vector<float> products(slots);
    std::vector<float> squares(slots);
    std::vector<float> evidence(slots);
    for (size_t r = 0; r < sample.rows; ++r) {
      for (const SparseValue& item : sample.sparse_column(s)[r]) ++evidence[item.hash];
    }
    for (float& value : evidence) value = kEvidenceOfPresence * std::sqrt(value / static_cast<float>(sample.rows));
    for (const std::vector<float>& score : scores) {
      std::ranges::fill(products, 0);
      std::ranges::fill(squares, 0);
      for (size_t r = 0; r < sample.rows; ++r) {
        for (const SparseValue& item : sample.sparse_column(s)[r]) {
          const float product = item.value * score[r];
          products[item.hash] += product;
          squares[item.hash] += product * product;
        }
      }
      for (uint32_t slot = 0; slot < slots; ++slot)
        evidence[slot] += squares[slot] > 0 ? products[slot] * products[slot] / squares[slot] : 0;
    }
    const auto keep_best = [&] {
      std::ranges::stable_sort(best, std::greater(), &Candidate::evidence);
      best.resize(std::min(best.size(), count));
    };
    for (uint32_t slot = 0; slot < slots; ++slot) {
      if (evidence[slot] > 0) best.push_back({evidence[slot], s, slot});
      if (best.size() > 4 * count) keep_best();
    }
    keep_best();
  }
  for (const Candidate& candidate : best) chosen[candidate.feature].push_back(candidate.slot);
  return chosen;
}

LinearNumber linear_number(const Features& sample, size_t number) {
  constexpr size_t kMaxValues = 8192;
  constexpr size_t kClippedOneIn = 200;
  std::vector<double> values;
  for (size_t r = 0; r < sample.rows && values.size() < kMaxValues; ++r) {
    if (sample.dense_column(2 * number + 1)[r] == 0) values.push_back(sample.dense_column(2 * number)[r]);
  }
  if (values.empty()) return {};
  std::ranges::sort(values);
  const double low = values[values.size() / kClippedOneIn];
  const double high = values[values.size() - 1 - values.size() / kClippedOneIn];
  for (double& value : values) value = std::clamp(value, low, high);
  const Moments moments = Moments::of(values);
  const double unit = moments.deviation() > 1e-30 ? 1 / moments.deviation() : 0;
  return {static_cast<float>(low), static_cast<float>(high), static_cast<float>(moments.mean),
          static_cast<float>(unit)};
}

}  // namespace

InputPlan plan_inputs(Context& context, const Problem& problem, const TreeOptions& options, const Features& sample) {
  const FeatureShape& shape = problem.shape;

  InputPlan plan{.scores = label_scores(problem.target, sample)};
  plan.cross_ids.resize(shape.tables.size());
  const Reservation memory =
      context.budget().reserve(2 * kMaxScoreColumns * sample.rows * sizeof(float), "choosing inputs");
  const ScoreColumns scores = score_columns(plan.scores, sample);
  plan.sparse_slots = choose_sparse_slots(context, shape, options.sparse_inputs, scores, sample);
  if (!options.is_plain) plan.crosses = choose_crosses(context, problem, scores, sample);

  for (uint32_t table = 0; table < shape.tables.size() + plan.crosses.size(); ++table) {
    if (table >= shape.tables.size() || shape.tables[table] > kMaxSlotsWithoutStatistic)
      plan.statistics.push_back({table});
  }
  const Reservation means_memory = context.budget().reserve(OrderedMeans::bytes(sample.rows), "choosing inputs");
  const WorkerReservation workers =
      context.pool().reserve_helpers(plan.statistics.size(), OrderedMeans::bytes(sample.rows), "choosing inputs");
  context.pool().for_each(plan.statistics.size(), workers.count, [&](size_t s, unsigned) {
    Statistic& statistic = plan.statistics[s];
    std::vector<uint32_t> slots(sample.rows);
    if (statistic.table < shape.tables.size()) {
      std::copy_n(sample.slot_column(statistic.table), sample.rows, slots.begin());
    } else {
      cross_slots(plan.crosses[statistic.table - shape.tables.size()], plan.cross_ids, sample, slots.data());
    }
    statistic.prior = best_prior(scores, slots);
  });

  // Trees are bad at many small additive effects, which only words and large categories have.
  const bool has_many_effects =
      !shape.sparse.empty() || !plan.crosses.empty() ||
      std::ranges::any_of(shape.tables, [](uint32_t slots) { return slots > kMaxSlotsWithoutLinearStart; });
  const bool fits = LinearLayout(shape, problem.target.outputs()).size() <= kMaxLinearWeights;
  plan.has_linear_start = !options.is_plain && has_many_effects && fits;
  for (size_t n = 0; plan.has_linear_start && n < shape.dense / 2; ++n)
    plan.linear_numbers.push_back(linear_number(sample, n));
  return plan;
}

InputPlan extend_plan(InputPlan earlier, const Problem& problem, const Features& sample) {
  constexpr float kPrior = 4;
  if (earlier.statistics.empty()) earlier.scores = label_scores(problem.target, sample);
  for (uint32_t table = 0; table < problem.shape.tables.size(); ++table) {
    const bool has_statistic = std::ranges::count(earlier.statistics, table, &Statistic::table) > 0;
    if (problem.shape.tables[table] > kByteValues && !has_statistic) earlier.statistics.push_back({table, kPrior});
  }
  return earlier;
}

}  // namespace headrace::trees
