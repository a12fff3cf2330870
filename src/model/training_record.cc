#include "model/training_record.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace headrace {

double TrainingRecord::learned_until(const std::string& column) const {
  double latest = -INFINITY;
  for (const std::optional<TrainingOrigin>& origin : {history.first_run, history.last_update}) {
    if (origin && origin->time_column == column) latest = std::max(latest, origin->latest);
  }
  return latest;
}

void fingerprint_rows(const Kernels& kernels, const FeatureShape& shape, const Features& rows, size_t max_columns,
                      uint64_t* fingerprints) {
  std::array<uint32_t, kMaxBlockRows> cells;
  std::array<uint32_t, kMaxBlockRows> low{};
  std::array<uint32_t, kMaxBlockRows> high{};
  for (uint32_t c = 0; c < std::min(shape.dense, max_columns); ++c) {
    std::memcpy(cells.data(), rows.dense_column(c), rows.rows * sizeof(float));
    kernels.hash_cells(cells.data(), rows.rows, mix32(c + 1), low.data(), high.data());
  }
  if (rows.exposures != nullptr) {
    std::memcpy(cells.data(), rows.exposures, rows.rows * sizeof(float));
    kernels.hash_cells(cells.data(), rows.rows, mix32(kStoredFingerprintColumns + 1), low.data(), high.data());
  }
  for (uint32_t t = 0; t < std::min(shape.tables.size(), max_columns); ++t)
    kernels.hash_cells(rows.slot_column(t), rows.rows, mix32(~t), low.data(), high.data());
  for (size_t r = 0; r < rows.rows; ++r) fingerprints[r] = mix64(uint64_t{high[r]} << 32 | low[r]);
}

}  // namespace headrace
