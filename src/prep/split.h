#pragma once

#include <array>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "data/schema.h"
#include "kernels/column_access.h"

namespace headrace {

/// A row's side of the split. Fit and validation rows together are the training rows. Validation rows decide when to
/// stop.
enum class Side : uint8_t { kSkipped, kFit, kValidation, kTest };

constexpr bool is_training(Side side) { return side == Side::kFit || side == Side::kValidation; }

inline constexpr double kValidationShare = 0.1;

/// The result of --where and --test-where for a row: left out, kept, or kept as a test row.
enum class Mark : uint8_t { kOut, kIn, kTest };

struct RowCounts {
  std::array<uint64_t, 4> sides{};

  [[nodiscard]] uint64_t of(Side side) const { return sides.at(static_cast<size_t>(side)); }
  [[nodiscard]] uint64_t training() const { return of(Side::kFit) + of(Side::kValidation); }
  [[nodiscard]] uint64_t total() const { return training() + of(Side::kTest) + of(Side::kSkipped); }
  void merge(const RowCounts& other) {
    for (size_t i = 0; i < sides.size(); ++i) sides[i] += other.sides[i];
  }
  void fields(auto& archive) { archive(sides[0], sides[1], sides[2], sides[3]); }
};

/// The columns and thresholds that a split uses, besides the hash of the row.
struct SplitCuts {
  std::string key;  ///< If it is set, only this column is hashed.
  std::string time;
  bool skips_undated = false;
  /// Rows from this time on are test rows.
  double test_from = INFINITY;
  /// If it is finite, training rows from this time on are the validation rows.
  double validation_from = INFINITY;
  /// For each label's `stratum_of`, the draw below which a row is a test row.
  std::map<uint32_t, uint32_t> strata;

  bool operator==(const SplitCuts&) const = default;
  void fields(auto& archive) { archive(key, time, skips_undated, test_from, validation_from, strata); }
};

inline uint32_t stratum_of(double label) { return static_cast<uint32_t>(mix64(std::bit_cast<uint64_t>(label))); }

/// Chooses which training rows are learned from. The others are skipped.
struct Sampling {
  double share = 1;
  std::map<uint32_t, double> class_shares;  ///< A factor on `share` for each label's `stratum_of`.

  bool operator==(const Sampling&) const = default;
  void fields(auto& archive) { archive(share, class_shares); }
};

/// Maps the key of a label's alternative spelling to the key of its class.
using LabelAliases = std::map<double, double>;

/// Corrections to the split, which come from a first summary of the table.
struct SplitAdjustments {
  std::set<std::string> unhashed;  ///< Columns that only tell rows apart, such as row numbers.
  /// The low halves of the hashes of rows that are too frequent to be copies. Such rows are split by position.
  std::vector<uint32_t> common_rows;
  double undated_from = INFINITY;  ///< Times from this one on stand in for a missing time.
  LabelAliases label_aliases;
  std::set<double> unsplit_labels;  ///< Classes whose rows are all fit rows, unless a mark says otherwise.

  bool operator==(const SplitAdjustments&) const = default;
  void fields(auto& archive) { archive(unhashed, common_rows, undated_from, label_aliases, unsplit_labels); }
};

/// One fold of a cross-validation. The test rows are skipped, and the fold's share of the training rows takes their
/// place.
struct Fold {
  uint32_t count = 0;  ///< It is 0 if the rows are not cut into folds.
  uint32_t index = 0;
  // Under a split by time, the fold has the rows from `from` up to `until`. Its model learns from those before
  // `gap_from`.
  double gap_from = INFINITY;
  double from = INFINITY;
  double until = INFINITY;
  /// If it is not empty, it has the range of the draws that are in the fold, for each label's `stratum_of`.
  std::map<uint32_t, std::pair<uint64_t, uint64_t>> strata;

  bool operator==(const Fold&) const = default;
  void fields(auto& archive) { archive(count, index, gap_from, from, until, strata); }
};

/// Everything that decides a row's side, besides its mark. Column names are as in the table's schema.
struct SplitRule {
  std::string target;
  std::string weight;
  double test_share = 0;
  /// Hash each row's position instead of its values, for tables whose rows repeat too often to keep together.
  bool by_position = false;
  /// Hash each row's position to choose the validation rows. `by_position` implies this.
  bool validates_by_position = false;
  SplitCuts cuts;
  Sampling sampling;
  SplitAdjustments adjustments;
  std::string exposure;
  /// A label with an exposure is learned as a rate, whose weight is multiplied by the exposure to this power.
  double exposure_power = 1;
  std::string group;  ///< The column that a ranking's rows are grouped by.
  Fold fold;
  uint32_t validation_part = 0;  ///< Which tenth of the training rows are the validation rows, unless time decides.

