#pragma once

#include <bitset>
#include <span>

#include "io/text/role_profile.h"
#include "values/cell_converter.h"

namespace headrace {

/// Types are inferred from a file's first 200,000 cells, or from 200 rows if that is more.
constexpr size_t profiled_rows(size_t columns) { return std::max<size_t>(200, 200'000 / std::max<size_t>(columns, 1)); }

/// What the user has said about how values are written.
struct KnownSpellings {
  explicit KnownSpellings(const ReadOptions& options) : nulls(options), date_formats(options.date_formats) {}

  NullWords nulls;
  std::span<const std::string> date_formats;
};

/// Infers a column's type, and how its values are written, from some of its cells.
class ColumnProfile {
 public:
  /// `place` is the cell's line or, in a columnar file, its row.
  void add(std::string_view text, uint64_t place, const KnownSpellings& known);
  /// Adds a number without its text, and returns true, unless the text could still tell something.
  [[nodiscard]] bool count_number(bool is_fraction);

  /// For numbers that were never text.
  void forget_decimal_mark() { point_only_ = comma_only_ = 0; }

  /// The type to learn from.
  [[nodiscard]] ColumnType type() const { return reading().type; }
  /// Whether more cells are needed: there has been no value, or every date can be read in two ways.
  [[nodiscard]] bool is_open() const;
  /// Whether no further cell can make it anything but text.
  [[nodiscard]] bool is_plainly_text() const;
  /// Whether it has a number that is no date.
  [[nodiscard]] bool has_plain_numbers() const { return numbers_ > date_numbers_ + null_dates_; }
  [[nodiscard]] const RoleProfile& role() const { return role_; }
  [[nodiscard]] uint64_t values() const { return values_; }

  /// Fills in what the profiles show of the first columns of a file, and warns where numbers are read as text.
  /// Columns that could have either decimal mark follow those that can have only one.
  static void conclude(std::span<const ColumnProfile> profiles, const ReadOptions& options, char separator,
                       FileLayout& layout);

 private:
  struct Reading {
    ColumnType type = ColumnType::kString;
    bool words_are_missing = false;
    bool numbers_are_dates = false;
  };

  /// The first cell of some kind.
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
  /// Whether all but a few stray values are among `count`. The strays then get an error of their own.
  [[nodiscard]] bool nearly_all(uint64_t count) const;
  /// Whether the values that are not among `count` are words that stand for a missing value, but for a few strays.
  [[nodiscard]] bool is_rest_words(uint64_t count) const;
  [[nodiscard]] bool numbers_repeat() const;
  [[nodiscard]] bool are_measures() const;
  [[nodiscard]] bool are_padded_codes() const;
  [[nodiscard]] uint8_t date_orders() const;
  [[nodiscard]] char own_decimal() const;
  /// Among two-letter codes it is Namibia. Among longer ones it is North America, if blanks mark the missing values.
  [[nodiscard]] bool is_na_a_code() const {
    return codes_ == values_ || (capitals_ == values_ && has_blank_ && (null_words_ & kWordNa) != 0);
  }

  uint64_t values_ = 0;
  uint64_t marks_ = 0;  ///< Such as "-", which is missing among numbers but a value among words.
  uint64_t numbers_ = 0;
  uint64_t fractions_ = 0;
  uint64_t padded_ = 0;        ///< Numbers with a leading zero.
  uint64_t date_numbers_ = 0;  ///< Such as 20260131.
  uint64_t null_dates_ = 0;
  uint64_t point_only_ = 0;
  uint64_t comma_only_ = 0;
  uint64_t booleans_ = 0;
  uint64_t times_ = 0;
  uint64_t unknown_dates_ = 0;
  uint64_t day_first_only_ = 0;
  uint64_t month_first_only_ = 0;
  uint64_t words_ = 0;           ///< Without digits.
  uint64_t lettered_codes_ = 0;  ///< Such as C5363 or 85123A.
  uint64_t codes_ = 0;           ///< Of two capital letters.
  uint64_t capitals_ = 0;        ///< Of capital letters alone.
  size_t shortest_number_ = SIZE_MAX;
  size_t longest_number_ = 0;
  std::bitset<1024> seen_numbers_;  ///< By hash, of the first few hundred.
  std::bitset<64> seen_words_;      ///< By hash.
  NullWordSet null_words_ = 0;
  bool has_blank_ = false;
  bool doubtful_comma_ = false;
  Example doubt_;  ///< A value that can be read in two ways.
  Example odd_cell_;
  std::string true_text_;
  std::string false_text_;
  RoleProfile role_;
};

}  // namespace headrace
