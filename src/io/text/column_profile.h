// Type inference for a column whose cells are text.
#pragma once

#include <bitset>
#include <span>

#include "io/layout.h"
#include "io/text/role_profile.h"
#include "values/cell_converter.h"

namespace headrace {

/// Types are inferred from a file's first 200,000 cells, or from 200 rows if that is more.
constexpr size_t profiled_rows(size_t columns) { return std::max<size_t>(200, 200'000 / std::max<size_t>(columns, 1)); }

/// What the user has said about how values are written: the null words and the date formats.
struct KnownSpellings {
  explicit KnownSpellings(const ReadOptions& options) : nulls(options), date_formats(options.date_formats) {}

  NullWords nulls;
  std::span<const std::string> date_formats;
};

/// Infers a column's type, and how its values are written, from some of its cells.
class ColumnProfile {
 public:
  /// Adds one cell. `place` is the cell's line or, in a columnar file, its row.
  void add(std::string_view text, uint64_t place, const KnownSpellings& known);
  /// Counts a number without looking at its text. Returns false, and counts nothing, if the text could still affect the
  /// result; the caller must then use `add`.
  [[nodiscard]] bool count_number(bool is_fraction);

  /// Discards the evidence for a decimal mark, for numbers that were never text.
  void forget_decimal_mark() { point_only_ = comma_only_ = 0; }

  /// Returns the type to learn from.
  [[nodiscard]] ColumnType type() const { return reading().type; }
  /// Whether more cells are needed: there has been no value yet, or every date so far is ambiguous.
  [[nodiscard]] bool is_open() const;
  /// Whether adding this cell would change nothing: it is missing, and spelled as an earlier one was.
  [[nodiscard]] bool would_ignore(std::string_view text, const KnownSpellings& known) const;
  /// Whether the column is so clearly text that further cells need not be parsed.
  [[nodiscard]] bool is_plainly_text() const;
  /// Whether the column has a number that cannot be a date.
  [[nodiscard]] bool has_plain_numbers() const { return numbers_ > date_numbers_ + null_dates_; }
  [[nodiscard]] const RoleProfile& role() const { return role_; }
  [[nodiscard]] uint64_t values() const { return values_; }

  /// Fills in the first `profiles.size()` columns of `layout`, and warns where numbers are read as text. A column that
  /// fits either decimal mark follows the columns that fit only one.
  static void conclude(std::span<const ColumnProfile> profiles, const ReadOptions& options, char separator,
                       FileLayout& layout);

 private:
  struct Reading {
    ColumnType type = ColumnType::kString;
    bool words_are_missing = false;
    bool numbers_are_dates = false;
  };

  /// The first cell of some kind, kept for messages.
  struct Example {
    uint64_t place = 0;
    std::string text;

    void note(uint64_t cell_place, std::string_view cell);
    [[nodiscard]] std::string describe(Format format) const;
  };

  void add_number(std::string_view text, std::optional<double> with_point, std::optional<double> with_comma,
                  uint64_t place, const KnownSpellings& known);
  void add_other(std::string_view text, uint64_t place);
  void describe(const ReadOptions& options, FileColumn& item, FileLayout& layout) const;

  [[nodiscard]] Reading reading() const;
  [[nodiscard]] TypeEvidence evidence(ColumnType type) const;
  /// Whether `count` covers all values but a few strays. Reading a stray later gives an error.
  [[nodiscard]] bool nearly_all(uint64_t count) const;
  /// Whether the values beyond `count` are, apart from a few strays, words that stand for a missing value.
  [[nodiscard]] bool is_rest_words(uint64_t count) const;
  [[nodiscard]] bool numbers_repeat() const;
  /// Whether the numbers are varied enough to be amounts rather than codes.
  [[nodiscard]] bool are_measures() const;
  [[nodiscard]] bool are_padded_codes() const;
  [[nodiscard]] uint8_t date_orders() const;
  /// Returns the decimal mark that this column's cells settle, or '\0'.
  [[nodiscard]] char own_decimal() const;
  /// Whether NA is a value here. Among two-letter codes it means Namibia. Among longer codes it means North America, if
  /// blanks mark the missing values.
  [[nodiscard]] bool is_na_a_code() const {
    return codes_ == values_ || (capitals_ == values_ && has_blank_ && (null_words_ & kWordNa) != 0);
  }

  uint64_t values_ = 0;
  uint64_t marks_ = 0;  ///< Cells such as "-", which are missing among numbers but values among words.
  uint64_t numbers_ = 0;
  uint64_t fractions_ = 0;
  uint64_t padded_ = 0;        ///< Numbers with a leading zero.
  uint64_t date_numbers_ = 0;  ///< Numbers that can be dates, such as 20260131.
  uint64_t null_dates_ = 0;
  uint64_t point_only_ = 0;  ///< Numbers that parse only with a decimal point.
  uint64_t comma_only_ = 0;  ///< Numbers that parse only with a decimal comma.
  uint64_t booleans_ = 0;
  uint64_t times_ = 0;
  uint64_t unknown_dates_ = 0;
  uint64_t day_first_only_ = 0;
  uint64_t month_first_only_ = 0;
  uint64_t words_ = 0;           ///< Cells without digits.
  uint64_t lettered_codes_ = 0;  ///< Cells such as C5363 or 85123A.
  uint64_t codes_ = 0;           ///< Cells of exactly two capital letters.
  uint64_t capitals_ = 0;        ///< Cells of capital letters only.
  size_t min_number_length_ = SIZE_MAX;
  size_t max_number_length_ = 0;
  std::bitset<1024> seen_numbers_;  ///< A bit for the hash of each of the first few hundred numbers.
  std::bitset<64> seen_words_;      ///< A bit for the hash of each word.
  NullWordSet null_words_ = 0;
  bool has_blank_ = false;
  bool doubtful_comma_ = false;
  Example doubt_;  ///< The first value that can be read in two ways.
  Example odd_cell_;
  std::string true_text_;
  std::string false_text_;
  RoleProfile role_;
};

}  // namespace headrace
