#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "headrace/error.h"
#include "headrace/options.h"
#include "headrace/profile.h"

namespace headrace {

/// Named scores, in the order in which to show them.
using Metrics = std::vector<std::pair<std::string, double>>;

/// Pairs of x and y, for a plot.
using Points = std::vector<std::pair<double, double>>;

/// Wall seconds, by the kind of work.
struct WorkKinds {
  double compute = 0;
  double pipeline = 0;
  double storage = 0;
  double sql = 0;
  double first_run = 0;  ///< The part of the other kinds that the cache spares a later run.

  void add(const WorkKinds& other, double factor = 1) {
    for (const auto kind :
         {&WorkKinds::compute, &WorkKinds::pipeline, &WorkKinds::storage, &WorkKinds::sql, &WorkKinds::first_run})
      this->*kind += factor * other.*kind;
  }
  void fields(auto& archive) { archive(compute, pipeline, storage, sql, first_run); }
};

/// The use of one tier of the cache. The counts are of blocks that passes over the data asked for.
struct TierReport {
  uint64_t hits = 0;
  uint64_t misses = 0;
  uint64_t bytes = 0;  ///< The bytes that the hits read.
  double seconds = 0;  ///< The time that the hits took, summed over threads.
  uint64_t written_bytes = 0;
  double write_seconds = 0;

  void fields(auto& archive) { archive(hits, misses, bytes, seconds, written_bytes, write_seconds); }
};

struct CacheReport {
  bool enabled = true;
  uint64_t files_built = 0;
  uint64_t files_reused = 0;
  std::vector<std::string> reasons;  ///< One for each file that was built.
  std::map<std::string, TierReport> tiers;
};

/// One worker's part in a job. Its three times add up to the job's.
struct WorkerReport {
  uint64_t tasks = 0;
  double compute_seconds = 0;
  double transfer_seconds = 0;
  double waiting_seconds = 0;
  uint64_t bytes_sent = 0;
  uint64_t cache_hits = 0;
  uint64_t cache_misses = 0;
  uint64_t budget_bytes = 0;
  uint64_t peak_bytes = 0;  ///< What the job added to its process.
  WorkKinds kinds;
};

struct ClusterReport {
  std::map<std::string, WorkerReport> workers;  ///< By address.
  uint64_t shards = 0;
  uint64_t rounds = 0;
  uint64_t driver_bytes_sent = 0;
  uint64_t driver_bytes_received = 0;
};

/// The state of a GPU's memory pool when the job ends.
struct GpuReport {
  std::string name;
  uint64_t limit_bytes = 0;
  uint64_t reserved_bytes = 0;
  uint64_t used_bytes = 0;
  uint64_t largest_free_bytes = 0;
  uint64_t peak_used_bytes = 0;
  uint64_t sent_bytes = 0;  ///< The bytes of blocks, and of the lists that shuffle and split them.
  /// The most bytes that were free, in pieces too small for a block that needed room.
  uint64_t stranded_bytes = 0;
};

/// What every job reports.
struct RunReport {
  uint64_t budget_bytes = 0;
  uint64_t peak_bytes = 0;
  double seconds = 0;
  std::map<std::string, double> stages;  ///< Wall seconds.
  std::vector<Warning> warnings;
  std::optional<ClusterReport> cluster;
  std::optional<GpuReport> gpu;
  Profile profile;
};

struct JoinReport {
  std::string table;  ///< The table on the right side.
  std::string kind;   ///< inner, left, right, full, semi, anti or asof.
  std::vector<std::string> keys;
  uint64_t rows = 0;  ///< The rows on the left, after the conditions of WHERE that concern only that side.
  uint64_t matched_rows = 0;
  uint64_t duplicate_keys = 0;  ///< Keys that several rows on the right have.
  uint64_t added_rows = 0;      ///< The rows that the duplicate keys add to the result.
  /// The duplicate keys that add the most rows, each with its number of rows on the right.
  std::vector<std::pair<std::string, uint64_t>> skewed_keys;
  bool estimated = false;  ///< Whether the counts come from a sample of the left side.

  void fields(auto& archive) {
    archive(table, kind, keys, rows, matched_rows, duplicate_keys, added_rows, skewed_keys, estimated);
  }
  [[nodiscard]] double match_rate() const {
    return rows == 0 ? 0 : static_cast<double>(matched_rows) / static_cast<double>(rows);
  }
};

struct QueryReport {
  enum class Caching : uint8_t { kPerFile, kWhole, kNone };

