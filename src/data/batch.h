// A Batch is the mutable, columnar buffer into which readers decode rows.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "data/block.h"
#include "data/hash_index.h"
#include "data/schema.h"

namespace headrace {

/// Maps a column's category hashes back to their text. It gives up, and forgets all names, once there are too many.
class ValueNames {
 public:
  ValueNames() = default;
  explicit ValueNames(size_t limit) : limit_(limit) {}

  void note(uint32_t hash, std::string_view text) {
    if (limit_ != 0 && !seen_.surely_contains(hash)) add(hash, text);
  }
  /// Records that a cell did not fit the column's type and was read as missing. It is for columns without categories,
  /// whose only name is then this marker.
  void note_bad_cell() { note(kBadCell, "bad"); }
  [[nodiscard]] bool has_bad_cell() const { return size() == 1 && hash(0) == kBadCell; }
  /// Adds the names of `other`. If `other` has given up, this object gives up too.
  void merge(const ValueNames& other);
  /// Returns the CellForms bits of the names that were noted. They are kept even after giving up.
  [[nodiscard]] uint8_t forms() const { return forms_; }
  void add_forms(uint8_t forms) { forms_ |= forms; }
  [[nodiscard]] size_t limit() const { return limit_; }
  [[nodiscard]] size_t size() const { return hashes_.size(); }
  [[nodiscard]] uint32_t hash(size_t index) const { return hashes_[index]; }
  [[nodiscard]] std::string_view text(size_t index) const;
  /// Returns the text of `hash`, or "" if it was not kept.
  [[nodiscard]] std::string_view find(uint32_t hash) const;

  void fields(auto& archive) { archive(hashes_, ends_, texts_, forms_); }

 private:
  static constexpr uint32_t kBadCell = 1;

  void add(uint32_t hash, std::string_view text);
  void give_up();

  size_t limit_ = 0;
  uint8_t forms_ = 0;
  HashIndex seen_;
  std::vector<uint32_t> hashes_;
  std::vector<uint32_t> ends_;
  std::string texts_;
};

/// An allocator that leaves new items uninitialised, since a reader that resizes a column is about to fill it.
template <class T>
struct UnfilledAllocator : std::allocator<T> {
  template <class... Arguments>
  void construct(T* item, Arguments&&... arguments) {
    if constexpr (sizeof...(arguments) > 0) std::construct_at(item, std::forward<Arguments>(arguments)...);
  }
  template <class Other>
  struct rebind {  // NOLINT(readability-identifier-naming)
    using other = UnfilledAllocator<Other>;
  };
};

template <class T>
using Cells = std::vector<T, UnfilledAllocator<T>>;

/// One column that a reader appends to. Only the members for its kind are used.
struct BatchColumn {
  CellKind kind = CellKind::kNumber;
  Cells<double> numbers;
  Cells<uint32_t> hashes;
  std::vector<uint32_t> offsets{0};
  std::vector<SparseValue> values;
  ValueNames names;  ///< `Batch::clear` does not reset the names.

  void append_missing(size_t count);
  /// Appends some of the cells of a column of the same kind.
  void append(const BatchColumn& other, size_t first, size_t count);
  /// Drops the cells after the first `rows`, and any unfinished one.
  void truncate(size_t rows);
  void push_value(uint32_t hash, double value) {
    if (value != 0 && std::isfinite(value))
      values.push_back({hash, static_cast<float>(std::clamp(value, -kMaxNumber, kMaxNumber))});
  }
  /// Ends a sparse cell, which holds what was pushed to `values` since the last one.
  void end_cell() { offsets.push_back(static_cast<uint32_t>(values.size())); }
};

/// A batch of decoded rows, stored column by column.
struct Batch {
  size_t rows = 0;
  std::vector<BatchColumn> columns;

  /// `name_limit` is how many distinct categories of each column to remember the text of.
  explicit Batch(const Schema& schema, size_t name_limit = 0);
  void clear();
  /// Returns the number of values in the sparse cells of `count` rows, starting at row `first`.
  [[nodiscard]] size_t sparse_values(size_t first, size_t count) const;
  /// Points `block` at `count` rows, starting at row `first`. The view is valid until the batch changes.
  void view(size_t first, size_t count, Block& block) const;
};

}  // namespace headrace
