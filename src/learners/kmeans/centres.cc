#include "learners/kmeans/centres.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

namespace headrace {
namespace {

/// Each sum is kept in this many parts, since neighbouring rows often share a centre and would wait for each other.
constexpr size_t kLanes = 4;
constexpr size_t kColumnsAtOnce = 4;

/// Adds `width` columns from `first` on, weighted, to the totals of their rows' centres. A row's cells go in as one
/// vector.
void add_columns(const Features& rows, size_t first, size_t width, const uint32_t* nearest, size_t centres,
                 double* totals) {
  using Floats = float __attribute__((vector_size(kColumnsAtOnce * sizeof(float))));
  using Doubles = double __attribute__((vector_size(kColumnsAtOnce * sizeof(double)), aligned(sizeof(double))));
  std::array<const float*, kColumnsAtOnce> columns;
  for (size_t c = 0; c < kColumnsAtOnce; ++c) columns[c] = rows.dense_column(first + std::min(c, width - 1));
  std::vector<double> lanes(centres * kLanes * kColumnsAtOnce);
  auto* vectors = reinterpret_cast<Doubles*>(lanes.data());
  const float* weights = rows.weights;
  for (size_t r = 0, count = rows.rows; r < count; ++r) {
    const Floats cells{columns[0][r], columns[1][r], columns[2][r], columns[3][r]};
    vectors[nearest[r] * kLanes + r % kLanes] += __builtin_convertvector(cells * weights[r], Doubles);
  }
  for (size_t c = 0; c < width; ++c) {
    for (size_t i = 0; i < centres * kLanes; ++i) totals[c * centres + i / kLanes] += lanes[i * kColumnsAtOnce + c];
  }
}

}  // namespace

Centres::Centres(const Kernels& kernels, std::span<const float> values, size_t columns)
    : kernels_(kernels), values_(values), columns_(columns) {
  for (const float* centre = values.data(); centre != values.data() + values.size(); centre += columns)
    half_norms_.push_back(static_cast<float>(std::inner_product(centre, centre + columns, centre, 0.0) / 2));
}

void Centres::assign(const Features& rows, uint32_t* nearest, float* distances) const {
  const size_t count = half_norms_.size();
  std::vector<float> scores(count * kRun);
  for (size_t first = 0; first < rows.rows; first += kRun) {
    const Features run = rows.slice(first, std::min(kRun, rows.rows - first));
    for (size_t k = 0; k < count; ++k) std::fill_n(&scores[k * kRun], run.rows, -half_norms_[k]);
    kernels_.multiply(MatrixView::of(values_.data(), count, columns_), {run.dense, columns_, run.rows, run.stride, 1},
                      scores.data(), kRun);
    kernels_.nearest({scores.data(), count, run.rows, kRun, 1}, {run.dense, run.stride, columns_, run.rows},
                     values_.data(), nearest + first, distances + first);
  }
}

void Centres::assign(ThreadPool& pool, const Features& rows, uint32_t* nearest, float* distances) const {
  constexpr size_t kPart = 8 * kRun;
  const size_t parts = (rows.rows + kPart - 1) / kPart;
  const WorkerReservation workers = pool.reserve_helpers(parts, scratch_bytes(half_norms_.size()), "k-means");
  pool.for_each(parts, workers.count, [&](size_t part, unsigned) {
    const size_t first = part * kPart;
    assign(rows.slice(first, std::min(kPart, rows.rows - first)), nearest + first, distances + first);
  });
}

void CentreSums::add(ThreadPool& pool, const Features& rows, const uint32_t* nearest) {
  const size_t count = weights.size();
  const size_t columns = sums.size() / count;
  const size_t groups = (columns + kColumnsAtOnce - 1) / kColumnsAtOnce;
  pool.for_each(groups + 1, pool.size(), [&](size_t group, unsigned) {
    if (group < groups) {
      const size_t first = group * kColumnsAtOnce;
      return add_columns(rows, first, std::min(kColumnsAtOnce, columns - first), nearest, count, &sums[first * count]);
    }
    std::vector<double> lanes(count * kLanes);
    for (size_t r = 0; r < rows.rows; ++r) lanes[nearest[r] * kLanes + r % kLanes] += rows.weights[r];
    for (size_t i = 0; i < lanes.size(); ++i) weights[i / kLanes] += lanes[i];
  });
}

double CentreSums::move(std::span<float> centres) const {
  const size_t columns = sums.size() / weights.size();
  double gain = 0;
  for (size_t k = 0; k < weights.size(); ++k) {
    for (size_t c = 0; c < columns && weights[k] > 0; ++c) {
      const auto mean = static_cast<float>(sums[c * weights.size() + k] / weights[k]);
      float& coordinate = centres[k * columns + c];
      const double shift = mean - coordinate;
      coordinate = mean;
      gain += weights[k] * shift * shift;
    }
  }
  return gain;
}

void CentreSums::clear() {
  std::ranges::fill(sums, 0);
  std::ranges::fill(weights, 0);
}

}  // namespace headrace
