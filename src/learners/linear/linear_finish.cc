#include "learners/linear/linear_finish.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <utility>

#include "learners/linear/linear_steps.h"
#include "train/epoch_schedule.h"

namespace headrace {
namespace {

constexpr double kSmallJobWork = 2e8;
constexpr double kFirstPrecision = 2;
constexpr double kMinPrecision = 0.3;
constexpr double kMaxPrecision = 1e4;

/// Returns how often the penalties are chosen and L-BFGS is run. Given penalties need only one run.
uint32_t lbfgs_rounds(const LinearOptions& options, double work) {
  if (options.l1 || options.l2) return 1;
  return work < kSmallJobWork ? 3 : 2;
}

}  // namespace

FinishingTrainer::FinishingTrainer(const Workspace& workspace, const TrainSpec& spec)
    : LinearTrainer(workspace, spec),
      work_(static_cast<double>(rows_.training() * layout_.outputs() *
                                (layout_.shape().dense + 4 * layout_.terms().size())) /
            4),
      delays_validation_(spec.problem.measured_rows > 0 && EpochSchedule::can_validate(rows_)),
      rounds_(std::max(lbfgs_rounds(options_, work_), delays_validation_ ? 2U : 1U)),
      min_noise_(std::min(spec.problem.target.min_dispersion, spec.problem.label_variance)),
      max_noise_(spec.problem.loss->has_surrogate_hessians() ? 1 : HUGE_VAL),
      finish_memory_(context_.budget().reserve(finish_bytes(layout_.size()), "the model")),
      lbfgs_(layout_.size()),
      totals_(layout_.size()) {
  if (!directions_.empty()) lbfgs_.signs.resize(layout_.size());
  for (size_t k = 0; k < layout_.outputs(); ++k) {
    for (size_t c = 0; c < directions_.size(); ++c) lbfgs_.signs[layout_.dense_weight(c, k)] = directions_[c];
  }
}

std::optional<Pass> FinishingTrainer::pass() const {
  if (progress_.stage == Stage::kDone) return std::nullopt;
  Pass pass = progress_.stage == Stage::kWarmUp ? EpochSchedule::epoch_pass(0, seed_, epochs_) : Pass{"refining"};
  pass.rows = pass_rows();
  return pass;
}

void FinishingTrainer::consume(const Features& window) {
  if (progress_.stage == Stage::kWarmUp) {
    descend(window, pass_row_count());
    return;
  }
  measure(window, progress_.loss, totals_, progress_.stage == Stage::kCurvature);
}

void FinishingTrainer::finish_pass() {
  if (curve_ != nullptr && progress_.stage != Stage::kWarmUp) {
    // A line search also tries steps that it takes back.
    shown_loss_ = progress_.stage == Stage::kCurvature ? progress_.loss : std::min(shown_loss_, progress_.loss);
    curve_->add_training(shown_loss_, pass_row_count());
  }
  if (progress_.stage == Stage::kWarmUp) {
    penalise();
    for (size_t i = 0; i < weights_.size(); ++i)
      lbfgs_.point[i] = within_direction(weights_[i].value, lbfgs_.signs.empty() ? int8_t{0} : lbfgs_.signs[i]);
    progress_.stage = Stage::kCurvature;
  } else if (progress_.stage == Stage::kCurvature) {
    start_round();
  } else {
    const bool wants_evaluation = lbfgs_.step(progress_.loss, totals_);
    if (!wants_evaluation) {
      ++progress_.round;
      progress_.stage = progress_.round == rounds_ ? Stage::kDone : Stage::kCurvature;
    }
  }
  for (size_t i = 0; i < weights_.size(); ++i) weights_[i].value = static_cast<float>(lbfgs_.point[i]);
  std::ranges::fill(totals_, 0);
  progress_.loss = 0;
}

void FinishingTrainer::start_round() {
  std::ranges::transform(totals_, lbfgs_.curvature.begin(),
                         [](double total) { return static_cast<float>(total + 1e-6); });
  choose_penalties();

  double tolerance = work_ < kSmallJobWork ? 1e-6 : 3e-5;
  if (!is_last_round()) tolerance *= 30;
  // Without a penalty, the coefficients themselves are what the user is after.
  const bool is_unpenalised = (options_.l1 || options_.l2) && options_.l1.value_or(0) + options_.l2.value_or(0) == 0;
  if (is_last_round() && is_unpenalised) tolerance /= 1000;
  lbfgs_.restart(tolerance, static_cast<uint32_t>(std::clamp(2e10 / work_, 30.0, 500.0)));
  progress_.stage = Stage::kDescent;
}

void FinishingTrainer::for_each_weight(std::span<const Term> terms, const std::function<void(size_t)>& visit) const {
  for (size_t k = 0; k < layout_.outputs(); ++k) {
    for (const Term& term : terms) {
      for (size_t i = 0; i < term.size; ++i) visit(layout_.start(term, k) + i);
    }
  }
}

void FinishingTrainer::choose_penalties() {
  const auto rows = static_cast<double>(pass_row_count());
  const std::span terms = std::span(layout_.terms()).subspan(1);  // The bias is not penalised.
  if (options_.l1 || options_.l2) {
    for_each_weight(terms, [&](size_t i) {
      lbfgs_.l1[i] = static_cast<float>(options_.l1.value_or(0) * rows);
      lbfgs_.l2[i] = static_cast<float>(options_.l2.value_or(0) * rows);
    });
    return;
  }
  const auto pinned = [&](size_t i) { return lbfgs_.curvature[i] / (lbfgs_.curvature[i] + lbfgs_.l2[i]); };
  double noise = 1;
  if (task_ == Task::kRegression) {  // A regression's loss is a likelihood only once it is divided by the noise.
    double spent = 0;
    if (progress_.round > 0) for_each_weight(terms, [&](size_t i) { spent += pinned(i); });
    const double cells = rows * static_cast<double>(layout_.outputs());
    noise = std::max({2 * progress_.loss / std::max(cells - spent, cells / 10), min_noise_, 1e-6});
    noise = std::min(noise, max_noise_);
  }
  const size_t dense_terms = std::ranges::count(terms, Term::Kind::kDense, &Term::kind);
  for (size_t first = 0; first < terms.size();) {
    const std::span group = terms.subspan(first, first < dense_terms ? dense_terms : 1);
    first += group.size();
    // Starting both sums at 1 keeps a column of few weights near a strength of 1.
    double count = 1;
    double squares = 1;
    for_each_weight(group, [&](size_t i) {
      count += pinned(i);
      squares += lbfgs_.point[i] * lbfgs_.point[i];
    });
    // Dense features overlap, most of all across classes, so judging each alone counts too many as pinned down.
    if (group[0].kind == Term::Kind::kDense) count /= task_ == Task::kMulticlass ? 4 : 2;
    const double precision =
        progress_.round == 0 ? kFirstPrecision : std::clamp(count / squares, kMinPrecision, kMaxPrecision);
    for_each_weight(group, [&](size_t i) { lbfgs_.l2[i] = static_cast<float>(precision * noise); });
  }
}

TrainerState FinishingTrainer::state() {
  TrainerState state = replica_state().array("totals", totals_);
  lbfgs_.add_state(state);
  return state;
}

TrainerState FinishingTrainer::replica_state() { return shared_state().value("progress", progress_); }

Contribution FinishingTrainer::contribution(const Replica& /*replica*/, const Parts& start) {
  if (descends()) return descent_since(start);
  totals_.push_back(progress_.loss);  // The sums are each weight's total, followed by the loss.
  return {std::move(totals_)};
}

void FinishingTrainer::absorb(const Contribution& sum, uint64_t rows) {
  if (descends()) {
    absorb_descent(sum, rows);
    return;
  }
  std::copy_n(sum.sums.begin(), totals_.size(), totals_.begin());
  progress_.loss = sum.sums.back();
}

}  // namespace headrace
