// Explains in sentences how training split the table, and which columns it left out or reinterpreted.
#pragma once

#include "headrace/results.h"

namespace headrace {

/// Returns pairs of a short label and a sentence. The label is empty if it is the same as that of the sentence before.
[[nodiscard]] std::vector<std::pair<std::string, std::string>> table_sentences(const TableReport& table,
                                                                               bool advises_refit);

}  // namespace headrace
