#include "loss/labels.h"
#include "base/text.h"

namespace headrace {
namespace {

double lowest_label(const LabelCounts& counts) {
  if (counts.too_many) return counts.extremes.empty() ? INFINITY : counts.extremes.begin()->first;
  return counts.labels.empty() ? INFINITY : counts.labels.begin()->first;
}

}  // namespace

void check_label_range(const Loss& loss, const LabelColumn& column) {
  const double lowest =
      std::min(lowest_label(column.summary.training.labels), lowest_label(column.summary.test_labels));
  if (lowest >= loss.min_label()) return;
  throw Error(ErrorKind::kData, "label_out_of_range",
              formatted("{}: the {} loss takes no label below {}, and a row has {}", column.place(), loss.name(),
                        format_number(loss.min_label()), format_number(lowest)),
              "Leave such rows out with [--where], or train with another [--loss]."_msg);
}

void fit_label_coding(const Loss& loss, const LabelColumn& column, const Moments& moments, Target& target) {
  // The best margin would be minus infinity, from which no update could recover.
  if (moments.mean <= loss.min_label()) {
    throw Error(ErrorKind::kData, "one_class",
                formatted("{}: every training row has the same label, {}", column.place(), format_number(moments.mean)),
                formatted("The {} loss needs some labels above that. Check [--target], or add rows."_msg, loss.name()));
  }
  loss.code_labels(moments, target);
}

}  // namespace headrace
