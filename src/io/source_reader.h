#pragma once

#include <arrow/type_fwd.h>

#include <functional>
#include <memory>

#include "compute/kernels.h"
#include "data/table.h"
#include "headrace/options.h"
#include "io/layout.h"
#include "io/source/source.h"

namespace headrace {

/// A record that was passed over.
struct BadRow {
  uint64_t line = 0;
  std::string problem;
  std::string_view text;
};

/// Everything that a reader of one file needs. It all outlives the reader.
struct ReadJob {
  Context& context;
  const Source& source;
  const FileLayout& layout;
  const ReadOptions& options;
  /// One for each column of the batch. Readers leave alone those that come from the path.
  const std::vector<ColumnPlan>& plans;
  /// Columns to give exactly as well.
  std::vector<const FileColumn*> kept;
  std::function<void(const BadRow&)> on_bad_row;
  bool is_exact = false;  ///< Numbers keep every bit.

  /// Makes the numbers what blocks hold. A second call changes nothing.
  void settle_numbers(BatchColumn& column) const {
    if (is_exact) std::ranges::transform(column.numbers, column.numbers.begin(), exact_number);
    if (!is_exact) context.kernels().canonicalise(column.numbers.data(), column.numbers.size());
  }
};

/// A reader that can also give columns exactly as they are in the file: typed where the format has types, and
/// otherwise as text.
class SourceReader : public RowReader {
 public:
  /// The kept columns of the rows that were last read.
  [[nodiscard]] virtual std::vector<std::shared_ptr<arrow::Array>> take_kept() = 0;
};

}  // namespace headrace