  uint64_t rows = 0;
  Caching caching = Caching::kWhole;
  std::string reason;  ///< Why the result is not cached for each file.
  CacheReport cache;   ///< Its files are the results that were computed or reused.
  std::vector<JoinReport> joins;
};

/// What a model predicts.
struct TargetReport {
  Task task = Task::kBinary;
  std::string column;
  std::vector<std::string> classes;  ///< For a binary task, the positive one is second.
  std::optional<double> threshold;
  std::string type;  ///< The type of the column.
  std::string loss;
  std::string exposure;
  std::string group;
  Monotone monotone;
  bool is_floored = false;  ///< A prediction below zero is raised to zero.
};

struct ModelReport {
  std::string kind;
  std::string path;
  std::string digest;   ///< A digest of the schema, transforms and parameters.
  std::string size;     ///< Such as "120 rounds, 9,114 nodes".
  std::string title;    ///< Such as "Boosted trees".
  std::string article;  ///< "a" or "an", as goes before `kind`.
  std::string step;     ///< What its training counts: "pass" or "round".
};

/// The scores of one class. Here and below, rows are counted by their weights.
struct ClassScore {
  double rows = 0;
  double precision = 0;
  double recall = 0;
  double f1 = 0;
};

/// The rows whose predicted probability lies in a range. It is that of the positive class or, for multiclass, of the
/// predicted class.
struct CalibrationBin {
  double low = 0;
  double high = 0;
  double rows = 0;
  double predicted = 0;  ///< The rows' mean predicted probability.
  double observed = 0;   ///< The share of the rows that do have that class.

  void fields(auto& archive) { archive(low, high, rows, predicted, observed); }
};

/// The scores of a binary classifier at one threshold.
struct TradeOff {
  double recall = 0;
  double false_alarms = 0;  ///< The false positive rate.
  double precision = 0;

  void fields(auto& archive) { archive(recall, false_alarms, precision); }
};

/// A tenth of a regression's rows, in the order of their predictions. With an exposure, it is a tenth of the exposure,
/// and the means are rates.
struct Decile {
  double predicted = 0;
  double actual = 0;
};

struct Scores {
  uint64_t rows = 0;
  Metrics metrics;
  Metrics baseline;  ///< The metrics of always predicting the training rows' mean or class shares.
  /// Scores with a number for each cluster or component.
  std::vector<std::pair<std::string, std::vector<double>>> series;
  std::vector<ClassScore> classes;
  std::vector<ClassScore> baseline_classes;
  std::vector<std::vector<double>> confusion;  ///< Indexed by true class, and then by predicted class.
  std::vector<CalibrationBin> calibration;
  std::vector<TradeOff> trade_offs;  ///< Enough points for a plot, from the highest threshold down.
  Points sampled_predictions;        ///< For a regression: pairs of a predicted and an actual value.
  std::vector<Decile> deciles;       ///< The lowest predictions come first.
  /// For each quantile that the model predicts, the share of the labels at or below it.
  Points quantile_shares;
  Points ndcg_by_depth;
  /// For each metric, half of the width of its 95% confidence interval. It is absent where the rows are too few.
  std::map<std::string, double> error_bars;

