#include "io/text/csv_dialect.h"

#include <map>
#include <set>

#include "io/text/csv_head.h"
#include "io/text/csv_record.h"

namespace headrace {
namespace {

/// How well a dialect fits a file's first records. Fits are compared field by field, and greater is better.
struct DialectFit {
  bool is_plausible = false;
  double regular_share = 0;  ///< The share of records that have the usual number of cells.
  double typed_share = 0;    ///< The share of cells that are numbers or dates, less those still in quotes.

  auto operator<=>(const DialectFit&) const = default;
};

struct Quoting {
  char quote;
  bool backslash_escapes;
};

DialectFit fit_of(const std::vector<HeadRecord>& records, const Dialect& dialect) {
  const size_t width = usual_width(records);
  double regular = 0;
  double typed = 0;
  double cells = 0;
  for (const HeadRecord& record : records) {
    // A row that breaks the quoting counts for half, so that a single such row does not turn quoting off.
    if (record.cells.size() == width && record.fault != QuoteFault::kRunaway)
      regular += record.fault == QuoteFault::kNone ? 1 : 0.5;
    for (const std::string& cell : std::span(record.cells).first(std::min<size_t>(record.cells.size(), 40))) {
      const bool wrapped = cell.size() > 1 && cell.front() == cell.back() && (cell[0] == '"' || cell[0] == '\'');
      if (wrapped) {
        --typed;
      } else if (is_typed(cell)) {
        ++typed;
      }
      ++cells;
    }
  }
  const double share = regular / static_cast<double>(std::max<size_t>(records.size(), 1));
  // Spaces occur in any text, so a space is the separator only in what is clearly a table of numbers.
  const bool plausible = width > 1 && (dialect.separator != ' ' || (share > 0.95 && typed * 3 > cells));
  return {plausible, share, typed / std::max(cells, 1.0)};
}

}  // namespace

void detect_separator(const TextChunk& head, const ReadOptions& options, Dialect& dialect) {
  const std::string separators = options.separator ? std::string(1, *options.separator) : ",\t;| ";
  std::vector<Quoting> quotings{{options.quote.value_or('"'), false}};
  const auto occurs = [&](std::string_view text) { return head.text.find(text) != std::string_view::npos; };
  if (quotings[0].quote == '"' && occurs("\\\"")) quotings.push_back({'"', true});
  if (!options.quote && occurs("'")) quotings.push_back({'\'', false});

  Dialect candidate = dialect;
  std::optional<DialectFit> best;
  for (const char separator : separators) {
    if (best && !occurs({&separator, 1})) continue;
    std::vector tried = quotings;
    // Files with tabs are often written with no quoting at all.
    if (!options.quote && separator == '\t' && occurs("\"")) tried.push_back({'\0', false});
    for (const auto& [quote, escapes] : tried) {
      candidate.separator = separator;
      candidate.quote = quote;
      candidate.backslash_escapes = escapes;
      const DialectFit fit = fit_of(first_records(head, candidate), candidate);
      if (best && (fit <= *best || !fit.is_plausible)) continue;
      best = fit;
      dialect = candidate;
    }
  }
}

}  // namespace headrace
