#include "analyze/describe/description.h"

#include "analyze/describe/drift.h"
#include "analyze/describe/duplicates.h"
#include "analyze/describe/relation.h"
#include "prep/target.h"
#include "prep/task.h"

namespace headrace {
namespace {

constexpr size_t kMaxPairedColumns = 64;
constexpr size_t kBins = 20;
constexpr std::array kShares{0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99};
constexpr double kRareShare = 0.1;

bool is_number(const Column& column) { return kind_of(column.type) == CellKind::kNumber; }

std::vector<ValueCounts::Item> most_frequent(const ValueCounts& counts, size_t max_items) {
  std::vector<ValueCounts::Item> items = counts.items();
  // A count within the sketch's error does not show that the value is frequent.
  std::erase_if(items, [&](const ValueCounts::Item& item) { return item.count <= counts.max_undercount(); });
  const auto end = items.begin() + static_cast<ptrdiff_t>(std::min(items.size(), max_items));
  std::ranges::partial_sort(
      items, end, [](const auto& a, const auto& b) { return std::tie(b.count, a.key) < std::tie(a.count, b.key); });
  return {items.begin(), end};
}

bool is_rounded(const Column& about, const CentralMoments& moments) {
  return about.type == ColumnType::kInteger && std::max(-moments.min, moments.max) >= kMaxExactInteger;
}

void add_histogram(const ColumnStatistics& statistics, ColumnDescription& column) {
  // Bins that held different numbers of integers would show a pattern that is not there.
  const double span = column.max - column.min;
  const bool has_whole_bins = (statistics.is_whole && span < kBins * kBins) || span == 0;
  const double width = std::ceil((span + 1) / kBins);
  const size_t bins = has_whole_bins ? static_cast<size_t>(span / width) + 1 : kBins;
  for (size_t b = 0; b <= bins; ++b) {
    const auto steps = static_cast<double>(b);
    column.edges.push_back(has_whole_bins ? column.min + steps * width - 0.5
                                          : std::lerp(column.min, column.max, steps / kBins));
  }
  column.counts.resize(bins);
  for (const auto& [value, weight] : statistics.quantiles.points()) {
    const auto upper_edge = std::upper_bound(column.edges.begin() + 1, column.edges.end() - 1, value);
    column.counts[upper_edge - column.edges.begin() - 1] += weight;
  }
  for (double& count : column.counts) count = std::round(count);
}

ColumnDescription describe_column(const Column& about, const ColumnStatistics& statistics) {
  const CentralMoments& moments = statistics.summary.moments;
  const ValueCounts& counts = statistics.counts;
  ColumnDescription column{about.name, std::string(type_name(about.type)), statistics.summary.nulls};
  column.distinct.value = static_cast<double>(counts.items().size());
  if (!counts.is_exact()) {
    // Categories are 32-bit hashes, so their count is corrected for collisions.
    const double found = counts.distinct().count();
    const double count = is_number(about) ? found : -0x1p32 * std::log1p(-std::min(found / 0x1p32, 0.99));
    column.distinct = {std::round(std::min(count, static_cast<double>(statistics.summary.rows - column.nulls))),
                       std::ceil(count * counts.distinct().error())};
  }
  if (is_rounded(about, moments))
    column.distinct.error = std::max(column.distinct.error, moments.count - column.distinct.value);
  column.top_shortfall = counts.max_undercount();
  if (!is_number(about) || moments.count == 0) return column;
  column.min = moments.min;
  column.max = moments.max;
  column.mean = moments.mean;
  column.deviation = moments.deviation();
  column.skewness = moments.skewness();
  column.kurtosis = moments.kurtosis();
  for (const double share : kShares) column.quantiles.emplace_back(share, statistics.quantiles.at(share));
  column.rank_error = statistics.quantiles.rank_error();
  add_histogram(statistics, column);
  return column;
}

class Describer {
 public:
  Describer(BlockSource& source, const DescriptionRequest& request, DescribeResult& result)
      : source_(source),
        context_(source.context()),
        schema_(source.table().schema()),
        request_(request),
        result_(result),
        drift_(source.table()) {}

