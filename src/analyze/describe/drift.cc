#include "analyze/describe/drift.h"

#include <numeric>

namespace headrace {
namespace {

constexpr double kMinRows = 30;
/// The margin in standard errors. It is wide because many files and columns are compared.
constexpr double kMargin = 4;
constexpr double kLargeShift = 0.5;
constexpr double kLargeShare = 0.2;
constexpr double kLargeFactor = 3;

double total_of(const std::vector<uint64_t>& buckets) { return std::accumulate(buckets.begin(), buckets.end(), 0.0); }

}  // namespace

void DriftFinder::add(size_t file, const TableStatistics& partition) {
  if (file != file_) finish();
  file_ = file;
  for (size_t c = 0; c < columns_.size(); ++c) columns_[c].file.merge(partition.columns.at(c).summary);
}

void DriftFinder::finish() {
  for (ColumnDrift& column : columns_) {
    const DriftSummary file = std::exchange(column.file, {});
    const auto rows = static_cast<double>(file.rows);
    if (rows >= kMinRows)
      column.nulls.offer(static_cast<double>(file.nulls) / rows, kMargin / 2 / std::sqrt(rows), file_);
    if (file.moments.count >= kMinRows)
      column.mean.offer(file.moments.mean, kMargin * file.moments.deviation() / std::sqrt(file.moments.count), file_);
    if (file.moments.count >= kMinRows && file.moments.min < file.moments.max) {
      const double error = std::sqrt((std::max(file.moments.kurtosis(), 0.0) + 2) / file.moments.count) / 2;
      column.spread.offer(std::log(file.moments.deviation()), kMargin * error, file_);
    }
    column.squares += file.moments.squares;
    column.varies_within |=
        file.moments.min < file.moments.max || std::ranges::count_if(file.buckets, std::identity()) > 1;
    const double here = total_of(file.buckets);
    const double before = total_of(column.earlier.buckets);
    if (std::min(here, before) >= kMinRows) {
      double distance = 0;
      double noise = 0;
      for (size_t b = 0; b < DriftSummary::kBuckets; ++b) {
        const auto ours = static_cast<double>(file.buckets[b]);
        const auto theirs = static_cast<double>(column.earlier.buckets[b]);
        distance += std::abs(ours / here - theirs / before) / 2;
        noise += std::sqrt((ours + theirs) / (here + before) * (1 / here + 1 / before)) / 2;
      }
      column.mix.offer(distance, noise + kMargin / 2 * std::sqrt(1 / here + 1 / before), file_);
    }
    column.earlier.merge(file);
  }
}

std::string DriftFinder::name(const Extreme& extreme) const { return table_.files()[extreme.file].name; }

std::string DriftFinder::finding(size_t index) const {
  const ColumnDrift& column = columns_[index];
  if (const auto& [high, low] = column.nulls; column.nulls.gap() > kLargeShare)
    return formatted("it is missing in {:.0f}% of {}, and in {:.0f}% of {}", 100 * high.value, name(high),
                     -100 * low.value + 0.0, name(low));
  // Times are expected to drift, and a column that is constant within each file is a partition key.
  if (table_.schema()[index].type == ColumnType::kTime || !column.varies_within) return "";
  if (const auto& [high, low] = column.mean;
      column.mean.gap() > kLargeShift * std::sqrt(column.squares / column.earlier.moments.count))
    return formatted("its mean is {:.4g} in {}, and {:.4g} in {}", high.value, name(high), -low.value + 0.0, name(low));
  if (const auto& [high, low] = column.spread; column.spread.gap() > std::log(kLargeFactor))
    return formatted("its standard deviation is {:.4g} in {}, and {:.4g} in {}", std::exp(high.value), name(high),
                     std::exp(-low.value), name(low));
  if (column.mix.at_least > kLargeShare)
    return formatted("about {:.0f}% of its values in {} differ from those in the files before", 100 * column.mix.value,
                     name(column.mix));
  return "";
}

}  // namespace headrace
