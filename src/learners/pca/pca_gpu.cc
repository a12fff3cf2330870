#include "learners/pca/pca_gpu.h"

#include <algorithm>
#include <cstddef>
#include <span>

#include "learners/pca/gpu_kernels.h"

namespace headrace {
namespace {

/// Products are summed in float32 over this many rows, and those sums are added in float64.
constexpr size_t kCovarianceRun = 8192;

}  // namespace

CovarianceOnGpu::CovarianceOnGpu(Gpu& gpu, std::span<float> basis, std::span<double> sums, size_t width)
    : gpu_(gpu),
      basis_(basis),
      sums_(sums),
      width_(width),
      arrays_(gpu),
      device_state_(gpu),
      projected_(arrays_.zeros<float>(width * kCovarianceRun)),
      product_(arrays_.zeros<float>(sums.size())) {}

void CovarianceOnGpu::add(const Features& rows) {
  const size_t columns = sums_.size() / width_;
  for (size_t first = 0; first < rows.rows; first += kCovarianceRun) {
    const Features run = rows.slice(first, std::min(kCovarianceRun, rows.rows - first));
    const Matrix points = Matrix::of(run.dense, columns, run.rows, run.stride);
    const Matrix projected = Matrix::of(projected_, width_, run.rows);
    if (!basis_.empty())
      gpu_.device().multiply(Matrix::of(device_state_.of(basis_), columns, width_).transposed(), points, projected);
    gpu_.run(width_ * run.rows, WeighColumns{basis_.empty() ? points : projected, run.weights, projected_});
    gpu_.device().multiply(points, projected.transposed(), Matrix::of(product_, columns, width_));
    gpu_.run(sums_.size(), AddInto{product_, device_state_.of(sums_)});
  }
}

}  // namespace headrace
