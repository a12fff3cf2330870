#include "serve/value_monitor.h"

#include <algorithm>

#include "serve/batching/packed_rows.h"

namespace headrace::serve {
namespace {

/// Probabilities are counted in tenths, and other numbers by the deciles that they had when the model was trained.
std::vector<double> bounds_for(const Model& model) {
  const Target& target = model.target;
  const std::optional<ValueProfile>& profile = model.profile.predictions;
  const bool has_deciles = profile && !profile->distribution.has_categories && !profile->distribution.values.empty();
  std::vector<double> bounds;
  for (int tenth = 1; tenth < 10; ++tenth) {
    if (has_classes(target.task)) {
      bounds.push_back(tenth / 10.0);
    } else if (has_deciles) {
      bounds.push_back(profile->distribution.quantile(tenth / 10.0));
    } else if (target.task == Task::kClustering) {
      bounds.push_back(std::sqrt(static_cast<double>(model.transforms.inputs.size())) * tenth / 5);
    } else if (model.loss && model.loss->has_log_link()) {
      bounds.push_back(target.scale * std::exp2(tenth - 5));
    } else {
      bounds.push_back(target.mean + target.scale * (tenth - 5) / 2);
    }
  }
  bounds.erase(std::ranges::unique(bounds).begin(), bounds.end());
  return bounds;
}

}  // namespace

ValueMonitor::ValueMonitor(const Model& model)
    : transforms_(model.transforms), vocabularies_(transforms_.inputs.size()), bounds_(bounds_for(model)) {
  for (const CategoryFeature& feature : transforms_.categories) {
    const bool takes_cells = feature.part == CellPart::kWhole || feature.part == CellPart::kCode;
    if (takes_cells && !feature.vocabulary.empty()) vocabularies_[feature.input] = &feature;
  }
  counts_.missing.resize(transforms_.inputs.size());
  counts_.unknown.resize(transforms_.inputs.size());
  counts_.classes.resize(model.target.task == Task::kClustering ? model.dimensions() : model.target.labels.size());
  counts_.buckets.resize(bounds_.size() + 1);
}

void ValueMonitor::add(ByteView packed_rows, std::span<const double> answers) {
  const size_t rows = packed_row_count(packed_rows);
  const std::scoped_lock lock(mutex_);
  counts_.rows += rows;
  for_each_packed_column(packed_rows, transforms_.inputs,
                         [&](size_t input, ByteView cells) { count_cells(input, cells, rows); });
  if (!counts_.classes.empty()) {
    for (const double answer : answers.first(rows)) ++counts_.classes.at(static_cast<size_t>(answer));
    answers = answers.subspan(rows);
  }
  for (const double number : answers.first(rows)) {
    if (!std::isfinite(number)) continue;
    ++counts_.buckets[std::ranges::lower_bound(bounds_, number) - bounds_.begin()];
    counts_.sum += number;
  }
}

void ValueMonitor::count_cells(size_t input, ByteView cells, size_t rows) {
  const CellKind kind = kind_of(transforms_.inputs[input].type);
  const CategoryFeature* feature = vocabularies_[input];
  uint64_t missing = 0;
  uint64_t unknown = 0;
  if (kind == CellKind::kSparse) {
    for (size_t row = 0; row < rows; ++row)
      missing += item_at<uint32_t>(cells, row) == (row == 0 ? 0 : item_at<uint32_t>(cells, row - 1)) ? 1 : 0;
  } else if (feature == nullptr) {
    for (size_t row = 0; row < rows; ++row)
      missing += (kind == CellKind::kNumber ? std::isnan(item_at<double>(cells, row))
                                            : item_at<uint32_t>(cells, row) == kMissingCategory)
                     ? 1
                     : 0;
  } else {
    const InputRule& rule = transforms_.rule(feature->input);
    const VocabularyView vocabulary = feature->vocabulary.view(rule.ignored_bits);
    for (size_t row = 0; row < rows; ++row) {
      const uint32_t hash =
          kind == CellKind::kNumber ? code_hash(item_at<double>(cells, row)) : item_at<uint32_t>(cells, row);
      const uint32_t slot = vocabulary.slot(rule.view().set_apart(hash));
      missing += slot == kMissingSlot ? 1 : 0;
      unknown += slot == kUnknownSlot ? 1 : 0;
    }
  }
  counts_.missing[input] += missing;
  counts_.unknown[input] += unknown;
}

ValueCounts ValueMonitor::counts() const {
  const std::scoped_lock lock(mutex_);
  return counts_;
}

}  // namespace headrace::serve
