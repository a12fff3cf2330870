// The profile of a model's training rows, which later rows are compared with.
#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "data/schema.h"
#include "model/distribution.h"

namespace headrace {

/// A number for each of the ways in which a column can change.
struct Changes {
  double missing = 0;    ///< The share of missing values.
  double values = 0;     ///< The distribution of the values.
  double nonzero = 0;    ///< The distribution of the numbers that are not zero.
  double unseen = 0;     ///< The share of categories that no earlier row had.
  double fractions = 0;  ///< The share of numbers that are not whole.

  void fields(auto& archive) { archive(missing, values, nonzero, unseen, fractions); }
};

/// The categories that training saw. Where they are many, only those up to some hash are kept.
struct KnownValues {
  static constexpr size_t kMaxKept = 1024;

  std::vector<uint32_t> keys;  ///< They are in rising order.
  uint32_t ceiling = UINT32_MAX;

  /// Adds the keys of `other`, and then drops those beyond kMaxKept.
  void add(const KnownValues& other);
  void fields(auto& archive) { archive(keys, ceiling); }
};

struct ValueProfile {
  Column column;
  Distribution distribution;  ///< For words and lists, it is that of their lengths.
  KnownValues known;
  std::map<double, std::string> texts;  ///< Those of the commonest categories.
  /// The range of the absolute values of the sampled numbers that are not zero. It is empty if they have no unit.
  double smallest = 0;
  double largest = 0;
  /// A number outside this range is far from any in training.
  double lowest = -INFINITY;
  double highest = INFINITY;
  /// It is a time, or a part of a date, so any of its values may come next.
  bool is_calendar = false;
  Changes usual;  ///< How far stretches of the training rows differed from the whole.
  /// The correlations between two rows of one period: in whether the value is missing, and in the value.
  double missing_correlation = 0;
  double value_correlation = 0;

  void fields(auto& archive) {
    archive(column, distribution, known, texts, smallest, largest, lowest, highest, is_calendar, usual,
            missing_correlation, value_correlation);
  }
};

/// Says which rows tend to be alike: those of one day, or those that share the split's key.
struct Periods {
  Column column;  ///< Its name is empty if all rows are independent.
  bool is_key = false;
  double length = 1;

  /// Returns the period of a row that has this value in `column`.
  [[nodiscard]] double of(double value) const;
  void fields(auto& archive) { archive(column, is_key, length); }
};

struct DataProfile {
  Periods periods;
  std::vector<ValueProfile> columns;  ///< It is empty for a model from an earlier headrace.
  std::optional<ValueProfile> predictions;

  /// Returns how many values each distribution keeps, for a model with this many inputs.
  [[nodiscard]] static size_t kept_values(size_t inputs);
  /// Mixes in the profile of an update's rows, which are `share` of all rows so far.
  void blend(const DataProfile& update, double share);
  void fields(auto& archive) { archive(periods, columns, predictions); }
};

/// Returns a sampled category as a profile holds it, which is the same for all of its spellings.
[[nodiscard]] double profiled_category(double hash);

}  // namespace headrace
