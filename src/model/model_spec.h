// Everything that a model records besides its learned parameters.
#pragma once

#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "data/batch.h"
#include "data/cell_rules.h"
#include "loss/loss.h"
#include "model/data_profile.h"
#include "model/error_bands.h"
#include "model/training_record.h"
#include "prep/sections.h"
#include "prep/target.h"
#include "prep/transforms.h"

namespace headrace {

/// The options of training that say what the data's values mean. They are the defaults wherever the model is used.
struct ValueConventions {
  bool has_nulls = false;
  std::vector<std::string> nulls;
  std::string decimal;    ///< One character, or empty if it was not given.
  std::string thousands;  ///< One character, or empty if it was not given.
  std::string date_order;

  ReadOptions::Learned learned;
  std::vector<std::string> date_formats;
  RulesByColumn rules;  ///< The rules for every column of the training table.

  [[nodiscard]] static ValueConventions of(const ReadOptions& options);
  /// Returns `options`, with these conventions filling in whatever is unset.
  [[nodiscard]] ReadOptions under(ReadOptions options) const;
  void fields(auto& archive) {
    archive(has_nulls, nulls, decimal, thousands, date_order, learned, date_formats, rules);
  }
};

/// The query that a model was trained on. It is for people to read, and is never run.
struct QueryRecord {
  std::string text;
  /// The column types given for the query's tables. They are the defaults for later queries.
  std::map<std::string, std::string> types;

  void fields(auto& archive) { archive(text, types); }
};

/// The cells that training saw in a column of categories, beyond the texts of any vocabulary. Only exports need them.
struct Spellings {
  static constexpr size_t kMaxValues = 100'000;

  HashedTexts texts;             ///< They are sorted.
  bool has_all_values = false;   ///< Whether they name every value by themselves.
  bool could_be_listed = false;  ///< They would, if another column had not ruled out an export.

  void fields(auto& archive) { archive(texts, has_all_values, could_be_listed); }
};

/// All of a model but its learned parameters: how it reads rows, what it predicts, and how it came about.
struct ModelSpec {
  Transforms transforms;
  Target target;
  LossHandle loss;                  ///< Null for a model without a target.
  std::optional<double> threshold;  ///< The probability from which a binary task's answer is the positive class.
  std::string weight_column;        ///< The column that weights the rows in scores, if one was given.
  ValueConventions conventions;
  QueryRecord query;
  TrainingRecord record;
  Monotone monotone;
  ErrorBands error_bands;
  /// For each output in turn, each input's mean contribution over a sample of the training rows. Explanations are
  /// counted from these, unless there are none.
  std::vector<float> mean_contributions;
  /// For each table, the text of each value of its vocabulary. A table's list is empty if its texts are not known.
  std::vector<std::vector<std::string>> vocabularies;
  /// It is empty unless the model holds other models, which read different features.
  std::vector<FeatureSection> sections;
  /// Whether the loss followed from the training labels. A test label outside its range then counts as the nearest in
  /// it.
  bool is_loss_inferred = false;
  DataProfile profile;
  std::map<std::string, Spellings> spellings;  ///< By the name of the column.

  /// The rules for reading new rows. A null word that was a value in the training table stays one only if the model
  /// knows it, so that a CSV's `NA` is missing to a model that was trained on Parquet's real nulls.
  [[nodiscard]] RulesByColumn input_rules() const;
  /// Whether some rows of its training files were test rows.
  [[nodiscard]] bool held_rows_out() const {
    return record.split.test_share > 0 || std::isfinite(record.split.cuts.test_from) ||
           record.options.contains("test-where");
  }

  [[nodiscard]] TargetReport target_report() const;
  /// Returns the input that holds the exposure, which no feature comes from.
  [[nodiscard]] std::optional<size_t> exposure_input() const {
    return target.exposure.empty() ? std::nullopt : find_column(transforms.inputs, target.exposure);
  }
  /// Whether a table has a vocabulary whose texts are known.
  [[nodiscard]] bool has_texts(size_t table) const {
    return table < vocabularies.size() && !vocabularies[table].empty();
  }
  /// Returns the name of each quantile's output, such as quantile_0.9.
  [[nodiscard]] std::vector<std::string> quantile_names() const;
};

}  // namespace headrace
