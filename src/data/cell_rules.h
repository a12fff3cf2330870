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

/// The spellings of a missing value, unless the user gives others. Models store sets of them by place: only append.
inline constexpr std::array<std::string_view, 13> kDefaultNullWords{"NA",  "N/A",  "n/a",  "#N/A", "<NA>", "NaN", "nan",
                                                                    "NaT", "NULL", "Null", "null", "?",    "\\N"};

/// One bit for each of kDefaultNullWords.
using NullWordSet = uint16_t;
inline constexpr NullWordSet kAllNullWords = (1U << kDefaultNullWords.size()) - 1;
inline constexpr NullWordSet kWordNa = 0b001;
/// NA, N/A and n/a. People also use these as labels, for North America or "not applicable".
inline constexpr NullWordSet kLabelLikeNullWords = 0b111;

/// The set of just this word, or the empty set if it is not one of kDefaultNullWords.
constexpr NullWordSet null_word_bit(std::string_view text) {
  return (1U << (std::ranges::find(kDefaultNullWords, text) - kDefaultNullWords.begin())) & kAllNullWords;
}

/// What the items of a list stand for. The numbers are stored in model files: only append.
enum class ListRole : uint8_t {
  kSet = 0,     ///< Each item is a name.
  kVector = 1,  ///< Each item is the value of its position.
  kBoth = 2,
};

/// Bits: what a column's categories look like.
enum CellForms : uint8_t { kNumerals = 1, kWords = 2 };

/// Dates and codes such as 12-34 count as numerals. A null word has no form.
constexpr uint8_t form_of_cell(std::string_view text) {
  if (text.empty() || null_word_bit(text) != 0) return 0;
  return (is_digit(text[0]) || text[0] == '-') && is_digit(text.back()) ? kNumerals : kWords;
}

/// What training found a column to hold. New rows are read in its light, and refused if they hold something else.
struct ExpectedCells {
  bool is_checked = false;
  uint8_t forms = 0;  ///< Of categories.
  /// Of times: generously, those that are possible, and beside them any stand-ins for missing.
  double earliest = -INFINITY;
  double latest = INFINITY;
  std::vector<double> stand_ins;
  /// If it holds booleans: how training spelled false and true. Any other spelling is read as these.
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
  bool numbers_are_dates = false;  ///< Among times, a number is a date such as 20260131, and no count of seconds.
  /// The training files stored another type, such as numbers as text. Conditions see the stored type.
  bool is_retyped = false;
  /// As models of format 2 learned: as a category, a UUID is its 16 bytes and a decimal is the nearest double, and
  /// --null applies only to text.
  bool is_format_2 = false;
  bool folds_spellings = false;  ///< Categories have a `spelled_hash`, and words have no letter case in any script.
  bool is_categorical = false;   ///< The files declare that its numbers are categories.
  TimeUnit time_unit = TimeUnit::kSeconds;
  /// A time is read as the clock showed it: in `zone` or, without one, in the cell's own. Otherwise it is in UTC.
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
