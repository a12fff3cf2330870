#include "learners/pca/eigen.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

namespace headrace {
namespace {

/// Throughout, the original matrix is basis' * matrix * basis.
class Solver {
 public:
  Solver(std::vector<double> matrix, size_t size)
      : n_(size), matrix_(std::move(matrix)), basis_(size * size), diagonal_(size), beside_(size) {
    for (size_t i = 0; i < n_; ++i) basis_[i * n_ + i] = 1;
  }

  /// Clears row k beyond the cell next to the diagonal.
  void reflect(size_t k) {
    const size_t first = k + 1;
    diagonal_[k] = matrix_[k * n_ + k];
    std::vector<double> v(matrix_.data() + k * n_ + first, matrix_.data() + (k + 1) * n_);
    const double length = std::sqrt(dot(v, v.data()));
    if (length < 1e-140) return;
    beside_[k] = -std::copysign(length, v[0]);
    v[0] -= beside_[k];
    const double scale = 1 / std::sqrt(dot(v, v.data()));
    for (double& x : v) x *= scale;

    std::vector<double> w(v.size());
    for (size_t i = 0; i < v.size(); ++i) w[i] = dot(v, &matrix_[(first + i) * n_ + first]);
    add(-dot(v, w.data()), v, w.data());
    std::vector<double> projected(n_);
    for (size_t i = 0; i < v.size(); ++i) {
      add(-2 * v[i], w, &matrix_[(first + i) * n_ + first]);
      add(-2 * w[i], v, &matrix_[(first + i) * n_ + first]);
      add(v[i], row(first + i), projected.data());
    }
    for (size_t i = 0; i < v.size(); ++i) add(-2 * v[i], projected, row(first + i).data());
  }

  /// Makes the diagonal cell `last` an eigenvalue, given that those after it are.
  void isolate(size_t last) {
    double norm = 0;
    for (size_t i = 0; i < n_; ++i) norm = std::max(norm, std::abs(diagonal_[i]) + std::abs(beside_[i]));
    const auto is_joined = [&](size_t i) { return std::abs(beside_[i]) > 1e-16 * norm; };
    for (int step = 0; step < 100 && is_joined(last - 1); ++step) {
      size_t first = last - 1;
      while (first > 0 && is_joined(first - 1)) --first;
      chase(first, last);
    }
  }

  Eigen sorted() {
    std::vector<size_t> order(n_);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return diagonal_[i]; });
    matrix_.clear();
    Eigen eigen{{}, std::move(matrix_)};
    for (const size_t i : order) {
      eigen.values.push_back(diagonal_[i]);
      std::ranges::copy(row(i), std::back_inserter(eigen.vectors));
    }
    return eigen;
  }

 private:
  static double dot(std::span<const double> a, const double* b) {
    return std::transform_reduce(a.begin(), a.end(), b, 0.0);
  }
  static void add(double factor, std::span<const double> from, double* to) {
    for (size_t i = 0; i < from.size(); ++i) to[i] += factor * from[i];
  }
  std::span<double> row(size_t i) { return std::span(basis_).subspan(i * n_, n_); }

  /// One QR step with Wilkinson's shift.
  void chase(size_t first, size_t last) {
    const double half_gap = (diagonal_[last - 1] - diagonal_[last]) / 2;
    const double corner = beside_[last - 1];
    double x = diagonal_[first] - diagonal_[last] +
               corner * corner / (half_gap + std::copysign(std::hypot(half_gap, corner), half_gap));
    double bulge = beside_[first];
    for (size_t k = first; k < last; ++k) {
      const double length = std::hypot(x, bulge);
      const double c = length == 0 ? 1 : x / length;
      const double s = length == 0 ? 0 : bulge / length;
      if (k > first) beside_[k - 1] = length;
      const double a = diagonal_[k];
      const double b = beside_[k];
      const double d = diagonal_[k + 1];
      diagonal_[k] = c * c * a + 2 * c * s * b + s * s * d;
      diagonal_[k + 1] = s * s * a - 2 * c * s * b + c * c * d;
      x = beside_[k] = c * s * (d - a) + (c * c - s * s) * b;
      if (k + 1 < last) {
        bulge = s * beside_[k + 1];
        beside_[k + 1] *= c;
      }
      double* upper = row(k).data();
      double* lower = row(k + 1).data();
      for (size_t i = 0; i < n_; ++i)
        std::tie(upper[i], lower[i]) = std::pair(c * upper[i] + s * lower[i], c * lower[i] - s * upper[i]);
    }
  }

  const size_t n_;
  std::vector<double> matrix_;
  std::vector<double> basis_;
  std::vector<double> diagonal_;
  std::vector<double> beside_;
};

}  // namespace

Eigen symmetric_eigen(std::vector<double> matrix, size_t size, const std::function<void()>& between_steps) {
  Solver solver(std::move(matrix), size);
  for (size_t k = 0; k < size; ++k, between_steps()) solver.reflect(k);
  for (size_t last = size; last-- > 1; between_steps()) solver.isolate(last);
  return solver.sorted();
}

}  // namespace headrace
