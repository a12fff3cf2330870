#include "model/model_spec.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/archive.h"
#include "base/text.h"
#include "data/spellings.h"

namespace headrace {

ValueConventions ValueConventions::of(const ReadOptions& options) {
  const auto text = [](std::optional<char> mark) { return mark ? std::string(1, *mark) : ""; };
  return {options.nulls.has_value(), options.nulls.value_or(std::vector<std::string>()),
          text(options.decimal),     text(options.thousands),
          options.date_order,        {},
          options.date_formats};
}

ReadOptions ValueConventions::under(ReadOptions options) const {
  if (has_nulls && !options.nulls) options.nulls = nulls;
  if (!options.decimal && !options.thousands) {
    if (!decimal.empty()) options.decimal = decimal[0];
    if (!thousands.empty()) options.thousands = thousands[0];
  }
  if (options.date_order.empty()) options.date_order = date_order;
  if (options.date_formats.empty()) options.date_formats = date_formats;
  options.learned = learned;
  return options;
}

TargetReport ModelSpec::target_report() const {
  return {.task = target.task,
          .column = target.column.name,
          .classes = target.labels,
          .threshold = threshold,
          .type = std::string(type_name(target.column.type)),
          .loss = loss ? loss->name() : "",
          .exposure = target.exposure,
          .group = target.group,
          .monotone = monotone,
          .is_floored = target.is_floored};
}

std::vector<std::string> ModelSpec::quantile_names() const {
  std::vector<std::string> names;
  for (const double level : target.quantiles) names.push_back("quantile_" + format_number(level));
  return names;
}

RulesByColumn ModelSpec::input_rules() const {
  RulesByColumn rules = conventions.rules;
  const auto keep_known_words = [&](const Column& column, const auto& is_known) {
    const auto found = rules.find(column.name);
    for (const std::string_view word : kDefaultNullWords) {
      if (found != rules.end() && !is_known(word)) found->second.value_words &= ~null_word_bit(word);
    }
  };
  for (const CategoryFeature& feature : transforms.categories) {
    if (feature.vocabulary.empty() || feature.part != CellPart::kWhole) continue;
    const Column& column = transforms.inputs[feature.input];
    keep_known_words(column, [&](std::string_view word) {
      const uint32_t hash = rules.at(column.name).folds_spellings ? spelled_hash(word) : category_hash(word);
      return std::ranges::count(feature.vocabulary.keys, transforms.rule(feature.input).key_of(hash)) > 0;
    });
  }
  keep_known_words(target.column, [&](std::string_view word) { return std::ranges::count(target.labels, word) > 0; });
  return rules;
}

}  // namespace headrace
