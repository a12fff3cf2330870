// Summaries hold the statistics from which transforms are fitted. Each partition is summarised once, and the summaries
// are then merged into the table's.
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
  /// The distinct categories, the distinct names in sparse cells, or the distinct numbers if they are all `whole`.
  DistinctSketch distinct;
  /// The range of the values under each sparse name. It is kept only while `distinct` is exact.
  std::map<uint32_t, ValueRange> ranges;

  LabelMap labels;              ///< The label of each value, in the rows that have a value.
  LabelMap labels_by_presence;  ///< The label of each of three cases: missing, zero, and any other value.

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
  /// Once there are too many labels, this holds the row counts of the kExtremes lowest and the kExtremes highest.
  std::map<double, uint64_t> extremes;

  static constexpr size_t kExtremes = 4;

  void add(double label, const Count& count);
  void merge(const LabelCounts& other);
  /// Returns two bounds. Adding a label that lies strictly between them would change nothing, so a caller may skip it.
  [[nodiscard]] std::pair<double, double> ignored_range() const;
  void fields(auto& archive) { archive(labels, too_many, extremes); }

 private:
  void give_up();
  void add_extreme(double label, uint64_t rows);
};

/// Everything that transforms are fitted on. No test row contributes to it.
struct TrainingSummary {
  uint64_t rows = 0;
  std::vector<ColumnSummary> columns;
  RowSample sample;  ///< Words and lists are there as their `sampled_length`.
  LabelCounts labels;
  DistinctSketch inputs;    ///< The distinct rows, ignoring their labels.
  DistinctSketch examples;  ///< The distinct rows, including their labels.

  void fields(auto& archive) { archive(rows, columns, sample, labels, inputs, examples); }
};

/// The bounded summary of a partition or of a table.
struct Summary {
  TrainingSummary training;
  DistinctSketch distinct_rows;  ///< Shows whether rows repeat too often for a split by value.
  /// A sample of the low 32 bits of row hashes, among the rows that are split at random. It reveals very common rows.
  RowSample row_hashes;
  LabelCounts test_labels;        ///< These are kept only to check their spelling.
  std::vector<ValueNames> names;  ///< The text behind each column's category hashes.
  RowSample test_sample;          ///< It is kept only to check the test rows for drift.
  /// The sum of a hash of each row with its label. It is the same for the same rows in any order, format or split.
  uint64_t checksum = 0;

  void fields(auto& archive) {
    archive(training, distinct_rows, row_hashes, test_labels, names, test_sample, checksum);
  }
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

/// The row counts and a few other totals of one partition.
struct PartitionStats {
  RowCounts rows;
  Moments label;  ///< The moments of the training rows' labels or, with an exposure, of their rates.
  uint64_t sparse_values = 0;
  uint32_t max_sparse_values = 0;  ///< The largest number of sparse values in one block.
  uint64_t bad_rows = 0;
  bool is_last = false;

  void fields(auto& archive) { archive(rows, label, sparse_values, max_sparse_values, bad_rows, is_last); }
};

/// What a scan needs to know of a partition's rows.
struct PartitionSplit {
  PartitionStats stats;
  std::vector<BlockStats> blocks;
  std::vector<uint8_t> packed_sides;  ///< Two bits for each row.

  [[nodiscard]] Side side(size_t row) const { return static_cast<Side>(packed_sides[row / 4] >> (row % 4 * 2) & 3); }
  void skip(size_t row) { packed_sides[row / 4] &= ~(3U << (row % 4 * 2)); }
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
  [[nodiscard]] Moments label_moments() const;
  void sample_test_rows(const Block& block);
  void add_column(const Block& block, size_t index);
  void add_whole_numbers(const double* numbers, const NumberRange& range, size_t index);
  void map_labels(const Block& block, size_t index);
  void add_sparse(const ColumnView& column, ColumnSummary& summary);

  const Kernels& kernels_;
  const Schema& schema_;
  const std::string target_;
  const bool draws_test_rows_;
  const std::optional<double> exposure_power_;
  Splitter splitter_;
  ColumnAccess access_;
  PartitionSplit split_;
  Summary summary_;
  /// For each column of whole numbers, one flag for each small number says whether it has occurred. The last flag is
  /// shared by all larger numbers.
  std::vector<std::vector<uint8_t>> seen_numbers_;
  std::vector<uint16_t> training_rows_;
  std::vector<std::pair<uint16_t, size_t>> sampled_;  ///< The sampled rows of this block, with their slots.
};

/// Merges partitions' summaries into a table's. The order does not matter.
class SummaryMerger {
 public:
  explicit SummaryMerger(const Schema& schema);

  /// Adds a partition's summary, whose column c is column `indices[c]` of the table.
  void add(const Summary& partition, std::span<const size_t> indices);
  [[nodiscard]] Summary finish();

 private:
  Summary summary_;
  std::map<double, OrderFreeSum> label_weights_;
};

/// Returns how many distinct categories of each column a summary of `schema` keeps.
[[nodiscard]] size_t sketch_size(const Schema& schema);
/// Returns an upper bound on the memory of one summary of `schema`.
[[nodiscard]] uint64_t summary_bytes(const Schema& schema);

}  // namespace headrace
