#include "train/calibrate.h"
#include "train/measure_errors.h"

namespace headrace {
namespace {

/// A model fits its training rows' quantiles, so on new rows too many labels fall outside them.
void correct_quantiles(bool is_split_by_time, MeasuredRows& measured, Model& model) {
  std::vector<float> shifts = measured.quantile_shifts(model.target.quantiles);
  if (is_split_by_time) {
    // What all quantiles miss alike is a change over time, which the model has since learned from those rows.
    const float change = shifts[model.target.main_output()];
    for (float& shift : shifts) shift = shift == 0 ? 0 : shift - change;
  }
  model.shift_margins(shifts);
  measured.shift_margins(shifts);
}

}  // namespace

void calibrate(Executor& executor, const TrainSpec& spec, MeasuredRows measured, Model& model) {
  constexpr uint64_t kMaxRefittedRows = 1U << 18;

  /// The rows that show how hard the validation rows are, as a multiple of MeasuredRows::kIntervalRows.
  constexpr uint64_t kComparedSamples = 4;
  const RowCounts& rows = spec.problem.rows;
  const bool is_split_by_time = std::isfinite(executor.dataset().rule().cuts.validation_from);
  const auto errors_on = [&](TrainingRows side, uint64_t samples) {
    return measure_errors(executor, model, spec.labels, side, samples * MeasuredRows::kIntervalRows);
  };
  bool is_in_sample = false;
  if (!measured.records.empty()) {
    if (!model.target.quantiles.empty() && spec.start == nullptr) correct_quantiles(is_split_by_time, measured, model);
  } else if (spec.start != nullptr) {
    // If the new rows are few, the model keeps its intervals.
    if (rows.of(Side::kValidation) < kMinRowsOfUpdate || rows.of(Side::kFit) == 0) return;
    measured = errors_of_second_fit(executor, spec, model);
  } else if (rows.of(Side::kValidation) > 0 && rows.of(Side::kFit) > 0) {
    is_in_sample = rows.training() > kMaxRefittedRows;
    measured = is_in_sample ? errors_on(TrainingRows::kValidation, 1) : errors_of_second_fit(executor, spec, model);
  }
  const bool can_correct =
      measured.are_like_other_rows && !is_split_by_time && rows.of(Side::kValidation) < MeasuredRows::kIntervalRows;
  model.error_bands = ErrorBands::fit(*model.loss, model.target, std::move(measured));
  model.error_bands.is_in_sample = is_in_sample;
  if (!can_correct) return;
  model.error_bands.correct_for_sampling(*model.loss, model.target, errors_on(TrainingRows::kValidation, 1),
                                         errors_on(TrainingRows::kAll, kComparedSamples));
}

}  // namespace headrace
