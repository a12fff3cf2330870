#include "learners/linear/linear_trainer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/text.h"
#include "kernels/kernels.h"
#include "learners/linear/linear_gpu.h"
#include "learners/linear/linear_model.h"
#include "learners/linear/linear_steps.h"
#include "model/weight_tables.h"

namespace headrace {
namespace {

/// On a cluster, each replica sees at most this many rows between two merges.
constexpr uint64_t kMaxRoundRows = 1U << 23;
constexpr uint64_t kLargeTableRows = 1U << 22;
constexpr size_t kMinLargeGpuStep = 1024;
/// A large term's mean rate over a round, as a share of its first rate.
constexpr float kMeanLargeStep = 0.5F;

/// Replicas take fewer steps in a row, and merging settles their noise, so each step may be longer.
RateBoosts rate_boosts_for(uint64_t replicas) {
  const float count = std::clamp(static_cast<float>(replicas), 1.0F, 16.0F);
  return {
      .dense = std::pow(count, 0.65F), .small_tables = std::pow(count, 0.33F), .large_terms = std::pow(count, 0.13F)};
}

}  // namespace

LinearTrainer::LinearTrainer(const Workspace& workspace, const TrainSpec& spec)
    : context_(workspace.context),
      layout_(spec.problem.shape, spec.problem.target.outputs()),
      loss_(*spec.problem.loss),
      task_(spec.problem.target.task),
      rows_(spec.problem.rows),
      epochs_(spec.problem.epochs),
      seed_(spec.problem.seed),
      options_{.l1 = spec.problem.params.optional_number("l1"),
               .l2 = spec.problem.params.optional_number("l2"),
               .rate = spec.problem.params.number("rate")},
      directions_(spec.problem.directions),
      curve_(spec.curve),
      memory_(context_.budget().reserve(layout_.size() * kBytesPerWeight, "the model")),
      weights_(layout_.size()),
      sweep_(context_, layout_, loss_, weights_.data()),
      replicas_(spec.problem.replicas),
      rate_boosts_(rate_boosts_for(replicas_)),
      has_merged_(spec.problem.is_update) {
  const std::vector<float> biases = spec.problem.starting_margins();
  for (size_t k = 0; k < biases.size(); ++k) weights_[layout_.start(layout_.terms().front(), k)].value = biases[k];
  if (const auto* start = dynamic_cast<const LinearModel*>(spec.start)) {
    for (size_t i = 0; i < weights_.size(); ++i)
      weights_[i] = {start->weights()[i], unpack_log_byte(start->optimizer_state()[i])};
  }
  if (workspace.gpu == nullptr || spec.problem.cpu_only_option() != nullptr) return;
  gpu_ = std::make_unique<LinearOnGpu>(
      *workspace.gpu, layout_, loss_, weights_.span(), kAdagradPrior,
      [&](const Term& term) { return LinearOnGpu::Rate{rate_of(term, 0), adagrad_decay(term)}; });
}

LinearTrainer::~LinearTrainer() = default;

DeviceState* LinearTrainer::device_state() { return gpu_ ? &gpu_->device_state() : nullptr; }

std::unique_ptr<Model> LinearTrainer::model(const ModelSpec& spec) {
  std::vector<float> values(weights_.size());
  std::vector<uint8_t> sums(weights_.size());
  context_.pool().for_each_range(weights_.size(), kWeightsForTask, [&](size_t first, size_t count) {
    const std::span some = weights_.span().subspan(first, count);
    std::ranges::transform(some, &values[first], &Weight::value);
    std::ranges::transform(some, &sums[first], pack_log_byte, &Weight::sum);
    check_finite(std::span(values).subspan(first, count));
  });
  keep_directions(directions_, layout_, values);
  return std::make_unique<LinearModel>(spec, std::move(values), std::move(sums));
}

float LinearTrainer::rate_of(const Term& term, float progress) const {
  float rate = static_cast<float>(options_.rate) * (1 - progress * adagrad_decay(term));
  if (term.kind <= Term::Kind::kDense) {
    rate *= rate_boosts_.dense;
  } else {
    rate *= is_small(term) ? rate_boosts_.small_tables : rate_boosts_.large_terms;
  }
  return scaled_for_term(rate, layout_, term);
}

void LinearTrainer::step(const TermGradients& gradients, Weight* weights, float progress, size_t rows_after) const {
  const Term& term = gradients.term;
  const float rate = rate_of(term, progress);
  adagrad_step(gradients, rate, kAdagradPrior, rows_after, weights);
  keep_directions(directions_, term, weights);
  if (is_small(term) && term.kind != Term::Kind::kBias) shrink({weights, term.size}, rate, gradients.batch.rows);
}

size_t LinearTrainer::batch_size(size_t ahead) const { return adagrad_batch_rows(row_counts_.seen + ahead); }

float LinearTrainer::progress_at(size_t ahead, std::optional<uint64_t> horizon) const {
  const float seen = static_cast<float>(replica_.first_seen) +
                     replica_.pace * static_cast<float>(row_counts_.seen - replica_.first_seen + ahead);
  return horizon ? seen / static_cast<float>(*horizon) : 0;
}

void LinearTrainer::descend_on_cpu(const Features& rows, std::optional<uint64_t> horizon) {
  const auto backward = [&](const TermGradients& gradients, Weight* weights) {
    const Features& batch = gradients.batch;
    const size_t done = batch.labels - rows.labels;
    step(gradients, weights, progress_at(done, horizon), rows.rows - done - batch.rows);
    if (curvatures_.empty() || gradients.term.kind <= Term::Kind::kDense || !gradients.is_first_bucket) return;
    float* curvatures = &curvatures_[weights - weights_.data()];
    layout_.for_each_value(gradients.term, batch, [&](size_t row, size_t i, float value) {
      curvatures[i] += batch.weights[row] * value * value;
    });
  };
  sweep_.run(rows, [&](size_t done) { return batch_size(done); }, backward, {.curve = curve_});
}

void LinearTrainer::descend_on_gpu(const Features& rows, std::optional<uint64_t> horizon) {
  // A step takes seven launches whatever its size. On a large table, it can be larger than the CPU's at no loss.
  const bool is_large = rows_.training() / std::max<uint64_t>(replicas_, 1) >= kLargeTableRows;
  for (size_t done = 0, count = 0; done < rows.rows; done += count) {
    const size_t wanted = is_large ? std::max(2 * batch_size(done), kMinLargeGpuStep) : batch_size(done);
    count = next_batch(rows, done, std::min(wanted, gpu_->max_step_rows())).rows;
    gpu_->step(rows.slice(done, count), progress_at(done, horizon), penalty_for(count));
  }
  if (curve_ != nullptr) curve_->add_training(NAN, rows.rows);
  if (!curvatures_.empty()) gpu_->add_curvatures(rows, curvatures_);
}

void LinearTrainer::descend(const Features& window, std::optional<uint64_t> horizon) {
  const bool penalised = options_.l1 || options_.l2;
  // Penalising a large term visits all its weights, so that waits until the rows have cost about as much.
  const size_t stretch =
      penalised ? std::max<size_t>(256, layout_.size() / layout_.terms().size() / layout_.outputs()) : window.rows;
  for (size_t first = 0, count = 0; first < window.rows; first += count) {
    count = window.run_length(first, stretch);
    const Features rows = window.slice(first, count);
    if (gpu_) {
      descend_on_gpu(rows, horizon);
    } else {
      descend_on_cpu(rows, horizon);
    }
    row_counts_.seen += rows.rows;
    row_counts_.unpenalised += rows.rows;
    row_counts_.progress = horizon ? static_cast<double>(row_counts_.seen) / static_cast<double>(*horizon) : 0;
    if (row_counts_.unpenalised >= stretch) penalise();
  }
}

Penalty LinearTrainer::penalty_for(uint64_t rows) const {
  return {static_cast<float>(options_.l1.value_or(0) * static_cast<double>(rows)),
          static_cast<float>(options_.l2.value_or(0) * static_cast<double>(rows))};
}

void LinearTrainer::shrink(std::span<Weight> weights, float rate, uint64_t rows) const {
  if (!options_.l1 && !options_.l2) return;
  const Penalty penalty = penalty_for(rows);
  for (Weight& weight : weights) penalty.apply(weight, rate, kAdagradPrior);
}

void LinearTrainer::penalise() {
  const uint64_t rows = std::exchange(row_counts_.unpenalised, 0);
  if (!options_.l1 && !options_.l2) return;
  if (gpu_ && gpu_->device_state().is_on_device()) {
    gpu_->penalise_large_terms(static_cast<float>(row_counts_.progress), penalty_for(rows));
    return;
  }
  const std::vector<Term>& terms = layout_.terms();
  context_.pool().for_each(terms.size() * layout_.outputs(), context_.pool().size(), [&](size_t job, unsigned) {
    const Term& term = terms[job % terms.size()];
    if (is_small(term)) return;
    shrink(weights_.span().subspan(layout_.start(term, job / terms.size()), term.size),
           rate_of(term, static_cast<float>(row_counts_.progress)), rows);
  });
}

void LinearTrainer::measure(const Features& window, double& loss, std::span<double> totals, bool is_second) {
  if (gpu_) {
    gpu_->measure(window, loss, totals, is_second);
    return;
  }
  const auto accumulate = [&](const TermGradients& gradients, Weight* weights) {
    const Term& term = gradients.term;
    double* own = &totals[weights - weights_.data()];
    const bool needs_squared_values = is_second && term.kind == Term::Kind::kDense;
    if (is_small(term) && !needs_squared_values) {
      std::array<float, kSmallTermSize> sums;
      sum_gradients(vector_kernels(), term, gradients.batch, gradients.derivatives, sums.data());
      for (size_t i = 0; i < term.size; ++i) own[i] += sums[i];
    } else {
      gradients.for_each_list([=](const SlotAmounts& list) {
        for (size_t i = 0; i < list.size; ++i) own[list.slots[i]] += list.amounts[i];
      });
    }
  };
  loss += sweep_.run(window, [](size_t) { return SIZE_MAX; }, totals.empty() ? LinearSweep::Backward() : accumulate,
                     {.derivative = is_second ? LinearSweep::Derivative::kSecond : LinearSweep::Derivative::kFirst});
}

TrainerState LinearTrainer::shared_state() {
  TrainerState state;
  state.array("weights", weights_).value("row_counts", row_counts_).value("has_merged", has_merged_);
  return state;
}

std::vector<double> LinearTrainer::merge_points(uint64_t rows) const {
  if (!descends()) return {1};
  return even_merge_points(rows / replicas_ / kMaxRoundRows + 1);
}

void LinearTrainer::start_replica(const Replica& replica) {
  replica_ = {row_counts_.seen, static_cast<float>(1 / std::max(replica.share, 1e-9))};
  if (task_ == Task::kRegression && descends()) curvatures_.resize(weights_.size());
}

void LinearTrainer::for_each_stiffness(double rows, auto visit) {
  // Once steps are short, every column of every replica corrects the same error, and the sum of very many overshoots.
  const float overlap = has_merged_ ? std::max(1.0F, static_cast<float>(replicas_) / 8) : 1;
  const auto penalty = static_cast<float>(options_.l2.value_or(0) * rows);
  const std::vector<Term>& terms = layout_.terms();
  context_.pool().for_each(terms.size() * layout_.outputs(), context_.pool().size(), [&](size_t job, unsigned) {
    const Term& term = terms[job % terms.size()];
    const size_t first = layout_.start(term, job / terms.size());
    if (term.kind <= Term::Kind::kDense) {  // Every row moves these, so they are just averaged.
      for (size_t i = first; i < first + term.size; ++i)
        visit(i, [&](float, float, float) { return static_cast<float>(rows); });
      return;
    }
    const float rate = rate_of(term, 0) * overlap * (is_small(term) ? 1 : kMeanLargeStep);
    for (size_t i = first; i < first + term.size; ++i)
      visit(i, [&](float before, float added, float curvature) {
        return stiffness(before + kAdagradPrior, added, curvature + penalty, rate);
      });
  });
}

// `moves` holds up to three arrays: each weight's move times its stiffness, the growth of its sum of squared gradients,
// and its curvature. For log loss the last two are about the same, so only a regression sends the third.
Contribution LinearTrainer::descent_since(const Parts& start) {
  penalise();
  const ByteView start_weights = start.at("weights").bytes;
  const size_t size = weights_.size();
  Contribution result{.moves = Pages<float>(2 * size + curvatures_.size())};
  std::ranges::copy(curvatures_, result.moves.data() + 2 * size);
  const float* curvatures = &result.moves[result.moves.size() - size];
  for_each_stiffness(static_cast<double>(row_counts_.seen - replica_.first_seen), [&](size_t i, auto stiffness_of) {
    const auto before = item_at<Weight>(start_weights, i);
    const float added = weights_[i].sum - before.sum;
    result.moves[size + i] = added;
    result.moves[i] = (weights_[i].value - before.value) * stiffness_of(before.sum, added, curvatures[i]);
  });
  return result;
}

void LinearTrainer::absorb_descent(const Contribution& sum, uint64_t rows) {
  // Each replica has applied the L1 penalty, so their summed moves overshoot zero.
  const bool stops_at_zero = options_.l1.has_value();
  const float* added = &sum.moves[weights_.size()];
  const float* curvatures = &sum.moves[sum.moves.size() - weights_.size()];
  for_each_stiffness(static_cast<double>(rows), [&](size_t i, auto stiffness_of) {
    Weight& weight = weights_[i];
    const float value = weight.value + sum.moves[i] / stiffness_of(weight.sum, added[i], curvatures[i]);
    const bool crosses_zero = value * weight.value < 0;
    weight = {stops_at_zero && crosses_zero ? 0 : value, weight.sum + added[i]};
  });
  row_counts_.seen += rows;
  has_merged_ = true;
  if (curve_ != nullptr) curve_->add_training(NAN, rows);
}

}  // namespace headrace
