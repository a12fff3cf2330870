#include "loss/labels.h"
#include "base/text.h"

namespace headrace {
namespace {

/// Returns the lowest and the highest label.
std::pair<double, double> label_bounds(const LabelCounts& counts) {
  const auto ends = [](const auto& labels) {
    return labels.empty() ? std::pair(HUGE_VAL, -HUGE_VAL) : std::pair(labels.begin()->first, labels.rbegin()->first);
  };
  return counts.too_many ? ends(counts.extremes) : ends(counts.labels);
}

LabelSample sample_labels(const LabelColumn& column, const SplitRule& rule, const Moments& moments) {
  const TrainingSummary& summary = column.summary.training;
  LabelSample sample{.moments = moments};
  if (!rule.exposure.empty()) sample.mean_exposure = moments.weight / static_cast<double>(summary.rows);
  const std::vector<double> labels = summary.sample.column(column.index);
  const std::vector<double> weights =
      rule.weight.empty() ? std::vector<double>(labels.size(), 1)
                          : summary.sample.column(find_column(column.table.schema(), rule.weight).value());
  for (size_t r = 0; r < labels.size(); ++r) sample.sorted.emplace_back(labels[r], weights[r]);
  std::ranges::sort(sample.sorted);
  return sample;
}

}  // namespace

double lowest_training_label(const LabelColumn& column) { return label_bounds(column.summary.training.labels).first; }

void check_label_range(const Loss& loss, const LabelColumn& column) {
  const Loss::LabelRange range = loss.label_range();
  const bool is_ranking = loss.task() == Task::kRanking;
  const auto refuse = [&](const char* side, double limit, double found, const char* remedy) {
    throw Error(
        ErrorKind::kData, "label_out_of_range",
        formatted("{}: {} takes no label {} {}, and a row has {}", column.place(),
                  is_ranking ? "a ranking" : formatted("the {} loss", loss.name()), side, format_number(limit),
                  format_number(found)),
        is_ranking ? "A label is a grade of relevance, such as 0 to 4. Make such grades with [--sql]."_msg : remedy);
  };
  const char* usual_remedy = "Leave such rows out with [--where], or train with another [--loss]."_msg;
  for (const LabelCounts* counts : {&column.summary.training.labels, &column.summary.test_labels}) {
    const auto [lowest, highest] = label_bounds(*counts);
    if (lowest < range.min) refuse("below", range.min, lowest, usual_remedy);
    if (highest > range.max) refuse("above", range.max, highest, usual_remedy);
    if (lowest == range.min && range.excludes_min) {
      refuse("at or below", range.min, lowest,
             "For amounts that may be zero, train with [--loss tweedie]. Or leave such rows out with [--where]."_msg);
    }
  }
}

std::optional<SuitableLoss> suitable_loss(const LabelColumn& column, const SplitRule& rule, const Moments& moments) {
  // A logarithmic link costs a little accuracy unless most labels are near zero, and a few are far above it.
  constexpr double kMaxMeanCount = 10;
  constexpr double kMinSkew = 0.5;
  constexpr double kCommonZeros = 0.25;
  constexpr double kWideSpread = 1.5;
  if (column.column().type == ColumnType::kTime || lowest_training_label(column) < 0 || !(moments.deviation() > 0))
    return std::nullopt;
  const LabelSample sample = sample_labels(column, rule, moments);
  double cubes = 0;
  double weight = 0;
  for (const auto& [label, row_weight] : sample.sorted) {
    cubes += row_weight * std::pow((label - moments.mean) / moments.deviation(), 3);
    weight += row_weight;
  }
  // A sample may miss the few rows that make a wide spread.
  const bool is_wide = moments.deviation() >= kWideSpread * moments.mean;
  if (!is_wide && cubes < kMinSkew * weight) return std::nullopt;
  const bool are_whole = column.summary.training.columns[column.index].whole;
  if (are_whole && lowest_training_label(column) == 0 && moments.mean <= kMaxMeanCount)
    return SuitableLoss{find_loss("poisson"), "counts"};
  if (sample.share_of_zeros() >= kCommonZeros) return SuitableLoss{find_loss("tweedie"), "amounts that are often zero"};
  if (is_wide) return SuitableLoss{find_loss("tweedie"), "amounts with a long tail"};
  return std::nullopt;
}

void fit_label_coding(const Loss& loss, const LabelColumn& column, const SplitRule& rule, const Moments& moments,
                      Target& target) {
  if (has_classes(target.task)) return;
  const bool is_ranking = target.task == Task::kRanking;
  // For a deviance, the best margin would be minus infinity, from which no update could recover.
  if (is_ranking ? moments.deviation() == 0 : moments.mean <= loss.label_range().min) {
    throw Error(ErrorKind::kData, "one_class",
                formatted("{}: every training row has the same label, {}", column.place(), format_number(moments.mean)),
                is_ranking ? "A ranking needs some rows that are more relevant than others. Check [--target]."_msg
                           : formatted("The {} loss needs some labels above that. Check [--target], or add rows."_msg,
                                       loss.name()));
  }
  loss.code_labels(sample_labels(column, rule, moments), target);
}

}  // namespace headrace
