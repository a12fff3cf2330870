#include "learners/linear/linear_gpu.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace headrace {
namespace {

Origin origin_of(const Term& term, const FeatureShape& shape) {
  switch (term.kind) {
    case Term::Kind::kTable: return Origin::of(CellKind::kCategory, term.index);
    case Term::Kind::kSparse: return Origin::of(CellKind::kSparse, term.index);
    case Term::Kind::kCross: return Origin::of(shape.crosses[term.index]);
    default: return {};
  }
}

Matrix dense_of(const Features& rows, size_t columns) {
  return Matrix::of(rows.dense, columns, rows.rows, rows.stride);
}

}  // namespace

LinearOnGpu::LinearOnGpu(Gpu& gpu, const LinearLayout& layout, const Loss& loss, std::span<Weight> weights, float prior,
                         const std::function<Rate(const Term&)>& rate_of)
    : gpu_(gpu),
      layout_(layout),
      loss_(loss),
      weights_(weights),
      batch_(std::min(
          fit_cells(1U << 20, layout.outputs(), 256, 1U << 16),
          fit_cells(1U << 30, layout.outputs() * (layout.terms().size() + layout.shape().dense), 16, 1U << 16))),
      arrays_(gpu),
      device_state_(gpu),
      derivatives_(arrays_.zeros<float>(layout.outputs() * batch_)),
      losses_(arrays_.zeros<float>(batch_)) {
  std::vector<SmallWeight> small;
  const auto add = [&](const Term& term, const Origin& origin, size_t offset, size_t size) {
    for (size_t i = offset; is_small(term) && i < offset + size; ++i)
      small.push_back({static_cast<uint32_t>(i), static_cast<uint32_t>(runs_.size())});
    const Rate rate = rate_of(term);
    runs_.push_back(
        {origin, static_cast<uint32_t>(offset), static_cast<uint32_t>(size), is_small(term), rate.first, rate.decay});
    has_large_runs_ |= !is_small(term);
  };
  for (const Term& term : layout.terms()) {
    if (term.kind != Term::Kind::kDense) add(term, origin_of(term, layout.shape()), term.offset, term.size);
  }
  for (const Term& term : layout.terms()) {
    for (size_t c = 0; term.kind == Term::Kind::kDense && c < term.size; ++c)
      add(term, Origin::of(CellKind::kNumber, term.index + c), term.offset + c, 1);
  }
  const size_t dense = layout.shape().dense;
  small_weights_ = arrays_.copy_of(small);
  small_count_ = static_cast<uint32_t>(small.size());
  model_ = {.runs = arrays_.copy_of(runs_),
            .other_runs = static_cast<uint32_t>(runs_.size() - dense),
            .dense = static_cast<uint32_t>(dense),
            .outputs = static_cast<uint32_t>(layout.outputs()),
            .output_size = layout.size() / layout.outputs(),
            .dense_values = arrays_.zeros<float>(layout.outputs() * dense),
            .dense_gradients = arrays_.zeros<float>(layout.outputs() * dense),
            .gradients = arrays_.zeros<FixedSum>(layout.size()),
            .squares = arrays_.zeros<FixedSum>(layout.size()),
            .prior = prior};
}

void LinearOnGpu::upload_weights() {
  if (device_state_.is_on_device()) return;
  model_.weights = device_state_.of(weights_);
  gpu_.run(size_t{model_.outputs} * model_.dense, CopyDense{model_});
}

void LinearOnGpu::differentiate(const Features& batch, bool is_second) {
  const Matrix margins = Matrix::of(derivatives_, model_.outputs, batch.rows);
  if (model_.dense > 0)
    gpu_.device().multiply(Matrix::of(model_.dense_values, model_.outputs, model_.dense), dense_of(batch, model_.dense),
                           margins);
  gpu_.run(model_.outputs * batch.rows, LinearMargins{model_, batch, derivatives_});
  gpu_.run(batch.rows, loss_.gpu_kernel({batch, margins.transposed(), margins.transposed(), losses_, is_second}));
}

void LinearOnGpu::multiply_dense_gradients(const Features& batch) {
  if (model_.dense == 0) return;
  gpu_.device().multiply(Matrix::of(derivatives_, model_.outputs, batch.rows),
                         dense_of(batch, model_.dense).transposed(),
                         Matrix::of(model_.dense_gradients, model_.outputs, model_.dense));
}

void LinearOnGpu::step(const Features& batch, float progress, const Penalty& penalty) {
  upload_weights();
  differentiate(batch, false);
  multiply_dense_gradients(batch);
  const LinearCells cells{model_, batch, model_.other_runs};
  gpu_.run(cells.size(), SumGradients{cells, derivatives_, SumGradients::Use::kStep});
  gpu_.run(size_t{model_.outputs} * small_count_,
           StepSmallRuns{model_, small_weights_, small_count_, progress, penalty});
  if (has_large_runs_) gpu_.run(cells.size(), StepLargeRuns{cells, progress});
}

void LinearOnGpu::penalise_large_terms(float progress, const Penalty& penalty) {
  upload_weights();
  for (const LinearRun& run : runs_) {
    for (size_t k = 0; !run.is_small && k < model_.outputs; ++k)
      gpu_.run(run.size, Penalise{model_.weights + k * model_.output_size + run.offset, penalty, run.rate(progress),
                                  model_.prior});
  }
}

void LinearOnGpu::measure(const Features& window, double& loss, std::span<double> totals, bool is_second) {
  upload_weights();
  for (size_t first = 0; first < window.rows; first += batch_) {
    const Features batch = window.slice(first, std::min(batch_, window.rows - first));
    differentiate(batch, is_second);
    gpu_.device().add_up(losses_, batch.rows, device_state_.of_one(loss));
    if (totals.empty()) continue;
    if (!is_second) multiply_dense_gradients(batch);
    const LinearCells cells{model_, batch, model_.other_runs + (is_second ? model_.dense : 0)};
    gpu_.run(cells.size(), SumGradients{cells, derivatives_,
                                        is_second ? SumGradients::Use::kCurvature : SumGradients::Use::kGradient});
    gpu_.run(layout_.size(), CollectGradients{model_, !is_second, device_state_.of(totals), nullptr});
  }
}

void LinearOnGpu::add_curvatures(const Features& window, std::span<float> curvatures) {
  upload_weights();
  for (size_t first = 0; first < window.rows; first += batch_) {
    const LinearCells cells{model_, window.slice(first, std::min(batch_, window.rows - first)), model_.other_runs};
    gpu_.run(cells.size(), SumGradients{cells, cells.rows.weights, SumGradients::Use::kCurvature});
  }
  gpu_.run(layout_.size(), CollectGradients{model_, false, nullptr, device_state_.of(curvatures)});
}

}  // namespace headrace
