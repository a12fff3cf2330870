#include "learners/trees/inputs.h"

#include <algorithm>
#include <numeric>

#include "base/archive.h"

namespace headrace::trees {
namespace {

/// A slot's weight and sums stay as they are from this weight on. Its means are then precise, and further additions
/// would lose too much to rounding.
constexpr float kSettledWeight = 0x1p18F;
constexpr size_t kPrefetchRows = 24;

FeatureShape extended_shape(FeatureShape shape, const InputPlan& plan) {
  for (const CategoryCross& cross : plan.crosses) shape.tables.push_back(cross.slots);
  if (!plan.has_linear_start) {
    shape.dense = 0;
    shape.sparse.clear();
  }
  return shape;
}

void write_means(const float* totals, float prior, const Outputs& out, size_t row) {
  const float shrink = 1 / (totals[InputTables::kWeight] + prior);
  for (size_t s = 0; s + 1 < out.count; ++s) out[1 + s][row] = totals[InputTables::kFirstSum + s] * shrink;
}

}  // namespace

InputPlan InputPlan::of_features(const FeatureShape& shape) {
  InputPlan plan;
  for (const uint32_t count : shape.sparse) {
    std::vector<uint32_t>& slots = plan.sparse_slots.emplace_back(count);
    std::iota(slots.begin(), slots.end(), 0);
  }
  plan.cross_ids.resize(shape.tables.size());
  return plan;
}

void InputPlan::drop_linear_start() {
  has_linear_start = false;
  linear_numbers.clear();
  const size_t categories = cross_ids.size();
  std::vector<CategoryCross> kept;
  for (Statistic& statistic : statistics) {
    if (statistic.table < categories) continue;
    kept.push_back(std::move(crosses[statistic.table - categories]));
    statistic.table = static_cast<uint32_t>(categories + kept.size() - 1);
  }
  crosses = std::move(kept);
}

uint64_t InputPlan::bytes(const FeatureShape& shape) const {
  uint64_t bytes = std::accumulate(shape.sparse.begin(), shape.sparse.end(), uint64_t{0}) * sizeof(uint16_t);
  for (const std::vector<uint32_t>& ids : cross_ids) bytes += ids.size() * sizeof(uint32_t);
  for (const CategoryCross& cross : crosses)
    bytes += (cross.known.keys.size() + cross.known.seeds.size()) * sizeof(uint32_t);
  return bytes;
}

void InputPlan::validate(const FeatureShape& shape) const {
  const auto expect = [](bool condition) { expect_intact(condition, "its trees' inputs are inconsistent"); };
  expect(sparse_slots.size() == shape.sparse.size() && cross_ids.size() == shape.tables.size());
  for (size_t s = 0; s < sparse_slots.size(); ++s) {
    expect(sparse_slots[s].size() < UINT16_MAX);
    for (const uint32_t slot : sparse_slots[s]) expect(slot < shape.sparse[s]);
  }
  for (size_t t = 0; t < cross_ids.size(); ++t) expect(cross_ids[t].empty() || cross_ids[t].size() == shape.tables[t]);
  for (const CategoryCross& cross : crosses) {
    expect(cross.slots > cross.known.keys.size() && cross.known.keys.empty() == cross.known.seeds.empty());
    expect(!cross.tables.empty() && cross.tables.size() + cross.numbers.size() <= CategoryCross::kFactors.size());
    for (const uint32_t table : cross.tables) expect(table < shape.tables.size());
    for (const uint32_t number : cross.numbers) expect(number < shape.dense / 2);
  }
  for (const Statistic& statistic : statistics)
    expect(statistic.table < shape.tables.size() + crosses.size() && statistic.prior > 0);
  expect(linear_numbers.size() == (has_linear_start ? shape.dense / 2 : 0));
  for (const LinearNumber& number : linear_numbers) expect(number.low <= number.high);
}

Inputs::Inputs(FeatureShape shape, size_t outputs, InputPlan plan)
    : shape_(std::move(shape)),
      plan_(std::move(plan)),
      linear_(extended_shape(shape_, plan_), outputs),
      first_margin_(first_sparse()) {
  for (size_t s = 0; s < shape_.sparse.size(); ++s) {
    const std::vector<uint32_t>& slots = plan_.sparse_slots[s];
    std::vector<uint16_t>& places = sparse_places_.emplace_back(shape_.sparse[s]);
    for (size_t i = 0; i < slots.size(); ++i) places[slots[i]] = static_cast<uint16_t>(i + 1);
    first_margin_ += slots.size();
  }
  for (const Statistic& statistic : plan_.statistics)
    first_totals_.push_back(first_totals_.back() + slots_of(statistic) * totals_per_slot());
}

std::vector<uint32_t> Inputs::categories() const {
  std::vector<uint32_t> slots(first_table());
  slots.insert(slots.end(), shape_.tables.begin(), shape_.tables.end());
  slots.resize(width());
  return slots;
}

size_t Inputs::feature_of(size_t input) const {
  if (input < first_margin_) return input;
  if (input < first_of_statistic(0)) return first_margin_ + plan_.crosses.size();
  const size_t table = plan_.statistics[(input - first_of_statistic(0)) / (1 + plan_.scores.size())].table;
  return table < shape_.tables.size() ? first_table() + table : first_margin_ + table - shape_.tables.size();
}

void Inputs::write_all(const InputTables& tables, const Features& rows, const Features& extended,
                       const Outputs& inputs) const {
  write_features(rows, inputs);
  if (!plan_.learns()) return;
  extend(rows, extended);
  write_margins(tables.weights.data(), 1, extended, inputs);
  write_statistics(tables, extended, inputs);
}

void Inputs::write_features(const Features& rows, const Outputs& inputs) const {
  const size_t count = rows.rows;
  for (size_t n = 0; n < first_table(); ++n) {
    const float* values = rows.dense_column(2 * n);
    const float* is_missing = rows.dense_column(2 * n + 1);
    float* out = inputs[n];
    for (size_t r = 0; r < count; ++r) out[r] = values[r] + is_missing[r] * kMissing;
  }
  for (size_t t = 0; t < shape_.tables.size(); ++t) {
    std::transform(rows.slot_column(t), rows.slot_column(t) + count, inputs[first_table() + t],
                   [](uint32_t slot) { return static_cast<float>(static_cast<int32_t>(slot)); });
  }
  for (size_t input = first_sparse(); input < first_margin_; ++input) std::fill_n(inputs[input], count, 0.0F);
  for (size_t s = 0, first = first_sparse(); s < shape_.sparse.size(); first += plan_.sparse_slots[s++].size()) {
    for (size_t r = 0; r < count; ++r) {
      for (const SparseValue& item : rows.sparse_column(s)[r]) {
        if (const uint16_t place = sparse_places_[s][item.hash]) inputs[first + place - 1][r] += item.value;
      }
    }
  }
}

void Inputs::extend(const Features& rows, const Features& extended) const {
  const size_t count = rows.rows;
  for (size_t n = 0; n < plan_.linear_numbers.size(); ++n) {
    const LinearNumber number = plan_.linear_numbers[n];
    const float* values = rows.dense_column(2 * n);
    const float* is_missing = rows.dense_column(2 * n + 1);
    float* out = extended.dense_column(2 * n);
    for (size_t r = 0; r < count; ++r) {
      const float clipped = std::min(std::max(values[r], number.low), number.high);
      out[r] = (clipped - number.mean) * number.unit * (1 - is_missing[r]);
    }
    std::copy_n(is_missing, count, extended.dense_column(2 * n + 1));
  }
  for (size_t t = 0; t < shape_.tables.size(); ++t) std::copy_n(rows.slot_column(t), count, extended.slot_column(t));
  for (size_t c = 0; c < plan_.crosses.size(); ++c)
    cross_slots(plan_.crosses[c], plan_.cross_ids, rows, extended.slot_column(shape_.tables.size() + c));
  for (size_t s = 0; s < linear_.shape().sparse.size(); ++s)
    std::copy_n(rows.sparse_column(s), count, extended.sparse_column(s));
  std::copy_n(rows.labels, count, extended.labels);
  std::copy_n(rows.weights, count, extended.weights);
}

// Trees compare the margins with thresholds, so every processor, and ONNX, must get the same bits. Floats that are
// summed as doubles give them in any order.
void Inputs::write_margins(const float* weights, size_t step, const Features& extended, const Outputs& inputs) const {
  constexpr size_t kRunRows = 256;
  for (size_t k = 0; plan_.has_linear_start && k < outputs(); ++k) {
    for (size_t first = 0; first < extended.rows; first += kRunRows) {
      const Features rows = extended.slice(first, std::min(kRunRows, extended.rows - first));
      std::array<double, kRunRows> sums{};
      for (const Term& term : linear_.terms()) {
        const float* own_weights = weights + step * linear_.start(term, k);
        linear_.for_each_value(term, rows, [&](size_t row, size_t weight, double value) {
          sums[row] += own_weights[weight * step] * value;
        });
      }
      std::transform(sums.begin(), sums.begin() + rows.rows, inputs[first_margin_ + k] + first,
                     [](double sum) { return static_cast<float>(sum); });
    }
  }
}

void Inputs::write_statistics(const InputTables& tables, const Features& extended, const Outputs& inputs) const {
  for (size_t s = 0; s < plan_.statistics.size(); ++s) {
    write_statistic(tables, s, {extended.slot_column(plan_.statistics[s].table), extended.rows},
                    columns(inputs, first_of_statistic(s), 1 + plan_.scores.size()));
  }
}

void Inputs::write_statistic(const InputTables& tables, size_t index, std::span<const uint32_t> slots,
                             const Outputs& out) const {
  const float* all_totals = &tables.totals[first_total(index)];
  const float prior = plan_.statistics[index].prior;
  const auto row_share = static_cast<float>(1 / (tables.rows[index] + 1));
  for (size_t r = 0; r < slots.size(); ++r) {
    const float* totals = all_totals + slots[r] * totals_per_slot();
    out[0][r] = totals[InputTables::kRows] * row_share;
    write_means(totals, prior, out, r);
  }
}

void Inputs::learn_statistic(InputTables& tables, size_t index, const Features& extended, bool are_counted,
                             const Outputs& inputs) const {
  const auto [table, prior] = plan_.statistics[index];
  const Outputs out = columns(inputs, first_of_statistic(index), 1 + plan_.scores.size());
  const uint32_t* slots = extended.slot_column(table);
  float* all_totals = &tables.totals[first_total(index)];
  const size_t step = totals_per_slot();
  const size_t count = extended.rows;
  const float added_rows = are_counted ? 0 : 1;
  const auto add_label = [&](float* totals, size_t row, const auto& scores) {
    const float weight = totals[InputTables::kWeight] < kSettledWeight ? extended.weights[row] : 0;
    const float label = extended.labels[row];
    totals[InputTables::kWeight] += weight;
    for (size_t s = 0; s < scores.size(); ++s) totals[InputTables::kFirstSum + s] += weight * scores[s](label);
  };
  const auto learn = [&](const auto scores) {
    for (size_t r = 0; r < count; ++r) {
      __builtin_prefetch(all_totals + slots[std::min(r + kPrefetchRows, count - 1)] * step);
      float* totals = all_totals + slots[r] * step;
      totals[InputTables::kRows] += added_rows;
      out[0][r] = totals[InputTables::kRows] - 1;
      write_means(totals, prior, {out.data, out.stride, 1 + scores.size()}, r);
      add_label(totals, r, scores);
    }
  };
  if (extended.list_starts != nullptr) {
    for (size_t first = 0, size = 0; first < count; first += size) {
      size = extended.run_length(first, 1);
      for (size_t r = first; r < first + size; ++r) {
        out[0][r] = all_totals[slots[r] * step + InputTables::kRows] + added_rows - 1;
        write_means(all_totals + slots[r] * step, prior, out, r);
      }
      for (size_t r = first; r < first + size; ++r) {
        all_totals[slots[r] * step + InputTables::kRows] += added_rows;
        add_label(all_totals + slots[r] * step, r, std::span(plan_.scores));
      }
    }
  } else if (plan_.scores.size() == 1) {
    learn(std::array{plan_.scores[0]});  // The usual case is twice as fast with its loops unrolled.
  } else {
    learn(std::span(plan_.scores));
  }
  const auto rows_with_first = static_cast<float>(tables.rows[index] + added_rows);
  for (int32_t r = 0; r < static_cast<int32_t>(count); ++r)
    out[0][r] /= rows_with_first + added_rows * static_cast<float>(r);
  tables.rows[index] += added_rows * static_cast<double>(count);
}

void Inputs::count_rows(InputTables& tables, size_t index, const Features& extended) const {
  for (const uint32_t slot : std::span(extended.slot_column(plan_.statistics[index].table), extended.rows))
    ++tables.totals[first_total(index) + slot * totals_per_slot() + InputTables::kRows];
  tables.rows[index] += static_cast<double>(extended.rows);
}

void cross_hashes(const CategoryCross& cross, std::span<const std::vector<uint32_t>> ids, const Features& rows,
                  uint32_t* hashes) {
  const size_t count = rows.rows;
  std::fill_n(hashes, count, 0);
  for (size_t i = 0; i < cross.tables.size(); ++i) {
    const uint32_t* values = rows.slot_column(cross.tables[i]);
    const std::vector<uint32_t>& id_of = ids[cross.tables[i]];
    const uint32_t factor = CategoryCross::kFactors.at(i);
    const bool has_ids = !id_of.empty();
    for (size_t r = 0; r < count; ++r) hashes[r] += (has_ids ? id_of[values[r]] : values[r]) * factor;
  }
  for (size_t i = 0; i < cross.numbers.size(); ++i) {
    constexpr float kLimit = CategoryCross::kNumberLimit;
    const float* values = rows.dense_column(2 * size_t{cross.numbers[i]});
    const float* is_missing = rows.dense_column(2 * size_t{cross.numbers[i]} + 1);
    const uint32_t factor = CategoryCross::kFactors.at(cross.tables.size() + i);
    for (size_t r = 0; r < count; ++r) {
      const float id = (std::min(std::max(values[r], 1 - kLimit), kLimit) + kLimit) * (1 - is_missing[r]);
      hashes[r] += static_cast<uint32_t>(static_cast<int32_t>(id)) * factor;
    }
  }
}

void cross_slots(const CategoryCross& cross, std::span<const std::vector<uint32_t>> ids, const Features& rows,
                 uint32_t* slots) {
  cross_hashes(cross, ids, rows, slots);
  const VocabularyView known = cross.known.view();
  std::transform(slots, slots + rows.rows, slots, [known, shared = cross.shared_slots()](uint32_t hash) {
    const uint32_t shared_slot = known.size + reduce(hash, shared);
    if (known.size == 0) return shared_slot;
    const uint32_t place = known.place(hash | 1);
    return known.keys[place] == (hash | 1) ? place : shared_slot;
  });
}

}  // namespace headrace::trees
