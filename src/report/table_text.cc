#include "report/table_text.h"

#include <map>
#include <utility>

#include "base/text.h"

namespace headrace {
namespace {

using Sentences = std::vector<std::pair<std::string, std::string>>;

std::string split_sentence(const TableReport& table) {
  const std::string column = quote(table.split_column);
  const std::string way_out = table.is_split_inferred ? " (else: --split-random)" : "";
  if (table.split_by == "given")
    return table.split_column.empty() ? "as given"
                                      : formatted("as given, with validation rows chosen by {}{}", column, way_out);
  if (table.split_by == "key") return formatted("by {}, whose rows stay together{}", column, way_out);
  if (table.split_by == "time") {
    return table.test_from.empty()
               ? formatted("validation rows are the latest by {}{}", column, way_out)
               : formatted("by time: the test rows have {} from {} on{}", column, table.test_from, way_out);
  }
  return formatted("at random, {} (else: --split-time or --split-key)", table.keeps_copies_together
                                                                            ? "with copies of a row together"
                                                                            : "row by row, since repeats are expected");
}

/// Adds one sentence for each group of columns that share a reason. The first column's option serves as the example.
void add_notes(const char* label, const std::vector<ColumnNote>& notes, Sentences& sentences) {
  constexpr size_t kMaxSentences = 8;
  std::vector<const ColumnNote*> firsts;
  std::map<std::string, std::vector<std::string>> columns;
  for (const ColumnNote& note : notes) {
    if (!columns.contains(note.reason)) firsts.push_back(&note);
    columns[note.reason].push_back(note.column);
  }
  for (const ColumnNote* note : std::span(firsts).first(std::min(firsts.size(), kMaxSentences))) {
    sentences.emplace_back(std::exchange(label, ""),
                           formatted("{}: {}{}", quote_list(columns[note->reason], 5), printable(note->reason),
                                     note->option.empty() ? "" : formatted(" (else: {})", printable(note->option))));
  }
  if (firsts.size() > kMaxSentences) sentences.emplace_back("", "and more, which --json lists");
}

}  // namespace

Sentences table_sentences(const TableReport& table, bool advises_refit) {
  Sentences sentences{{"split", split_sentence(table)}};
  if (advises_refit)
    sentences.emplace_back("", "This model has not seen the newest rows. Add --refit to make the model to deploy.");
  add_notes("left out", table.left_out, sentences);
  add_notes("read", table.reinterpreted, sentences);
  return sentences;
}

}  // namespace headrace
