#pragma once

#include <memory>

#include "learn/linear_sweep.h"
#include "learn/trainer.h"

namespace headrace {

struct LinearOptions {
  /// The objective is the mean loss + l1 * |w| + l2 / 2 * w^2. Without them, the data decides how much to shrink.
  std::optional<double> l1;
  std::optional<double> l2;
  double rate = 1;  ///< Multiplies every step size.
};

/// What the two linear trainers share: the weights, and AdaGrad steps on them.
class LinearTrainer : public Trainer {
 public:
  [[nodiscard]] Learned learned() const final;

 protected:
  LinearTrainer(Context& context, const Problem& problem, const LinearOptions& options);

  /// Takes steps over `window`. They shrink toward the end of `horizon` rows in all, if that is known.
  void descend(const Features& window, std::optional<uint64_t> horizon);
  /// Applies the penalties that large terms are owed. Small ones pay at every step.
  void penalise();
  /// Returns the summed loss, without changing a weight's value.
  double measure(const Features& window, const LinearSweep::Backward& backward = {},
                 LinearSweep::Derivative derivative = LinearSweep::Derivative::kFirst);
  [[nodiscard]] StateRegions shared_state();

  Context& context_;
  const LinearLayout layout_;
  const Task task_;
  const RowCounts rows_;
  const std::optional<uint32_t> epochs_;
  const uint64_t seed_;
  const LinearOptions options_;
  Reservation memory_;
  Pages<Weight> weights_;

 private:
  [[nodiscard]] float rate_of(const Term& term, float progress) const;
  /// The proximal step of the penalties, for this many rows.
  void shrink(std::span<Weight> weights, float rate, uint64_t rows) const;
  void step(const Term& term, Weight* weights, const Features& batch, const float* gradients, float progress) const;

  LinearSweep sweep_;
  struct {
    uint64_t seen = 0;
    uint64_t unpenalised = 0;
    double progress = 0;  ///< The share of the horizon that has been seen.
  } row_counts_;
};

/// Roughly what `make_linear_trainer` will reserve.
[[nodiscard]] uint64_t linear_trainer_bytes(const Problem& problem);

/// With `epochs`, or for a large model, it is AdaGrad alone. Otherwise one pass of that starts L-BFGS off.
[[nodiscard]] std::unique_ptr<Trainer> make_linear_trainer(Context& context, const Problem& problem,
                                                           const LinearOptions& options);

}  // namespace headrace
