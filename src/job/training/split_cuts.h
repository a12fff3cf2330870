// Splits that need an order statistic of all rows. Each is exact, and depends only on the rows' values.
#pragma once

#include "train/executor.h"
namespace headrace {

/// Returns the dataset's cuts, with the times from which about `test_share` of the rows are test rows, and a tenth of
/// the rest are validation rows. Rows with the same time stay together. A cut that cannot be made is left infinite.
[[nodiscard]] SplitCuts cut_by_time(Executor& executor, const std::string& time, double test_share);

/// Returns the dataset's cuts, with a threshold for each label's draws that holds out the rule's share of its rows.
[[nodiscard]] SplitCuts cut_by_label(Executor& executor);

}  // namespace headrace
