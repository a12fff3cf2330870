// Splits that need an order statistic of all rows. Each is exact, and depends only on the rows' values.
#pragma once

#include "train/executor.h"
namespace headrace {

/// Returns the dataset's cuts, with the times from which about `test_share` of the rows are test rows, and a tenth of
/// the rest are validation rows. Rows with the same time stay together. A cut that cannot be made is left infinite.
[[nodiscard]] SplitCuts cut_by_time(Executor& executor, const std::string& time, double test_share);

/// Returns the dataset's cuts, with a threshold for each label's draws that holds out the rule's share of its rows.
[[nodiscard]] SplitCuts cut_by_label(Executor& executor);

/// Gives each fold the same share of each class's training rows. The test rows must have been cut by label, if there
/// are any.
void stratify_folds(Executor& executor, std::span<Fold> folds);

/// Cuts the training rows by time into `count` + 1 stretches of about the same size. Returns the time at which each but
/// the first starts, in rising order. There are fewer if the rows have too few distinct times.
[[nodiscard]] std::vector<double> backtest_starts(Executor& executor, const std::string& time, uint32_t count);

}  // namespace headrace
