#include "learners/linear/sweep_plan.h"

#include <algorithm>
#include <cmath>

#include "learners/linear/dealt_gradients.h"

namespace headrace {
namespace {

/// A batch of long rows has about this many sparse values and products of crosses.
constexpr double kMaxSweepValues = 1U << 19;
/// A job takes this many dense columns, which is how many the kernels work on at once.
constexpr size_t kJobColumns = 4;
/// Costs are counted in the work on one row of a small table. A thread must get this much to be worth waking.
constexpr double kMinThreadCost = 4096;
constexpr size_t kMaxBuckets = 256;
/// A chunk is given a quarter of the values that it has room for, since rows differ in length.
constexpr double kUsualChunkValues = DealtGradients::kMaxChunkValues / 4.0;

/// Returns how many values a row has in a sparse term or a cross, judged by a few rows, and 0 for any other term.
double values_per_row(const LinearLayout& layout, const Term& term, const Features& rows) {
  constexpr size_t kSampledRows = 64;
  if (!has_many_values(term)) return 0;
  const auto width = [&](const Factor& factor, size_t row) {
    return factor.kind == CellKind::kSparse ? static_cast<double>(rows.sparse_column(factor.index)[row].size()) : 1;
  };
  const Cross* cross = term.kind == Term::Kind::kCross ? &layout.shape().crosses[term.index] : nullptr;
  double values = 0;
  size_t sampled = 0;
  for (size_t row = 0; row < rows.rows; row += rows.rows / kSampledRows + 1, ++sampled) {
    values += cross != nullptr ? width(cross->left, row) * width(cross->right, row)
                               : width({CellKind::kSparse, static_cast<uint32_t>(term.index)}, row);
  }
  return values / static_cast<double>(sampled);
}

double row_cost_of(const LinearLayout& layout, const Term& term, const Features& rows) {
  if (term.kind <= Term::Kind::kDense) return 0.3;
  if (has_many_values(term)) return 2 * values_per_row(layout, term, rows);
  // The larger a table, the more of its rows miss the CPU's cache.
  return is_small(term) ? 1 : 1.5 + std::min(2.5, static_cast<double>(term.size) / (1U << 16));
}

std::vector<Term> with_narrow_dense_terms(const std::vector<Term>& terms) {
  std::vector<Term> narrow;
  for (const Term& term : terms) {
    const size_t step = term.kind == Term::Kind::kDense ? kJobColumns : term.size;
    for (size_t first = 0; first < term.size; first += step)
      narrow.push_back({term.kind, term.index + first, term.offset + first, std::min(step, term.size - first)});
  }
  return narrow;
}

}  // namespace

size_t max_sweep_rows(const LinearLayout& layout, const Features& rows, size_t limit) {
  double values = 1;
  for (const Term& term : layout.terms()) values += values_per_row(layout, term, rows);
  return std::clamp<size_t>(static_cast<size_t>(kMaxSweepValues / values), 256, limit);
}

Features next_batch(const Features& rows, size_t done, size_t max_rows) {
  const size_t left = rows.rows - done;
  const size_t batches = (left + max_rows - 1) / max_rows;
  const size_t even = (left / batches / kGranule + 1) * kGranule;
  return rows.slice(done, rows.run_length(done, std::min(even, max_rows)));
}

SweepPlan::SweepPlan(const LinearLayout& layout, const Features& rows, unsigned threads, size_t max_batch_rows)
    : max_chunks_(threads + static_cast<size_t>(kMaxSweepValues / kUsualChunkValues)) {
  const std::vector<Term> terms = with_narrow_dense_terms(layout.terms());
  for (const Term& term : terms) row_cost_ += static_cast<double>(layout.outputs()) * row_cost_of(layout, term, rows);
  const double batch_rows = static_cast<double>(std::min(max_sweep_rows(layout, rows, max_batch_rows), rows.rows));
  for (const Term& term : terms) {
    const double cost = row_cost_of(layout, term, rows);
    // Dealing adds to the work, so it pays only for a term that would keep the other threads waiting.
    const double shares = cost / row_cost_ * threads;
    const bool is_cut = has_many_values(term) && shares > 1.2;
    const size_t buckets = is_cut ? std::min(static_cast<size_t>(std::ceil(shares)), kMaxBuckets) : 1;
    for (size_t k = 0; k < layout.outputs(); ++k) {
      for (size_t b = 0; b < buckets; ++b)
        jobs_.push_back({term, k, cost / static_cast<double>(buckets), buckets, buckets_ + b, b == 0});
      if (!is_cut) continue;
      cut_terms_.push_back(jobs_[jobs_.size() - buckets]);
      buckets_ += buckets;
      const double values = values_per_row(layout, term, rows);
      dealt_values_ += static_cast<size_t>(2 * values * batch_rows);
      most_row_values_ = std::max(most_row_values_, values);
    }
  }
  std::ranges::stable_sort(jobs_, std::greater(), &Job::cost);
}

size_t SweepPlan::useful_threads(size_t rows) const {
  return static_cast<size_t>(row_cost_ * static_cast<double>(rows) / kMinThreadCost);
}

size_t SweepPlan::chunks(size_t rows, unsigned threads) const {
  const auto fewest = static_cast<size_t>(most_row_values_ * static_cast<double>(rows) / kUsualChunkValues);
  return std::min((fewest / threads + 1) * threads, max_chunks_);
}

}  // namespace headrace
