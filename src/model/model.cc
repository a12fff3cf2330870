#include "model/model.h"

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

RulesByColumn Model::input_rules() const {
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

void Model::note_na_values() {
  for (Column& input : transforms.inputs)
    input.na_is_value = (conventions.rules[input.name].value_words & kWordNa) != 0;
  for (const CategoryFeature& feature : transforms.categories) {
    if (feature.vocabulary.empty()) continue;
    transforms.inputs[feature.input].na_is_value = std::ranges::count(feature.vocabulary.keys, category_hash("NA")) > 0;
  }
  target.column.na_is_value = std::ranges::count(target.labels, "NA") > 0;
}

Digest Model::digest() const {
  // How the source typed its numbers, or spelled its nulls, changes nothing that was learned.
  const auto generalise = [](Column& column) {
    if (column.type <= ColumnType::kFloat) column.type = ColumnType::kFloat;
    column.na_is_value = false;
  };
  FeatureList general_transforms = transforms;
  Target general_target = target;
  std::ranges::for_each(general_transforms.inputs, generalise);
  generalise(general_target.column);
  Digest digest =
      digest_of(general_transforms, general_target, digest_bytes(std::as_bytes(std::span(learned.weights))));
  if (!transforms.rules.empty()) digest = digest_of(digest, transforms.rules);
  if (learned.kind != ModelKind::kLinear) digest = digest_of(digest, learned.kind, learned.sizes, learned.forest);
  return threshold ? digest_of(digest, *threshold) : digest;
}

ModelReport Model::report(const std::string& path) const {
  std::string size = plural(learned.weights.size(), "weight");
  if (learned.kind == ModelKind::kTrees)
    size = formatted("{}, {}", plural(learned.forest.rounds(), "round"), plural(learned.forest.nodes.size(), "node"));
  if (!target.is_supervised())
    size = plural(learned.sizes[0], learned.kind == ModelKind::kPca ? "component" : "cluster");
  for (size_t l = 1; l < learned.sizes.size(); ++l)
    size += formatted("{}{}", l == 1 ? ", hidden layers of " : " and ", learned.sizes[l]);
  return {std::string(kind_name(learned.kind)), path, digest().hex(), size};
}

}  // namespace headrace
