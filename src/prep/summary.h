#pragma once

#include <map>

#include "data/batch.h"
#include "prep/label_map.h"
#include "prep/sketches.h"
#include "prep/split.h"

namespace headrace {

inline constexpr size_t kMaxClasses = 1000;

struct ValueRange {
  float min = INFINITY;
  float max = -INFINITY;

  void fields(auto& archive) { archive(min, max); }
};

struct ColumnSummary {
  uint64_t present = 0;
  double min = INFINITY;
  double max = -INFINITY;
  bool whole = true;
  DistinctSketch distinct;  ///< Of categories, of the names in sparse cells, or of numbers if they are `whole`.
  std::map<uint32_t, ValueRange> ranges;  ///< Of the values under each sparse name, while `distinct` is exact.

  LabelMap labels;              ///< Of the rows that have a value.
  LabelMap labels_by_presence;  ///< Of three values only: missing, zero and any other.

  void fields(auto& archive) { archive(present, min, max, whole, distinct, ranges, labels, labels_by_presence); }
};

/// The rows and weight of each label, while there are at most kMaxClasses. Keys are as ColumnAccess::keys gives them.
struct LabelCounts {
  struct Count {
    uint64_t rows = 0;
    double weight = 0;
    void fields(auto& archive) { archive(rows, weight); }
  };

  std::map<double, Count> labels;
  bool too_many = false;
  /// Once there are too many: the rows of the kExtremes lowest labels, and of as many of the highest.
  std::map<double, uint64_t> extremes;

  static constexpr size_t kExtremes = 4;

  void add(double label, const Count& count);
  void merge(const LabelCounts& other);
  /// Adding a label that lies strictly between these two would change nothing.
  [[nodiscard]] std::pair<double, double> passed_over() const;
  void fields(auto& archive) { archive(labels, too_many, extremes); }

 private:
  void give_up();
  void add_extreme(double label, uint64_t rows);
};

/// All that transforms are fitted on. No test row contributes to it.
struct TrainingSummary {
  uint64_t rows = 0;
  std::vector<ColumnSummary> columns;
  RowSample sample;
  LabelCounts labels;
  DistinctSketch inputs;    ///< Of rows without their labels.
  DistinctSketch examples;  ///< Of rows with them.

  void fields(auto& archive) { archive(rows, columns, sample, labels, inputs, examples); }
};

/// The bounded summary of a partition or of a table.
struct Summary {
  TrainingSummary training;
  DistinctSketch distinct_rows;  ///< To tell whether rows repeat too often for a split by value.
  /// The low halves of some hashes of the rows that are split at random, to find any row that is very common.
  RowSample row_hashes;
  LabelCounts test_labels;        ///< To check their spelling.
  std::vector<ValueNames> names;  ///< For each column, to spell out the hashes above.

  void fields(auto& archive) { archive(training, distinct_rows, row_hashes, test_labels, names); }
};

struct BlockStats {
  uint16_t rows = 0;
  uint16_t fit = 0;
  uint16_t validation = 0;
  uint16_t test = 0;
  uint32_t sparse_values = 0;
  float label_rank = 0;  ///< Rises with the mean training label. Scans spread blocks evenly over it.

  void fields(auto& archive) { archive(rows, fit, validation, test, sparse_values, label_rank); }
};

/// A partition in a few numbers.
struct PartitionStats {
  RowCounts rows;
  Moments label;  ///< Of the training rows.
  uint64_t sparse_values = 0;
  uint32_t most_sparse_values = 0;  ///< In any one block.
  uint64_t bad_rows = 0;
  bool is_last = false;

  void fields(auto& archive) { archive(rows, label, sparse_values, most_sparse_values, bad_rows, is_last); }
};

/// What a scan needs to know of a partition's rows.
struct PartitionSplit {
  PartitionStats stats;
  std::vector<BlockStats> blocks;
  std::vector<uint8_t> packed_sides;  ///< Two bits for each row.

  [[nodiscard]] Side side(size_t row) const { return static_cast<Side>(packed_sides[row / 4] >> (row % 4 * 2) & 3); }
  void fields(auto& archive) { archive(stats, blocks, packed_sides); }
};

/// Splits and summarises one partition, block after block.
class Summariser {
 public:
  Summariser(const Kernels& kernels, const SplitRule& rule, const Schema& schema, PartitionPlace place,
             std::string file_name);

  void add(const Block& block);
  [[nodiscard]] std::pair<PartitionSplit, Summary> finish();

 private:
  void record_sides(BlockStats& stats);
  void add_labels(BlockStats& stats);
  void add_column(const Block& block, size_t index);
  void add_whole_numbers(const double* numbers, const NumberRange& range, size_t index);
  void map_labels(const Block& block, size_t index);
  void add_sparse(const ColumnView& column, ColumnSummary& summary);

  const Kernels& kernels_;
  const Schema& schema_;
  const std::string target_;
  const bool draws_test_rows_;
  Splitter splitter_;
  ColumnAccess access_;
  PartitionSplit split_;
  Summary summary_;
  /// For each column of whole numbers, which of the small ones it has had. The last place is for all others.
  std::vector<std::vector<uint8_t>> seen_numbers_;
  std::vector<uint16_t> training_rows_;
  std::vector<std::pair<uint16_t, size_t>> sampled_;  ///< Row and slot.
};

/// Merges partitions' summaries into a table's. The order does not matter.
class SummaryMerger {
 public:
  explicit SummaryMerger(const Schema& schema);

  /// `indices` gives the place in the table's schema of each of the partition's columns.
  void add(const Summary& partition, std::span<const size_t> indices);
  [[nodiscard]] Summary finish();

 private:
  Summary summary_;
  std::map<double, OrderFreeSum> label_weights_;
};

/// How many distinct values a summary of these columns keeps for each.
[[nodiscard]] size_t sketch_size(const Schema& schema);
/// The most memory that one summary of these columns holds.
[[nodiscard]] uint64_t summary_bytes(const Schema& schema);

}  // namespace headrace
