#include "io/text/csv_dialect.h"

#include <map>
#include <set>

#include "io/text/csv_head.h"
#include "io/text/csv_record.h"

namespace headrace {
namespace {

/// How well a dialect fits, for comparison: the share of lines in regular records, then the share of clean cells.
std::tuple<bool, double, double> fit_of(const std::vector<HeadRecord>& records, const Dialect& dialect) {
  const size_t width = usual_width(records);
  double regular = 0;
  double typed = 0;
  double cells = 0;
  for (const HeadRecord& record : records) {
    // A row that breaks the quoting counts for half, so that one alone does not turn quoting off.
    if (record.cells.size() == width && record.fault != QuoteFault::kRunaway)
      regular += record.fault == QuoteFault::kNone ? 1 : 0.5;
    for (const std::string& cell : std::span(record.cells).first(std::min<size_t>(record.cells.size(), 40))) {
      const bool wrapped = cell.size() > 1 && cell.front() == cell.back() && (cell[0] == '"' || cell[0] == '\'');
      typed += wrapped ? -1 : is_typed(cell) ? 1 : 0;
      ++cells;
    }
  }
  const double share = regular / static_cast<double>(std::max<size_t>(records.size(), 1));
  // Spaces occur in any text, so they separate only what is plainly a table of numbers.
  const bool plausible = width > 1 && (dialect.separator != ' ' || (share > 0.95 && typed * 3 > cells));
  return {plausible, share, typed / std::max(cells, 1.0)};
}

}  // namespace

void detect_separator(const TextChunk& head, const ReadOptions& options, Dialect& dialect) {
  const std::string separators = options.separator ? std::string(1, *options.separator) : ",\t;| ";
  std::vector<std::pair<char, bool>> quotings{{options.quote.value_or('"'), false}};
  const auto occurs = [&](std::string_view text) { return head.text.find(text) != std::string_view::npos; };
  if (quotings[0].first == '"' && occurs("\\\"")) quotings.emplace_back('"', true);
  if (!options.quote && occurs("'")) quotings.emplace_back('\'', false);

  Dialect candidate = dialect;
  std::optional<std::tuple<bool, double, double>> best;
  for (const char separator : separators) {
    if (best && !occurs({&separator, 1})) continue;
    std::vector tried = quotings;
    // Files with tabs are often written with no quoting at all.
    if (!options.quote && separator == '\t' && occurs("\"")) tried.emplace_back('\0', false);
    for (const auto& [quote, escapes] : tried) {
      candidate.separator = separator;
      candidate.quote = quote;
      candidate.backslash_escapes = escapes;
      const auto fit = fit_of(first_records(head, candidate), candidate);
      if (best && (fit <= *best || !std::get<0>(fit))) continue;
      best = fit;
      dialect = candidate;
    }
  }
}

}  // namespace headrace
