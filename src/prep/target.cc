#include "prep/target.h"

#include "base/text.h"

namespace headrace {
namespace {

size_t positive_class(const std::vector<Label>& classes, const std::optional<std::string>& asked) {
  if (!asked) return usual_positive(classes[0], classes[1]);
  for (size_t i = 0; i < 2; ++i) {
    if (classes[i].text == trim(*asked)) return i;
  }
  const std::optional<double> value = label_value(*asked);
  for (size_t i = 0; i < 2; ++i) {
    const bool is_same =
        value ? label_value(classes[i].text) == value : label_core(classes[i].text) == label_core(*asked);
    if (is_same) return i;
  }
  throw Error(ErrorKind::kUsage, "unknown_label", formatted("[--positive]: no row has the label {}"_msg, quote(*asked)),
              formatted("The labels are {}.", quote_list(texts_of(classes))));
}

Target numeric_target(const LabelColumn& column, const Moments& moments, const TargetOptions& options) {
  const char* task = options.task == Task::kRanking ? "ranking" : "regression";
  if (!options.classes.empty())
    throw Error(ErrorKind::kUsage, "bad_option", formatted("[--classes] is not for a {}"_msg, task),
                "Leave out one of them.");
  if (column.is_text()) {
    throw Error(ErrorKind::kUsage, "bad_task",
                formatted("[--task {}]: the target {} is text"_msg, task, quote(column.column().name)),
                formatted("Pass [--types {}=float] to find the cells that are not numbers."_msg,
                          printable(column.column().name)));
  }
  return {.task = options.task,
          .column = column.column(),
          .mean = moments.mean,
          .scale = moments.deviation() > 0 ? moments.deviation() : 1};
}

void check_classes(const LabelColumn& column, const std::vector<Label>& classes, Task task) {
  const std::string& name = column.column().name;
  if (std::ranges::any_of(classes, [](const Label& item) { return std::abs(item.key) >= 0x1p53; })) {
    throw Error(ErrorKind::kData, "inexact_label",
                formatted("the target {} has labels too large to tell apart as numbers", quote(name)),
                formatted("Pass [--types {}=string]."_msg, printable(name)));
  }
  if (classes.size() == 1) {
    throw Error(
        ErrorKind::kData, "one_class",
        formatted("{}: every training row has the same label, {}", column.place(), quote(classes[0].text)),
        "A model needs at least two classes or values to tell apart. Check [--target], or add rows of another."_msg);
  }
  if (column.summary.training.labels.too_many || classes.size() > kMaxClasses || classes[0].text.empty()) {
    throw Error(
        ErrorKind::kData, "too_many_classes",
        formatted("the target {} has too many different labels: the most is {}", quote(name),
                  format_count(std::min(kMaxClasses, sketch_size(column.table.schema())))),
        formatted("Check [--target]. For a number, pass [--task regression] [--types {}=float]."_msg, printable(name)));
  }
  if (task == Task::kBinary && classes.size() > 2) {
    throw Error(ErrorKind::kUsage, "bad_task",
                formatted("[--task binary]: the target {} has {} labels: {}"_msg, quote(name), classes.size(),
                          quote_list(texts_of(classes))),
                "Leave out [--task] to have it inferred, or give the column two labels."_msg);
  }
}

/// Returns those of `labels` that are not among the target's classes.
std::vector<Label> unknown_labels(const Target& target, std::vector<Label> labels) {
  const LabelCoder coder(target);
  std::erase_if(labels, [&](const Label& label) { return !std::isnan(coder.code(label.key)); });
  return labels;
}

}  // namespace

size_t Target::main_output() const {
  // The slack makes the lower of two levels such as 0.1 and 0.9 win, however they are rounded.
  const auto is_nearer = [](double a, double b) { return std::abs(a - 0.5) < std::abs(b - 0.5) - 1e-12; };
  return std::ranges::min_element(quantiles, is_nearer) - quantiles.begin();
}

std::vector<Label> Target::classes() const {
  std::vector<Label> items;
  for (size_t k = 0; k < keys.size(); ++k) items.push_back({keys[k], labels[k]});
  return items;
}

std::vector<Label> classes_of(const LabelColumn& column, const std::vector<std::string>& classes) {
  std::vector<Label> labels = column.labels(column.summary.training.labels);
  // A label that no row has gets the mean weight of the others, since its share is unknown.
  double weight = 0;
  for (const Label& label : labels) weight += label.weight / static_cast<double>(labels.size());
  for (const std::string& text : classes) {
    const std::optional<double> key = column.key_of(text);
    if (!key) {
      throw Error(ErrorKind::kUsage, "unknown_label",
                  formatted("[--classes]: {} is no number, as the values of {} are"_msg, quote(text),
                            quote(column.column().name)),
                  formatted("Pass [--types {}=string]."_msg, printable(column.column().name)));
    }
    if (std::ranges::count(labels, *key, &Label::key) == 0) labels.push_back({*key, text, 0, weight});
  }
  std::ranges::sort(labels,
                    [&](const Label& a, const Label& b) { return column.is_text() ? a.text < b.text : a.key < b.key; });
  return labels;
}

Target fit_target(const LabelColumn& column, const Moments& moments, const TargetOptions& options) {
  if (options.positive && options.task != Task::kBinary) {
    throw Error(ErrorKind::kUsage, "bad_option",
                formatted("[--positive] is for binary tasks, and {} is not one"_msg, quote(column.column().name)),
                "Leave out [--positive]."_msg);
  }
  if (!has_classes(options.task)) return numeric_target(column, moments, options);
  std::vector<Label> classes = classes_of(column, options.classes);
  check_classes(column, classes, options.task);
  if (options.task == Task::kBinary && positive_class(classes, options.positive) == 0)
    std::swap(classes[0], classes[1]);
  Target target{.task = options.task, .column = column.column(), .labels = texts_of(classes)};
  double total = 0;
  for (const Label& item : classes) total += item.weight;
  for (const Label& item : classes) {
    target.keys.push_back(item.key);
    target.shares.push_back(item.weight / total);
  }
  return target;
}

LabelCoder::LabelCoder(const Target& target, const LabelAliases& aliases) : target_(target) {
  for (size_t i = 0; i < target.keys.size(); ++i) {
    classes_.emplace_back(target.keys[i], static_cast<float>(i));
    for (const auto& [alias, key] : aliases) {
      if (key == target.keys[i]) classes_.emplace_back(alias, static_cast<float>(i));
    }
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
  // A table lookup is much faster than a branch here, since the CPU cannot predict the labels.
  const std::array<float, 3> codes{NAN, classes_[0].second, classes_[1].second};
  std::transform(keys, keys + count, out, [&, first = classes_[0].first, second = classes_[1].first](double key) {
    return codes[static_cast<size_t>(key == first) + 2 * static_cast<size_t>(key == second)];
  });
}

void check_known_labels(const Target& target, const LabelColumn& column) {
  if (!has_classes(target.task)) return;
  const LabelCounts& counts = column.summary.training.labels;
  const std::vector<Label> unknown = unknown_labels(target, column.labels(counts));
  if (unknown.empty() && !counts.too_many) return;
  throw Error(
      ErrorKind::kData, "label_mismatch",
      formatted("{}: the rows have {}, but the model's labels are {}", column.place(),
                unknown.empty() ? "very many labels" : quote_list(texts_of(unknown)), quote_list(target.labels)),
      "Spell the labels the same way. For a new class, train on all files without [--init]."_msg);
}

void check_test_labels(Context& context, const Target& target, const LabelColumn& column, bool strict) {
  if (!has_classes(target.task)) return;
  const LabelCounts& counts = column.summary.test_labels;
  const std::vector<Label> unknown = unknown_labels(target, column.labels(counts));
  if (unknown.empty() && !counts.too_many) return;
  uint64_t rows = 0;
  uint64_t unknown_rows = 0;
  for (const auto& [key, count] : counts.labels) rows += count.rows;
  for (const Label& label : unknown) unknown_rows += label.rows;
  const std::string seen = unknown.empty() ? "very many labels" : quote_list(texts_of(unknown));
  if (strict && (counts.too_many || target.task == Task::kBinary || unknown_rows * 20 > rows)) {
    throw Error(ErrorKind::kData, "label_mismatch",
                formatted("{}: the test rows have {}, but the training labels are {}", column.place(), seen,
                          quote_list(target.labels)),
                "Spell the labels the same way in both.");
  }
  context.warn("unseen_label", formatted("the scores leave out {} with a label that no training row has: {}",
                                         plural(unknown_rows, "test row"), seen));
}

}  // namespace headrace