  /// Adds a metric with its baseline, unless the rows do not define the metric.
  void add(const std::string& name, double model, double constant) {
    if (!std::isfinite(model)) return;
    metrics.emplace_back(name, model);
    baseline.emplace_back(name, constant);
  }
  /// Returns a metric's value, or NaN if it is absent.
  [[nodiscard]] double metric(const std::string& name) const {
    for (const auto& [key, value] : metrics) {
      if (key == name) return value;
    }
    return NAN;
  }
};

struct GroupScores {
  std::optional<std::string> value;  ///< Nothing for the group of missing values.
  Scores scores;
};

/// One combination of parameters in a search.
struct CandidateReport {
  std::map<std::string, std::string> params;
  double loss = 0;  ///< The loss on the validation rows, or NaN if training diverged.
  bool chosen = false;
};

/// One learner that an ensemble tried.
struct EnsembleCandidate {
  std::string kind;
  std::map<std::string, std::string> params;  ///< Those that differ from the learner's defaults.
  /// The score that reports the loss, such as RMSE, on the validation rows. It is NaN if it was not measured.
  double validation_loss = NAN;
  double weight = 0;
  uint32_t models = 0;  ///< How many models of this kind are averaged. It is 0 if the candidate is left out.
};

/// How an ensemble was put together.
struct EnsembleReport {
  std::vector<EnsembleCandidate> candidates;
  double validation_loss = NAN;  ///< That of the blend.
  uint64_t validation_rows = 0;  ///< The rows that the blend was chosen on.
  std::string measure;           ///< What the losses are, such as "log loss".
};

/// One fold of a cross-validation, scored by a model that saw none of its rows.
struct FoldReport {
  Scores scores;
  uint64_t train_rows = 0;
  std::string digest;  ///< The digest of that model.
  std::string from;    ///< In a backtest, the time of the fold's first rows.
};

struct CrossValidation {
  std::vector<FoldReport> folds;
  Scores mean;  ///< Its error bars come from the spread among the folds.
};

struct LearningCurve {
  Points training;
  Points validation;
  std::string steps;    ///< What x counts.
  std::string measure;  ///< What y is.
};

/// Something that training decided about a column.
struct ColumnNote {
  std::string column;
  std::string reason;
  std::string option;  ///< The option that would change the decision, if there is one.
};

/// How training understood its table.
struct TableReport {
  std::string split_by;      ///< random, time, key or given.
  std::string split_column;  ///< The time or key that chose the test rows, or else the validation rows.
  std::string test_from;     ///< Under a split by time, the time of the first test rows.
  bool holds_out_newest = false;
  bool is_split_inferred = false;
  bool keeps_copies_together = false;
  std::vector<ColumnNote> left_out;
  std::vector<ColumnNote> reinterpreted;
  std::vector<std::string> codes;  ///< The columns of numbers that are only categories to the model.
};

/// The partial dependence of the prediction on one column: its mean over a sample of the training rows, when the column
/// is set to each of some values.
struct ColumnEffect {
  struct Point {
    std::string text;           ///< It is empty for the missing value.
    double number = NAN;        ///< It is NaN for a category, and for the missing value.
    std::vector<double> means;  ///< One for each of `outputs`.

    void fields(auto& archive) { archive(text, number, means); }
  };

  std::string column;
  bool is_time = false;
  std::vector<std::string> outputs;  ///< What is averaged, such as "prediction" or "probability".
  std::vector<Point> points;

  void fields(auto& archive) { archive(column, is_time, outputs, points); }
};

/// Where one run of training came from.
struct TrainingOrigin {
  std::string command;  ///< The command line that does the same, without the options that change only the speed.
  std::vector<std::string> paths;
  std::string time_column;  ///< It is empty unless the rows have an event time.
  std::string first_time;   ///< This and the next are those of the training rows.
  std::string last_time;
  double latest = -INFINITY;  ///< `last_time` as a number.
  std::string split_by;       ///< This and the next two are as in TableReport.
  std::string split_column;
  std::string test_from;
  int64_t trained_at = 0;  ///< Seconds since 1970.
  std::string version;     ///< The version of headrace.

  void fields(auto& archive) {
    archive(command, paths, time_column, first_time, last_time, latest, split_by, split_column, test_from, trained_at,
            version);
  }
};

/// A model's first run of training, and its latest update. A model from an earlier headrace has no first run.
struct History {
  std::optional<TrainingOrigin> first_run;
  std::optional<TrainingOrigin> last_update;

  void fields(auto& archive) { archive(first_run, last_update); }
};

enum class Verdict : uint8_t { kBetter, kSame, kWorse };

/// A new model's loss less an old one's, with its 95% confidence interval.
struct Difference {
  double old_loss = NAN;
  double new_loss = NAN;
  double low = -INFINITY;
  double high = INFINITY;
  Verdict verdict = Verdict::kSame;