  [[nodiscard]] bool uses_positions() const {
    return by_position || validates_by_position || !adjustments.common_rows.empty();
  }
  bool operator==(const SplitRule&) const = default;
  void fields(auto& archive) {
    archive(target, weight, test_share, by_position, validates_by_position, cuts, sampling, adjustments);
    if (archive.has_version(2)) archive(exposure, exposure_power, group);
    if (archive.has_version(3)) archive(fold, validation_part);
  }
};

/// The position of a partition in a table, with its rows' marks.
struct PartitionPlace {
  size_t file = 0;  ///< An index among the files that have rows.
  size_t index = 0;
  uint64_t first_row = 0;       ///< The partition's first row in its file, for error messages.
  std::span<const Mark> marks;  ///< One for each row, or none if all are kIn.
};

/// Gives the rows of one partition their sides, block after block.
///
/// A row's side comes from a hash of its pairs of column name and value. The hash leaves out the target, the unhashed
/// columns and nulls, and takes numbers as float32. So a row keeps its side after reordering, repartitioning or a
/// change of format, and duplicates stay together. A row is skipped if it has no target or no group, or if its weight
/// or its exposure is missing or zero.
class Splitter {
 public:
  /// `schema` has the columns of the blocks to come. `file_name` is for errors.
  Splitter(const Kernels& kernels, const SplitRule& rule, const Schema& schema, PartitionPlace place,
           std::string file_name);

  void assign(const Block& block);

  // These describe the rows of the last block that was assigned.
  [[nodiscard]] std::span<const Side> sides() const { return {sides_.data(), rows_}; }
  [[nodiscard]] std::span<const uint64_t> row_hashes() const { return {row_hashes_.data(), rows_}; }
  /// Returns the labels' keys, as ColumnAccess::keys gives them.
  [[nodiscard]] std::span<const double> labels() const { return {labels_.data(), rows_}; }
  [[nodiscard]] std::span<const double> weights() const { return {weights_.data(), rows_}; }
  [[nodiscard]] std::span<const double> exposures() const { return {exposures_.data(), rows_}; }
  [[nodiscard]] std::span<const double> times() const { return {times_.data(), rows_}; }
  /// Returns the part of each row's hash that decides whether it is a test row.
  [[nodiscard]] std::span<const uint32_t> draws() const { return {draws_.data(), rows_}; }
  [[nodiscard]] uint64_t first_row() const { return first_row_; }

 private:
  void hash_rows(const Block& block);
  void hash_keys(const Block& block, std::span<uint64_t> hashes);
  void check_not_negative(std::span<const double> values, const std::string& column, const char* noun,
                          const char* remedy) const;
  void skip_ungrouped(const Block& block);
  void apply_cuts(const Block& block);
  void keep_unsplit_classes();
  void apply_marks();
  void apply_fold();
  void apply_sampling();
  void load(const Block& block, const std::string& name, double fallback, std::vector<double>& out);

  const Kernels& kernels_;
  const SplitRule rule_;
  const Schema& schema_;
  const PartitionPlace place_;
  const std::string file_name_;
  ColumnAccess access_;
  std::vector<uint32_t> salts_;
  uint64_t first_row_ = 0;
  size_t rows_ = 0;
  std::vector<Side> sides_ = std::vector<Side>(kMaxBlockRows);
  std::vector<uint64_t> row_hashes_ = std::vector<uint64_t>(kMaxBlockRows);
  std::vector<double> labels_ = std::vector<double>(kMaxBlockRows);
  std::vector<double> times_ = std::vector<double>(kMaxBlockRows);
  std::vector<uint32_t> draws_ = std::vector<uint32_t>(kMaxBlockRows);
  std::vector<double> weights_ = std::vector<double>(kMaxBlockRows);
  std::vector<double> exposures_ = std::vector<double>(kMaxBlockRows, 1);
};

}  // namespace headrace
