#pragma once

#include "data/features.h"
#include "headrace/results.h"
#include "prep/split.h"

namespace headrace {

/// How features are spread, in a few sums.
struct FeatureProfile {
  /// Higher slots count as the last.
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
  std::map<std::string, std::string> options;  ///< By name, without dashes.
  uint64_t rows = 0;
  uint64_t updates = 0;       ///< How often it was continued with --init.
  std::vector<Digest> files;  ///< The contents of each file, sorted.
  Schema schema;              ///< With every column, since the split hashes them all.
  SplitRule split;
  Metrics metrics;
  Metrics baseline;
  Metrics importance;  ///< Each input's share, the largest first.
  /// These two are of a sample of the training rows.
  FeatureProfile profile;
  std::vector<uint64_t> row_fingerprints;  ///< Sorted. None where rows repeat too often to tell by.

  void fields(auto& archive) {
    archive(options, rows, updates, files, schema, split, metrics, baseline, importance, profile, row_fingerprints);
  }
};

/// A hash of each of at most kMaxBlockRows rows' dense features and slots.
void fingerprint_rows(const Kernels& kernels, const FeatureShape& shape, const Features& rows, uint64_t* prints);

}  // namespace headrace
