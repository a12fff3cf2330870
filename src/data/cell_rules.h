// The rules by which a column's cells are read: which words mean missing, what lists stand for, and what training saw.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/text.h"
#include "data/time_rules.h"

namespace headrace {

/// The words that mean a missing value, unless the user gives others. Models refer to them by index, so only append.
inline constexpr std::array<std::string_view, 13> kDefaultNullWords{"NA",  "N/A",  "n/a",  "#N/A", "<NA>", "NaN", "nan",
                                                                    "NaT", "NULL", "Null", "null", "?",    "\\N"};

/// A set of null words, with one bit for each of kDefaultNullWords.
using NullWordSet = uint16_t;
inline constexpr NullWordSet kAllNullWords = (1U << kDefaultNullWords.size()) - 1;
inline constexpr NullWordSet kWordNa = 0b001;
/// NA, N/A and n/a. People also use these as labels, for North America or "not applicable".
inline constexpr NullWordSet kLabelLikeNullWords = 0b111;

/// Returns the set that holds just `text`, or the empty set if `text` is not one of kDefaultNullWords.
constexpr NullWordSet null_word_bit(std::string_view text) {
  return (1U << (std::ranges::find(kDefaultNullWords, text) - kDefaultNullWords.begin())) & kAllNullWords;
}

/// What the items of a list stand for. The numbers are stored in model files: only append.
enum class ListRole : uint8_t {
  kSet = 0,     ///< Each item is a name.
  kVector = 1,  ///< Each item is the value of its position.
  kBoth = 2,
};

/// Bit flags that say whether a column's categories look like numerals or like words.
enum CellForms : uint8_t { kNumerals = 1, kWords = 2 };

/// Returns the CellForms bit of a cell, or 0 for a null word. Dates and codes such as 12-34 count as numerals.
constexpr uint8_t form_of_cell(std::string_view text) {
  if (text.empty() || null_word_bit(text) != 0) return 0;
  const bool is_numeral = (is_digit(text[0]) || text[0] == '-') && is_digit(text.back());
  return is_numeral ? kNumerals : kWords;
}

/// What a column held in training. New rows are interpreted with this knowledge, and refused if they hold something
/// else.
struct ExpectedCells {
  bool is_checked = false;
  uint8_t forms = 0;  ///< The CellForms of the column's categories.
  /// For a column of times, these are a generous range of plausible times, and the stand-ins for missing that are
  /// allowed outside it.
  double earliest = -INFINITY;
  double latest = INFINITY;
  std::vector<double> stand_ins;
  /// For a column of booleans, this is how training spelled false and true. Other spellings are mapped to these two.
  std::vector<std::string> truth_texts;

  [[nodiscard]] bool has_times() const { return std::isfinite(earliest); }
  [[nodiscard]] bool allows(double time) const {
    return (time >= earliest && time <= latest) || std::ranges::count(stand_ins, time) > 0;
  }
  void fields(auto& archive) { archive(is_checked, forms, earliest, latest, stand_ins, truth_texts); }
};

/// What a column's cells mean, beyond its type. Training infers these rules, and a model applies them to every file and
/// request that it is given.
struct CellRules {
  NullWordSet value_words = 0;  ///< The null words that are categories here.
  ListRole list_role = ListRole::kSet;
  bool words_are_missing = false;  ///< Among numbers or times, a cell without digits is missing.
  /// In a column of times, a number is a date such as 20260131, and not a count of seconds.
  bool numbers_are_dates = false;
  /// The training files stored another type, such as numbers as text. Conditions see the stored type.
  bool is_retyped = false;
  /// Read cells as models of format 2 did: a UUID category is its 16 bytes, a decimal category is the nearest double,
  /// and --null applies only to text.
  bool is_format_2 = false;
  /// Categories are hashed with `spelled_hash`, and words are case-folded in every script.
  bool folds_spellings = false;
  bool is_categorical = false;  ///< The files declare that the column's numbers are categories.
  TimeUnit time_unit = TimeUnit::kSeconds;
  /// If set, a time is read as local time: in `zone` or, if there is none, in the cell's own zone. Otherwise it is read
  /// as UTC.
  bool is_local = false;
  TimeZone zone;
  ExpectedCells expected;

  void fields(auto& archive) {
    archive(value_words, list_role, words_are_missing, numbers_are_dates, is_retyped, is_format_2, folds_spellings,
            is_categorical, time_unit, is_local, zone, expected);
  }
};

using RulesByColumn = std::map<std::string, CellRules>;

}  // namespace headrace
