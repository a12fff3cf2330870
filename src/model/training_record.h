// What a model remembers about its training run and its training rows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "data/features.h"
#include "headrace/results.h"
#include "prep/split.h"

namespace headrace {

/// A summary of the features that records held before version 4. It is read, and dropped.
struct RetiredProfile {
  uint64_t rows = 0;
  std::vector<double> sums;
  std::vector<double> squares;
  std::vector<uint64_t> slots;

  void fields(auto& archive) { archive(rows, sums, squares, slots); }
};

/// How a model came about. None of it changes a prediction, or is part of the digest.
struct TrainingRecord {
  static constexpr uint32_t kPartVersion = 4;

  std::map<std::string, std::string> options;  ///< The training options, by their names without dashes.
  uint64_t rows = 0;
  uint64_t updates = 0;       ///< How often it was continued with --init.
  std::vector<Digest> files;  ///< The digest of each file's contents, sorted.
  Schema schema;              ///< It has every column, since the split hashes them all.
  SplitRule split;
  Metrics metrics;
  Metrics baseline;
  Metrics importance;  ///< Each input's share, the largest first.
  /// They come from a sample of the training rows. They are sorted, and absent if rows repeat too often to be told
  /// apart.
  std::vector<uint64_t> row_fingerprints;
  std::vector<ColumnEffect> effects;         ///< The most important column comes first.
  std::map<std::string, double> error_bars;  ///< Those of `metrics`.
  /// Whether the inputs allow so many combinations that rows with the same features are copies of each other.
  bool inputs_tell_rows_apart = false;
  History history;
  uint64_t scored_rows = 0;           ///< The test rows that `metrics` come from, or 0 if that is not known.
  uint64_t updates_since_scores = 0;  ///< The updates whose test rows were too few to replace `metrics`.
  /// The digests of the files that were learned from. If a condition chose some rows, the digest covers which.
  std::set<Digest> learned_files;
  std::set<uint64_t> learned_checksums;  ///< The `Summary::checksum` of each run's rows.

  [[nodiscard]] Scores scores() const {
    return {.rows = scored_rows, .metrics = metrics, .baseline = baseline, .error_bars = error_bars};
  }
  /// Returns the latest value of a time column among the rows that were learned from, or minus infinity.
  [[nodiscard]] double learned_until(const std::string& column) const;
  void fields(auto& archive) {
    archive(options, rows, updates, files, schema, split, metrics, baseline, importance);
    if (RetiredProfile unused; !archive.has_version(4)) archive(unused);
    archive(row_fingerprints);
    if (archive.has_version(2)) archive(effects);
    if (archive.has_version(3)) archive(error_bars, inputs_tell_rows_apart);
    if (archive.has_version(4)) archive(history, scored_rows, updates_since_scores, learned_files, learned_checksums);
  }
};

inline constexpr size_t kStoredFingerprintColumns = 16;

/// Writes a hash of each row's dense features, slots and any exposure, for at most kMaxBlockRows rows. It takes at most
/// `max_columns` dense features, and as many tables. The fingerprints that a model stores take
/// kStoredFingerprintColumns.
void fingerprint_rows(const Kernels& kernels, const FeatureShape& shape, const Features& rows, size_t max_columns,
                      uint64_t* fingerprints);

}  // namespace headrace