  [[nodiscard]] double value() const { return new_loss - old_loss; }
};

struct GroupComparison {
  std::optional<std::string> value;  ///< Nothing for the group of missing values.
  Scores old_scores;
  Scores new_scores;
  Difference difference;
};

/// Two models' scores on the same rows.
struct Comparison {
  Scores old_scores;
  Scores new_scores;
  std::string measure;  ///< The metric that `difference` is in. For NDCG, the loss is 1 less that metric.
  Difference difference;
  std::vector<GroupComparison> groups;
  /// If it is false, the old model was trained on these rows, and its scores are those of its own test rows.
  bool is_paired = true;
};

/// What --init or --replace-if-better did with the model that was there.
struct Replacement {
  bool replaced = true;
  bool is_refused = false;  ///< The check of --replace-if-better said no.
  std::string reason;       ///< Why the rows were not learned from, if they were not.
  std::optional<Comparison> comparison;
};

/// How far one column, or the prediction, has moved from the training rows.
struct ColumnDrift {
  /// A range of numbers or a category, with the share of the rows that it had in training and has now.
  struct Bin {
    std::string name;
    double trained = 0;
    double now = 0;
  };

  std::string name;
  double distance = 0;  ///< From 0 for the same distribution, to 1 for no overlap.
  bool drifted = false;
  bool is_garbled = false;    ///< Its values cannot mean what they did, as when their unit has changed.
  bool follows_time = false;  ///< It has moved, but only as the passing of time explains.
  std::string reason;         ///< What has changed, if it has drifted or follows time.
  std::vector<Bin> bins;
};

struct Drift {
  uint64_t sampled_rows = 0;
  std::vector<ColumnDrift> columns;  ///< Those that drifted come first, and then the most distant.
  std::optional<ColumnDrift> predictions;

  [[nodiscard]] bool drifted() const {
    return (!columns.empty() && columns.front().drifted) || (predictions && predictions->drifted);
  }
};

struct TrainResult {
  TargetReport target;
  ModelReport model;
  uint64_t train_rows = 0;
  uint64_t skipped_rows = 0;
  std::vector<std::pair<std::string, std::string>> features;  ///< Each column that the model uses, and its type.
  uint64_t passes = 0;
  Scores test;
  CacheReport cache;
  RunReport run;
  std::optional<QueryReport> query;

  /// If it is set, `model` was trained on all rows, and the scores are those of another that saw no test row.
  struct Refit {
    uint64_t rows = 0;
    std::string scored_digest;
  };
  std::optional<Refit> refit;
  std::optional<uint64_t> sampled_rows;  ///< The part of `train_rows` that --sample or --balance left.
  std::vector<CandidateReport> search;
  uint64_t updates = 0;  ///< How often the model has been continued.
  ModelHandle trained;
  LearningCurve curve;
  Metrics importance;
  TableReport table;
  std::vector<ColumnEffect> effects;  ///< The most important column comes first.
  EnsembleReport ensemble;
  CrossValidation cross_validation;
  History history;
  /// If it says that the old model was kept, then `model`, `trained` and `test` are the old model's.
  std::optional<Replacement> replacement;

  [[nodiscard]] bool says_no() const { return replacement && replacement->is_refused; }
};

struct PrepareResult {
  TargetReport target;
  std::string output;
  std::vector<std::string> columns;
  uint64_t train_rows = 0;
  uint64_t test_rows = 0;
  uint64_t skipped_rows = 0;
  std::optional<QueryReport> query;
  CacheReport cache;
  RunReport run;
  TableReport table;
};

struct SqlResult {
  std::vector<std::pair<std::string, std::string>> columns;  ///< Name and SQL type.
  uint64_t rows = 0;
  std::vector<std::vector<std::optional<std::string>>> first_rows;  ///< As text, if there is no output.
  std::string output;
  uint64_t files = 0;
  uint64_t skipped_rows = 0;
  QueryReport query;
  RunReport run;
};

struct EvaluateResult {
  TargetReport target;
  ModelReport model;
  uint64_t skipped_rows = 0;
  Scores test;
  CacheReport cache;
  RunReport run;
  std::optional<QueryReport> query;
  std::string by;
  std::vector<GroupScores> groups;
  Metrics importance;
};

struct CompareResult {
  TargetReport target;
  ModelReport old_model;
  ModelReport new_model;
  uint64_t skipped_rows = 0;
  std::string by;
  Comparison comparison;
  CacheReport cache;
  RunReport run;
  std::optional<QueryReport> query;

  [[nodiscard]] bool says_no() const { return comparison.difference.verdict == Verdict::kWorse; }
};

struct DriftResult {
  TargetReport target;
  ModelReport model;
  uint64_t rows = 0;
  uint64_t skipped_rows = 0;
  Drift drift;
  RunReport run;
  std::optional<QueryReport> query;

