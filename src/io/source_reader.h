// The interface that every format's reader implements, and the memory allowances for its batches. A "kept" column is
// one that is passed on unchanged, as an Arrow array, as for --keep.
#pragma once

#include <arrow/type_fwd.h>

#include <functional>
#include <memory>

#include "data/table.h"
#include "headrace/options.h"
#include "io/layout.h"
#include "io/source/source.h"
#include "kernels/kernels.h"
#include "runtime/slab_pool.h"

namespace headrace {

/// A reader ends a batch once its kept columns and sparse cells hold about this much.
inline constexpr uint64_t kBatchBytes = 2 << 20;
/// How many copies of a batch's bytes are in memory at once: of kept columns on their way to an output, and of sparse
/// cells on their way to a block.
inline constexpr uint64_t kKeptCopies = 8;
inline constexpr uint64_t kSparseCopies = 4;
/// What a caller that keeps columns must reserve on top of a file's `reader_bytes`.
inline constexpr uint64_t kKeptBatchesBytes = (kKeptCopies + 1) * kBatchBytes;
/// What a file's `reader_bytes` includes if it has sparse columns.
inline constexpr uint64_t kSparseBatchesBytes = (kSparseCopies + 1) * kBatchBytes;
/// The most bytes of sparse cells that one byte of text can produce: a one-letter word and a space become a
/// SparseValue.
inline constexpr uint64_t kSparseBytesPerChar = sizeof(SparseValue) / 2;

/// A malformed record that was skipped.
struct BadRow {
  uint64_t line = 0;
  std::string problem;
  std::string_view text;
};

/// Everything that a reader of one file needs. What it refers to must outlive the reader.
struct ReadJob {
  Context& context;
  const Source& source;
  const FileLayout& layout;
  const ReadOptions& options;
  /// One plan for each column of the batch. A format's reader skips the columns that come from the path.
  const std::vector<ColumnPlan>& plans;
  /// The columns that `take_kept` returns unchanged.
  std::vector<const FileColumn*> kept;
  std::function<void(const BadRow&)> on_bad_row;
  bool is_exact = false;      ///< Numbers are not rounded to float32.
  SlabPool* slabs = nullptr;  ///< Memory that spares the reader a scratch file, if there is any.

  [[nodiscard]] bool has_sparse_columns() const {
    return std::ranges::any_of(plans,
                               [](const ColumnPlan& plan) { return kind_of(plan.target.type) == CellKind::kSparse; });
  }
  /// Returns the memory that the reading stage has reserved for this reader.
  [[nodiscard]] uint64_t reserved_bytes() const {
    return layout.reader_bytes + (kept.empty() ? 0 : kKeptBatchesBytes) +
           (has_sparse_columns() ? kSparseBatchesBytes : 0);
  }

  /// Converts a column's numbers to the canonical form that blocks hold. A second call changes nothing.
  void canonicalise_numbers(BatchColumn& column) const {
    if (is_exact) {
      std::ranges::transform(column.numbers, column.numbers.begin(), exact_number);
    } else {
      vector_kernels().canonicalise(column.numbers.data(), column.numbers.size());
    }
  }
};

/// Returns the memory that a batch and its copies take, once its kept columns hold `kept_bytes` and it has gained
/// `new_sparse_bytes` of sparse cells.
[[nodiscard]] inline uint64_t batch_memory(const Batch& batch, uint64_t kept_bytes, uint64_t new_sparse_bytes) {
  // Each column keeps the capacity that its largest batch needed, and so does one copy of the column.
  uint64_t spare_values = 0;
  uint64_t values = 0;
  for (const BatchColumn& column : batch.columns) {
    values += column.values.size();
    spare_values += column.values.capacity() - column.values.size();
  }
  const uint64_t sparse_bytes = values * sizeof(SparseValue) + new_sparse_bytes;
  return kKeptCopies * kept_bytes +
         std::max(kSparseCopies * sparse_bytes, 2 * (sparse_bytes + spare_values * sizeof(SparseValue)));
}

/// A reader that can also give columns exactly as they are in the file: typed where the format has types, and
/// otherwise as text.
class SourceReader : public RowReader {
 public:
  /// Returns the kept columns of the rows that were last read.
  [[nodiscard]] virtual std::vector<std::shared_ptr<arrow::Array>> take_kept() = 0;
};

}  // namespace headrace
