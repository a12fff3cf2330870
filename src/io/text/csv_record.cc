#include "io/text/csv_record.h"

#include "values/limits.h"

namespace headrace {
namespace {

/// Moves the quoted text at the start of `rest` to `cell`. Returns whether the quote closes.
bool take_quoted(std::string_view& rest, const Dialect& dialect, std::string& cell) {
  for (size_t at = 1; at < rest.size(); ++at) {
    const char next = at + 1 < rest.size() ? rest[at + 1] : '\0';
    const bool escapes = rest[at] == '\\' && dialect.backslash_escapes && (next == dialect.quote || next == '\\');
    if (escapes || (rest[at] == dialect.quote && next == dialect.quote)) {
      ++at;
    } else if (rest[at] == dialect.quote) {
      rest.remove_prefix(at + 1);
      return true;
    }
    cell += rest[at];
  }
  rest = {};
  return false;
}

}  // namespace

QuoteFault split_record(std::string_view record, const Dialect& dialect, std::vector<std::string>& cells) {
  cells.clear();
  QuoteFault fault = QuoteFault::kNone;
  if (dialect.separator == ' ') record = trim(record);
  while (cells.size() <= kMaxColumns + 1) {
    std::string& cell = cells.emplace_back();
    record.remove_prefix(std::min(record.find_first_not_of(' '), record.size()));
    const std::string_view start = record;
    const bool quoted = dialect.quote != '\0' && record.starts_with(dialect.quote);
    if (quoted && !take_quoted(record, dialect, cell)) return QuoteFault::kRunaway;
    const size_t end = std::min(record.find(dialect.separator), record.size());
    if (!quoted) {
      cell = trim(record.substr(0, end));
    } else if (!trim(record.substr(0, end)).empty()) {
      if (cell.find(dialect.newline) != std::string::npos) return QuoteFault::kRunaway;
      cell = trim(start.substr(0, start.size() - record.size() + end));
      fault = QuoteFault::kTextAfterQuote;
    }
    if (end == record.size()) break;
    record.remove_prefix(end + 1);
  }
  return fault;
}

}  // namespace headrace