  [[nodiscard]] bool says_no() const { return drift.drifted(); }
};

struct FeatureReport {
  std::string name;
  std::string type;
  std::string transform;
  std::optional<double> importance;  ///< The feature's share of the total importance.
  /// For k-means and PCA: the mean and the standard deviation that standardise the feature.
  std::optional<std::pair<double, double>> moments;
};

/// One term of a linear model, in the units of its column and of the margin.
struct Coefficient {
  std::string column;  ///< It is empty for the intercept.
  /// intercept, value, log, missing, category, code, other, month, weekday or hour.
  std::string term;
  std::string value;            ///< The category that the term is for, or the formula of a logarithm.
  std::vector<double> weights;  ///< One for each output.
};

/// A linear model's terms.
struct Coefficients {
  std::vector<std::string> outputs;  ///< What the terms add up to, such as "log odds".
  std::vector<Coefficient> terms;
  std::vector<std::string> unlisted;  ///< The columns and crosses whose weights have hashes instead of names.
  /// For each column of numbers, and for the intercept: the plane that touches the model at the columns' means.
  std::vector<Coefficient> slopes;
};

struct InspectResult {
  TargetReport target;
  ModelReport model;
  std::vector<FeatureReport> features;  ///< The most important first.
  uint64_t crosses = 0;
  std::vector<Metrics> vectors;  ///< Each centre in the columns' units, or each component's loadings.
  std::map<std::string, std::string> options;
  std::string query;
  uint64_t rows = 0;  ///< The rows that the model was trained on, over all updates.
  uint64_t files = 0;
  std::string fingerprint;  ///< A digest of those files' contents.
  uint64_t updates = 0;
  Scores scores;
  RunReport run;
  std::optional<Coefficients> coefficients;
  std::vector<ColumnEffect> effects;
  /// Every effect that training measured, the most important first. The HTML page shows some if `effects` is empty.
  std::vector<ColumnEffect> measured_effects;
  History history;
  uint64_t updates_since_scores = 0;  ///< The small updates that came after `scores` were taken.
};

struct ExportResult {
  ModelReport model;
  std::string format;
  std::string output;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  RunReport run;
};

struct PredictResult {
  TargetReport target;
  ModelReport model;
  std::string output;
  uint64_t rows = 0;
  uint64_t skipped_rows = 0;
  RunReport run;
  std::optional<QueryReport> query;
  std::optional<Drift> drift;  ///< It is absent for a model from an earlier headrace.
};

/// A server's performance under one load.
struct BenchLevel {
  uint32_t concurrency = 0;
  /// The fixed request rate, if any. Latencies then count from when a request was due.
  std::optional<double> rate;
  uint64_t requests = 0;                     ///< The number of requests that were answered.
  std::map<std::string, uint64_t> failures;  ///< By HTTP status, or as "connection" or "unsent".
  double requests_per_second = 0;
  Metrics latency;  ///< p50, p90, p99 and max, in milliseconds.
  /// These two come from the server's statistics.
  std::optional<double> mean_batch_rows;
  std::optional<double> cache_hit_share;
};

struct BenchResult {
  std::string url;
  /// What the server says of itself and of the model: its versions, digest, precision and batching.
  std::vector<std::pair<std::string, std::string>> server;
  std::vector<std::pair<std::string, std::string>> model;
  std::string version;  ///< The version of the headrace that measured.
  uint32_t batch = 0;
  uint64_t distinct_requests = 0;
  bool binary = false;
  double duration = 0;
  double warm_up = 0;
  std::vector<BenchLevel> levels;
  RunReport run;
};

struct CacheEntry {
  std::string key;
  std::string kind;
  std::string source;  ///< What the entry was made from, or what is wrong with it.
  uint64_t bytes = 0;
  double build_seconds = 0;
  double idle_seconds = 0;
  bool held = false;  ///< Whether a running job holds the entry.
};

struct CacheResult {
  CacheOptions::Action action = CacheOptions::Action::kStats;
  std::string folder;
  uint64_t limit_bytes = 0;
  std::vector<CacheEntry> entries;  ///< What the cache holds after the action.
  std::vector<CacheEntry> removed;
  CacheReport forecast;  ///< For kWhy: what a run would do.
  RunReport run;
};

}  // namespace headrace
