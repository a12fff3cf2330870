#pragma once

#include "metrics/metrics.h"
#include "train/aggregate.h"
#include "train/score_rows.h"
#include "train/sent_model.h"

namespace headrace {

/// The sums that scores are made from.
struct ScoreAggregate {
  static constexpr const char* kName = "scoring";

  struct Group {
    ScoreSums sums;
    // For a binary task: the first if these are all of the rows, and otherwise the second.
    std::optional<Areas> areas;
    LevelSketch levels;

    void merge(const Group& other) {
      sums.merge(other.sums);
      levels.merge(other.levels);
    }
    void fields(auto& archive) { archive(sums, areas, levels); }
  };
  struct State {
    Group all;
    std::map<uint64_t, Group> groups;  ///< By the bits of their keys.
    /// Without a target: for each cluster or component, and then the squared distances and lengths.
    Sums geometry;
    uint64_t rows = 0;
    FeatureProfile profile;
    std::map<uint64_t, bool> found_fingerprints;  ///< Those of the model's training rows that were seen.

    void merge(const State& other);
    void fields(auto& archive) { archive(all, groups, geometry, rows, profile, found_fingerprints); }
  };

  SentModel model;
  ScoreRequest request;
  uint64_t total_rows = 0;
  bool is_partial = false;

  [[nodiscard]] State run(Context& context, Dataset& dataset) const;
  void fields(auto& archive) {
    archive(model, request.training, request.by, request.warns, request.seeks_training_rows, request.class_weights,
            total_rows, is_partial);
  }
};

[[nodiscard]] uint64_t rows_to_score(const Dataset& dataset, std::optional<TrainingRows> training);
/// Throws if --by has too many values.
void check_group_count(size_t count, const std::string& column);

}  // namespace headrace
