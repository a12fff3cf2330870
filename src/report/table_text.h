// How training understood its table, for people to read.
#pragma once

#include "headrace/results.h"

namespace headrace {

/// Sentences, each under a short label. A label is empty where it is that of the sentence before.
[[nodiscard]] std::vector<std::pair<std::string, std::string>> table_sentences(const TableReport& table,
                                                                               bool advises_refit);

}  // namespace headrace