  void run() {
    uint64_t likely_rows = 0;
    for (const TableFile& file : source_.table().files()) likely_rows += file.likely_rows;
    DuplicateCounter duplicates(context_, likely_rows);
    const std::vector<size_t> paired = paired_columns();
    held_ = gather_statistics(source_, {true, paired}, [&](size_t file, size_t partition, const TableStatistics& part) {
      drift_.add(file, part);
      duplicates.add(part.row_hashes);
      note_places(file, partition, part);
    });
    drift_.finish();
    result_.rows = statistics().rows;
    result_.duplicate_rows = context_.timed("duplicates", [&] { return duplicates.count(); });
    for (const size_t c : request_.order)
      result_.columns.push_back(describe_column(schema_[c], statistics().columns[c]));
    add_top_values();
    add_correlations(paired);
    if (request_.target) relate_to_target();
    flag_columns();
    if (flagged_.contains("rounded_integers")) {
      result_.duplicate_rows.error += result_.duplicate_rows.value;
    } else if (const auto [count, error] = result_.duplicate_rows; count > 0 && request_.has_all_columns) {
      context_.warn("duplicate_rows",
                    formatted("{}{} ({:.3g}%) repeat an earlier row in every column", error > 0 ? "about " : "",
                              plural(std::llround(count), "row"), 100 * count / static_cast<double>(result_.rows)));
    }
  }

 private:
  [[nodiscard]] const TableStatistics& statistics() const { return held_.table; }

  [[nodiscard]] std::vector<size_t> paired_columns() const {
    std::vector<size_t> paired = request_.order;
    std::erase_if(paired, [&](size_t c) { return !is_number(schema_[c]); });
    if (paired.size() <= kMaxPairedColumns) return paired;
    context_.warn(
        "few_correlations",
        formatted("correlations are of the first {} of {} columns of numbers. Choose others with [--columns]."_msg,
                  kMaxPairedColumns, paired.size()));
    if (const auto target = std::ranges::find(paired, request_.target);
        target != paired.end() && target >= paired.begin() + kMaxPairedColumns)
      paired[kMaxPairedColumns - 1] = *target;
    paired.resize(kMaxPairedColumns);
    return paired;
  }

  /// Remembers where each frequent category without a name was first counted, so that its text can be looked up.
  void note_places(size_t file, size_t partition, const TableStatistics& part) {
    partitions_.emplace_back(file, partition);
    for (size_t c = 0; c < schema_.size() && places_.size() < kMaxPlaces; ++c) {
      if (schema_[c].type != ColumnType::kString ||
          part.columns[c].counts.items().size() == part.columns[c].names.size())
        continue;
      for (const auto& [key, count] : most_frequent(part.columns[c].counts, 2 * kMaxTopValues))
        places_.try_emplace({c, static_cast<uint32_t>(key)}, partitions_.size() - 1);
    }
  }

  /// Finds the text of each wanted category, searching from the partition in which it was first counted.
  [[nodiscard]] DescriptionRequest::Names look_up(DescriptionRequest::Names wanted) const {
    std::map<size_t, DescriptionRequest::Names> by_partition;
    for (const auto& [value, name] : wanted) by_partition[places_.contains(value) ? places_.at(value) : 0][value];
    while (!by_partition.empty() && by_partition.begin()->first < partitions_.size()) {
      auto node = by_partition.extract(by_partition.begin());
      request_.find_names(partitions_[node.key()].first, partitions_[node.key()].second, node.mapped());
      for (const auto& [value, name] : node.mapped()) {
        wanted[value] = name;
        if (name.empty()) by_partition[node.key() + 1][value];
      }
    }
    return wanted;
  }

  void add_top_values() {
    DescriptionRequest::Names names;
    for (const size_t c : request_.order) {
      const ColumnStatistics& column = statistics().columns[c];
      if (schema_[c].type != ColumnType::kString) continue;
      for (const auto& [key, count] : most_frequent(column.counts, kMaxTopValues)) {
        if (!column.names.contains(static_cast<uint32_t>(key))) names[{c, static_cast<uint32_t>(key)}];
      }
    }
    if (!names.empty()) {
      names = source_.store().get_or_build_value<DescriptionRequest::Names>(
          {EntryKind::kSummary, digest_of(std::string("names"), source_.key(), schema_, names)}, "top values",
          [&] { return look_up(names); });
    }
    for (size_t i = 0; const size_t c : request_.order) {
      const ColumnStatistics& column = statistics().columns[c];
      std::vector<TopValue>& top = result_.columns[i++].top;
      if (kind_of(schema_[c].type) == CellKind::kSparse) continue;
      for (const auto& [key, count] : most_frequent(column.counts, kMaxTopValues)) {
        const auto hash = static_cast<uint32_t>(key);
        if (is_number(schema_[c])) {
          top.push_back({"", std::bit_cast<double>(key), count});
        } else {
          top.push_back({column.names.contains(hash) ? column.names.at(hash) : names.at({c, hash}), NAN, count});
        }
      }
    }
  }

