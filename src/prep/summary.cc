#include "prep/summary.h"

#include "base/archive.h"

namespace headrace {
namespace {

constexpr size_t kDistinctRowsKept = 1024;
constexpr size_t kRowHashesKept = 512;
/// The multiples of this number spread evenly over 64 bits, so that equal rows are sampled as often as others.
constexpr uint64_t kGoldenStep = 0x9e3779b97f4a7c15ULL;

size_t test_sample_rows(size_t columns) { return sample_rows(columns) / 4; }

Summary empty_summary(const Schema& schema) {
  Summary summary;
  const size_t category_limit = sketch_size(schema);
  for (const Column& column : schema) {
    const bool is_number = kind_of(column.type) == CellKind::kNumber;
    summary.training.columns.push_back(
        {.distinct = DistinctSketch(is_number ? sketch_size(schema.size()) : category_limit)});
  }
  summary.training.sample = RowSample(sample_rows(schema.size()), schema.size());
  summary.test_sample = RowSample(test_sample_rows(schema.size()), schema.size());
  summary.distinct_rows = summary.training.inputs = summary.training.examples = DistinctSketch(kDistinctRowsKept);
  summary.row_hashes = RowSample(kRowHashesKept, 1);
  return summary;
}

void finish_sketches(Summary& summary) {
  for (DistinctSketch* rows : {&summary.distinct_rows, &summary.training.inputs, &summary.training.examples})
    rows->finish();
  for (ColumnSummary& column : summary.training.columns) {
    if (!column.whole) column.distinct = DistinctSketch(sketch_size(summary.training.columns.size()));
    column.distinct.finish();
    if (!column.distinct.is_exact()) column.ranges.clear();
  }
}

ValueRange widen_range(ColumnSummary& column, uint32_t name, ValueRange values) {
  if (!column.distinct.is_exact()) return values;
  ValueRange& range = column.ranges[name];
  range = {std::min(range.min, values.min), std::max(range.max, values.max)};
  return range;
}

}  // namespace

void LabelCounts::add(double label, const Count& count) {
  if (too_many) return add_extreme(label, count.rows);
  Count& total = labels[label];
  total.rows += count.rows;
  total.weight += count.weight;
  if (labels.size() > kMaxClasses) give_up();
}

void LabelCounts::merge(const LabelCounts& other) {
  if (other.too_many) give_up();
  for (const auto& [label, count] : other.labels) add(label, count);
  for (const auto& [label, rows] : other.extremes) add_extreme(label, rows);
}

std::pair<double, double> LabelCounts::ignored_range() const {
  if (extremes.size() < 2 * kExtremes) return {INFINITY, -INFINITY};
  const auto last_low = std::next(extremes.begin(), kExtremes - 1);
  return {last_low->first, std::next(last_low)->first};
}

void LabelCounts::give_up() {
  too_many = true;
  for (const auto& [label, count] : std::exchange(labels, {})) add_extreme(label, count.rows);
}

void LabelCounts::add_extreme(double label, uint64_t rows) {
  extremes[label] += rows;
  if (extremes.size() > 2 * kExtremes) extremes.erase(std::next(extremes.begin(), kExtremes));
}

Summariser::Summariser(const Kernels& kernels, const SplitRule& rule, const Schema& schema, PartitionPlace place,
                       std::string file_name)
    : kernels_(kernels),
      schema_(schema),
      target_(rule.target),
      draws_test_rows_(rule.test_share > 0),
      exposure_power_(rule.exposure.empty() ? std::nullopt : std::optional(rule.exposure_power)),
      splitter_(kernels, rule, schema, place, std::move(file_name)),
      access_(kernels),
      summary_(empty_summary(schema)),
      seen_numbers_(schema.size()) {}

void Summariser::add(const Block& block) {
  expect_intact(block.columns.size() == schema_.size(), "a block has the wrong columns");
  splitter_.assign(block);
  BlockStats& stats = split_.blocks.emplace_back();
  record_sides(stats);
  add_labels(stats);
  if (stats.test > 0) sample_test_rows(block);
  for (size_t c = 0; c < schema_.size(); ++c) {
    const ColumnView& column = block.columns[c];
    if (column.encoding == Encoding::kSparse) stats.sparse_values += column.words()[block.rows] - column.words()[0];
    if (training_rows_.empty()) continue;
    add_column(block, c);
    map_labels(block, c);
    if (schema_[c].name != target_) continue;
    // The splitter has given each spelling of a label the key of its class.
    for (const auto& [row, slot] : sampled_) summary_.training.sample.set(slot, c, splitter_.labels()[row]);
  }
  split_.stats.sparse_values += stats.sparse_values;
  split_.stats.max_sparse_values = std::max(split_.stats.max_sparse_values, stats.sparse_values);
}

void Summariser::record_sides(BlockStats& stats) {
  const std::span<const Side> sides = splitter_.sides();
  RowCounts counts;
  split_.packed_sides.resize((splitter_.first_row() + sides.size() + 3) / 4);
  training_rows_.resize(sides.size());
  size_t training = 0;
  for (size_t row = 0; row < sides.size(); ++row) {
    const size_t position = splitter_.first_row() + row;
    const auto side = static_cast<unsigned>(sides[row]);
    split_.packed_sides[position / 4] |= side << (position % 4 * 2);
    ++counts.sides[side];
    training_rows_[training] = static_cast<uint16_t>(row);
    training += (side ^ side >> 1) & 1U;  // Adds 1 for kFit and kValidation, without a branch.
    if (sides[row] == Side::kSkipped) continue;
    const uint64_t hash = splitter_.row_hashes()[row];
    summary_.distinct_rows.add(static_cast<uint32_t>(hash));
    summary_.checksum += mix64(hash + std::bit_cast<uint64_t>(splitter_.labels()[row]));
    if (!draws_test_rows_ && sides[row] == Side::kTest) continue;
    if (const ptrdiff_t slot = summary_.row_hashes.offer(hash + position * kGoldenStep); slot >= 0)
      summary_.row_hashes.set(slot, 0, static_cast<uint32_t>(hash));
  }
  training_rows_.resize(training);
  stats.rows = static_cast<uint16_t>(sides.size());
  stats.fit = static_cast<uint16_t>(counts.of(Side::kFit));
  stats.validation = static_cast<uint16_t>(counts.of(Side::kValidation));
  stats.test = static_cast<uint16_t>(counts.of(Side::kTest));
  split_.stats.rows.merge(counts);
  summary_.training.rows += training;
}

void Summariser::add_labels(BlockStats& stats) {
  const std::span<const double> labels = splitter_.labels();
  const std::span<const double> weights = splitter_.weights();
  // Tallying the block in a small table first spares a tree lookup for each row.
  std::array<std::pair<double, LabelCounts::Count>, 64> tallies{};
  const auto count_labels = [&](LabelCounts& counts, auto wanted) {
    const auto [low, high] = counts.ignored_range();
    for (size_t row = 0; row < labels.size(); ++row) {
      if ((labels[row] > low && labels[row] < high) || !wanted(splitter_.sides()[row])) continue;
      auto& [label, tally] = tallies[mix64(std::bit_cast<uint64_t>(labels[row])) % tallies.size()];
      if (label != labels[row] && tally.rows > 0) counts.add(label, std::exchange(tally, {}));
      label = labels[row];
      ++tally.rows;
      tally.weight += weights[row];
    }
    for (auto& [label, tally] : tallies) {
      if (tally.rows > 0) counts.add(label, std::exchange(tally, {}));
    }
  };
  count_labels(summary_.training.labels, is_training);
  if (stats.test > 0) count_labels(summary_.test_labels, [](Side side) { return side == Side::kTest; });

  const Moments moments = label_moments();
  split_.stats.label.merge(moments);
  stats.label_rank = static_cast<float>(moments.mean);

  sampled_.clear();
  for (const uint16_t row : training_rows_) {
    const uint64_t input = splitter_.row_hashes()[row];
    const uint64_t example = mix64(input + std::bit_cast<uint64_t>(labels[row]));
    summary_.training.inputs.add(static_cast<uint32_t>(input));
    summary_.training.examples.add(static_cast<uint32_t>(example));
    const ptrdiff_t slot = summary_.training.sample.offer(mix64(example + splitter_.first_row() + row));
    if (slot >= 0) sampled_.emplace_back(row, slot);
  }
}

Moments Summariser::label_moments() const {
  std::array<double, kMaxBlockRows> labels;
  std::array<double, kMaxBlockRows> weights;
  const size_t count = training_rows_.size();
  if (!exposure_power_) {
    const size_t rows = splitter_.labels().size();
    return Moments::of({take_rows(splitter_.labels().data(), rows, training_rows_, labels.data()), count},
                       {take_rows(splitter_.weights().data(), rows, training_rows_, weights.data()), count});
  }
  for (size_t i = 0; i < count; ++i) {
    const double exposure = splitter_.exposures()[training_rows_[i]];
    labels[i] = splitter_.labels()[training_rows_[i]] / exposure;
    weights[i] = splitter_.weights()[training_rows_[i]] * std::pow(exposure, *exposure_power_);
  }
  return Moments::of({labels.data(), count}, {weights.data(), count});
}

void Summariser::sample_test_rows(const Block& block) {
  RowSample& sample = summary_.test_sample;
  std::vector<std::pair<size_t, size_t>> sampled;
  for (size_t row = 0; row < block.rows; ++row) {
    if (splitter_.sides()[row] != Side::kTest) continue;
    const ptrdiff_t slot = sample.offer(mix64(splitter_.row_hashes()[row] + splitter_.first_row() + row));
    if (slot >= 0) sampled.emplace_back(row, slot);
  }
  for (size_t c = 0; c < schema_.size() && !sampled.empty(); ++c) {
    const ColumnView& column = block.columns[c];
    const double* keys = kind_of(schema_[c].type) == CellKind::kSparse ? nullptr : access_.keys(column, block.rows);
    for (const auto& [row, slot] : sampled)
      sample.set(slot, c, keys != nullptr ? keys[row] : sampled_length(column.sparse(row).size()));
  }
}

void Summariser::add_column(const Block& block, size_t index) {
  const ColumnView& column = block.columns[index];
  ColumnSummary& summary = summary_.training.columns[index];
  RowSample& sample = summary_.training.sample;
  const size_t count = training_rows_.size();
  switch (kind_of(schema_[index].type)) {
    case CellKind::kNumber: {
      const double* numbers = access_.numbers(column, block.rows);
      for (const auto& [row, slot] : sampled_) sample.set(slot, index, numbers[row]);
      const double* taken = access_.numbers(column, block.rows, training_rows_);
      const NumberRange range = kernels_.range(taken, count);
      summary.present += count - range.missing;
      summary.min = std::min(summary.min, range.min);
      summary.max = std::max(summary.max, range.max);
      summary.whole &= range.whole;
      if (summary.whole && schema_[index].type != ColumnType::kTime) add_whole_numbers(taken, range, index);
      break;
    }
    case CellKind::kCategory: {
      for (const auto& [row, slot] : sampled_) {
        sample.set(slot, index, column.hash(row) == kMissingCategory ? kMissingNumber : column.hash(row));
      }
      const std::span hashes(access_.hashes(column, block.rows, training_rows_), count);
      const bool has_seen_all = column.max_distinct > 0 && summary.distinct.is_exact() &&
                                summary.distinct.hashes().size() == column.max_distinct;
      if (has_seen_all) {
        uint32_t present = 0;
        for (const uint32_t hash : hashes) present += hash != kMissingCategory ? 1 : 0;
        summary.present += present;
      } else {
        summary.present += summary.distinct.add(kernels_, hashes);
      }
      break;
    }
    case CellKind::kSparse:
      for (const auto& [row, slot] : sampled_) sample.set(slot, index, sampled_length(column.sparse(row).size()));
      add_sparse(column, summary);
      break;
  }
}

void Summariser::add_whole_numbers(const double* numbers, const NumberRange& range, size_t index) {
  ColumnSummary& summary = summary_.training.columns[index];
  const size_t count = training_rows_.size();
  const size_t small_limit = sketch_size(schema_.size());
  const auto limit = static_cast<double>(small_limit);
  if (range.min < 0 || range.max > 64 * limit) {
    const bool may_be_long = std::max(-range.min, range.max) >= kFirstLongCode;
    summary.distinct.add(kernels_, {access_.code_hashes(numbers, count, may_be_long), count});
    return;
  }
  // Counts are mostly small. A table of small numbers stays in the L1 cache, which the sketch's index does not.
  std::vector<uint8_t>& seen = seen_numbers_[index];
  seen.resize(small_limit + 1);
  uint8_t* const marks = seen.data();
  for (const double number : std::span(numbers, count))
    marks[static_cast<int32_t>(number < limit ? number : limit)] = 1;
  for (size_t row = 0; range.max >= limit && row < count; ++row) {
    if (numbers[row] >= limit) summary.distinct.add(code_hash(numbers[row]));
  }
}

void Summariser::map_labels(const Block& block, size_t index) {
  ColumnSummary& summary = summary_.training.columns[index];
  if (target_.empty() || schema_[index].name == target_) return;
  if (!summary.labels.holds() && !summary.labels_by_presence.holds()) return;
  const ColumnView& column = block.columns[index];
  const bool is_sparse = kind_of(schema_[index].type) == CellKind::kSparse;
  const double* keys = is_sparse ? nullptr : access_.keys(column, block.rows);
  const auto sparse_key = [&](size_t row) { return column.sparse(row).empty() ? kMissingNumber : 1.0; };
  for (const uint16_t row : training_rows_) {
    const double key = is_sparse ? sparse_key(row) : keys[row];
    if (!std::isnan(key)) summary.labels.add(key, splitter_.labels()[row]);
    summary.labels_by_presence.add(std::isnan(key) || key == 0 ? key : 1, splitter_.labels()[row]);
  }
}

void Summariser::add_sparse(const ColumnView& column, ColumnSummary& summary) {
  // This small cache saves most lookups in the sketch and the map.
  std::array<std::pair<uint32_t, ValueRange>, 256> noted{};
  for (const uint16_t row : training_rows_) {
    summary.present += column.sparse(row).empty() ? 0 : 1;
    for (const SparseValue& item : column.sparse(row)) {
      if (!summary.distinct.is_exact()) {
        summary.distinct.add(item.hash);
        continue;
      }
      auto& [name, range] = noted[item.hash % noted.size()];
      const bool needs_update = name != item.hash || item.value < range.min || item.value > range.max;
      if (needs_update) {
        summary.distinct.add(item.hash);
        name = item.hash;
        range = widen_range(summary, item.hash, {item.value, item.value});
      }
    }
  }
}

std::pair<PartitionSplit, Summary> Summariser::finish() {
  for (size_t c = 0; c < seen_numbers_.size(); ++c) {
    std::vector<uint32_t> hashes;
    for (size_t number = 0; number + 1 < seen_numbers_[c].size(); ++number) {
      if (seen_numbers_[c][number] != 0) hashes.push_back(code_hash(static_cast<double>(number)));
    }
    summary_.training.columns[c].distinct.add_last(hashes);
  }
  finish_sketches(summary_);
  return {std::move(split_), std::move(summary_)};
}

SummaryMerger::SummaryMerger(const Schema& schema) : summary_(empty_summary(schema)) {
  summary_.names.resize(schema.size(), ValueNames(sketch_size(schema)));
}

void SummaryMerger::add(const Summary& partition, std::span<const size_t> indices) {
  TrainingSummary& training = summary_.training;
  expect_intact(partition.training.columns.size() == indices.size() && partition.names.size() == indices.size(),
                "a summary has the wrong columns");
  training.sample.merge(partition.training.sample, indices);
  training.rows += partition.training.rows;
  for (size_t c = 0; c < indices.size(); ++c) {
    const ColumnSummary& part = partition.training.columns[c];
    ColumnSummary& column = training.columns[indices[c]];
    column.present += part.present;
    column.min = std::min(column.min, part.min);
    column.max = std::max(column.max, part.max);
    column.whole &= part.whole;
    column.distinct.merge(part.distinct);
    column.labels.merge(part.labels);
    column.labels_by_presence.merge(part.labels_by_presence);
    for (const auto& [name, range] : part.ranges) widen_range(column, name, range);
    summary_.names[indices[c]].add_names(partition.names[c]);
  }
  training.labels.merge(partition.training.labels);
  summary_.test_labels.merge(partition.test_labels);
  for (const auto& [label, count] : partition.training.labels.labels) {
    if (!training.labels.too_many) label_weights_[label].add(count.weight);
  }
  training.inputs.merge(partition.training.inputs);
  training.examples.merge(partition.training.examples);
  summary_.test_sample.merge(partition.test_sample, indices);
  summary_.checksum += partition.checksum;
  summary_.distinct_rows.merge(partition.distinct_rows);
  summary_.row_hashes.merge(partition.row_hashes, std::array<size_t, 1>{0});
}

Summary SummaryMerger::finish() {
  finish_sketches(summary_);
  summary_.training.sample.finish();
  summary_.test_sample.finish();
  summary_.row_hashes.finish();
  for (auto& [label, count] : summary_.training.labels.labels) count.weight = label_weights_[label].value();
  return std::move(summary_);
}

size_t sketch_size(const Schema& schema) { return sketch_size(schema.size() - count_kind(schema, CellKind::kNumber)); }

uint64_t summary_bytes(const Schema& schema) {
  constexpr size_t kBytesPerDistinctValue = 144;  // A value is in a sketch, among the names, and in their indices.
  constexpr size_t kBytesPerColumn = 1024;
  const size_t sketched = schema.size() - count_kind(schema, CellKind::kNumber);
  constexpr size_t kBytesPerDistinctNumber = 32;
  return sketched * sketch_size(schema) * kBytesPerDistinctValue +
         (schema.size() - sketched) * sketch_size(schema.size()) * kBytesPerDistinctNumber +
         schema.size() *
             ((sample_rows(schema.size()) + test_sample_rows(schema.size())) * sizeof(double) + kBytesPerColumn);
}

}  // namespace headrace
