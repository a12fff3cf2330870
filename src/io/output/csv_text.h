// Formats record batches as CSV.
#pragma once

#include <arrow/type_fwd.h>

#include <atomic>
#include <string>

namespace headrace {

/// Writes cells as CSV. Thread-safe.
class CsvText {
 public:
  /// Unless `raw`, text that a spreadsheet would run as a formula gets an apostrophe in front.
  CsvText(char separator, bool raw) : separator_(separator), raw_(raw) {}

  void append_cell(std::string_view text, std::string& out) const;
  void append_header(const arrow::Schema& schema, std::string& out) const;
  void append_rows(const arrow::RecordBatch& batch, std::string& out) const;

  /// Returns how many cells got an apostrophe.
  [[nodiscard]] uint64_t escaped() const { return escaped_; }

 private:
  const char separator_;
  const bool raw_;
  mutable std::atomic<uint64_t> escaped_ = 0;
};

}  // namespace headrace
