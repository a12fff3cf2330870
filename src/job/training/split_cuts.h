// Splits that need an order statistic of all rows. Each is exact, and follows from the rows' values alone.
#pragma once

#include "train/executor.h"
namespace headrace {

/// The dataset's cuts, with the times from which about `test_share` of the rows are test rows, and a tenth of the rest
/// validation rows. Rows of one time stay together. A time is left infinite if the rows cannot be cut.
[[nodiscard]] SplitCuts cut_by_time(Executor& executor, const std::string& time, double test_share);

/// The dataset's cuts, with the hash below which each label has just the rule's share of its rows.
[[nodiscard]] SplitCuts cut_by_label(Executor& executor);

}  // namespace headrace
