// Converts one column's values (text, numbers or booleans) to the cells of a batch, by the column's plan.
#pragma once

#include <array>

#include "base/text.h"
#include "data/batch.h"
#include "data/spellings.h"
#include "headrace/error.h"
#include "headrace/options.h"
#include "values/column_plan.h"
#include "values/parse_values.h"

namespace headrace {

/// The words that mean a missing value: those of --null, or else kDefaultNullWords.
class NullWords {
 public:
  explicit NullWords(const ReadOptions& options);

  /// Whether `text` is empty or one of the words.
  [[nodiscard]] bool has(std::string_view text) const {
    return text.size() <= max_length_ &&
           (text.empty() || (starts_[static_cast<unsigned char>(text[0])] && listed(text)));
  }
  [[nodiscard]] const std::vector<std::string>& words() const { return words_; }
  /// The values of the words that parse as numbers or times, such as -999.
  [[nodiscard]] const std::vector<double>& numbers() const { return numbers_; }
  /// Like `has`, but without --null it also accepts "None", "na", "-" and ".", which mean "missing" only in a column of
  /// numbers, booleans or times.
  [[nodiscard]] bool has_among_numbers(std::string_view text) const;

 private:
  [[nodiscard]] bool listed(std::string_view text) const;

  std::vector<std::string> words_;
  std::vector<double> numbers_;
  bool is_default_;
  size_t max_length_ = 0;
  std::array<bool, 256> starts_{};  ///< Whether some word starts with each byte.
};

/// Returns the error for a column whose cells are of another kind than the model was trained on.
[[nodiscard]] Error wrong_kind_error(const std::string& place, const std::string& column, const std::string& found,
                                     const std::string& trained);

/// Appends one column's cells to a batch, whatever type they arrive in. A method returns false, and appends nothing, if
/// the value does not fit the column's type. The caller then tries `append_missing_if_unused`, and otherwise throws
/// `bad_cell_error`.
class CellConverter {
 public:
  CellConverter(const ColumnPlan& plan, const NullWords& nulls) : plan_(plan), nulls_(nulls) {}

  [[nodiscard]] const ColumnPlan& plan() const { return plan_; }

  /// Returns the hash of a categorical cell, or kMissingCategory, and records the cell's text in `names`.
  [[nodiscard]] uint32_t category(std::string_view cell, ValueNames& names) const {
    std::string_view text = trim(cell);
    if (nulls_.has(text) && (text.empty() || is_missing_word(text, names))) {
      if (cell.size() != text.size()) names.note(kMissingCategory, text, cell);
      return kMissingCategory;
    }
    const CellRules& rules = plan_.source.rules;
    if (!rules.expected.truth_texts.empty()) text = as_trained_boolean(text);
    const uint32_t hash = rules.folds_spellings ? spelled_hash(text) : category_hash(text);
    names.note(hash, text, cell);
    return hash;
  }

  /// Parses a cell of a numeric, boolean or time column into `value`. The caller makes the number canonical.
  [[nodiscard]] bool number(std::string_view text, double& value) const {
    const bool is_plain = plan_.target.type != ColumnType::kTime && !nulls_.has(text) &&
                          parse_small_integer(text, value) && (text[0] != '0' || text.size() == 1);
    return is_plain || parse_slowly(trim(text), value);
  }

  [[nodiscard]] bool append_text(std::string_view text, BatchColumn& out) const;
  [[nodiscard]] bool append_number(double value, BatchColumn& out) const;
  [[nodiscard]] bool append_boolean(bool value, BatchColumn& out) const;
  /// Adds one item to the current cell of a list column. `number` is the item's numeric value, if it has one, and
  /// `name` is the hash of its text.
  void push_item(int64_t position, std::optional<double> number, uint32_t name, BatchColumn& out) const;
  /// Handles a cell that did not fit. If the job does not use the column, appends a missing value and returns true.
  [[nodiscard]] bool append_missing_if_unused(BatchColumn& out) const;

  /// Replaces the numbers that --null lists with missing values, however they were stored or spelled. The numbers in
  /// `cells` must be canonical already.
  void apply_null_numbers(BatchColumn& cells) const;
  /// Whether `number` can be read as a time. A number too large for seconds needs a known unit, or a model's range of
  /// times from which to infer the unit.
  [[nodiscard]] bool can_be_time(double number) const {
    const CellRules& rules = plan_.source.rules;
    return !(std::abs(number) > kMaxTime) || rules.numbers_are_dates || rules.time_unit != TimeUnit::kSeconds ||
           rules.expected.has_times();
  }
  /// Converts a UTC instant to the local time that the column's rules ask for. `own_offset` is the UTC offset in the
  /// cell's text, or 0.
  [[nodiscard]] double local_time(double instant, int32_t own_offset) const;

  /// Returns an error if all of `cells` are of another kind than the model was trained on. `forms` are the CellForms of
  /// their text, and `place` names their file.
  [[nodiscard]] std::optional<Error> wrong_kind(const BatchColumn& cells, uint8_t forms,
                                                const std::string& place) const;
  /// Returns the error for a cell that did not fit. `place` names the cell's file and its line or row.
  [[nodiscard]] Error bad_cell_error(const std::string& place, std::string_view text) const;

 private:
  /// Whether the null word `text` means "missing" in this column, rather than a category. Words that could have been
  /// meant as labels, such as NA, are recorded in `names`.
  [[nodiscard]] bool is_missing_word(std::string_view text, ValueNames& names) const;
  [[nodiscard]] bool parse_slowly(std::string_view text, double& value) const;
  [[nodiscard]] std::optional<double> time(std::string_view text) const;
  [[nodiscard]] double time_of_number(double number) const;
  [[nodiscard]] std::string_view as_trained_boolean(std::string_view text) const;

  const ColumnPlan& plan_;
  const NullWords& nulls_;
};

}  // namespace headrace
