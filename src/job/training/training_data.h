#pragma once

#include "job/input.h"
#include "prep/fit_transforms.h"
#include "prep/task.h"
#include "train/train_model.h"

namespace headrace {

/// Throws a usage Error if the options ask for two splits at once.
void check_split_options(const TrainOptions& options);

/// Returns the memory that a job with default settings is likely to need above the baseline. The true need is known
/// only once the rows have been read, so an error before that advises this size.
[[nodiscard]] uint64_t usual_job_bytes(const Learner* learner);

[[nodiscard]] Error bad_column(const char* option, const Column& column, const char* problem,
                               const std::string& remedy);

/// Says what a job's rows will be used for, which decides how they are read and split.
struct TrainingPurpose {
  bool has_target = true;
  const Model* start = nullptr;  ///< If it is set, the rows are read as this model's inputs.
  LearnerSettings settings;      ///< If these name no learner, the rows are only prepared.
  /// Whether the job resumes a checkpoint of the first release, and so must read, split and infer as that release did.
  bool has_older_table_choices = false;
  std::set<std::string> skipped_files;  ///< As in InputRequest.
  const Model* rival = nullptr;         ///< The model that the new one will be compared with on the test rows.
};

/// The rows of a training job, read and split as its options and its data say.
class TrainingData {
 public:
  TrainingData(Job& job, const TrainOptions& options, const TrainingPurpose& purpose);

  [[nodiscard]] const Input& input() const { return input_; }
  /// Returns the request that `input` was opened with.
  [[nodiscard]] InputRequest request() const;
  [[nodiscard]] Dataset& dataset() { return dataset_; }
  [[nodiscard]] Executor& executor() { return *executor_; }
  /// Fits the target and the transforms, or takes those of the model that is continued.
  [[nodiscard]] PreparedModel prepare_model();
  /// Returns how the table was split and read. The report is complete once the model is prepared.
  [[nodiscard]] const TableReport& report() const { return report_; }
  void list_bad_rows(BadRowsFile& file) const;
  /// Prepares, trains and scores a model for each fold of the training rows, and then restores the split.
  [[nodiscard]] CrossValidation cross_validate();

  // These two are for an update, and are in learned_rows.cc.
  /// Returns the names of the files that the model has already learned from.
  [[nodiscard]] std::set<std::string> learned_files() const;
  [[nodiscard]] bool has_new_rows() const;

 private:
  [[nodiscard]] std::unique_ptr<Executor> open_rows(Job& job);
  [[nodiscard]] SplitRule first_rule() const;
  void add_exposure(SplitRule& rule) const;
  /// Returns the column that `option` names, to keep rows together by. Throws, with `remedy`, if it cannot do that.
  [[nodiscard]] std::string key_column(const char* option, const std::string& name, const std::string& target,
                                       const char* remedy) const;
  /// Returns the column that the rows are ranked within, or "" if this is no ranking.
  [[nodiscard]] std::string group_column(const std::string& target) const;
  [[nodiscard]] double test_share() const;
  [[nodiscard]] LabelColumn target() const;
  /// Returns the columns that may become features.
  [[nodiscard]] std::vector<size_t> candidates() const;
  /// Throws if rows would be skipped for a label that only looks like a missing value.
  void check_labels_are_kept() const;
  void check_query();

  // In settle_split.cc.
  [[nodiscard]] SplitCuts given_cuts(const std::string& target) const;
  /// Returns the columns that may be the event time, or none if the options settle the split. `are_dropped` chooses
  /// between the columns of --drop and the others.
  [[nodiscard]] std::vector<size_t> time_candidates(const std::string& target, bool are_dropped) const;
  void settle_split();
  void resplit(const SplitRule& rule);
  void settle_time();
  /// Adds to `rule` the cuts that hold out the latest `share` of the rows.
  void add_time_cuts(size_t column, double share, SplitRule& rule);
  /// Splits by the table's event time, if it has one and that gives a usable split. Returns whether it did.
  [[nodiscard]] bool try_event_time(SplitRule rule);
  /// Moves a cut by time later, if that leaves enough test rows and none that the rival has learned from.
  void test_after_rival();
  void settle_positions();
  void settle_strata();
  void settle_spellings();
  void settle_task();
  void warn_of_odd_classes() const;
  void check_split() const;
  void report_split();

  // In cross_validate.cc.
  [[nodiscard]] std::vector<Fold> plan_folds();
  [[nodiscard]] FoldReport score_fold(SplitRule rule, const Fold& fold);

  // In prepare_model.cc.
  /// An ensemble gives a regression the loss that suits its labels, unless the options name one.
  [[nodiscard]] ModelSpec new_model_of_best_loss();
  /// A null `loss` stands for the task's default.
  [[nodiscard]] ModelSpec new_model(const LossHandle& loss);
  void fit_new_target(const LossHandle& loss, ModelSpec& model) const;
  /// Fits the transforms, with a section for each style if the learner is an ensemble.
  void fit_features(const TransformOptions& options, ModelSpec& model);
  /// Returns the constraints of --monotone, under the names that the table has.
  [[nodiscard]] Monotone monotone_columns(const Target& fitted) const;
  void check_update_options() const;
  [[nodiscard]] std::unique_ptr<Model> continued_model();
  /// Removes the columns that a model could know only by hashes.
  void leave_out_hashed_columns(std::vector<size_t>& columns);
  [[nodiscard]] uint64_t hashed_slots(const Target& target) const;
  void report_columns(const ModelSpec& model);

  // In learned_rows.cc.
  void record_learned_rows(TrainingRecord& record) const;
  void warn_of_rows_seen_before();

  Context& context_;
  const TrainOptions& options_;
  const TrainingPurpose purpose_;
  Input input_;
  std::unique_ptr<Executor> executor_;
  Dataset& dataset_;
  TaskChoice task_;
  TableReport report_;
};

/// Opens a job's rows. An update leaves out the files that its model has learned from, as long as some others are left.
[[nodiscard]] std::unique_ptr<TrainingData> open_training_data(Job& job, const TrainOptions& options,
                                                               TrainingPurpose purpose);

}  // namespace headrace
