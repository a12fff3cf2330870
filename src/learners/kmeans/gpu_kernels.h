// The GPU kernels that k-means runs around its matrix products.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "gpu/gpu_kernels.h"

namespace headrace {

struct CentreList {
  float* values;  ///< The coordinates, centre after centre.
  float* half_norms;
  uint32_t count;
  uint32_t columns;
};

/// Computes half the squared length of each centre.
struct HalfNorms {
  CentreList centres;

  HEADRACE_ANYWHERE void operator()(uint32_t k) const {
    const float* centre = centres.values + size_t{k} * centres.columns;
    double sum = 0;
    for (uint32_t c = 0; c < centres.columns; ++c) sum += double{centre[c]} * centre[c];
    centres.half_norms[k] = static_cast<float>(sum / 2);
  }
};

/// Assigns each row to its nearest centre, where the first wins a tie, and writes the row's weighted squared distance
/// to `costs`. The row's entries in `products` become its weight at that centre and zero at the others.
struct Assign {
  CentreList centres;
  Features rows;
  float* products;  ///< The products with each row, centre after centre.
  float* costs;

  HEADRACE_ANYWHERE void operator()(uint32_t row) const {
    uint32_t best = 0;
    float best_score = -INFINITY;
    for (uint32_t k = 0; k < centres.count; ++k) {
      const float score = products[k * rows.rows + row] - centres.half_norms[k];
      products[k * rows.rows + row] = 0;
      if (score <= best_score) continue;
      best = k;
      best_score = score;
    }
    products[best * rows.rows + row] = rows.weights[row];
    float distance = 0;
    for (uint32_t c = 0; c < centres.columns; ++c) {
      const float gap = rows.dense_column(c)[row] - centres.values[size_t{best} * centres.columns + c];
      distance += gap * gap;
    }
    costs[row] = rows.weights[row] * distance;
  }
};

/// Moves each centre to the mean of its rows. It runs for each centre and column. The sums are as in CentreSums.
struct MoveCentres {
  CentreList centres;
  const double* sums;
  const double* weights;

  HEADRACE_ANYWHERE void operator()(uint32_t i) const {
    const uint32_t k = i / centres.columns;
    if (weights[k] > 0)
      centres.values[i] = static_cast<float>(sums[size_t{i % centres.columns} * centres.count + k] / weights[k]);
  }
};

HEADRACE_GPU_KERNEL(HalfNorms);
HEADRACE_GPU_KERNEL(Assign);
HEADRACE_GPU_KERNEL(MoveCentres);

}  // namespace headrace
