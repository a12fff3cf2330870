// Decides whether a newly trained model takes the place of an earlier one.
#pragma once

#include "job/model_store.h"
#include "job/training/compare_models.h"
#include "job/training/training_data.h"

namespace headrace {

/// The models that a new one must not be worse than: that of --init, and under --replace-if-better that at -o.
class Gate {
 public:
  /// Loads both, as far as there are any. Throws a usage Error for options that do not go together.
  Gate(Job& job, const TrainOptions& options);

  /// Returns the model of --init, or null.
  [[nodiscard]] const Model* start() const { return start_.model.get(); }
  /// Returns the model at -o under --replace-if-better, or null.
  [[nodiscard]] const Model* present() const { return present_.model.get(); }
  /// Throws if a model like this could not be compared, before any time is spent on training it.
  void check(const ModelSpec& spec, uint64_t test_rows) const;
  // If either of these returns false, the model of --init stays, and nothing is to be learned.
  [[nodiscard]] bool finds_new_rows(const TrainingData& data);
  [[nodiscard]] bool trusts_rows(Executor& executor);
  /// Compares the new model on its test rows.
  void judge(const Model& model, const ComparedRows& rows);

  /// It is empty without either option.
  [[nodiscard]] const std::optional<Replacement>& replacement() const { return replacement_; }
  /// Returns the earlier model that stays, or null if the new one does.
  [[nodiscard]] const ModelHandle& kept() const { return kept_; }
  /// Whether the output already holds the model that stays.
  [[nodiscard]] bool leaves_output() const { return kept_ && (present_.model || updates_in_place_); }

 private:
  void keep_start(const char* code, const std::string& reason);
  /// Returns whether the new model is worse than `rival`, which then stays.
  bool loses_to(const ModelHandle& rival, const Model& model, const ComparedRows& rows);

  Job& job_;
  const TrainOptions& options_;
  bool updates_in_place_;
  LoadedModel start_;
  LoadedModel present_;  ///< The model at -o, under --replace-if-better.
  ModelHandle kept_;
  std::optional<Replacement> replacement_;
};

}  // namespace headrace
