#pragma once

#include <span>

#include "io/text/cell_converter.h"

namespace headrace {

/// Infers a column's type, and how its values are written, from some of its cells.
class ColumnProfile {
 public:
  void add(std::string_view text, uint64_t line, const NullWords& nulls);

  [[nodiscard]] ColumnType type() const;
  /// Whether more cells are needed: there has been no value, or every date can be read in two ways.
  [[nodiscard]] bool is_open() const;
  [[nodiscard]] uint64_t values() const { return values_; }

  /// Fills in the type, spelling and note of each column of a file, and warns where numbers are read as text.
  /// Columns that could have either decimal mark follow those that can have only one.
  static void conclude(std::span<const ColumnProfile> profiles, const ReadOptions& options, char separator,
                       FileLayout& layout);

 private:
  void add_number(std::string_view text, std::optional<double> with_point, std::optional<double> with_comma,
                  uint64_t line);
  /// Whether all but a few stray values are among `count`. The strays then get an error of their own.
  [[nodiscard]] bool nearly_all(uint64_t count) const;
  [[nodiscard]] uint8_t date_orders() const;
  [[nodiscard]] char own_decimal() const;
  /// Among two-letter codes it is Namibia. Among longer ones it is North America, if blanks mark the missing values.
  [[nodiscard]] bool is_na_a_code() const {
    return codes_ == values_ || (capitals_ == values_ && has_blank_ && has_na_);
  }

  uint64_t values_ = 0;
  uint64_t marks_ = 0;  ///< Such as "-", which is missing among numbers but a value among words.
  uint64_t numbers_ = 0;
  uint64_t point_only_ = 0;
  uint64_t comma_only_ = 0;
  uint64_t booleans_ = 0;
  uint64_t times_ = 0;
  uint64_t day_first_only_ = 0;
  uint64_t month_first_only_ = 0;
  uint64_t codes_ = 0;     ///< Of two capital letters.
  uint64_t capitals_ = 0;  ///< Of capital letters alone.
  bool has_blank_ = false;
  bool has_na_ = false;
  bool fractional_ = false;
  bool leading_zero_ = false;
  bool doubtful_comma_ = false;
  std::string doubt_;  ///< The first value that can be read in two ways, with its line.
  std::string first_word_;
  std::string true_text_;
  std::string false_text_;
};

}  // namespace headrace
