#include "train/score_aggregate.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <bit>
#include <numeric>
#include "base/text.h"
#include "kernels/kernels.h"
#include "loss/link.h"
#include "train/evaluation.h"

namespace headrace {
namespace {

using State = ScoreAggregate::State;

constexpr size_t kMaxGroups = 1000;
constexpr uint64_t kMaxOverallLevels = 1U << 17;
constexpr uint64_t kMaxGroupLevels = 1U << 11;

/// Looks for sampled training rows among the scored rows.
class TrainingRowFinder {
 public:
  TrainingRowFinder(const Kernels& kernels, const ScoreAggregate& question, size_t window_rows, State& state)
      : kernels_(kernels),
        shape_(question.model->transforms.shape()),
        known_(question.model->record.row_fingerprints),
        fingerprints_(question.request.detects_training_rows && !known_.empty() ? window_rows : 0),
        state_(state) {}

  /// Looks among the rows of one part of a window. Several threads may call this at once.
  void visit(const Features& part, size_t first) {
    if (fingerprints_.empty()) return;
    fingerprint_rows(kernels_, shape_, part, kStoredFingerprintColumns, &fingerprints_[first]);
    for (const uint64_t fingerprint : std::span(fingerprints_).subspan(first, part.rows)) {
      if (fingerprint > known_.back() || !std::ranges::binary_search(known_, fingerprint)) continue;
      const std::scoped_lock lock(mutex_);
      state_.found_fingerprints[fingerprint] = true;
    }
  }

 private:
  const Kernels& kernels_;
  const FeatureShape shape_;
  const std::vector<uint64_t>& known_;
  std::vector<uint64_t> fingerprints_;
  std::mutex mutex_;
  State& state_;
};

/// Gives each group its exact areas, or a mergeable sketch if the rows are only a shard. `groups` is indexed by the
/// group numbers in `sorted`.
void take_areas(SortedScores& sorted, const std::vector<ScoreAggregate::Group*>& groups, bool is_partial) {
  if (is_partial) {
    sorted.walk()([&](const ScoreLevel& level) { groups[level.group]->levels.add(level); });
    return;
  }
  const std::vector<Areas> areas = areas_of(sorted.walk(), groups.size());
  for (size_t g = 0; g < groups.size(); ++g) groups[g]->areas = areas[g];
}

void take_ndcg(RankedGroups& ranked, const std::vector<ScoreAggregate::Group*>& groups) {
  const std::vector<NdcgSums> sums = ranked.measure(groups.size());
  for (size_t g = 0; g < groups.size(); ++g) groups[g]->ndcg = sums[g];
}

MetricSpec metric_spec(const Model& model, bool in_detail) {
  return {model.target, model.loss, model.threshold, model.dimensions(), model.transforms.shape().dense, in_detail};
}

/// Deals the scored rows into the jackknives' parts. Rows go together if they share the split's key, are copies, or are
/// of one period.
class RowDealer {
 public:
  RowDealer(const ScoreAggregate& question, const Dataset& dataset, size_t window_rows, State& state)
      : model_(*question.model),
        shape_(model_.transforms.shape()),
        cuts_(dataset.rule().cuts),
        key_index_(question.request.by.empty() ? 0 : 1),
        hashes_(window_rows),
        row_parts_(window_rows),
        period_parts_(window_rows),
        state_(state) {
    state.by_row = Jackknife(metric_spec(model_, false));
    if (cuts_.time.empty()) return;
    const std::optional<size_t> time = find_column(dataset.table().schema(), cuts_.time);
    state.by_period = Jackknife(metric_spec(model_, false));
    if (time && dataset.table().schema()[*time].type == ColumnType::kTime) period_ = kSecondsInADay;
  }