  void add_correlations(const std::vector<size_t>& paired) {
    for (size_t a = 0; a < paired.size(); ++a) {
      result_.correlated.push_back(schema_[paired[a]].name);
      std::vector<double>& row = result_.correlations.emplace_back();
      const CentralMoments& moments = statistics().columns[paired[a]].summary.moments;
      const double self_correlation = moments.min < moments.max ? 1 : NAN;
      for (size_t b = 0; b < paired.size(); ++b) {
        row.push_back(a != b ? statistics().pairs.correlation(a, b) : self_correlation);
        if (a != b && paired[b] == request_.target)
          result_.columns[std::ranges::find(request_.order, paired[a]) - request_.order.begin()].target_correlation =
              row.back();
      }
    }
  }

  void flag(ColumnDescription& column, const std::string& code, const std::string& message) {
    column.flags.push_back(code);
    size_t& count = flagged_[code];
    ++count;
    if (count <= kMaxWarnings) context_.warn(code, formatted("column {} {}", quote(column.name), message));
  }

  void relate_to_target() {
    const size_t target = *request_.target;
    const ColumnStatistics& labels = statistics().columns[target];
    ColumnDescription& described = result_.columns[std::ranges::find(request_.order, target) - request_.order.begin()];
    const bool has_classes =
        !is_number(schema_[target]) || (labels.is_whole && described.distinct.value <= kUsualMaxClasses);
    result_.target = described.name;
    const TargetSample sample(statistics().sample.column(target), has_classes);
    for (size_t i = 0; const size_t c : request_.order) {
      ColumnDescription& column = result_.columns[i++];
      if (c == target || kind_of(schema_[c].type) == CellKind::kSparse) continue;
      const std::vector<double> values = statistics().sample.column(c);
      column.explained = sample.explained_by(values, is_number(schema_[c]));
      // The sample may lack a rare class, so the correlation, which covers all rows, is checked too.
      const bool is_copy =
          column.nulls <= described.nulls && result_.rows >= 100 && std::abs(column.target_correlation) > 0.9999;
      if (is_copy || sample.is_given_away_by(values, is_number(schema_[c])))
        flag(column, "leak",
             formatted("gives away the target {} by itself, which suggests a leak", quote(described.name)));
    }
    const std::vector<ValueCounts::Item> classes = labels.counts.items();
    if (!has_classes || !labels.counts.is_exact() || classes.size() < 2) return;
    const double rarest = static_cast<double>(std::ranges::min(classes, {}, &ValueCounts::Item::count).count);
    const auto top_count = static_cast<double>(described.top[0].count);
    if (rarest < kRareShare * top_count) {
      flag(
          described, "imbalance",
          formatted(
              "is imbalanced: its rarest class has {:.3g}% of the rows. See train's [--balance] and [--threshold]."_msg,
              100 * rarest / static_cast<double>(result_.rows - described.nulls)));
    }
  }

  void flag_columns() {
    for (size_t i = 0; const size_t c : request_.order) {
      ColumnDescription& column = result_.columns[i++];
      const auto present = static_cast<double>(result_.rows - column.nulls);
      const ColumnType type = schema_[c].type;
      // Integers with a wide range, such as amounts of money, can be unique by chance.
      const bool may_be_id = type == ColumnType::kString ||
                             (type == ColumnType::kInteger &&
                              (column.max - column.min < 4 * present || lower(column.name).ends_with("id")));
      if (is_rounded(schema_[c], statistics().columns[c].summary.moments)) {
        flag(column, "rounded_integers",
             formatted("has integers beyond 2^53, which are rounded, so different ones may count as equal. If they are "
                       "IDs, pass [--types {}=string]."_msg,
                       printable(column.name)));
      } else if (column.distinct.value <= 1) {
        const char* const if_present = column.nulls > 0 ? "has only one value, and gaps" : "is constant";
        flag(column, "constant_column", present == 0 ? "is empty" : if_present);
      } else if (may_be_id && present >= 100 && column.distinct.value + column.distinct.error >= 0.98 * present) {
        flag(column, "id_column", "looks like an ID, since nearly every row has its own value");
      } else if (const std::string finding = drift_.finding(c); !finding.empty()) {
        flag(column, "drift", "differs between files: " + finding);
      }
    }
  }

  static constexpr size_t kMaxPlaces = 1U << 15;
  static constexpr size_t kMaxWarnings = 10;  ///< The limit applies to each kind of warning.

  BlockSource& source_;
  Context& context_;
  const Schema& schema_;
  const DescriptionRequest& request_;
  DescribeResult& result_;
  DriftFinder drift_;
  HeldStatistics held_;
  std::vector<std::pair<size_t, size_t>> partitions_;
  std::map<std::pair<uint64_t, uint32_t>, size_t> places_;
  std::map<std::string, size_t> flagged_;
};

}  // namespace

void describe_table(BlockSource& source, const DescriptionRequest& request, DescribeResult& result) {
  Describer(source, request, result).run();
}

}  // namespace headrace
