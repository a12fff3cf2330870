#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "metrics/error_bars.h"
#include "metrics/metric_set.h"
#include "metrics/ndcg.h"
#include "train/executor.h"
#include "train/score_rows.h"
#include "train/sent_model.h"

namespace headrace {

/// The aggregate that scores a model on a dataset's rows, and collects the sums that the metrics are computed from.
struct ScoreAggregate {
  static constexpr const char* kName = "scoring";

  struct Group {
    MetricSet metrics;
    // A binary task has exact `areas` if one process saw all rows. Otherwise it has `levels`, which can be merged.
    std::optional<Areas> areas;
    LevelSketch levels;
    std::optional<NdcgSums> ndcg;  ///< A ranking has only one shard, so this needs no merging.
    LossParts parts;

    void merge(const Group& other) {
      metrics.merge(other.metrics);
      levels.merge(other.levels);
      parts.merge(other.parts);
    }
    void fields(auto& archive) { archive(metrics, areas, levels, ndcg, parts); }
  };
  struct State {
    Group all;
    std::map<uint64_t, Group> groups;  ///< The key is the bit pattern of the group's value.
    Jackknife by_row;
    Jackknife by_period;  ///< It is empty unless the rows are split by time.
    LossParts parts_by_period;
    RowSample predictions{2048, 1};
    std::map<uint64_t, bool> found_fingerprints;  ///< The model's row fingerprints that scored rows matched.

    /// May move from `other`.
    void merge(State& other);
    void fields(auto& archive) {
      archive(all, groups, by_row, by_period, parts_by_period, predictions, found_fingerprints);
    }
  };

  SentModel model;
  ScoreRequest request;

  [[nodiscard]] State run(Context& context, Dataset& dataset) const;
  void fields(auto& archive) { archive(model, request); }
};

[[nodiscard]] uint64_t rows_to_score(const Dataset& dataset, std::optional<TrainingRows> training);
/// Throws if --by has too many values.
void check_group_count(size_t count, const std::string& column);

}  // namespace headrace
