#include "export/category_slots.h"

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "values/cell_converter.h"

namespace headrace {
namespace {

/// Returns a word in lower case, in capitals and capitalised.
std::vector<std::string> letter_cases(const std::string& word) {
  std::string capitals = word;
  std::string capitalised = word;
  for (size_t i = 0; i < word.size(); ++i) {
    if (is_letter(word[i])) capitals[i] = static_cast<char>(word[i] & ~0x20);
    if (i == 0 || word[i - 1] == ' ') capitalised[i] = capitals[i];
  }
  return {word, capitals, capitalised};
}

/// Returns "9.0" for "9", "9" for "9.0", and nothing for a text that is no whole number.
std::optional<std::string> other_numeral(std::string_view text) {
  const bool has_point = text.ends_with(".0");
  const std::string_view whole = text.substr(0, text.size() - (has_point ? 2 : 0));
  const std::string_view digits = whole.substr(whole.starts_with('-') ? 1 : 0);
  if (digits.empty() || !std::ranges::all_of(digits, is_digit)) return std::nullopt;
  return std::string(whole) + (has_point ? "" : ".0");
}

/// Returns the spellings that training may not have seen, but that a client is likely to send.
std::vector<std::string> likely_spellings(const CategorySlots& seen, const CellRules& rules, bool is_hashed) {
  std::vector<std::string> words;
  if (!rules.expected.truth_texts.empty()) words = split("false no f n 0 true yes t y 1", ' ');
  std::vector<std::string> spellings;
  for (const auto& [text, slot] : seen.of_text) {
    if (slot == kMissingSlot) continue;
    if (std::optional<std::string> numeral = other_numeral(trim(text))) spellings.push_back(std::move(*numeral));
    if (rules.folds_spellings && !is_hashed) words.push_back(plain_spelling(text));
  }
  for (const std::string& word : words) {
    std::ranges::move(letter_cases(word), std::back_inserter(spellings));
    if (std::optional<std::string> numeral = other_numeral(word)) spellings.push_back(std::move(*numeral));
  }
  return spellings;
}

}  // namespace

CategorySlots category_slots(const ModelSpec& model, size_t table) {
  const CategoryFeature& feature = model.transforms.categories[table];
  const Column& column = model.transforms.inputs[feature.input];
  CategorySlots slots;
  for (size_t i = 0; model.has_texts(table) && i < model.vocabularies[table].size(); ++i)
    slots.of_text[model.vocabularies[table][i]] = static_cast<int64_t>(kFirstKnownSlot + i);
  if (const auto listed = model.spellings.find(column.name);
      listed != model.spellings.end() && feature.part != CellPart::kStandIn) {
    const HashedTexts& texts = listed->second.texts;
    for (size_t i = 0; i < texts.size(); ++i)
      slots.of_text.emplace(texts.text(i), model.transforms.slot_of(feature, texts.hashes()[i]));
  }
  if (feature.is_hashed()) {
    std::vector<bool> is_taken(feature.slots);
    for (const auto& [text, slot] : slots.of_text) is_taken.at(slot) = true;
    const auto free = std::find(is_taken.begin() + kUnknownSlot, is_taken.end(), false);
    if (free != is_taken.end()) slots.of_others = free - is_taken.begin();
  }
  if (feature.part != CellPart::kWhole) return slots;

  const NullWords nulls(model.conventions.under({}));
  const ColumnPlan plan{{.column = column, .rules = model.input_rules()[column.name]}, column};
  const CellConverter converter(plan, nulls);
  std::vector<std::string> cells = likely_spellings(slots, plan.source.rules, feature.is_hashed());
  cells.insert(cells.end(), nulls.words().begin(), nulls.words().end());
  cells.emplace_back("");
  ValueNames unused;
  for (const std::string& cell : cells)
    slots.of_text.try_emplace(cell, model.transforms.slot_of(feature, converter.category(cell, unused)));
  return slots;
}

}  // namespace headrace
