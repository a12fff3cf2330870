#pragma once

#include <cmath>

#include "runtime/scratch_file.h"

namespace headrace {

/// How unusual a row is.
struct Verdict {
  double score = NAN;  ///< NaN if it cannot be judged. Never negative.
  double expected = NAN;
  uint32_t column = 0;  ///< That gave the score.
  uint32_t is_shift = 0;

  /// Keeps the higher score, or the earlier at a tie.
  void offer(const Verdict& other) {
    if (other.score > score || std::isnan(score)) *this = other;
  }
};

/// Which rows are anomalies: those above a score and, before some row, those at it.
struct ScoreCut {
  double score = INFINITY;
  uint64_t ties_before = 0;

  [[nodiscard]] bool flags(const Verdict& verdict, uint64_t row) const {
    return verdict.score > score || (verdict.score == score && row < ties_before);
  }
};

/// A verdict for each row, in scratch space.
class ScoreSheet {
 public:
  explicit ScoreSheet(Context& context) : context_(context), scratch_(context) {}

  void add(const Verdict& verdict);
  [[nodiscard]] uint64_t rows() const { return pages_.size() * kPageRows + last_page_.size(); }
  [[nodiscard]] uint64_t scored_rows() const { return scored_rows_; }

  /// Thread-safe.
  [[nodiscard]] std::vector<Verdict> read(uint64_t first, size_t count) const;
  void for_each(const std::function<void(const Verdict&, uint64_t row)>& visit) const;
  /// Flags just the `count` highest scores, or all that are above 0 if those are fewer.
  [[nodiscard]] ScoreCut cut_after(uint64_t count) const;

 private:
  static constexpr size_t kPageRows = 1U << 15;

  Context& context_;
  ScratchFile scratch_;
  std::vector<uint64_t> pages_;
  std::vector<Verdict> last_page_;
  uint64_t scored_rows_ = 0;
};

}  // namespace headrace
