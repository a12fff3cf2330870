#pragma once

#include <array>

#include "base/text.h"
#include "data/batch.h"
#include "data/spellings.h"
#include "headrace/options.h"
#include "values/layout.h"
#include "values/parse_values.h"

namespace headrace {

/// The spellings of a missing value.
class NullWords {
 public:
  explicit NullWords(const ReadOptions& options);

  [[nodiscard]] bool has(std::string_view text) const {
    return text.size() <= longest_ && (text.empty() || (starts_[static_cast<unsigned char>(text[0])] && listed(text)));
  }
  [[nodiscard]] const std::vector<std::string>& words() const { return words_; }
  /// The values of those words that are numbers or times, such as -999.
  [[nodiscard]] const std::vector<double>& numbers() const { return numbers_; }
  /// Also the marks that mean "missing" only among numbers, booleans and times.
  [[nodiscard]] bool has_among_numbers(std::string_view text) const;

 private:
  [[nodiscard]] bool listed(std::string_view text) const;

  std::vector<std::string> words_;
  std::vector<double> numbers_;
  bool is_default_;
  size_t longest_ = 0;
  std::array<bool, 256> starts_{};
};

/// The error for a column whose cells are of another kind than the model was trained on.
[[nodiscard]] Error wrong_kind_error(const std::string& place, const std::string& column, const std::string& found,
                                     const std::string& trained);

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
    const CellRules& rules = plan_.source.rules;
    if (!rules.expected.truth_texts.empty()) text = as_trained_boolean(text);
    const uint32_t hash = rules.folds_spellings ? spelled_hash(text) : category_hash(text);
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

  /// Makes the canonical numbers that --null names missing, however they were stored or spelled.
  void apply_null_numbers(BatchColumn& cells) const;
  /// Whether a number can stand for a time. A large one needs a unit, or a model's times to find the unit by.
  [[nodiscard]] bool can_be_time(double number) const {
    const CellRules& rules = plan_.source.rules;
    return !(std::abs(number) > kLargestTime) || rules.numbers_are_dates || rules.time_unit != TimeUnit::kSeconds ||
           rules.expected.has_times();
  }
  /// An instant as the rules' clock showed it. `own_offset` is the one that its text has, or 0.
  [[nodiscard]] double local_time(double instant, int32_t own_offset) const;

  /// The error for cells that are all of another kind than the model was trained on, if they are. `forms` are the
  /// CellForms of their text, and `place` is their file.
  [[nodiscard]] std::optional<Error> wrong_kind(const BatchColumn& cells, uint8_t forms,
                                                const std::string& place) const;
  /// The error for a cell that did not fit. `place` is its file and line or row.
  [[nodiscard]] Error complaint(const std::string& place, std::string_view text) const;

 private:
  /// For one of the null words. Those that could have been meant as labels are noted in `names`.
  [[nodiscard]] bool is_missing_word(std::string_view text, ValueNames& names) const;
  [[nodiscard]] bool uncommon_number(std::string_view text, double& value) const;
  [[nodiscard]] std::optional<double> time(std::string_view text) const;
  [[nodiscard]] double time_of_number(double number) const;
  [[nodiscard]] std::string_view as_trained_boolean(std::string_view text) const;

  const ColumnPlan& plan_;
  const NullWords& nulls_;
};

}  // namespace headrace
