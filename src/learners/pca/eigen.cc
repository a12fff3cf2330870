#include "learners/pca/eigen.h"

#include <cstddef>
#include <vector>

#include <Eigen/Eigenvalues>

namespace headrace {

Eigenpairs symmetric_eigen(const std::vector<double>& matrix, size_t size) {
  // Eigen would size its blocks by this CPU's caches, and so round differently from one machine to the next.
  [[maybe_unused]] static const bool kHasFixedBlocks = [] {
    Eigen::setCpuCacheSizes(32 << 10, 512 << 10, 4 << 20);
    return true;
  }();
  const auto rows = static_cast<Eigen::Index>(size);
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(Eigen::MatrixXd::Map(matrix.data(), rows, rows));
  Eigenpairs pairs{std::vector<double>(size), std::vector<double>(size * size)};
  Eigen::VectorXd::Map(pairs.values.data(), rows) = solver.eigenvalues().reverse();
  Eigen::MatrixXd::Map(pairs.vectors.data(), rows, rows) = solver.eigenvectors().rowwise().reverse();
  return pairs;
}

}  // namespace headrace
