#include "prep/split.h"

#include "base/text.h"
#include "headrace/error.h"

namespace headrace {
namespace {

constexpr double kValidationShare = 0.1;

}  // namespace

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

  const uint64_t partition_hash = combine(place_.file, place_.index);
  const auto test_below = static_cast<uint64_t>(rule_.test_share * 0x1p32);
  constexpr auto kValidationBelow = static_cast<uint32_t>(kValidationShare * 0x1p32);
  for (size_t row = 0; row < rows_; ++row) {
    if (weights_[row] < 0) {
      const uint64_t number = place_.first_row + first_row_ + row + 1;
      throw Error(ErrorKind::kData, "negative_weight",
                  formatted("{}, row {}, column {}: the weight {} is negative", file_name_, number, quote(rule_.weight),
                            format_number(weights_[row])),
                  "Weights must be zero or more. Fix the cell, or leave out --weight.");
    }
    const uint64_t inner_hash =
        rule_.validates_by_position ? combine(partition_hash, first_row_ + row) : row_hashes_[row];
    const uint64_t hash = rule_.by_position ? combine(partition_hash, first_row_ + row) : row_hashes_[row];
    const Side training = static_cast<uint32_t>(inner_hash) < kValidationBelow ? Side::kValidation : Side::kFit;
    const Side side = (hash >> 32) < test_below ? Side::kTest : training;
    sides_[row] = weights_[row] > 0 && !std::isnan(labels_[row]) ? side : Side::kSkipped;
  }
}

void Splitter::hash_rows(const Block& block) {
  std::array<uint32_t, kMaxBlockRows> low{};
  std::array<uint32_t, kMaxBlockRows> high{};
  for (size_t c = 0; c < schema_.size(); ++c) {
    if (schema_[c].name == rule_.target) continue;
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
