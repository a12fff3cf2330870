// The base class of the two linear trainers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "learners/linear/linear_sweep.h"
#include "train/learner.h"

namespace headrace {

class LinearOnGpu;

struct LinearOptions {
  /// The objective is the mean loss + l1 * |w| + l2 / 2 * w^2. If neither is given, the data decides how much to
  /// shrink.
  std::optional<double> l1;
  std::optional<double> l2;
  double rate = 1;  ///< Multiplies every step size.
};

/// The factors by which a cluster's replicas raise the learning rate of each kind of term.
struct RateBoosts {
  float dense = 1;  ///< It applies to the bias too.
  float small_tables = 1;
  float large_terms = 1;
};

/// What the two linear trainers share: the weights, and AdaGrad steps on them.
class LinearTrainer : public Trainer, public Replication {
 public:
  /// This includes one copy of each value, for the best epoch or for the model, and one byte for its packed sum.
  static constexpr size_t kBytesPerWeight = sizeof(Weight) + sizeof(float) + 1;

  ~LinearTrainer() override;

  [[nodiscard]] DeviceState* device_state() final;
  [[nodiscard]] std::unique_ptr<Model> model(const ModelSpec& spec) final;
  [[nodiscard]] Replication* replication() final { return this; }
  [[nodiscard]] std::vector<double> merge_points(uint64_t rows) const final;
  void start_replica(const Replica& replica) override;

 protected:
  LinearTrainer(const Workspace& workspace, const TrainSpec& spec);

  /// Takes AdaGrad steps over `window`. If `horizon`, the total number of rows to learn from, is known, the steps
  /// shrink as training nears it.
  void descend(const Features& window, std::optional<uint64_t> horizon);
  /// Applies the penalties that have built up for large terms. Small terms are penalised at every step.
  void penalise();
  /// Adds the window's loss to `loss`. Unless `totals` is empty, also adds each weight's first or second derivative to
  /// it.
  void measure(const Features& window, double& loss, std::span<double> totals = {}, bool is_second = false);
  [[nodiscard]] TrainerState shared_state();
  /// Whether the current pass takes steps with `descend`.
  [[nodiscard]] virtual bool descends() const = 0;
  /// Returns a replica's moves since `start`. The driver applies the merged moves with `absorb_descent`.
  [[nodiscard]] Contribution descent_since(const Parts& start);
  void absorb_descent(const Contribution& sum, uint64_t rows);

  Context& context_;
  const LinearLayout layout_;
  const Loss& loss_;
  const Task task_;
  const RowCounts rows_;
  const std::optional<uint32_t> epochs_;
  const uint64_t seed_;
  const LinearOptions options_;
  const std::vector<int8_t> directions_;
  CurveRecorder* const curve_;
  Reservation memory_;
  Pages<Weight> weights_;

 private:
  [[nodiscard]] float rate_of(const Term& term, float progress) const;
  [[nodiscard]] Penalty penalty_for(uint64_t rows) const;
  /// These two return the value for the row that comes `ahead` rows after those seen so far.
  [[nodiscard]] size_t batch_size(size_t ahead) const;
  [[nodiscard]] float progress_at(size_t ahead, std::optional<uint64_t> horizon) const;
  void descend_on_cpu(const Features& rows, std::optional<uint64_t> horizon);
  void descend_on_gpu(const Features& rows, std::optional<uint64_t> horizon);
  void shrink(std::span<Weight> weights, float rate, uint64_t rows) const;
  void step(const TermGradients& gradients, Weight* weights, float progress, size_t rows_after) const;

  /// Calls `visit(i, stiffness)` for each weight, where `stiffness(before, added, curvature)` is as in contribution.h.
  void for_each_stiffness(double rows, auto visit);

  LinearSweep sweep_;
  const uint64_t replicas_;
  const RateBoosts rate_boosts_;
  bool has_merged_;
  /// Only a replica sets this. Each row that it sees after `first_seen` stands for `pace` rows of the horizon.
  struct {
    uint64_t first_seen = 0;
    float pace = 1;
  } replica_;
  std::vector<float> curvatures_;  ///< Only a replica of a regression keeps each weight's curvature.
  struct RowsSeen {
    uint64_t seen = 0;
    uint64_t unpenalised = 0;
    double progress = 0;  ///< The share of the horizon that has been seen.
    void fields(auto& archive) { archive(seen, unpenalised, progress); }
  };
  RowsSeen row_counts_;
  std::unique_ptr<LinearOnGpu> gpu_;
};

}  // namespace headrace
