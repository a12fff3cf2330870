#include "model/score_rows.h"

#include <numeric>

#include "base/text.h"
#include "learn/metrics.h"
#include "model/describe_training.h"
#include "model/evaluation.h"

namespace headrace {
namespace {

constexpr size_t kMostGroups = 1000;

uint64_t count_rows(const Dataset& dataset, std::optional<TrainingRows> training) {
  const RowCounts& rows = dataset.totals().rows;
  return !training                        ? rows.of(Side::kTest)
         : training == TrainingRows::kAll ? rows.training()
                                          : rows.of(training == TrainingRows::kFit ? Side::kFit : Side::kValidation);
}

/// Scores for each value of a column.
class Groups {
 public:
  Groups(Context& context, const Dataset& dataset, const Model& model, const std::string& name, uint64_t rows)
      : dataset_(dataset), model_(model), column_(find_column(dataset.table().schema(), name).value()) {
    if (model.target.task == Task::kBinary) ranking_.emplace(context, rows, true);
  }

  void add(const Features& window, size_t row, const RowScore& score) {
    const size_t low = model_.transforms.categories.size();
    const auto [place, is_new] = places_.try_emplace(
        uint64_t{window.slot_column(low + 1)[row]} << 32 | window.slot_column(low)[row], sums_.size());
    if (is_new) sums_.emplace_back(model_.target, model_.threshold, false);
    if (sums_.size() > kMostGroups) {
      throw Error(ErrorKind::kUsage, "too_many_groups",
                  formatted("--by: {} has more than {} values", quote(dataset_.table().schema()[column_].name),
                            format_count(kMostGroups)),
                  "Name a column with fewer, or make one with --sql.");
    }
    sums_[place->second].add(window.labels[row], window.weights[row], score);
    if (ranking_) ranking_->add(score.margin, window.labels[row] == 1, window.weights[row], place->second);
  }

  /// In the order of their values, the missing one last.
  std::vector<GroupScores> scores() {
    const std::vector<Ranking::Areas> areas = ranking_ ? ranking_->areas(sums_.size()) : std::vector<Ranking::Areas>();
    const bool is_text = dataset_.table().schema()[column_].type == ColumnType::kString;
    std::multimap<std::pair<double, std::string>, GroupScores> sorted;
    for (const auto& [bits, place] : places_) {
      const auto key = std::bit_cast<double>(bits);
      GroupScores group{std::isnan(key) ? std::nullopt : std::optional(spell(key)),
                        sums_[place].scores(ranking_ ? std::optional(areas[place]) : std::nullopt)};
      sorted.emplace(std::pair(std::isnan(key) ? INFINITY : is_text ? 0 : key, group.value.value_or("")), group);
    }
    std::vector<GroupScores> groups;
    for (auto& [key, group] : sorted) groups.push_back(std::move(group));
    return groups;
  }

 private:
  [[nodiscard]] std::string spell(double key) const {
    const ColumnType type = dataset_.table().schema()[column_].type;
    if (type == ColumnType::kTime && std::abs(key) < 1e11) return format_time(key);
    if (type != ColumnType::kString) return dataset_.table().spell(column_, key);
    const std::string_view name = dataset_.summary().names[column_].find(static_cast<uint32_t>(key));
    return name.empty() ? formatted("#{:08x}", static_cast<uint32_t>(key)) : std::string(name);
  }

  const Dataset& dataset_;
  const Model& model_;
  const size_t column_;
  std::optional<Ranking> ranking_;
  std::map<uint64_t, size_t> places_;
  std::vector<ScoreSums> sums_;
};

/// Profiles the scored rows, and looks for sampled training rows among them.
class Inspection {
 public:
  Inspection(const Kernels& kernels, const Model& model, const ScoreRequest& request, uint64_t rows, size_t window_rows)
      : kernels_(kernels),
        shape_(model.transforms.shape()),
        known_(model.record.row_prints),
        profile_(shape_),
        share_(request.warns ? std::max<uint64_t>(rows >> 16, 1) : 0),
        prints_(request.seeks_training_rows && !known_.empty() ? window_rows : 0) {}

  /// Thread-safe.
  void visit(const Features& part, size_t first) {
    if (!prints_.empty()) print_rows(kernels_, shape_, part, &prints_[first]);
  }
  void add(const Features& window) {
    for (size_t first = 0; share_ > 0 && first < window.rows; first += 64 * share_)
      profile_.add(window.slice(first, std::min<size_t>(64, window.rows - first)));
    for (size_t r = 0; r < window.rows && !prints_.empty(); ++r) {
      if (prints_[r] <= known_.back() && std::ranges::binary_search(known_, prints_[r])) found_.insert(prints_[r]);
    }
  }

