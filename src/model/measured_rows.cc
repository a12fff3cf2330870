#include "model/measured_rows.h"
#include <algorithm>
#include <cmath>
#include "loss/label_sample.h"

namespace headrace {

void MeasuredRows::add(float tag, const Features& rows, size_t row, const Outputs& margins, size_t margin_row) {
  records.insert(records.end(),
                 {tag, rows.labels[row], rows.weights[row], rows.exposures != nullptr ? rows.exposures[row] : 1});
  for (size_t k = 0; k < margins.count; ++k) records.push_back(margins[k][margin_row]);
}

std::vector<float> MeasuredRows::quantile_shifts(std::span<const double> levels) const {
  constexpr double kStandardErrors = 2;
  std::vector<float> shifts;
  for (const double level : levels) {
    std::vector<std::pair<double, double>> errors;
    double weight = 0;
    double squared_weights = 0;
    for (size_t first = 0; first < records.size(); first += kFirstMargin + levels.size()) {
      const float* record = &records[first];
      errors.emplace_back(record[kLabel] - record[kFirstMargin + shifts.size()], record[kWeight]);
      weight += record[kWeight];
      squared_weights += double{record[kWeight]} * record[kWeight];
    }
    std::ranges::sort(errors);
    const auto error_at = [&](double weight_below) {
      return static_cast<float>(value_at_weight(errors, weight_below));
    };
    const double chance = kStandardErrors * std::sqrt(level * (1 - level) * squared_weights);
    const bool is_off = error_at(level * weight - chance) > 0 || error_at(level * weight + chance) < 0;
    shifts.push_back(is_off ? error_at(level * weight) : 0);
  }
  return shifts;
}

void MeasuredRows::shift_margins(std::span<const float> shifts) {
  for (size_t first = 0; first < records.size(); first += kFirstMargin + shifts.size()) {
    for (size_t k = 0; k < shifts.size(); ++k) records[first + kFirstMargin + k] += shifts[k];
  }
}

}  // namespace headrace
