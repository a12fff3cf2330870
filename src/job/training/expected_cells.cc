#include "job/training/expected_cells.h"

#include "prep/stand_ins.h"
#include "prep/vocabulary_texts.h"
#include "values/parse_values.h"

namespace headrace {
namespace {

/// A time is plausible this far outside the training rows' range, or by the length of that range if that is more.
constexpr double kMinTimeMargin = 20 * kSecondsInAYear;

/// A column with up to this many values may be a boolean, since yes and no may stand beside answers such as "unknown".
constexpr size_t kMaxAnswers = 4;

void note_times(std::vector<ValueCount> times, ExpectedCells& expected) {
  expected.stand_ins = remove_stand_ins(times);
  if (times.empty()) return;
  // Ignore the outer 1% on each side, so that a stray time does not widen the range.
  const size_t strays = times.size() / 100;
  const double first = times[strays].value;
  const double last = times[times.size() - 1 - strays].value;
  const double margin = std::max(kMinTimeMargin, last - first);
  expected.earliest = first - margin;
  expected.latest = last + margin;
}

/// Returns the spellings of false and of true, or nothing unless `values` has exactly one of each.
std::vector<std::string> truth_texts(const std::vector<std::string>& values) {
  std::vector<std::string> texts(2);
  size_t booleans = 0;
  for (const std::string& value : values) {
    const std::optional<bool> truth = parse_boolean(value, true);
    if (truth) texts[*truth ? 1 : 0] = value;
    booleans += truth ? 1 : 0;
  }
  return booleans == 2 && !texts[0].empty() && !texts[1].empty() ? texts : std::vector<std::string>();
}

}  // namespace

void note_expected_cells(const Schema& schema, const Summary& summary, ModelSpec& model) {
  const Transforms& transforms = model.transforms;
  for (const Column& input : transforms.inputs) {
    const size_t column = find_column(schema, input.name).value();
    const ColumnSummary& cells = summary.training.columns[column];
    ExpectedCells& expected = model.conventions.rules[input.name].expected;
    expected.is_checked = true;
    if (input.type == ColumnType::kString) expected.forms = summary.names[column].forms();
    if (input.type == ColumnType::kTime) note_times(count_values(summary.training.sample.column(column)), expected);
    if (input.type <= ColumnType::kFloat && cells.whole && cells.min >= 0 && cells.max <= 1)
      expected.truth_texts = {"0", "1"};
  }
  for (const CategoryFeature& feature : transforms.categories) {
    const std::string& name = transforms.inputs[feature.input].name;
    if (feature.part != CellPart::kWhole || feature.vocabulary.keys.size() > kMaxAnswers) continue;
    model.conventions.rules[name].expected.truth_texts =
        truth_texts(vocabulary_texts(transforms, feature, summary, find_column(schema, name).value()));
  }
}

}  // namespace headrace
