// What a model remembers about its training run and its training rows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "data/features.h"
#include "headrace/results.h"
#include "prep/split.h"

namespace headrace {

/// A summary of the features' distributions: sums and squares of the dense features, and counts of the tables' slots.
struct FeatureProfile {
  /// Each table has this many counts. Higher slots are counted with the last.
  static constexpr size_t kSlots = 64;

  FeatureProfile() = default;
  explicit FeatureProfile(const FeatureShape& shape)
      : sums(shape.dense), squares(shape.dense), slots(shape.tables.size() * kSlots) {}

  void add(const Features& features);
  void merge(const FeatureProfile& other);

  uint64_t rows = 0;
  std::vector<double> sums;
  std::vector<double> squares;
  std::vector<uint64_t> slots;

  void fields(auto& archive) { archive(rows, sums, squares, slots); }
};

/// How a model came about. None of it changes a prediction, or is part of the digest.
struct TrainingRecord {
  static constexpr uint32_t kPartVersion = 3;

  std::map<std::string, std::string> options;  ///< The training options, by their names without dashes.
  uint64_t rows = 0;
  uint64_t updates = 0;       ///< How often it was continued with --init.
  std::vector<Digest> files;  ///< The digest of each file's contents, sorted.
  Schema schema;              ///< It has every column, since the split hashes them all.
  SplitRule split;
  Metrics metrics;
  Metrics baseline;
  Metrics importance;  ///< Each input's share, the largest first.
  /// The profile and the fingerprints come from a sample of the training rows.
  FeatureProfile profile;
  /// They are sorted, and absent if rows repeat too often to be told apart.
  std::vector<uint64_t> row_fingerprints;
  std::vector<ColumnEffect> effects;         ///< The most important column comes first.
  std::map<std::string, double> error_bars;  ///< Those of `metrics`.
  /// Whether the inputs allow so many combinations that rows with the same features are copies of each other.
  bool inputs_tell_rows_apart = false;

  void fields(auto& archive) {
    archive(options, rows, updates, files, schema, split, metrics, baseline, importance, profile, row_fingerprints);
    if (archive.has_version(2)) archive(effects);
    if (archive.has_version(3)) archive(error_bars, inputs_tell_rows_apart);
  }
};

inline constexpr size_t kStoredFingerprintColumns = 16;

/// Writes a hash of each row's dense features, slots and any exposure, for at most kMaxBlockRows rows. It takes at most
/// `max_columns` dense features, and as many tables. The fingerprints that a model stores take
/// kStoredFingerprintColumns.
void fingerprint_rows(const Kernels& kernels, const FeatureShape& shape, const Features& rows, size_t max_columns,
                      uint64_t* fingerprints);

}  // namespace headrace
