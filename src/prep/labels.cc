#include "prep/labels.h"

#include "base/text.h"
#include "base/unicode.h"
#include "data/spellings.h"
#include "headrace/error.h"

namespace headrace {
namespace {

/// The rarer of two labels is taken as positive only below this share. So a balanced pair of labels keeps its meaning
/// from one model to the next.
constexpr double kMaxShareOfRareClass = 0.35;
constexpr size_t kMaxWordsAmongNumbers = 3;

bool is_one_of(const std::string& word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

std::optional<double> numeral_value(std::string_view text) {
  const std::optional<double> value = parse_as<double>(text.substr(text.starts_with('+') ? 1 : 0));
  return value && std::isfinite(*value) ? std::optional(canonical_number(*value)) : std::nullopt;
}

bool are_yes_or_no(const std::vector<Label>& labels) {
  return std::ranges::all_of(labels, [](const Label& label) {
    const std::optional<double> value = label_value(label.text);
    return value == 0 || value == 1;
  });
}

/// Maps a label to a text that all its spellings share. The mapping depends on whether all the labels are yes or no.
class LabelMeanings {
 public:
  explicit LabelMeanings(const std::vector<Label>& labels) : are_booleans_(are_yes_or_no(labels)) {}

  [[nodiscard]] std::string of(const std::string& label) const {
    const std::string core = label_core(label);
    const std::optional<double> value = are_booleans_ ? label_value(label) : std::nullopt;
    if (value) return format_number(*value);
    if (const std::optional<double> number = numeral_value(core)) return format_number(*number);
    return core.size() < 2 ? label : core;  // Single letters may well differ by case alone.
  }

 private:
  bool are_booleans_;
};

/// Returns whether two texts differ inside an ordinary word. Labels such as "Type B", "class 12", "Stage III" and "AAA"
/// differ from their neighbours on purpose.
bool differ_within_a_word(const std::string& a, const std::string& b) {
  const std::string& longer = a.size() >= b.size() ? a : b;
  const size_t at = std::ranges::mismatch(a, b).in1 - a.begin();
  const auto is_in_word = [](char c) { return is_letter(c) || static_cast<unsigned char>(c) >= 0x80; };
  if ((at < a.size() && is_digit(a[at])) || (at < b.size() && is_digit(b[at]))) return false;
  if (!is_in_word(longer[at])) return is_one_of(std::string(1, longer[at]), {" ", "_"}) && at > 0;
  size_t first = at;
  size_t end = at;
  while (first > 0 && is_in_word(longer[first - 1])) --first;
  while (end < longer.size() && is_in_word(longer[end])) ++end;
  const std::string word = longer.substr(first, end - first);
  const bool is_roman_numeral = word.find_first_not_of("ivx") == std::string::npos;
  const bool repeats_one_letter = word.find_first_not_of(word[0]) == std::string::npos;
  return word.size() >= 3 && !is_roman_numeral && !repeats_one_letter;
}

bool is_typo_of(const Label& rare, const Label& common) {
  const uint64_t times_commoner = rare.rows <= 2 ? 20 : 50;
  if (rare.rows * times_commoner > common.rows) return false;
  const std::string a = label_core(rare.text);
  const std::string b = label_core(common.text);
  const size_t length_gap = std::max(a.size(), b.size()) - std::min(a.size(), b.size());
  return length_gap <= 1 && edit_distance(a, b) == 1 && differ_within_a_word(a, b);
}

void check_for_words(const LabelColumn& column, const std::vector<Label>& labels, const std::vector<Label>& suspects) {
  std::vector<Label> words = suspects;
  std::erase_if(words, [](const Label& label) { return numeral_value(label.text).has_value(); });
  size_t numerals = 0;
  uint64_t numeral_rows = 0;
  uint64_t rows = 0;
  for (const Label& label : labels) {
    rows += label.rows;
    if (!numeral_value(label.text)) continue;
    ++numerals;
    numeral_rows += label.rows;
  }
  const bool is_mostly_numbers =
      numerals >= 2 && labels.size() - numerals <= kMaxWordsAmongNumbers && 2 * numeral_rows >= rows;
  if (words.empty() || !is_mostly_numbers) return;
  const std::string listed = shell_word(join(texts_of(words), ","));
  throw Error(
      ErrorKind::kData, "words_in_target",
      formatted("{}: the target has words among its numbers: {}", column.place(), quote_list(texts_of(words))),
      formatted("If they mean that there is no label, pass [--null {0}], with any other words for missing, such "
                "as NA. If they are classes, pass [--classes {0}]."_msg,
                listed));
}

/// Returns whether `label` is `other` with a word such as "not" before it.
bool negates(const std::string& label, const std::string& other) {
  if (!label.ends_with(other)) return false;
  std::string prefix = label.substr(0, label.size() - other.size());
  std::erase_if(prefix, [](char c) { return !is_letter(c); });
  return is_one_of(prefix, {"no", "not", "non", "didnot"});
}

}  // namespace

std::string LabelColumn::place() const {
  return formatted("{}, column {}", table.files().front().name, quote(column().name));
}

std::vector<Label> LabelColumn::labels(const LabelCounts& counts) const {
  std::vector<Label> found;
  for (const auto& [key, count] : counts.labels) {
    std::string text =
        is_text() ? std::string(summary.names[index].find(static_cast<uint32_t>(key))) : table.spell(index, key);
    if (table.rules(index).folds_spellings) text = composed(text);  // Equivalent texts share a key.
    found.push_back({key, std::move(text), count.rows, count.weight});
  }
  if (is_text()) std::ranges::sort(found, {}, &Label::text);
  return found;
}

std::vector<Label> LabelColumn::all_labels() const {
  LabelCounts counts = summary.training.labels;
  counts.merge(summary.test_labels);
  return labels(counts);
}

std::optional<double> LabelColumn::key_of(const std::string& text) const {
  if (!is_text()) return label_value(text);
  return table.rules(index).folds_spellings ? spelled_hash(text) : category_hash(text);
}

std::vector<std::string> texts_of(const std::vector<Label>& labels) {
  std::vector<std::string> texts;
  texts.reserve(labels.size());
  for (const Label& label : labels) texts.push_back(label.text);
  return texts;
}

std::optional<double> label_value(const std::string& label) {
  const std::string word = label_core(label);
  if (is_one_of(word, {"true", "t", "yes", "y", "positive", "pos", "+", "on", "ja", "oui", "si", "sí", "sim"}))
    return 1;
  if (is_one_of(word, {"false", "f", "no", "n", "negative", "neg", "-", "off", "nein", "non", "não"})) return 0;
  return numeral_value(word);
}

std::string label_core(const std::string& label) {
  const std::string plain = plain_spelling(label);
  const size_t first = std::min(plain.find_first_not_of(" '\"_"), plain.size());
  const size_t end = std::max(plain.find_last_not_of(" .,;:!'\"_") + 1, first);
  return plain.substr(first, end - first);
}

LabelAliases merge_spellings(const LabelColumn& column, const std::vector<std::string>& kept) {
  if (!column.is_text()) return {};
  std::vector<Label> labels = column.labels(column.summary.training.labels);
  const LabelMeanings meanings(labels);
  std::ranges::stable_sort(labels, std::greater(), &Label::rows);
  const auto is_kept = [&](const Label& label) { return std::ranges::count(kept, label.text) > 0; };
  std::ranges::stable_partition(labels, is_kept);
  std::ranges::move(column.labels(column.summary.test_labels), std::back_inserter(labels));
  std::map<std::string, double> classes;
  LabelAliases aliases;
  for (const Label& label : labels) {
    if (label.text.empty()) return {};  // There were too many labels to keep their texts.
    const double key = classes.try_emplace(meanings.of(label.text), label.key).first->second;
    if (key != label.key && !is_kept(label)) aliases[label.key] = key;
  }
  return classes.size() > 1 ? aliases : LabelAliases();
}

LabelAliases match_spellings(const LabelColumn& column, const std::vector<Label>& classes) {
  if (!column.is_text()) return {};
  const LabelMeanings meanings(classes);
  std::map<std::string, double> keys;
  for (const Label& item : classes) keys.try_emplace(meanings.of(item.text), item.key);
  LabelAliases aliases;
  for (const Label& label : column.all_labels()) {
    const auto exact = std::ranges::find(classes, label.text, &Label::text);
    const auto similar = keys.find(meanings.of(label.text));
    double key = label.key;
    if (exact != classes.end()) {
      key = exact->key;
    } else if (similar != keys.end()) {
      key = similar->second;
    }
    if (key != label.key && !label.text.empty()) aliases[label.key] = key;
  }
  return aliases;
}

void check_for_stray_labels(const LabelColumn& column, const std::vector<std::string>& kept) {
  if (!column.is_text()) return;
  const std::vector<Label> labels = column.all_labels();
  std::vector<Label> suspects = labels;
  std::erase_if(suspects,
                [&](const Label& label) { return label.text.empty() || std::ranges::count(kept, label.text) > 0; });
  check_for_words(column, labels, suspects);
  for (const Label& rare : suspects) {
    const auto common = std::ranges::find_if(labels, [&](const Label& label) { return is_typo_of(rare, label); });
    if (common == labels.end()) continue;
    throw Error(
        ErrorKind::kData, "stray_label",
        formatted("{}: the label {} is in {}, and is one letter away from {}, which is in {}", column.place(),
                  quote(rare.text), plural(rare.rows, "row"), quote(common->text), format_count(common->rows)),
        formatted("Correct it, or pass [--null {0}] to skip its rows, with any other words for missing, such as "
                  "NA. If it is a class of its own, pass [--classes {0}]."_msg,
                  shell_word(rare.text)));
  }
}

size_t usual_positive(const Label& first, const Label& second) {
  const std::array labels{first, second};
  const std::array values{label_value(first.text), label_value(second.text)};
  const std::array cores{label_core(first.text), label_core(second.text)};
  // A lone letter means yes or no only beside its opposite: F may be female.
  const auto is_clear = [&](size_t i) {
    return values[1 - i].has_value() || cores[i].size() > 1 || is_digit(cores[i][0]);
  };
  for (size_t i = 0; i < 2; ++i) {
    if (values[i] == 1 && is_clear(i)) return i;
  }
  for (size_t i = 0; i < 2; ++i) {
    if ((values[i] == 0 && is_clear(i)) || negates(cores[i], cores[1 - i])) return 1 - i;
  }
  for (size_t i = 0; i < 2; ++i) {
    if (labels[i].weight < kMaxShareOfRareClass * (first.weight + second.weight)) return i;
  }
  for (size_t i = 0; i < 2; ++i) {
    if (is_one_of(cores[i],
                  {"fraud", "spam", "churn", "churned", "default", "malignant", "sick", "anomaly", "attack"}) ||
        is_one_of(cores[1 - i], {"normal", "legit", "benign", "healthy", "none", "ok", "stayed"}))
      return i;
  }
  if (values[0] && values[1]) return *values[0] > *values[1] ? 0 : 1;
  return cores[0] > cores[1] ? 0 : 1;
}

}  // namespace headrace
