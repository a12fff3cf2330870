#include "learners/kmeans/kmeans_seeding.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "base/random.h"
#include "base/text.h"
#include "kernels/kernels.h"

namespace headrace {
namespace {

constexpr int kOversamplingRounds = 5;
constexpr int kMaxIterations = 300;

/// The position of each value in a record of a coreset's contribution. Merging sorts the records by their first value.
enum DrawnField : size_t { kDrawnPriority, kDrawnImportance, kDrawnWeight, kFirstDrawnCell };

/// Rows in memory, with each row's nearest centre and squared distance from the last call to `assign`.
struct PointSet {
  PointSet(Context& job, const Features& all, size_t width)
      : context(job), rows(all), columns(width), nearest(all.rows), distances(all.rows) {}

  /// Returns the weighted sum of the squared distances.
  double assign(std::span<const float> centres) {
    context.check_cancelled();
    Centres(vector_kernels(), centres, columns).assign(context.pool(), rows, nearest.data(), distances.data());
    return std::inner_product(distances.begin(), distances.end(), rows.weights, 0.0);
  }
  void append(size_t row, std::vector<float>& centres) const {
    for (size_t c = 0; c < columns; ++c) centres.push_back(rows.dense_column(c)[row]);
  }
  /// Draws a row, with a chance in proportion to its weight times its factor.
  size_t draw(Random& random, std::span<const float> factors) const {
    double left = random.unit() * std::inner_product(factors.begin(), factors.end(), rows.weights, 0.0);
    size_t row = 0;
    for (; row + 1 < rows.rows; ++row) {
      left -= factors[row] * rows.weights[row];
      const bool is_further_on = left >= 0;
      if (!is_further_on) break;
    }
    return row;
  }

