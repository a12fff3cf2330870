#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "data/block.h"
#include "data/hash_index.h"
#include "data/schema.h"

namespace headrace {

/// The text behind a column's category hashes, kept only while there are few enough of them.
class ValueNames {
 public:
  ValueNames() = default;
  explicit ValueNames(size_t limit) : limit_(limit) {}

  void note(uint32_t hash, std::string_view text) {
    if (limit_ != 0 && !seen_.surely_contains(hash)) add(hash, text);
  }
  /// A column that holds no categories has just this one name, if a cell that did not fit was taken as missing.
  void note_bad_cell() { note(kBadCell, "bad"); }
  [[nodiscard]] bool has_bad_cell() const { return size() == 1 && hash(0) == kBadCell; }
  /// If `other` has given up, so does this.
  void merge(const ValueNames& other);
  /// The CellForms of the names that were noted, even if they have since become too many.
  [[nodiscard]] uint8_t forms() const { return forms_; }
  void add_forms(uint8_t forms) { forms_ |= forms; }
  [[nodiscard]] size_t limit() const { return limit_; }
  [[nodiscard]] size_t size() const { return hashes_.size(); }
  [[nodiscard]] uint32_t hash(size_t index) const { return hashes_[index]; }
  [[nodiscard]] std::string_view text(size_t index) const;
  /// "" if the hash was not kept.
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

/// Leaves new items as they are, since a reader that resizes a column is about to fill it.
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
  ValueNames names;  ///< Outlives `Batch::clear`.

  void append_missing(size_t count);
  /// Appends some of the cells of a column of the same kind.
  void append(const BatchColumn& other, size_t first, size_t count);
  /// Drops the cells after the first `rows`, and any unfinished one.
  void truncate(size_t rows);
  void push_value(uint32_t hash, double value) {
    if (value != 0 && std::isfinite(value))
      values.push_back({hash, static_cast<float>(std::clamp(value, -kLargestNumber, kLargestNumber))});
  }
  /// Ends a sparse cell, which holds what was pushed to `values` since the last one.
  void end_cell() { offsets.push_back(static_cast<uint32_t>(values.size())); }
};

/// Freshly decoded rows.
struct Batch {
  size_t rows = 0;
  std::vector<BatchColumn> columns;

  /// `name_limit` is how many distinct categories of each column to remember the text of.
  explicit Batch(const Schema& schema, size_t name_limit = 0);
  void clear();
  /// How many values the sparse cells of these rows hold.
  [[nodiscard]] size_t sparse_values(size_t first, size_t count) const;
  /// A view that is valid until the batch changes.
  void view(size_t first, size_t count, Block& block) const;
};

}  // namespace headrace
