#pragma once

#include <array>

#include "base/text.h"
#include "data/batch.h"
#include "headrace/options.h"
#include "io/layout.h"
#include "io/text/parse_values.h"

namespace headrace {

/// The spellings of a missing value.
class NullWords {
 public:
  explicit NullWords(const ReadOptions& options);

  [[nodiscard]] bool has(std::string_view text) const {
    return text.size() <= longest_ && (text.empty() || (starts_[static_cast<unsigned char>(text[0])] && listed(text)));
  }
  [[nodiscard]] const std::vector<std::string>& words() const { return words_; }
  /// Also the marks that mean "missing" only among numbers, booleans and times.
  [[nodiscard]] bool has_among_numbers(std::string_view text) const;

 private:
  [[nodiscard]] bool listed(std::string_view text) const;

  std::vector<std::string> words_;
  bool is_default_;
  size_t longest_ = 0;
  std::array<bool, 256> starts_{};
};

/// Appends one column's cells to a batch, whatever type they arrive in. A method that returns false has appended
/// nothing, since the value does not fit the column's type; `complaint` then says so.
class CellConverter {
 public:
  CellConverter(const ColumnPlan& plan, const NullWords& nulls) : plan_(plan), nulls_(nulls) {}

  [[nodiscard]] const ColumnPlan& plan() const { return plan_; }

  /// For a column of categories.
  [[nodiscard]] uint32_t category(std::string_view text, ValueNames& names) const {
    text = trim(text);
    if (nulls_.has(text) && (text.empty() || is_missing_word(text, names))) return kMissingCategory;
    const uint32_t hash = category_hash(text);
    names.note(hash, text);
    return hash;
  }

  /// For a column of numbers, booleans or times. The caller makes the numbers canonical.
  [[nodiscard]] bool number(std::string_view text, double& value) const {
    const bool is_plain = plan_.target.type != ColumnType::kTime && !nulls_.has(text) &&
                          parse_small_integer(text, value) && (text[0] != '0' || text.size() == 1);
    return is_plain || uncommon_number(trim(text), value);
  }

  [[nodiscard]] bool append_text(std::string_view text, BatchColumn& out) const;
  [[nodiscard]] bool append_number(double value, BatchColumn& out) const;
  [[nodiscard]] bool append_boolean(bool value, BatchColumn& out) const;
  /// Adds one item to a list's cell. `number` is its value, if it has one, and `name` is the hash of its text.
  void push_item(int64_t position, std::optional<double> number, uint32_t name, BatchColumn& out) const;
  /// For a cell that did not fit. If the column is unused, it appends a missing one and returns true.
  [[nodiscard]] bool forgive(BatchColumn& out) const;

  /// The error for a cell that did not fit. `place` is its file and line or row.
  [[nodiscard]] Error complaint(const std::string& place, std::string_view text) const;

 private:
  /// For one of the null words. Those that could have been meant as labels are noted in `names`.
  [[nodiscard]] bool is_missing_word(std::string_view text, ValueNames& names) const;
  [[nodiscard]] bool uncommon_number(std::string_view text, double& value) const;
  [[nodiscard]] std::optional<double> time(std::string_view text) const;

  const ColumnPlan& plan_;
  const NullWords& nulls_;
};

}  // namespace headrace
