#include "learn/linear_trainer.h"

#include <array>

#include "base/text.h"
#include "learn/linear_epochs.h"
#include "learn/linear_finish.h"

namespace headrace {
namespace {

/// AdaGrad starts as if it had seen this much squared gradient, which damps a rare value's first steps.
constexpr float kPrior = 6;
constexpr float kDenseRate = 0.3F;
constexpr float kSmallTableRate = 0.15F;
constexpr float kLargeTableRate = 0.1F;
constexpr float kSparseRate = 0.12F;
/// The share by which steps have shrunk when training ends, which settles their noise. A large table's rare values
/// are still learning then, so theirs shrink less.
constexpr float kSmallDecay = 0.9F;
constexpr float kLargeDecay = 0.6F;
/// A batch has this many rows for each square root of the rows seen.
constexpr double kBatchGrowth = 2;

/// The values are copied once: to keep the best epoch's, or else to hand them over.
constexpr size_t kBytesPerWeight = sizeof(Weight) + sizeof(float) + 1;
/// What a weight is taken to have seen, in a model that does not say.
constexpr float kUnknownEvidence = 100;

bool is_finished(const Problem& problem) {
  return !problem.epochs &&
         LinearLayout(problem.shape, problem.target.outputs()).size() <= FinishingTrainer::kMostWeights;
}

void adagrad(Weight& weight, float gradient, float rate) {
  weight.sum += gradient * gradient;
  weight.value -= rate * gradient / std::sqrt(weight.sum + kPrior);
}

}  // namespace

LinearTrainer::LinearTrainer(Context& context, const Problem& problem, const LinearOptions& options)
    : context_(context),
      layout_(problem.shape, problem.target.outputs()),
      task_(problem.target.task),
      rows_(problem.rows),
      epochs_(problem.epochs),
      seed_(problem.seed),
      options_(options),
      memory_(context.budget().reserve(layout_.size() * kBytesPerWeight, "the model")),
      weights_(layout_.size()),
      sweep_(context, layout_, task_, weights_.data()) {
  const std::vector<float> priors = problem.prior_margins();
  for (size_t k = 0; k < priors.size(); ++k) weights_[layout_.start(layout_.terms().front(), k)].value = priors[k];
  for (size_t i = 0; problem.start != nullptr && i < weights_.size(); ++i) {
    const float value = problem.start->weights[i];
    const bool is_known = problem.start->evidence.size() == weights_.size();
    weights_[i] = {value, is_known ? unpack_evidence(problem.start->evidence[i]) : value != 0 ? kUnknownEvidence : 0};
  }
}

Learned LinearTrainer::learned() const {
  Learned learned{.weights = std::vector<float>(weights_.size()), .evidence = std::vector<uint8_t>(weights_.size())};
  std::ranges::transform(weights_.span(), learned.weights.begin(), &Weight::value);
  std::ranges::transform(weights_.span(), learned.evidence.begin(), pack_evidence, &Weight::sum);
  if (!std::ranges::all_of(learned.weights, [](float value) { return std::isfinite(value); })) throw diverged();
  return learned;
}

float LinearTrainer::rate_of(const Term& term, float progress) const {
  const float rate = static_cast<float>(options_.rate) * (1 - progress * (is_small(term) ? kSmallDecay : kLargeDecay));
  if (term.kind == Term::Kind::kBias) return rate * kDenseRate;
  // Every dense weight moves at every step, so the more there are, the less each may.
  if (term.kind == Term::Kind::kDense) {
    return rate * kDenseRate * std::min(1.0F, 4 / std::sqrt(static_cast<float>(layout_.shape().dense)));
  }
  if (term.kind == Term::Kind::kTable) return rate * (is_small(term) ? kSmallTableRate : kLargeTableRate);
  return rate * (term.kind == Term::Kind::kSparse ? kSparseRate : kLargeTableRate);
}

void LinearTrainer::step(const Term& term, Weight* weights, const Features& batch, const float* gradients,
                         float progress) const {
  const float rate = rate_of(term, progress);
  if (is_small(term)) {
    // Squaring the batch's summed gradient, not each row's, damps any swing that frozen margins set off.
    std::array<float, kSmallTermSize> sums;
    sum_gradients(context_.kernels(), term, batch, gradients, sums.data());
    for (size_t i = 0; i < term.size; ++i) adagrad(weights[i], sums[i], rate);
    if (term.kind != Term::Kind::kBias) shrink({weights, term.size}, rate, batch.rows);
  } else if (term.kind == Term::Kind::kTable) {
    context_.kernels().table_update(batch.slot_column(term.index), batch.rows, gradients, rate, kPrior, weights);
  } else {
    layout_.update_values(context_.kernels(), term, batch, gradients, rate, kPrior, weights);
  }
}

void LinearTrainer::descend(const Features& window, std::optional<uint64_t> horizon) {
  const bool penalised = options_.l1 || options_.l2;
  // Penalising a large term visits all its weights, so that waits until the rows have cost about as much.
  const size_t stretch =
      penalised ? std::max<size_t>(256, layout_.size() / layout_.terms().size() / layout_.outputs()) : window.rows;
  for (size_t first = 0; first < window.rows; first += stretch) {
    const Features rows = window.slice(first, std::min(stretch, window.rows - first));
    // Early steps are large, so early batches must be small.
    const auto batch_size = [&](size_t done) {
      return (static_cast<size_t>(kBatchGrowth * std::sqrt(static_cast<double>(row_counts_.seen + done))) / 16 + 1) *
             16;
    };
    sweep_.run(rows, batch_size, [&](const Term& term, Weight* weights, const Features& batch, const float* gradients) {
      const auto seen = static_cast<float>(row_counts_.seen + (batch.labels - rows.labels));
      const float progress = horizon ? seen / static_cast<float>(*horizon) : 0;
      step(term, weights, batch, gradients, progress);
    });
    row_counts_.seen += rows.rows;
    row_counts_.unpenalised += rows.rows;
    row_counts_.progress = horizon ? static_cast<double>(row_counts_.seen) / static_cast<double>(*horizon) : 0;
    if (row_counts_.unpenalised >= stretch) penalise();
  }
}

void LinearTrainer::shrink(std::span<Weight> weights, float rate, uint64_t rows) const {
  if (!options_.l1 && !options_.l2) return;
  const auto l1 = static_cast<float>(options_.l1.value_or(0) * static_cast<double>(rows));
  const auto l2 = static_cast<float>(options_.l2.value_or(0) * static_cast<double>(rows));
  for (Weight& weight : weights) {
    const float step = rate / std::sqrt(weight.sum + kPrior);
    const float size = std::max(0.0F, std::abs(weight.value) - step * l1) / (1 + step * l2);
    weight.value = size < 1e-20F ? 0 : std::copysign(size, weight.value);
  }
}

void LinearTrainer::penalise() {
  const uint64_t rows = std::exchange(row_counts_.unpenalised, 0);
  if (!options_.l1 && !options_.l2) return;
  const std::vector<Term>& terms = layout_.terms();
  context_.pool().for_each(terms.size() * layout_.outputs(), context_.pool().size(), [&](size_t job, unsigned) {
    const Term& term = terms[job % terms.size()];
    if (is_small(term)) return;
    shrink(weights_.span().subspan(layout_.start(term, job / terms.size()), term.size),
           rate_of(term, static_cast<float>(row_counts_.progress)), rows);
  });
}

double LinearTrainer::measure(const Features& window, const LinearSweep::Backward& backward,
                              LinearSweep::Derivative derivative) {
  return sweep_.run(window, [](size_t) { return SIZE_MAX; }, backward, derivative);
}

StateRegions LinearTrainer::shared_state() { return {region(weights_), region(row_counts_)}; }

uint64_t linear_trainer_bytes(const Problem& problem) {
  const size_t size = LinearLayout(problem.shape, problem.target.outputs()).size();
  return size * kBytesPerWeight + (is_finished(problem) ? FinishingTrainer::finish_bytes(size) : 0) + 4 * kMiB;
}

std::unique_ptr<Trainer> make_linear_trainer(Context& context, const Problem& problem, const LinearOptions& options) {
  if (!is_finished(problem)) return std::make_unique<EpochTrainer>(context, problem, options);
  return std::make_unique<FinishingTrainer>(context, problem, options);
}

}  // namespace headrace
