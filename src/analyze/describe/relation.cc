#include "analyze/describe/relation.h"

#include <set>

#include "prep/leaks.h"

namespace headrace {
namespace {

constexpr size_t kGroups = 20;
constexpr size_t kMinRelated = 20;
constexpr size_t kMinInGroup = 3;

}  // namespace

TargetSample::TargetSample(std::vector<double> labels, bool has_classes)
    : all_labels_(std::move(labels)), labels_(labelled(all_labels_)), has_classes_(has_classes) {}

std::vector<double> TargetSample::labelled(const std::vector<double>& values) const {
  std::vector<double> kept;
  for (size_t r = 0; r < values.size(); ++r) {
    if (!std::isnan(all_labels_[r])) kept.push_back(values[r]);
  }
  return kept;
}

double TargetSample::scatter(std::vector<double> labels) const {
  if (!has_classes_) return Moments::of(labels).squares;
  std::ranges::sort(labels);
  const auto rows = static_cast<double>(labels.size());
  double sum = 0;
  for (auto run = labels.begin(); run != labels.end();) {
    const auto end = std::upper_bound(run, labels.end(), *run);
    const auto count = static_cast<double>(end - run);
    run = end;
    sum += count * (1 - count / rows);
  }
  return sum;
}

std::optional<Estimate> TargetSample::explained_by(const std::vector<double>& values, bool are_numbers) const {
  const double total = scatter(labels_);
  if (labels_.size() < kMinRelated || total == 0) return std::nullopt;
  std::vector<std::pair<double, double>> rows;
  for (const double value : labelled(values))
    rows.emplace_back(std::isnan(value) ? INFINITY : value, labels_[rows.size()]);
  std::ranges::sort(rows);
  const size_t min_group_rows = are_numbers ? std::max(rows.size() / kGroups, kMinInGroup) : 1;
  std::vector<std::vector<double>> groups(2);  // The first group pools the rare categories.
  for (size_t r = 0; r < rows.size(); ++r) {
    std::vector<double>& group = groups.back();
    group.push_back(rows[r].second);
    const double next = r + 1 < rows.size() ? rows[r + 1].first : NAN;
    if (next == rows[r].first || (group.size() < min_group_rows && std::isfinite(next))) continue;
    if (group.size() < kMinInGroup) std::ranges::copy(std::exchange(group, {}), std::back_inserter(groups[0]));
    if (!group.empty()) groups.emplace_back();
  }
  std::erase_if(groups, [](const std::vector<double>& group) { return group.empty(); });
  double within = 0;
  for (const std::vector<double>& group : groups) within += scatter(group);
  const auto count = static_cast<double>(rows.size());
  // A rare class reduces the effective sample size.
  const double effective_rows = has_classes_ ? std::min(count, 2 * total) : count;
  return Estimate{std::max(0.0, 1 - within / total * (count - 1) / (count - static_cast<double>(groups.size()))),
                  std::min(1.0, 3 / std::sqrt(effective_rows))};
}

bool TargetSample::is_given_away_by(const std::vector<double>& values, bool are_numbers) const {
  return gives_away(labelled(values), are_numbers, labels_,
                    has_classes_ ? std::set(labels_.begin(), labels_.end()).size() : 0);
}

}  // namespace headrace
