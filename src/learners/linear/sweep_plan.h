// How a linear model's rows are cut into batches, which follows from the data, and how threads share a batch's work.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "learners/linear/linear_layout.h"

namespace headrace {

/// Returns the most rows, up to `limit`, that a batch of such rows may have. It is lower where rows have many values.
[[nodiscard]] size_t max_sweep_rows(const LinearLayout& layout, const Features& rows, size_t limit);

/// Returns the batch that follows `done` rows. Those that are left get about the same size, of at most `max_rows`,
/// since a short one would take many threads almost as long.
[[nodiscard]] Features next_batch(const Features& rows, size_t done, size_t max_rows);

class SweepPlan {
 public:
  /// The work on one output's weights of a term, or on one bucket of them.
  struct Job {
    Term term;
    size_t output = 0;
    double cost = 0;
    size_t buckets = 1;  ///< How many buckets the term is cut into.
    size_t bucket = 0;   ///< Its number among the buckets of all terms and outputs that are cut.
    bool is_first_bucket = true;
  };

  /// `rows` show how many values a row has.
  SweepPlan(const LinearLayout& layout, const Features& rows, unsigned threads, size_t max_batch_rows);

  /// Returns the jobs, the longest first.
  [[nodiscard]] const std::vector<Job>& jobs() const { return jobs_; }
  /// Returns the first job of each term and output that is cut.
  [[nodiscard]] const std::vector<Job>& cut_terms() const { return cut_terms_; }
  [[nodiscard]] size_t buckets() const { return buckets_; }
  /// These are the values of the cut terms that a batch needs room for, and the most chunks that it is dealt in.
  [[nodiscard]] size_t dealt_values() const { return dealt_values_; }
  [[nodiscard]] size_t max_chunks() const { return max_chunks_; }

  [[nodiscard]] size_t useful_threads(size_t rows) const;
  /// Returns the number of chunks in which threads should take these rows.
  [[nodiscard]] size_t chunks(size_t rows, unsigned threads) const;

 private:
  std::vector<Job> jobs_;
  std::vector<Job> cut_terms_;
  size_t buckets_ = 0;
  size_t dealt_values_ = 0;
  size_t max_chunks_;
  double row_cost_ = 0;
  double most_row_values_ = 0;  ///< The most values that a row usually has in one cut term.
};

}  // namespace headrace
