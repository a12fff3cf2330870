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

/// A compact list of texts, each with the hash of its category.
class HashedTexts {
 public:
  void push(uint32_t hash, std::string_view text);
  /// Whether one more text would keep the list within `limit` texts of a usual length.
  [[nodiscard]] bool has_room(std::string_view text, size_t limit) const;
  [[nodiscard]] size_t size() const { return hashes_.size(); }
  [[nodiscard]] const std::vector<uint32_t>& hashes() const { return hashes_; }
  [[nodiscard]] std::string_view text(size_t index) const;

  void fields(auto& archive) { archive(hashes_, ends_, texts_); }

 private:
  std::vector<uint32_t> hashes_;
  std::vector<uint32_t> ends_;
  std::string texts_;
};

/// Maps a column's category hashes back to their text. It gives up, and forgets all names, once there are too many.
class ValueNames {
 public:
  ValueNames() = default;
  explicit ValueNames(size_t limit) : limit_(limit) {}

  /// `cell` is the text as the file has it, before any trimming.
  void note(uint32_t hash, std::string_view text, std::string_view cell) {
    if (limit_ != 0 && !(seen_.surely_contains(hash) && seen_cells_.surely_contains(key_of_cell(cell))))
      add(hash, text, cell);
  }
  void note(uint32_t hash, std::string_view text) { note(hash, text, text); }
  /// Records that a cell did not fit the column's type and was read as missing. It is for columns without categories,
  /// whose only name is then this marker.
  void note_bad_cell() { note(kBadCell, "bad"); }
  [[nodiscard]] bool has_bad_cell() const { return size() == 1 && hash(0) == kBadCell; }
  /// Adds the names of `other`, whether or not it has given up.
  void add_names(const ValueNames& other);
  /// Adds the names of `other`. If `other` has given up, this object gives up too.
  void merge(const ValueNames& other);
  /// Returns the CellForms bits of the names that were noted. They are kept even after giving up.
  [[nodiscard]] uint8_t forms() const { return forms_; }
  [[nodiscard]] size_t limit() const { return limit_; }
  [[nodiscard]] size_t size() const { return names_.size(); }
  [[nodiscard]] uint32_t hash(size_t index) const { return names_.hashes()[index]; }
  [[nodiscard]] std::string_view text(size_t index) const { return names_.text(index); }
  /// Returns the text of `hash`, or "" if it was not kept.
  [[nodiscard]] std::string_view find(uint32_t hash) const;
  /// Returns the cells that differ from their hash's name, as "GOLD  " does from "GOLD", or "9.0" from "9".
  [[nodiscard]] const HashedTexts& other_spellings() const { return other_spellings_; }

  void fields(auto& archive) { archive(names_, other_spellings_, forms_); }

 private:
  static constexpr uint32_t kBadCell = 1;

  [[nodiscard]] static uint32_t key_of_cell(std::string_view cell) {
    return cell.size() - 1 < 16 ? detail::fold_words(detail::short_text_words(cell), cell.size())
                                : static_cast<uint32_t>(hash64(cell));
  }
  void add(uint32_t hash, std::string_view text, std::string_view cell);
  void add_spelling(uint32_t hash, std::string_view cell);
  void give_up();

  size_t limit_ = 0;
  uint8_t forms_ = 0;
  HashIndex seen_;
  HashIndex seen_cells_;
  HashedTexts names_;
  HashedTexts other_spellings_;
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
