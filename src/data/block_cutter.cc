#include "data/block_cutter.h"

#include <ranges>

namespace headrace {

void BlockCutter::add(const Batch& batch) {
  for (size_t first = 0; first < batch.rows;) {
    const auto has_room_after = [&](size_t rows) {
      return unfinished_values_ + batch.sparse_values(first, rows) < kMaxBlockValues;
    };
    size_t count = std::min(block_rows_ - rows_past_boundary(), batch.rows - first);
    const bool is_full = !has_room_after(count);
    if (is_full) count = *std::ranges::partition_point(std::views::iota(size_t{1}, count + 1), has_room_after);
    rows_ += count;
    const bool ends_block = is_full || rows_past_boundary() == 0;
    if (ends_block && unfinished_.rows == 0) {
      batch.view(first, count, block_);
      visit_(block_);
    } else {
      for (size_t c = 0; c < batch.columns.size(); ++c) unfinished_.columns[c].append(batch.columns[c], first, count);
      unfinished_.rows += count;
      unfinished_values_ += batch.sparse_values(first, count);
      if (ends_block) finish();
    }
    first += count;
  }
}

void BlockCutter::finish() {
  if (unfinished_.rows == 0) return;
  unfinished_.view(0, unfinished_.rows, block_);
  visit_(block_);
  unfinished_.clear();
  unfinished_values_ = 0;
}

}  // namespace headrace
