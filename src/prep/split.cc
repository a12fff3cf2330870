#include "prep/split.h"

#include "base/archive.h"
#include "base/text.h"
#include "headrace/error.h"

namespace headrace {

Splitter::Splitter(const Kernels& kernels, const SplitRule& rule, const Schema& schema, PartitionPlace place,
                   std::string file_name)
    : kernels_(kernels),
      rule_(rule),
      schema_(schema),
      place_(place),
      file_name_(std::move(file_name)),
      access_(kernels) {
  for (const Column& column : schema) salts_.push_back(static_cast<uint32_t>(hash64(lower(column.name))));
}

void Splitter::assign(const Block& block) {
  first_row_ += rows_;
  rows_ = block.rows;
  hash_rows(block);
  load(block, rule_.target, 0, labels_);
  load(block, rule_.weight, 1, weights_);
  if (!rule_.exposure.empty()) load(block, rule_.exposure, 1, exposures_);
  const LabelAliases& aliases = rule_.adjustments.label_aliases;
  for (size_t row = 0; row < rows_ && !aliases.empty(); ++row) {
    const auto alias = std::isnan(labels_[row]) ? aliases.end() : aliases.find(labels_[row]);
    if (alias != aliases.end()) labels_[row] = alias->second;
  }

  std::array<uint64_t, kMaxBlockRows> hashes;
  std::copy_n(row_hashes_.begin(), rows_, hashes.begin());
  if (!rule_.cuts.key.empty()) hash_keys(block, hashes);
  const uint64_t partition_hash = combine(place_.file, place_.index);
  for (const uint32_t common : rule_.adjustments.common_rows) {
    for (size_t row = 0; row < rows_; ++row) {
      if (static_cast<uint32_t>(row_hashes_[row]) == common) hashes[row] = combine(partition_hash, first_row_ + row);
    }
  }
  const auto test_below = static_cast<uint64_t>(rule_.test_share * 0x1p32);
  constexpr auto kValidationBelow = static_cast<uint32_t>(kValidationShare * 0x1p32);
  const uint32_t first_validation = rule_.validation_part * kValidationBelow;
  expect_intact(place_.marks.empty() || first_row_ + rows_ <= place_.marks.size(), "a row has no mark");
  check_not_negative(weights(), rule_.weight, "weight",
                     "Weights must be zero or more. Fix the cell, or leave out [--weight]."_msg);
  check_not_negative(exposures(), rule_.exposure, "exposure",
                     "Exposures must be zero or more. Fix the cell, or leave such rows out with [--where]."_msg);
  for (size_t row = 0; row < rows_; ++row) {
    const uint64_t inner_hash = rule_.validates_by_position ? combine(partition_hash, first_row_ + row) : hashes[row];
    draws_[row] = (rule_.by_position ? inner_hash : hashes[row]) >> 32;
    const auto stratum =
        rule_.cuts.strata.empty() ? rule_.cuts.strata.end() : rule_.cuts.strata.find(stratum_of(labels_[row]));
    const Side training =
        static_cast<uint32_t>(inner_hash) - first_validation < kValidationBelow ? Side::kValidation : Side::kFit;
    const uint64_t test_limit = stratum == rule_.cuts.strata.end() ? test_below : stratum->second;
    const Side side = draws_[row] < test_limit ? Side::kTest : training;
    const bool is_usable = weights_[row] > 0 && exposures_[row] > 0 && !std::isnan(labels_[row]);
    sides_[row] = is_usable ? side : Side::kSkipped;
  }
  if (!rule_.group.empty()) skip_ungrouped(block);
  if (!rule_.cuts.time.empty()) apply_cuts(block);
  if (!rule_.adjustments.unsplit_labels.empty()) keep_unsplit_classes();
  if (!place_.marks.empty()) apply_marks();
  if (rule_.fold.count > 0) apply_fold();
  if (rule_.sampling != Sampling()) apply_sampling();
}

void Splitter::check_not_negative(std::span<const double> values, const std::string& column, const char* noun,
                                  const char* remedy) const {
  for (size_t row = 0; row < rows_ && !column.empty(); ++row) {
    const bool is_filtered_out = !place_.marks.empty() && place_.marks[first_row_ + row] == Mark::kOut;
    if (!(values[row] < 0) || is_filtered_out) continue;
    throw Error(ErrorKind::kData, formatted("negative_{}", noun),
                formatted("{}, row {}, column {}: the {} {} is negative", file_name_,
                          place_.first_row + first_row_ + row + 1, quote(column), noun, format_number(values[row])),
                remedy);
  }
}

void Splitter::skip_ungrouped(const Block& block) {
  const std::optional<size_t> column = find_column(schema_, rule_.group);
  const double* keys = column ? access_.keys(block.columns[*column], rows_) : nullptr;
  for (size_t row = 0; row < rows_; ++row) {
    if (keys == nullptr || std::isnan(keys[row])) {
      sides_[row] = Side::kSkipped;
    } else if (std::abs(keys[row]) >= kMaxExactInteger) {
      throw Error(ErrorKind::kData, "long_group_id",
                  formatted("{}, row {}, column {}: as a number, this group's id is too long to tell from others",
                            file_name_, place_.first_row + first_row_ + row + 1, quote(rule_.group)),
                  formatted("Train with [--types {}]."_msg, shell_word(rule_.group + "=string")));
    }
  }
}

void Splitter::hash_keys(const Block& block, std::span<uint64_t> hashes) {
  const std::optional<size_t> column = find_column(schema_, rule_.cuts.key);
  if (!column) return;
  const bool is_text = kind_of(schema_[*column].type) == CellKind::kCategory;
  const auto hash_of = [&](double key) -> uint64_t {
    if (is_text) return static_cast<uint64_t>(key);
    // Small numbers hash as their text does. Large ids would collide as float32.
    return std::abs(key) < 0x1p24 ? number_hash(key) : std::bit_cast<uint64_t>(key);
  };
  const double* keys = access_.keys(block.columns[*column], rows_);
  for (size_t row = 0; row < rows_; ++row) {
    if (std::isnan(keys[row])) continue;  // A row without a key belongs to no group, and keeps its own hash.
    hashes[row] = combine(0, hash_of(keys[row]));
  }
}

void Splitter::apply_cuts(const Block& block) {
  const SplitCuts& cuts = rule_.cuts;
  load(block, cuts.time, 0, times_);
  for (size_t row = 0; row < rows_; ++row) {
    if (times_[row] >= rule_.adjustments.undated_from) times_[row] = kMissingNumber;
    if (cuts.skips_undated && std::isnan(times_[row])) sides_[row] = Side::kSkipped;
    if (!is_training(sides_[row])) continue;
    if (std::isfinite(cuts.validation_from))
      sides_[row] = times_[row] >= cuts.validation_from ? Side::kValidation : Side::kFit;
    if (times_[row] >= cuts.test_from) sides_[row] = Side::kTest;
  }
}

void Splitter::keep_unsplit_classes() {
  for (size_t row = 0; row < rows_; ++row) {
    if (sides_[row] != Side::kSkipped && rule_.adjustments.unsplit_labels.contains(labels_[row]))
      sides_[row] = Side::kFit;
  }
}

void Splitter::apply_marks() {
  for (size_t row = 0; row < rows_; ++row) {
    const Mark mark = place_.marks[first_row_ + row];
    if (mark != Mark::kIn && sides_[row] != Side::kSkipped)
      sides_[row] = mark == Mark::kOut ? Side::kSkipped : Side::kTest;
  }
}

void Splitter::apply_fold() {
  const Fold& fold = rule_.fold;
  for (size_t row = 0; row < rows_; ++row) {
    Side& side = sides_[row];
    if (!is_training(side)) {
      side = Side::kSkipped;
    } else if (rule_.cuts.time.empty()) {
      const auto range = fold.strata.find(stratum_of(labels_[row]));
      const bool is_in_fold = range == fold.strata.end()
                                  ? reduce(mix32(draws_[row]), fold.count) == fold.index
                                  : draws_[row] >= range->second.first && draws_[row] < range->second.second;
      if (is_in_fold && !rule_.adjustments.unsplit_labels.contains(labels_[row])) side = Side::kTest;
    } else if (times_[row] >= fold.gap_from) {
      side = times_[row] >= fold.from && times_[row] < fold.until ? Side::kTest : Side::kSkipped;
    }
  }
}

void Splitter::apply_sampling() {
  const Sampling& sampling = rule_.sampling;
  for (size_t row = 0; row < rows_; ++row) {
    const auto found = sampling.class_shares.find(stratum_of(labels_[row]));
    const double share = sampling.share * (found == sampling.class_shares.end() ? 1 : found->second);
    const uint64_t draw = combine(row_hashes_[row], place_.first_row + first_row_ + row) >> 11;
    if (is_training(sides_[row]) && static_cast<double>(draw) >= share * 0x1p53) sides_[row] = Side::kSkipped;
  }
}

void Splitter::hash_rows(const Block& block) {
  std::array<uint32_t, kMaxBlockRows> low{};
  std::array<uint32_t, kMaxBlockRows> high{};
  for (size_t c = 0; c < schema_.size(); ++c) {
    if (schema_[c].name == rule_.target || rule_.adjustments.unhashed.contains(schema_[c].name)) continue;
    kernels_.hash_cells(access_.cell_hashes(block.columns[c], rows_), rows_, salts_[c], low.data(), high.data());
  }
  for (size_t row = 0; row < rows_; ++row) row_hashes_[row] = mix64((uint64_t{high[row]} << 32 | low[row]) + 1);
}

void Splitter::load(const Block& block, const std::string& name, double fallback, std::vector<double>& out) {
  const auto column = std::ranges::lower_bound(schema_, name, {}, &Column::name);
  if (column != schema_.end() && column->name == name) {
    std::copy_n(access_.keys(block.columns[column - schema_.begin()], rows_), rows_, out.begin());
  } else {
    std::fill_n(out.begin(), rows_, name.empty() ? fallback : kMissingNumber);
  }
}

}  // namespace headrace
