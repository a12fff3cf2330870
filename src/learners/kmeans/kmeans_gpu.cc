#include "learners/kmeans/kmeans_gpu.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

namespace headrace {

CentresOnGpu::CentresOnGpu(Gpu& gpu, std::span<float> centres, CentreSums& sums, size_t max_rows)
    : gpu_(gpu),
      centres_(centres),
      sums_(sums),
      run_(fit_cells(1U << 23, sums.weights.size(), 128, max_rows)),
      arrays_(gpu),
      device_state_(gpu),
      list_{nullptr, arrays_.zeros<float>(sums.weights.size()), static_cast<uint32_t>(sums.weights.size()),
            static_cast<uint32_t>(centres.size() / sums.weights.size())},
      products_(arrays_.zeros<float>(list_.count * run_)),
      costs_(arrays_.zeros<float>(run_)),
      ones_(arrays_.zeros<float>(run_)),
      run_sums_(arrays_.zeros<float>(centres.size())) {
  gpu.run(run_, Fill{ones_, 1});
}

void CentresOnGpu::add(const Features& rows, double& cost) {
  list_.values = device_state_.of(centres_);
  gpu_.run(list_.count, HalfNorms{list_});
  for (size_t first = 0; first < rows.rows; first += run_) {
    const Features run = rows.slice(first, std::min(run_, rows.rows - first));
    const Matrix points = Matrix::of(run.dense, list_.columns, run.rows, run.stride);
    const Matrix members = Matrix::of(products_, list_.count, run.rows);
    gpu_.device().multiply(Matrix::of(list_.values, list_.count, list_.columns), points, members);
    gpu_.run(run.rows, Assign{list_, run, products_, costs_});
    gpu_.device().add_up(costs_, run.rows, device_state_.of_one(cost));
    for (const auto& [values, totals] : {std::pair(points, std::span(sums_.sums)),
                                         std::pair(Matrix::of(ones_, 1, run.rows), std::span(sums_.weights))}) {
      gpu_.device().multiply(values, members.transposed(), Matrix::of(run_sums_, values.rows, list_.count));
      gpu_.run(totals.size(), AddInto{run_sums_, device_state_.of(totals)});
    }
  }
}

void CentresOnGpu::move() {
  gpu_.run(centres_.size(),
           MoveCentres{list_, device_state_.of(std::span(sums_.sums)), device_state_.of(std::span(sums_.weights))});
}

}  // namespace headrace
