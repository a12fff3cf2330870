#include "analyze/describe/pair_sums.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/archive.h"

namespace headrace {
namespace {

double dot(const double* x, const double* y, size_t count) {
  std::array<double, 8> lanes{};
  size_t i = 0;
  for (; i + lanes.size() <= count; i += lanes.size()) {
    for (size_t lane = 0; lane < lanes.size(); ++lane) lanes[lane] += x[i + lane] * y[i + lane];
  }
  for (; i < count; ++i) lanes[0] += x[i] * y[i];
  return std::reduce(lanes.begin(), lanes.end());
}

/// One column of a block, minus a typical value, and with zeros for its missing values.
struct Centred {
  const double* cells;
  const double* present;  ///< 1 or 0 for each row, or null if no value is missing.
  const double* squares;
  double origin = 0;
  double count = 0;
  double sum = 0;
  double square_sum = 0;
};

Centred centre(double* cells, size_t rows, double* scratch) {
  // The origin is the median of a few values, so that one huge value does not cost the others their precision.
  std::array<double, 5> some{};
  size_t found = 0;
  for (size_t r = 0; r < rows && found < some.size(); ++r) {
    if (!std::isnan(cells[r])) some.at(found++) = cells[r];
  }
  std::ranges::sort(std::span(some).first(found));
  Centred column{cells, scratch, scratch + rows, some.at(found / 2)};
  for (size_t r = 0; r < rows; ++r) {
    scratch[r] = std::isnan(cells[r]) ? 0 : 1;
    cells[r] = std::isnan(cells[r]) ? 0 : cells[r] - column.origin;
    scratch[rows + r] = cells[r] * cells[r];
  }
  column.count = dot(scratch, scratch, rows);
  column.sum = dot(cells, scratch, rows);
  column.square_sum = dot(cells, cells, rows);
  if (column.count == static_cast<double>(rows)) column.present = nullptr;
  return column;
}

/// Returns the sum of `x` and the sum of its squares, over the rows in which `other` has a value.
std::pair<double, double> sums_beside(const Centred& x, const Centred& other, size_t rows) {
  if (other.present == nullptr) return {x.sum, x.square_sum};
  return {dot(x.cells, other.present, rows), dot(x.squares, other.present, rows)};
}

}  // namespace

void PairSums::Pair::merge(const Pair& other) {
  if (other.count == 0) return;
  const double share = other.count / (count + other.count);
  const double gap_x = other.mean_x - mean_x;
  const double gap_y = other.mean_y - mean_y;
  xx += other.xx + gap_x * gap_x * count * share;
  yy += other.yy + gap_y * gap_y * count * share;
  xy += other.xy + gap_x * gap_y * count * share;
  mean_x += gap_x * share;
  mean_y += gap_y * share;
  count += other.count;
}

void PairSums::add(std::span<double> cells, size_t rows) {
  scratch_.resize(2 * columns_ * rows);
  std::vector<Centred> centred;
  auto pair = pairs_.begin();
  for (size_t c = 0; c < columns_; ++c) {
    const Centred x = centre(&cells[c * rows], rows, &scratch_[2 * c * rows]);
    for (const Centred& y : centred) {
      const double count =
          x.present != nullptr && y.present != nullptr ? dot(x.present, y.present, rows) : std::min(x.count, y.count);
      const auto [sum_x, squares_x] = sums_beside(x, y, rows);
      const auto [sum_y, squares_y] = sums_beside(y, x, rows);
      // A sum of squares this small is only the rounding error of a constant column.
      const auto spread = [&](double sum, double squares) {
        return squares - sum * sum / count > 1e-14 * squares ? squares - sum * sum / count : 0;
      };
      pair->merge({count, x.origin + sum_x / count, y.origin + sum_y / count, spread(sum_x, squares_x),
                   spread(sum_y, squares_y), dot(x.cells, y.cells, rows) - sum_x * sum_y / count});
      ++pair;
    }
    centred.push_back(x);
  }
}

void PairSums::merge(const PairSums& other) {
  expect_intact(other.pairs_.size() == pairs_.size(), "two summaries differ in their columns");
  for (size_t i = 0; i < pairs_.size(); ++i) pairs_[i].merge(other.pairs_[i]);
}

double PairSums::correlation(size_t first, size_t second) const {
  const auto [low, high] = std::minmax(first, second);
  const Pair& pair = pairs_.at(high * (high - 1) / 2 + low);
  return pair.xx > 0 && pair.yy > 0 ? std::clamp(pair.xy / std::sqrt(pair.xx) / std::sqrt(pair.yy), -1.0, 1.0) : NAN;
}

}  // namespace headrace
