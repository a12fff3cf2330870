#include "learners/mlp/mlp_optimiser.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <tuple>

namespace headrace {
namespace {

constexpr size_t kAdamRun = 2048;

}  // namespace

MlpOptimiser::MlpOptimiser(ThreadPool& pool, const MlpPlan& plan)
    : moments(2 * plan.adam_weights),
      sums(plan.layout.slots()),
      pool_(pool),
      plan_(plan),
      layout_(plan.layout),
      lane_gradients_(plan.lanes * layout_.layer_weights()),
      table_gradients_(plan.adam_weights),
      embedding_gradients_(plan.tiles * plan.tile * plan.embedded) {
  // A row has many values in a sparse feature or a cross, so the threads share those tables. The largest come first.
  const size_t tables = layout_.tables().size();
  const size_t categories = layout_.shape().tables.size();
  for (size_t t = 0; t < tables; ++t) {
    const size_t count = t < categories ? 1 : std::max<size_t>(pool.size() / (tables - categories), 1);
    const size_t slots = layout_.tables()[t].slots;
    for (size_t p = 0; p < count; ++p) table_parts_.push_back({t, slots * p / count, slots * (p + 1) / count});
  }
  std::ranges::stable_sort(table_parts_, std::greater(),
                           [&](const TablePart& part) { return layout_.tables()[part.table].slots; });
}

size_t MlpOptimiser::lanes_of(const Features& batch) const {
  return std::min(plan_.lanes, (batch.rows + plan_.tile - 1) / plan_.tile);
}

bool MlpOptimiser::unscale(const Features& batch, float factor) {
  const std::span layers = lane_gradients_.span().first(lanes_of(batch) * layout_.layer_weights());
  const bool is_finite = std::ranges::all_of(layers, [](float gradient) { return std::isfinite(gradient); });
  for (const std::span<float> gradients : {layers, embedding_gradients_.span()}) {
    for (float& gradient : gradients) gradient /= factor;
  }
  return is_finite;
}

void MlpOptimiser::step(const Features& batch, const MlpStepRates& rates, float* weights) {
  const size_t lanes = lanes_of(batch);
  const size_t parts = table_parts_.size();
  const size_t runs = (layout_.layer_weights() + kAdamRun - 1) / kAdamRun;
  pool_.for_each(parts + runs, pool_.size(), [&](size_t job, unsigned) {
    if (job < parts) {
      const TablePart& part = table_parts_[job];
      float* table_weights = weights + layout_.tables()[part.table].offset;
      if (plan_.uses_adam(part.table)) return step_small_table(part.table, batch, rates.adam, table_weights);
      return step_large_table(part, batch, rates, table_weights);
    }
    const size_t first = (job - parts) * kAdamRun;
    const size_t count = std::min(kAdamRun, layout_.layer_weights() - first);
    float* total = &lane_gradients_[first];
    for (size_t lane = 1; lane < lanes; ++lane)
      std::transform(total, total + count, total + lane * layout_.layer_weights(), total, std::plus());
    vector_kernels().adam(rates.adam, total, count, &moments[first], &moments[plan_.adam_weights + first],
                          weights + first);
  });
}

void MlpOptimiser::step_small_table(size_t table, const Features& batch, const AdamStep& adam, float* weights) {
  with_embedding_size(layout_.embedding(), [&](auto size) {
    const float* gradients = embedding_gradients_.data() + table * size;
    const size_t width = plan_.embedded;
    const size_t state = plan_.moments[table];
    const std::span total = table_gradients_.span().subspan(state, layout_.tables()[table].slots * size);
    std::ranges::fill(total, 0.0F);
    layout_.for_each_value(table, batch, [&](size_t row, size_t slot, float) {
      for (size_t e = 0; e < size; ++e) total[slot * size + e] += gradients[row * width + e];
    });
    vector_kernels().adam(adam, total.data(), total.size(), &moments[state], &moments[plan_.adam_weights + state],
                          weights);
  });
}

void MlpOptimiser::step_large_table(const TablePart& part, const Features& batch, const MlpStepRates& rates,
                                    float* weights) {
  with_embedding_size(layout_.embedding(), [&](auto size) {
    const float* gradients = embedding_gradients_.data() + part.table * size;
    const size_t width = plan_.embedded;
    const float rate = rates.embedding_rate;
    const float prior = rates.embedding_prior;
    float* slot_sums = &sums[layout_.first_slot(part.table)];
    const auto update_slot = [&](size_t row, size_t slot, float value) {
      const float* __restrict gradient = gradients + row * width;
      float* __restrict embedding = weights + slot * size;
      float squares = 0;
      for (size_t e = 0; e < size; ++e) squares += gradient[e] * gradient[e];
      slot_sums[slot] += squares * value * value / static_cast<float>(size);
      const float length = rate * value / std::sqrt(slot_sums[slot] + prior);
      for (size_t e = 0; e < size; ++e) embedding[e] -= length * gradient[e];
    };
    // Values wait in a queue while their weights are fetched.
    constexpr size_t kQueued = 32;
    std::array<std::tuple<size_t, size_t, float>, kQueued> queue;
    size_t count = 0;
    layout_.for_each_value(part.table, batch, [&](size_t row, size_t slot, float value) {
      if (slot < part.first_slot || slot >= part.end_slot) return;
      __builtin_prefetch(slot_sums + slot);
      __builtin_prefetch(weights + slot * size);
      __builtin_prefetch(gradients + row * width);
      auto& place = queue[count++ % kQueued];
      if (count > kQueued) std::apply(update_slot, place);
      place = {row, slot, value};
    });
    for (size_t i = count - std::min(count, kQueued); i < count; ++i) std::apply(update_slot, queue[i % kQueued]);
  });
}

}  // namespace headrace