  [[nodiscard]] const FeatureProfile& profile() const { return profile_; }
  [[nodiscard]] bool has_training_rows() const { return found_.size() * 10 > known_.size() * 9; }

 private:
  const Kernels& kernels_;
  const FeatureShape shape_;
  const std::vector<uint64_t>& known_;
  FeatureProfile profile_;
  const uint64_t share_;  ///< One row in this many is profiled, or none.
  std::vector<uint64_t> prints_;
  std::set<uint64_t> found_;
};

void score_predictions(Context& context, Dataset& dataset, const Model& model, const ScoreRequest& request,
                       Evaluation& evaluation, Inspection& inspection, ScoredRows& result) {
  const uint64_t total = count_rows(dataset, request.training);
  std::optional<Ranking> ranking;
  if (model.target.task == Task::kBinary) ranking.emplace(context, total);
  std::optional<Groups> groups;
  if (!request.by.empty()) groups.emplace(context, dataset, model, request.by, total);
  ScoreSums sums(model.target, model.threshold, true);
  std::vector<RowScore> scores(evaluation.window_rows());
  evaluation.run(
      request.training,
      [&](const Features& rows, size_t first, const Outputs& margins) {
        score_each(model.target, model.threshold, rows, margins, &scores[first]);
        inspection.visit(rows, first);
      },
      [&](const Features& window) {
        inspection.add(window);
        for (size_t r = 0; r < window.rows; ++r) {
          if (std::isnan(window.labels[r])) continue;
          sums.add(window.labels[r], window.weights[r], scores[r]);
          if (ranking) ranking->add(scores[r].margin, window.labels[r] == 1, window.weights[r]);
          if (groups) groups->add(window, r, scores[r]);
        }
      });
  context.timed("score", [&] {
    result.scores = sums.scores(ranking ? std::optional(ranking->areas()[0]) : std::nullopt);
    if (groups) result.groups = groups->scores();
  });
  result.mean_loss = sums.mean_loss();
  if (request.warns && result.scores.rows >= 30 && !sums.beats_constant()) {
    context.warn("no_better_than_baseline",
                 "on the test rows, the model is no better than the constant baseline. The columns may say nothing of "
                 "the target, or the test rows may differ in kind.");
  }
}

Scores score_geometry(const Model& model, const ScoreRequest& request, Evaluation& evaluation, Inspection& inspection) {
  const bool is_kmeans = model.learned.kind == ModelKind::kKmeans;
  const size_t count = model.learned.sizes.at(0);
  Scores scores;
  // For each cluster or component, and then the squared distances and lengths.
  const std::vector<double> sums = evaluation.sum(
      request.training, count + 2,
      [&](const Features& rows, size_t first, const Outputs& outputs, std::span<double> part) {
        const auto weighted = [&](const float* values, auto term) {
          return std::transform_reduce(values, values + rows.rows, rows.weights, 0.0, std::plus(), term);
        };
        part[count + 1] = weighted(outputs[outputs.count - 1], std::multiplies<double>());
        if (is_kmeans) part[count] = weighted(outputs[1], std::multiplies<double>());
        for (size_t r = 0; is_kmeans && r < rows.rows; ++r) part[static_cast<size_t>(outputs[0][r])] += rows.weights[r];
        for (size_t k = 0; !is_kmeans && k < count; ++k)
          part[k] = weighted(outputs[k], [](double x, double weight) { return weight * x * x; });
        inspection.visit(rows, first);
      },
      [&](const Features& window) {
        inspection.add(window);
        scores.rows += window.rows;
      });
  const double total = sums[count + 1];
  std::vector<double> each(sums.begin(), sums.end() - 2);
  if (is_kmeans) {
    scores.add("inertia", sums[count], total);
    scores.series.emplace_back("cluster_sizes", each);
    return scores;
  }
  for (double& variance : each) variance = total > 0 ? variance / total : 0;
  scores.add("explained_variance", std::accumulate(each.begin(), each.end(), 0.0), 0);
  scores.series.emplace_back("explained_variance_ratio", each);
  return scores;
}

}  // namespace

ScoredRows score_rows(Context& context, Dataset& dataset, const Model& model, const ScoreRequest& request) {
  const uint64_t total = count_rows(dataset, request.training);
  if (total == 0) return {};
  Evaluation evaluation(context, dataset, model, request);
  Inspection inspection(context.kernels(), model, request, total, evaluation.window_rows());
  ScoredRows result;
  if (model.target.is_supervised()) {
    score_predictions(context, dataset, model, request, evaluation, inspection, result);
  } else {
    result.scores = score_geometry(model, request, evaluation, inspection);
  }
  if (request.warns) warn_of_drift(context, model, inspection.profile());
  result.has_training_rows = inspection.has_training_rows();
  return result;
}

}  // namespace headrace
