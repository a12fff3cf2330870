// Stores an anomaly score for each row, and finds the threshold for the highest scores.
#pragma once

#include <cmath>

#include "runtime/scratch_file.h"

namespace headrace {

/// How unusual a row is.
struct AnomalyScore {
  double score = NAN;  ///< Never negative. NaN if the row cannot be scored.
  double expected = NAN;
  uint32_t column = 0;    ///< The column that gave the score.
  uint32_t is_shift = 0;  ///< 1 if the score is that of a level shift.

  /// Keeps the verdict with the higher score, or the current one at a tie.
  void offer(const AnomalyScore& other) {
    if (other.score > score || std::isnan(score)) *this = other;
  }
};

/// The threshold for anomalies. It flags the rows above `score`, and the rows at `score` before row `ties_before`.
struct ScoreThreshold {
  double score = INFINITY;
  uint64_t ties_before = 0;

  [[nodiscard]] bool flags(const AnomalyScore& verdict, uint64_t row) const {
    return verdict.score > score || (verdict.score == score && row < ties_before);
  }
};

/// Holds a AnomalyScore for each row, in a scratch file.
class AnomalyScores {
 public:
  explicit AnomalyScores(Context& context) : context_(context), scratch_(context) {}

  void add(const AnomalyScore& verdict);
  [[nodiscard]] uint64_t rows() const { return pages_.size() * kPageRows + last_page_.size(); }
  [[nodiscard]] uint64_t scored_rows() const { return scored_rows_; }

  /// Returns the verdicts of `count` rows from row `first`. It is thread-safe.
  [[nodiscard]] std::vector<AnomalyScore> read(uint64_t first, size_t count) const;
  void for_each(const std::function<void(const AnomalyScore&, uint64_t row)>& visit) const;
  /// Returns the threshold that flags the `count` highest scores. Scores of 0 are never flagged.
  [[nodiscard]] ScoreThreshold cut_after(uint64_t count) const;

 private:
  static constexpr size_t kPageRows = 1U << 15;

  Context& context_;
  ScratchFile scratch_;
  std::vector<uint64_t> pages_;
  std::vector<AnomalyScore> last_page_;
  uint64_t scored_rows_ = 0;
};

}  // namespace headrace