  /// Finds the jackknives' parts of some rows of a window, which has `earlier_rows` before it. Several threads may call
  /// this at once.
  void visit(const Features& rows, size_t first, uint64_t earlier_rows) {
    const std::span hashes = std::span(hashes_).subspan(first, rows.rows);
    if (model_.record.inputs_tell_rows_apart) {
      fingerprint_rows(vector_kernels(), shape_, rows, SIZE_MAX, hashes.data());
    } else {
      std::iota(hashes.begin(), hashes.end(), earlier_rows + first);
    }
    if (!cuts_.key.empty()) hash_split_column(rows, hashes);
    std::ranges::transform(hashes, &row_parts_[first], Jackknife::part_of);
    if (cuts_.time.empty()) return;
    hash_split_column(rows, hashes);
    std::ranges::transform(hashes, &period_parts_[first], Jackknife::part_of);
  }

  /// Thread-safe for different parts.
  void add_to_part(const ScoredBatch& window, size_t part) {
    state_.by_row.add(window, row_parts_.data(), part);
    if (!cuts_.time.empty()) state_.by_period.add(window, period_parts_.data(), part);
  }

 private:
  /// A row without a value keeps its hash.
  void hash_split_column(const Features& rows, std::span<uint64_t> hashes) const {
    for (size_t r = 0; r < rows.rows; ++r) {
      const auto value = std::bit_cast<double>(key_bits(rows, shape_.tables.size(), key_index_, r));
      if (!std::isnan(value)) hashes[r] = std::bit_cast<uint64_t>(period_ ? std::floor(value / *period_) : value);
    }
  }

  const Model& model_;
  const FeatureShape shape_;
  const SplitCuts& cuts_;
  const size_t key_index_;
  std::optional<double> period_;
  std::vector<uint64_t> hashes_;
  std::vector<uint8_t> row_parts_;
  std::vector<uint8_t> period_parts_;
  State& state_;
};

/// Reads a model's predictions and losses from its scores.
class RowOutcomes {
 public:
  RowOutcomes(const ScoreAggregate& question, size_t key_count)
      : target_(question.model->target),
        link_(*question.model->loss, target_),
        pairing_(question.request.pairing),
        tables_(question.model->transforms.categories.size()),
        key_count_(key_count) {}

  /// Returns what `profiled_prediction` would.
  [[nodiscard]] double prediction(const Features& window, size_t row, const RowScore& score) const {
    if (target_.task == Task::kBinary) return score.confidence;
    if (target_.task == Task::kMulticlass) return score.answer;
    if (target_.task == Task::kRanking) return score.margin;
    return (window.exposures != nullptr ? window.exposures[row] : 1) * link_(score.margin);
  }

  // These need a pairing.

  [[nodiscard]] double loss(const Features& window, size_t row, const RowScore& score) const {
    // A class that the model lacks has the least probability that a score allows.
    if (std::isnan(window.labels[row])) return -std::log(kMinProbability);
    if (!pairing_.value().squares_errors) return score.loss;
    return std::pow(prediction(window, row, score) - target_.mean - window.labels[row] * target_.scale, 2);
  }
  [[nodiscard]] uint64_t hash(const Features& window, size_t row, uint64_t position) const {
    const Pairing& pairing = pairing_.value();
    const size_t end = key_count_ - (pairing.periods.column.name.empty() ? 0 : 1);
    uint64_t hash = pairing.columns.empty() ? position : 0;
    for (size_t key = end - pairing.columns.size(); key < end; ++key)
      hash = combine(hash, key_bits(window, tables_, key, row));
    return hash;
  }
  /// Returns 0 for a row without a period.
  [[nodiscard]] uint64_t period(const Features& window, size_t row) const {
    const Periods& periods = pairing_.value().periods;
    if (periods.column.name.empty()) return 0;
    const double period = periods.of(std::bit_cast<double>(key_bits(window, tables_, key_count_ - 1, row)));
    return std::isnan(period) ? 0 : std::bit_cast<uint64_t>(period);
  }

