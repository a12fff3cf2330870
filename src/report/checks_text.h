// Says in words what a comparison, a check for drift or a model's history shows.
#pragma once

#include "headrace/results.h"

namespace headrace {

using LabelledSentences = std::vector<std::pair<std::string, std::string>>;

[[nodiscard]] const char* verdict_name(Verdict verdict);
/// Returns a table of both models' scores, for the terminal.
[[nodiscard]] std::string comparison_table(const Comparison& comparison);
/// Says how the two models compare, and which of them stays.
[[nodiscard]] LabelledSentences replacement_sentences(const Replacement& replacement);
[[nodiscard]] std::string drift_sentence(const Drift& drift);
[[nodiscard]] LabelledSentences history_sentences(const History& history);
/// Says which rows a model's recorded scores come from, or returns "" if that is not known.
[[nodiscard]] std::string scored_rows_sentence(const InspectResult& result);

}  // namespace headrace
