#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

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

/// What a column's cells mean, beyond its type. Training infers these rules, and a model applies them to every file and
/// request that it is given.
struct CellRules {
  NullWordSet value_words = 0;  ///< The null words that are categories here.
  ListRole list_role = ListRole::kSet;
  bool words_are_missing = false;  ///< Among numbers or times, a cell without digits is missing.
  bool numbers_are_dates = false;  ///< Among times, a number is a date such as 20260131, and no count of seconds.
  /// The training files stored another type, such as numbers as text. Conditions see the stored type.
  bool is_retyped = false;
  /// As a category, a UUID is its 16 bytes and a decimal is the nearest double. Models without stored rules learned so.
  bool has_raw_categories = false;

  void fields(auto& archive) {
    archive(value_words, list_role, words_are_missing, numbers_are_dates, is_retyped, has_raw_categories);
  }
};

using RulesByColumn = std::map<std::string, CellRules>;

}  // namespace headrace