 private:
  const Target& target_;
  const InverseLink link_;
  const std::optional<Pairing>& pairing_;
  const size_t tables_;
  const size_t key_count_;
};

void score_predictions(Context& context, const ScoreAggregate& question, const Dataset& dataset, Evaluation& evaluation,
                       TrainingRowFinder& finder, State& state) {
  const Model& model = *question.model;
  const std::string& by = question.request.by;
  const uint64_t rows = rows_to_score(dataset, question.request.training);
  const MetricSpec spec = metric_spec(model, false);
  std::optional<SortedScores> sorted;
  std::optional<SortedScores> group_sorted;
  if (model.target.task == Task::kBinary) sorted.emplace(context, rows);
  if (sorted && !by.empty()) group_sorted.emplace(context, rows, true);
  std::optional<RankedGroups> ranked;
  std::optional<RankedGroups> group_ranked;
  if (model.target.task == Task::kRanking) ranked.emplace(context, rows);
  if (ranked && !by.empty()) group_ranked.emplace(context, rows);
  const size_t tables = model.transforms.categories.size();
  const auto ranked_row = [&](const Features& window, size_t row, const RowScore& score, size_t part) {
    return RankedGroups::Row{key_bits(window, tables, by.empty() ? 0 : 1, row), static_cast<uint32_t>(part),
                             score.margin, window.labels[row], window.weights[row]};
  };
  state.all = {MetricSet(metric_spec(model, true)), {}, {kMaxOverallLevels}};
  std::map<uint64_t, size_t> places;
  std::vector<ScoreAggregate::Group*> groups;
  const auto place_of_group = [&](const Features& window, size_t row) {
    const auto [place, is_new] = places.try_emplace(key_bits(window, tables, 0, row), groups.size());
    if (is_new) {
      groups.push_back(&(state.groups[place->first] = {MetricSet(spec), {}, {kMaxGroupLevels}}));
      check_group_count(groups.size(), by);
    }
    return place->second;
  };
  const auto add_to_group = [&](const Features& window, size_t row, const RowScore& score) {
    const size_t place = place_of_group(window, row);
    groups[place]->metrics.add({window.slice(row, 1), &score});
    if (group_sorted) group_sorted->add(score.margin, window.labels[row] == 1, window.weights[row], place);
    if (group_ranked) group_ranked->add(ranked_row(window, row, score, place));
  };
  const RowOutcomes outcomes(question, evaluation.key_count());
  uint64_t earlier_rows = 0;
  const auto add_to_parts = [&](const Features& window, size_t row, const RowScore& score) {
    const uint64_t hash = outcomes.hash(window, row, earlier_rows + row + 1);
    const double loss = outcomes.loss(window, row, score);
    state.all.parts.add(hash, window.weights[row], loss);
    state.parts_by_period.add(outcomes.period(window, row), window.weights[row], loss);
    if (!by.empty()) groups[place_of_group(window, row)]->parts.add(hash, window.weights[row], loss);
  };
  std::optional<RowDealer> dealer;
  if (!ranked) dealer.emplace(question, dataset, evaluation.window_rows(), state);
  std::vector<RowScore> scores(evaluation.window_rows());
  const auto score_part = [&](const Features& part, size_t first, const Outputs& margins) {
    compute_row_scores(spec, part, margins, &scores[first]);
    finder.visit(part, first);
    if (dealer) dealer->visit(part, first, earlier_rows);
  };
  const auto add_to_groups = [&](const Features& window) {
    for (size_t r = 0; r < window.rows && (question.request.pairing || !by.empty()); ++r) {
      if (question.request.pairing && !ranked) add_to_parts(window, r, scores[r]);
      if (!by.empty() && !std::isnan(window.labels[r])) add_to_group(window, r, scores[r]);
    }
  };
  const auto add_to_sorts = [&](const Features& window) {
    for (size_t r = 0; r < window.rows; ++r) {
      if (std::isnan(window.labels[r])) continue;
      if (sorted) sorted->add(scores[r].margin, window.labels[r] == 1, window.weights[r]);
      if (ranked) ranked->add(ranked_row(window, r, scores[r], 0));
    }
  };
  const auto sample_predictions = [&](const Features& window) {
    for (size_t r = 0; r < window.rows; ++r) {
      if (std::isnan(window.labels[r])) continue;
      if (const ptrdiff_t slot = state.predictions.offer(mix64(earlier_rows + r + 1)); slot >= 0)
        state.predictions.set(slot, 0, outcomes.prediction(window, r, scores[r]));
    }
  };
  // Each sum takes the rows in order, so that it does not depend on the threads. The sums are made side by side.
  evaluation.run(question.request.training, score_part, [&](const Features& window) {
    const auto make_room = [&](auto&... sorts) { ((sorts ? sorts->make_room(window.rows) : void()), ...); };
    make_room(sorted, group_sorted, ranked, group_ranked);
    const ScoredBatch batch{window, scores.data()};
    std::vector<std::function<void()>> tasks{[&] { add_to_groups(window); }, [&] { add_to_sorts(window); },
                                             [&] { sample_predictions(window); }};
    state.all.metrics.add_as_tasks(batch, tasks);
    for (size_t part = 0; dealer && part < Jackknife::kParts; ++part)
      tasks.emplace_back([&, part] { dealer->add_to_part(batch, part); });
    context.pool().for_each(tasks.size(), context.pool().size(), [&](size_t task, unsigned) { tasks[task](); });
    earlier_rows += window.rows;
  });
  context.timed("score", [&] {
    if (sorted) take_areas(*sorted, {&state.all}, dataset.is_shard());
    if (group_sorted) take_areas(*group_sorted, groups, dataset.is_shard());
    if (ranked) take_ndcg(*ranked, {&state.all});
    if (group_ranked) take_ndcg(*group_ranked, groups);
  });
}

/// Scores a model without a target, whose metrics are computed from its outputs.
void score_outputs(const ScoreAggregate& question, Evaluation& evaluation, TrainingRowFinder& finder, State& state) {
  const MetricSpec spec = metric_spec(*question.model, false);
  const auto score_part = [&](const Features& rows, size_t first, const Outputs& outputs) {
    MetricSet part(spec);
    part.add({.rows = rows, .outputs = outputs});
    finder.visit(rows, first);
    return part;
  };
  state.all.metrics = MetricSet(spec);
  evaluation.merge_parts(question.request.training, state.all.metrics, score_part);
}

}  // namespace

uint64_t rows_to_score(const Dataset& dataset, std::optional<TrainingRows> training) {
  const RowCounts& rows = dataset.totals().rows;
  return training ? Scan::rows_in({.rows = *training}, false, rows) : rows.of(Side::kTest);
}

void check_group_count(size_t count, const std::string& column) {
  if (count <= kMaxGroups) return;
  throw Error(ErrorKind::kUsage, "too_many_groups",
              formatted("[--by]: {} has more than {} values"_msg, quote(column), format_count(kMaxGroups)),
              "Name a column with fewer, or make one with [--sql]."_msg);
}

void ScoreAggregate::State::merge(State& other) {
  all.merge(other.all);
  for (auto& [key, group] : other.groups) {
    if (groups.contains(key)) {
      groups[key].merge(group);
    } else {
      groups[key] = std::move(group);
    }
  }
  by_row.merge(other.by_row);
  by_period.merge(other.by_period);
  parts_by_period.merge(other.parts_by_period);
  predictions.merge(other.predictions, std::array<size_t, 1>{0});
  found_fingerprints.insert(other.found_fingerprints.begin(), other.found_fingerprints.end());
}

ScoreAggregate::State ScoreAggregate::run(Context& context, Dataset& dataset) const {
  State state;
  Evaluation evaluation(context, dataset, *model, request);
  TrainingRowFinder finder(vector_kernels(), *this, evaluation.window_rows(), state);
  if (model->target.is_supervised()) {
    score_predictions(context, *this, dataset, evaluation, finder, state);
  } else {
    score_outputs(*this, evaluation, finder, state);
  }
  return state;
}

}  // namespace headrace