  Context& context;
  Features rows;
  size_t columns;
  std::vector<uint32_t> nearest;
  std::vector<float> distances;
};

/// Chooses centres by greedy k-means++, in which each centre is the best of a few draws.
std::vector<float> spread_centres(PointSet& points, size_t count, Random& random) {
  struct Trial {
    double cost = INFINITY;
    size_t row = 0;
    std::vector<float> distances;
  };
  std::vector<float> centres;
  std::vector<float> min_distances(points.rows.rows, 1);
  for (size_t k = 0; k < count; ++k) {
    Trial best;
    const int trials = k == 0 ? 1 : 2 + static_cast<int>(std::log(count));
    for (int trial = 0; trial < trials; ++trial) {
      const size_t row = points.draw(random, min_distances);
      std::vector<float> centre;
      points.append(row, centre);
      points.assign(centre);
      if (k > 0) std::ranges::transform(points.distances, min_distances, points.distances.begin(), std::ranges::min);
      const double cost =
          std::inner_product(points.distances.begin(), points.distances.end(), points.rows.weights, 0.0);
      if (trial == 0 || cost < best.cost) best = {cost, row, points.distances};
    }
    points.append(best.row, centres);
    min_distances = std::move(best.distances);
  }
  return centres;
}

/// Chooses centres by k-means||, which oversamples candidates and then reduces them with k-means++.
std::vector<float> parallel_seeds(PointSet& points, size_t count, Random& random) {
  std::vector<float> candidates;
  points.append(points.draw(random, std::vector<float>(points.rows.rows, 1)), candidates);
  const double wanted = std::max(2.0 * static_cast<double>(count), 32.0);
  double cost = points.assign(candidates);
  for (int round = 0; round < kOversamplingRounds && cost > 0; ++round) {
    for (size_t row = 0; row < points.rows.rows; ++row) {
      if (random.unit() * cost < wanted * points.rows.weights[row] * points.distances[row])
        points.append(row, candidates);
    }
    cost = points.assign(candidates);
  }
  const size_t size = candidates.size() / points.columns;
  const FeatureBuffer buffer({.dense = points.columns}, size, 0);
  const Features view = buffer.view(size);
  for (size_t i = 0; i < candidates.size(); ++i)
    view.dense_column(i % points.columns)[i / points.columns] = candidates[i];
  for (size_t row = 0; row < points.rows.rows; ++row) view.weights[points.nearest[row]] += points.rows.weights[row];
  PointSet weighted(points.context, view, points.columns);
  return spread_centres(weighted, count, random);
}

double run_lloyd(PointSet& points, std::vector<float>& centres) {
  CentreSums sums(centres.size() / points.columns, points.columns);
  for (int iteration = 1;; ++iteration) {
    const double cost = points.assign(centres);
    sums.clear();
    sums.add(points.context.pool(), points.rows, points.nearest.data());
    const double gain = sums.move(centres);
    const bool refilled = refill_empty(points.context, points.rows, sums.weights, centres);
    const bool has_converged = !refilled && gain <= 2e-5 * cost;
    if (has_converged || iteration == kMaxIterations) return cost - gain;
  }
}

}  // namespace

Coreset::Coreset(size_t capacity, size_t columns, uint64_t seed)
    : columns_(columns), seed_(seed), buffer_({.dense = columns}, capacity, 0), heap_(capacity) {}

void Coreset::add(ThreadPool& pool, const Features& rows) {
  constexpr size_t kPart = 4096;
  std::vector<float> importances(rows.rows, static_cast<float>(columns_));
  std::vector<float> priorities(rows.rows);
  pool.for_each((rows.rows + kPart - 1) / kPart, pool.size(), [&](size_t part, unsigned) {
    const size_t end = std::min(rows.rows, (part + 1) * kPart);
    for (size_t c = 0; c < columns_; ++c) {
      const float* values = rows.dense_column(c);
      for (size_t r = part * kPart; r < end; ++r) importances[r] += values[r] * values[r];
    }
    for (size_t r = part * kPart; r < end; ++r) {
      importances[r] *= rows.weights[r];
      priorities[r] = importances[r] / static_cast<float>((combine(seed_, counts_.seen + r) >> 16) + 1);
    }
  });
  const Features kept = buffer_.view(0);
  for (size_t r = 0; r < rows.rows; ++r) {
    const bool is_full = counts_.kept == heap_.size();
    if (is_full && priorities[r] <= heap_[0].priority) continue;
    if (is_full) std::ranges::pop_heap(heap_, std::greater());
    const uint32_t slot = is_full ? heap_.back().slot : static_cast<uint32_t>(counts_.kept);
    if (!is_full) ++counts_.kept;
    heap_[counts_.kept - 1] = {priorities[r], importances[r], slot};
    std::ranges::push_heap(std::span(heap_).first(counts_.kept), std::greater());
    for (size_t c = 0; c < columns_; ++c) kept.dense_column(c)[slot] = rows.dense_column(c)[r];
    kept.weights[slot] = rows.weights[r];
  }
  counts_.seen += rows.rows;
}

Contribution Coreset::contribution() const {
  Contribution result{.width = kFirstDrawnCell + columns_, .max_drawn = heap_.size()};
  const Features kept = rows();
  for (const Draw& draw : std::span(heap_).first(kept.rows)) {
    result.drawn.insert(result.drawn.end(), {draw.priority, draw.importance, kept.weights[draw.slot]});
    for (size_t c = 0; c < columns_; ++c) result.drawn.push_back(kept.dense_column(c)[draw.slot]);
  }
  result.sort_and_trim_drawn();
  return result;
}

void Coreset::absorb(const Contribution& merged, uint64_t rows) {
  counts_ = {rows, merged.drawn.size() / merged.width};
  const Features kept = buffer_.view(0);
  for (uint32_t slot = 0; slot < counts_.kept; ++slot) {
    const float* record = &merged.drawn[slot * merged.width];
    heap_[counts_.kept - 1 - slot] = {record[kDrawnPriority], record[kDrawnImportance], slot};
    kept.weights[slot] = record[kDrawnWeight];
    for (size_t c = 0; c < columns_; ++c) kept.dense_column(c)[slot] = record[kFirstDrawnCell + c];
  }
}

void Coreset::finish() {
  if (counts_.seen == counts_.kept) return;
  for (const Draw& draw : heap_)
    rows().weights[draw.slot] *= std::max(1.0F, heap_[0].priority * 0x1p48F / draw.importance);
}

void Coreset::add_state(TrainerState& state) {
  const Features all = buffer_.view(0);
  state.array("coreset_rows", std::span(all.labels, all.dense_column(columns_)));
  state.array("coreset_draws", heap_).value("coreset_counts", counts_);
}

std::vector<float> seed_centres(Context& context, const Features& rows, size_t columns, size_t count, uint64_t seed) {
  PointSet points(context, rows, columns);
  Random random(seed);
  double best_cost = 0;
  std::vector<float> best_centres;
  const size_t runs = std::clamp<size_t>((size_t{1} << 25) / (rows.rows * count * (columns + 8)), 3, 20);
  for (size_t run = 0; run < runs; ++run) {
    std::vector<float> centres = parallel_seeds(points, count, random);
    const double cost = run_lloyd(points, centres);
    if (run == 0 || cost < best_cost) {
      best_cost = cost;
      best_centres = std::move(centres);
    }
  }
  return best_centres;
}

bool refill_empty(Context& context, const Features& rows, std::span<const double> weights, std::span<float> centres) {
  if (std::ranges::count(weights, 0) == 0) return false;
  PointSet points(context, rows, centres.size() / weights.size());
  for (size_t k = 0; k < weights.size(); ++k) {
    if (weights[k] > 0) continue;
    points.assign(centres);
    const auto farthest = std::ranges::max_element(points.distances);
    if (*farthest == 0) {
      throw Error(ErrorKind::kData, "too_few_points",
                  formatted("the training rows have fewer than {} different points", format_count(weights.size())),
                  "Pass a smaller [--param k]."_msg);
    }
    for (size_t c = 0; c < points.columns; ++c)
      centres[k * points.columns + c] = rows.dense_column(c)[farthest - points.distances.begin()];
  }
  return true;
}

}  // namespace headrace
