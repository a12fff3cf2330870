#include "prep/target.h"

#include <charconv>

#include "base/text.h"

namespace headrace {
namespace {

struct Class {
  double key;
  std::string label;
  double weight;
};

std::vector<Class> classes_of(const Table& table, size_t column, const Summary& summary, const LabelCounts& counts) {
  const bool is_text = table.schema()[column].type == ColumnType::kString;
  std::vector<Class> classes;
  for (const auto& [key, count] : counts.labels) {
    classes.push_back(
        {key, is_text ? std::string(summary.names[column].find(static_cast<uint32_t>(key))) : table.spell(column, key),
         count.weight});
  }
  if (is_text) std::ranges::sort(classes, {}, &Class::label);
  return classes;
}

std::vector<std::string> labels_of(const std::vector<Class>& classes) {
  std::vector<std::string> labels;
  labels.reserve(classes.size());
  for (const Class& item : classes) labels.push_back(item.label);
  return labels;
}

/// The number that a label stands for, where true and yes are 1, and false and no are 0.
std::optional<double> label_value(const std::string& label) {
  const std::string word = lower(trim(label));
  if (word == "true" || word == "yes") return 1;
  if (word == "false" || word == "no") return 0;
  double value = 0;
  const char* end = word.data() + word.size();
  const auto result = std::from_chars(word.data() + (word.starts_with('+') ? 1 : 0), end, value);
  return result.ec == std::errc{} && result.ptr == end ? std::optional(canonical_number(value)) : std::nullopt;
}

/// Adds the labels that no training row has, each with the mean weight of the others, since its share is unknown.
void add_classes(const Column& column, const std::vector<std::string>& labels, std::vector<Class>& classes) {
  const bool is_text = column.type == ColumnType::kString;
  double weight = 0;
  for (const Class& item : classes) weight += item.weight / static_cast<double>(classes.size());
  for (const std::string& label : labels) {
    const std::optional<double> key = is_text ? category_hash(label) : label_value(label);
    if (!key) {
      throw Error(ErrorKind::kUsage, "unknown_label",
                  formatted("--classes: {} is no number, as the values of {} are", quote(label), quote(column.name)),
                  formatted("Pass --types {}=string.", printable(column.name)));
    }
    if (std::ranges::count(classes, *key, &Class::key) == 0) classes.push_back({*key, label, weight});
  }
  std::ranges::sort(classes,
                    [&](const Class& a, const Class& b) { return is_text ? a.label < b.label : a.key < b.key; });
}

size_t positive_class(const std::vector<Class>& classes, const std::optional<std::string>& asked) {
  for (size_t i = 0; asked && i < 2; ++i) {
    if (classes[i].label == trim(*asked)) return i;
  }
  const std::optional<double> value = asked ? label_value(*asked) : 1;
  for (size_t i = 0; value && i < 2; ++i) {
    if (label_value(classes[i].label) == value) return i;
  }
  if (!asked) return classes[0].weight < classes[1].weight ? 0 : 1;
  throw Error(ErrorKind::kUsage, "unknown_label", formatted("--positive: no row has the label {}", quote(*asked)),
              formatted("The labels are {}.", quote_list(labels_of(classes))));
}

Task infer_task(const Column& column, const ColumnSummary& summary, const LabelCounts& counts) {
  const size_t classes = counts.too_many ? SIZE_MAX : counts.labels.size();
  if (column.type == ColumnType::kTime) return Task::kRegression;
  if (classes <= 2) return Task::kBinary;
  const bool few_integers = summary.whole && classes <= kMostInferredClasses && 2 * classes <= summary.present;
  return column.type == ColumnType::kString || few_integers ? Task::kMulticlass : Task::kRegression;
}

/// A label without letter case, or the punctuation and spaces at its ends.
std::string core_of(const std::string& label) {
  constexpr std::string_view kNoise = " .,;:!'\"_";
  const size_t first = std::min(label.find_first_not_of(kNoise), label.size());
  return lower(label.substr(first, label.find_last_not_of(kNoise) + 1 - first));
}

}  // namespace

Target fit_target(Context& context, const Table& table, const Summary& summary, const Moments& moments,
                  const TargetOptions& options) {
  const LabelCounts& counts = summary.training.labels;
  Target target;
  target.column = table.schema()[options.column];
  target.task = options.task.value_or(infer_task(target.column, summary.training.columns[options.column], counts));
  const std::string name = quote(target.column.name);
  std::vector<Class> classes = classes_of(table, options.column, summary, counts);
  if (!options.classes.empty()) {
    add_classes(target.column, options.classes, classes);
    target.task = options.task.value_or(classes.size() > 2 ? Task::kMulticlass : Task::kBinary);
  }
  const bool is_inexact = std::ranges::any_of(classes, [](const Class& item) { return std::abs(item.key) >= 0x1p53; });
  if (is_inexact && target.task != Task::kRegression) {
    throw Error(ErrorKind::kData, "inexact_label",
                formatted("the target {} has labels too large to tell apart as numbers", name),
                formatted("Pass --types {}=string.", printable(target.column.name)));
  }
  if (classes.size() == 1 && options.task != Task::kRegression) {
    throw Error(ErrorKind::kData, "one_class",
                formatted("{}, column {}: every training row has the same label, {}", table.files().front().name, name,
                          quote(classes[0].label)),
                "A model needs at least two classes or values to tell apart. Check --target, or add rows of another.");
  }
  if (options.positive && target.task != Task::kBinary) {
    throw Error(ErrorKind::kUsage, "bad_option", formatted("--positive is for binary tasks, and {} is not one", name),
                "Leave out --positive.");
  }
  if (target.task == Task::kRegression) {
    if (!options.classes.empty())
      throw Error(ErrorKind::kUsage, "bad_option", "--classes is not for a regression", "Leave out one of them.");
    if (target.column.type == ColumnType::kString) {
      throw Error(
          ErrorKind::kUsage, "bad_task", formatted("--task regression: the target {} is text", name),
          formatted("Pass --types {}=float to find the cells that are not numbers.", printable(target.column.name)));
    }
    target.mean = moments.mean;
    target.scale = moments.deviation() > 0 ? moments.deviation() : 1;
    return target;
  }
  if (counts.too_many || classes.size() > kMaxClasses || classes[0].label.empty()) {
    throw Error(ErrorKind::kData, "too_many_classes",
                formatted("the target {} has too many different labels: the most is {}", name,
                          format_count(std::min(kMaxClasses, sketch_size(table.schema())))),
                formatted("Check --target. For a number, pass --task regression --types {}=float.",
                          printable(target.column.name)));
  }
  if (target.task == Task::kBinary) {
    if (classes.size() > 2) {
      throw Error(ErrorKind::kUsage, "bad_task",
                  formatted("--task binary: the target {} has {} labels: {}", name, classes.size(),
                            quote_list(labels_of(classes))),
                  "Leave out --task to have it inferred, or give the column two labels.");
    }
    if (positive_class(classes, options.positive) == 0) std::swap(classes[0], classes[1]);
  }
  std::map<std::string, std::string> cores;
  for (const Class& item : classes) {
    const auto [twin, is_new] = cores.try_emplace(core_of(item.label), item.label);
    if (is_new || twin->first.size() < 2) continue;  // Single letters may well differ by case alone.
    context.warn("similar_labels",
                 formatted("the labels {} and {} count as different classes. If they are one, spell them alike.",
                           quote(twin->second), quote(item.label)));
    break;
  }
  double total = 0;
  for (const Class& item : classes) total += item.weight;
  for (const Class& item : classes) {
    target.keys.push_back(item.key);
    target.shares.push_back(item.weight / total);
  }
  target.labels = labels_of(classes);
  return target;
}

LabelCoder::LabelCoder(const Target& target, ColumnType type) : target_(target) {
  for (size_t i = 0; i < target.keys.size(); ++i) {
    const double key = type == ColumnType::kString ? category_hash(target.labels[i]) : target.keys[i];
    classes_.emplace_back(key, static_cast<float>(i));
  }
  std::ranges::sort(classes_);
}

float LabelCoder::code(double key) const {
  if (classes_.empty()) return static_cast<float>(std::clamp((key - target_.mean) / target_.scale, -1e30, 1e30));
  const auto found = std::ranges::lower_bound(classes_, key, {}, &std::pair<double, float>::first);
  return found != classes_.end() && found->first == key ? found->second : NAN;
}

void LabelCoder::code(const double* keys, size_t count, float* out) const {
  if (classes_.size() != 2) {
    std::transform(keys, keys + count, out, [&](double key) { return code(key); });
    return;
  }
  // Looking the answer up, instead of branching on it, matters: labels are the one thing that cannot be predicted.
  const std::array<float, 3> codes{NAN, classes_[0].second, classes_[1].second};
  std::transform(keys, keys + count, out, [&, first = classes_[0].first, second = classes_[1].first](double key) {
    return codes[static_cast<size_t>(key == first) + 2 * static_cast<size_t>(key == second)];
  });
}

void check_known_labels(const Target& target, const Table& table, size_t column, const Summary& summary) {
  if (target.task == Task::kRegression) return;
  const LabelCoder coder(target, table.schema()[column].type);
  std::vector<Class> unknown = classes_of(table, column, summary, summary.training.labels);
  std::erase_if(unknown, [&](const Class& item) { return !std::isnan(coder.code(item.key)); });
  if (unknown.empty() && !summary.training.labels.too_many) return;
  throw Error(
      ErrorKind::kData, "label_mismatch",
      formatted("{}, column {}: the rows have {}, but the model's labels are {}", table.files().front().name,
                quote(target.column.name), unknown.empty() ? "very many labels" : quote_list(labels_of(unknown)),
                quote_list(target.labels)),
      "Spell the labels the same way. For a new class, train on all files without --init.");
}

void check_test_labels(Context& context, const Target& target, const Table& table, size_t column,
                       const Summary& summary, bool strict) {
  if (target.task == Task::kRegression) return;
  const LabelCoder coder(target, table.schema()[column].type);
  std::vector<std::string> unknown;
  uint64_t unknown_rows = 0;
  uint64_t rows = 0;
  bool respelled = summary.test_labels.too_many || target.task == Task::kBinary;
  for (const Class& item : classes_of(table, column, summary, summary.test_labels)) {
    const uint64_t count = summary.test_labels.labels.at(item.key).rows;
    rows += count;
    if (!std::isnan(coder.code(item.key))) continue;
    unknown.push_back(item.label);
    unknown_rows += count;
    respelled |= std::ranges::count(target.labels, core_of(item.label), core_of) > 0;
  }
  if (unknown.empty() && !summary.test_labels.too_many) return;
  const std::string seen = unknown.empty() ? "very many labels" : quote_list(unknown);
  if (strict && (respelled || unknown_rows * 20 > rows)) {
    throw Error(ErrorKind::kData, "label_mismatch",
                formatted("{}, column {}: the test rows have {}, but the training labels are {}",
                          table.files().front().name, quote(target.column.name), seen, quote_list(target.labels)),
                "Spell the labels the same way in both.");
  }
  context.warn("unseen_label", formatted("the scores leave out {} with a label that no training row has: {}",
                                         plural(unknown_rows, "test row"), seen));
}

}  // namespace headrace
