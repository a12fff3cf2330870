#include "prep/identifiers.h"

#include "data/column_names.h"
#include "prep/sample_values.h"

namespace headrace {
namespace {

constexpr double kMinUniqueShare = 0.98;
/// With fewer rows than this, distinct values alone do not make a column an ID. Its name or its range must say so.
constexpr uint64_t kMinRowsToTell = 100;
constexpr uint64_t kMinNumberedRows = 20;

/// Returns three standard errors of a sketch's count, relative to the count.
double count_error(const DistinctSketch& sketch) {
  return sketch.is_exact() ? 0 : 3 / std::sqrt(static_cast<double>(sketch.hashes().size()));
}

/// Returns whether distinct whole numbers lie so close together that random amounts would have had repeats.
bool are_distinct_by_design(const ColumnSummary& column) {
  constexpr double kMinAvoidedRepeats = 12;
  const auto rows = static_cast<double>(column.present);
  const double range = column.max - column.min + 1;
  const double distinct_by_chance = -range * std::expm1(-rows / range);
  return range <= 1.5 * rows ||
         column.distinct.count() - distinct_by_chance >= kMinAvoidedRepeats + count_error(column.distinct) * rows;
}

}  // namespace

bool has_unique_values(const TrainingSummary& summary, size_t column) {
  const DistinctSketch& distinct = summary.columns[column].distinct;
  const auto present = static_cast<double>(summary.columns[column].present);
  if (present < kMinRowsToTell) return false;
  if (distinct.count() < (kMinUniqueShare - count_error(distinct)) * present) return false;
  if (distinct.is_exact()) return true;
  std::vector<double> values = summary.sample.column(column);
  std::erase_if(values, [](double x) { return std::isnan(x); });
  const size_t repeats = values.size() - count_values(values).size();
  return repeats <= values.size() / 100;
}

bool is_row_identifier(const Schema& schema, const TrainingSummary& summary, size_t column) {
  const ColumnSummary& cells = summary.columns[column];
  const std::string& name = schema[column].name;
  const bool holds_numbers = schema[column].type == ColumnType::kInteger || schema[column].type == ColumnType::kFloat;
  if (!holds_numbers || !cells.whole || cells.present == 0) return false;
  if (names_a_frame_index(name)) return true;
  if (cells.present < kMinNumberedRows) return false;
  const double distinct = cells.distinct.count();
  const auto present = static_cast<double>(cells.present);
  // A row number may start again in each file.
  const bool counts_from_start = cells.min >= 0 && cells.min <= 0.1 * cells.max && distinct >= 0.6 * cells.max;
  if (names_a_row_number(name) && counts_from_start && distinct >= std::min<double>(present / 2, kMinRowsToTell))
    return true;
  const bool is_unique = distinct == present || has_unique_values(summary, column);
  if (!is_unique) return false;
  if (names_a_code(name) || names_a_row_number(name)) return true;
  return are_distinct_by_design(cells) && !names_a_period(name) && !names_an_amount(name);
}

double likely_combinations(const Schema& schema, const TrainingSummary& summary, std::span<const size_t> columns) {
  constexpr double kCountless = 1e30;
  double combinations = 1;
  for (const size_t c : columns) {
    const ColumnSummary& cells = summary.columns[c];
    if (kind_of(schema[c].type) == CellKind::kSparse) {
      combinations *= std::pow(std::max(cells.distinct.count(), 1.0), 2);
    } else {
      combinations *= effective_values(ValueGroups(summary.sample.column(c)).counts);
    }
    if (combinations >= kCountless) return kCountless;
  }
  return combinations;
}

}  // namespace headrace
