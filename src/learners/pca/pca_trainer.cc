#include "learners/pca/pca_trainer.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/random.h"
#include "base/text.h"
#include "kernels/kernels.h"
#include "learners/pca/eigen.h"
#include "learners/pca/pca_gpu.h"
#include "learners/pca/pca_model.h"
#include "runtime/worker_states.h"

namespace headrace {
namespace {

constexpr size_t kMaxExactColumns = 1024;
constexpr uint32_t kMaxPasses = 40;
/// Products are summed in float32 over this many rows, and those sums are added in float64.
constexpr size_t kRun = 256;

size_t basis_width(const Problem& problem) {
  const Params& params = problem.params;
  const size_t columns = problem.shape.dense;
  const bool is_randomised = params.has("method") ? params.text("method") != "exact" : columns > kMaxExactColumns;
  const size_t oversampled = (size_t{2} * params.integer("components") + 39) / 16 * 16;
  return is_randomised ? std::min(columns, oversampled) : columns;
}

struct PcaPlan {
  explicit PcaPlan(const Problem& problem)
      : columns(problem.shape.dense), width(basis_width(problem)), lanes(fit_cells(1U << 22, columns * width, 1, 64)) {}

  [[nodiscard]] bool is_exact() const { return width == columns; }
  [[nodiscard]] uint64_t bytes() const { return (lanes + 4) * columns * width * sizeof(double); }
  [[nodiscard]] uint64_t thread_bytes() const { return (columns + kRun) * width * sizeof(float); }

  size_t columns;
  size_t width;  ///< The width of the basis that the covariance is multiplied by.
  size_t lanes;  ///< Each lane sums its own runs of rows, on one thread at a time.
};

class PcaTrainer final : public Trainer, public Replication {
 public:
  PcaTrainer(const Workspace& workspace, const Problem& problem)
      : context_(workspace.context),
        plan_(problem),
        components_(problem.params.integer("components")),
        epochs_(problem.epochs),
        memory_(context_.budget().reserve(plan_.bytes(), "PCA")),
        scratch_(context_, plan_.thread_bytes(), "PCA",
                 [this] {
                   return Scratch{std::vector<float>(kRun * plan_.width),
                                  std::vector<float>(plan_.columns * plan_.width)};
                 }),
        result_(components_ * plan_.columns),
        basis_(plan_.is_exact() ? 0 : plan_.columns * plan_.width),
        sums_(plan_.lanes * plan_.columns * plan_.width),
        seed_(problem.seed) {
    if (!plan_.is_exact()) set_basis(std::vector<double>(basis_.size()));
    if (workspace.gpu != nullptr)
      gpu_.emplace(*workspace.gpu, basis_, std::span(sums_).first(plan_.columns * plan_.width), plan_.width);
  }

  [[nodiscard]] DeviceState* device_state() override { return gpu_ ? &gpu_->device_state() : nullptr; }

  [[nodiscard]] Replication* replication() override { return this; }
  [[nodiscard]] std::optional<Pass> pass() const override {
    return progress_.is_done != 0 ? std::nullopt : std::optional(Pass{"covariance", TrainingRows::kAll, std::nullopt});
  }
  [[nodiscard]] bool repeats() const override { return true; }

  void consume(const Features& window) override {
    if (gpu_) {
      gpu_->add(window);
      return;
    }
    const size_t size = plan_.columns * plan_.width;
    scratch_.for_each(plan_.lanes, [&](size_t lane, Scratch& scratch) {
      auto& [projected, product] = scratch;
      for (size_t first = lane * kRun; first < window.rows; first += plan_.lanes * kRun) {
        const Features rows = window.slice(first, std::min(kRun, window.rows - first));
        const MatrixView columns{rows.dense, plan_.columns, rows.rows, rows.stride, 1};
        project(columns.transposed(), rows.weights, projected);
        std::ranges::fill(product, 0.0F);
        vector_kernels().multiply(columns, MatrixView::of(projected.data(), rows.rows, plan_.width), product.data(),
                                  plan_.width);
        std::transform(product.begin(), product.end(), &sums_[lane * size], &sums_[lane * size], std::plus<double>());
      }
    });
  }

  void finish_pass() override {
    const size_t width = plan_.width;
    std::vector<double> product = take_product();
    const Eigenpairs eigen =
        plan_.is_exact() ? symmetric_eigen(product, width) : symmetric_eigen(within_basis(product), width);
    context_.check_cancelled();
    for (size_t k = 0; k < components_; ++k) {
      const std::span component = std::span(result_).subspan(k * plan_.columns, plan_.columns);
      const double* vector = &eigen.vectors[k * width];
      for (size_t c = 0; c < plan_.columns; ++c)
        component[c] = static_cast<float>(
            plan_.is_exact() ? vector[c] : std::inner_product(vector, vector + width, &basis_[c * width], 0.0));
      // An eigenvector's sign is arbitrary, so make its largest loading positive.
      const float largest = std::ranges::max(component, {}, [](float x) { return std::abs(x); });
      if (largest < 0) std::ranges::transform(component, component.begin(), std::negate());
    }
    const double variance =
        std::accumulate(eigen.values.begin(), eigen.values.begin() + static_cast<ptrdiff_t>(components_), 0.0);
    const bool is_settled = variance - progress_.variance < 1e-7 * variance;
    progress_.variance = variance;
    ++progress_.passes;
    const bool is_out_of_passes = progress_.passes >= std::max(epochs_.value_or(kMaxPasses), 2U);
    progress_.is_done = plan_.is_exact() || is_settled || is_out_of_passes ? 1 : 0;
    if (progress_.is_done == 0) set_basis(std::move(product));
  }

  [[nodiscard]] TrainerState state() override {
    return replica_state().array("components", result_).array("sums", sums_).value("progress", progress_);
  }

  [[nodiscard]] TrainerState replica_state() override { return TrainerState().array("basis", basis_); }
  [[nodiscard]] Contribution contribution(const Replica& /*replica*/, const Parts& /*start*/) override {
    return {take_product()};
  }
  void absorb(const Contribution& sum, uint64_t /*rows*/) override { std::ranges::copy(sum.sums, sums_.begin()); }
  [[nodiscard]] std::unique_ptr<Model> model(const ModelSpec& spec) override {
    return std::make_unique<PcaModel>(spec, result_);
  }

 private:
  /// Returns the sum over all lanes, and resets them to zero.
  [[nodiscard]] std::vector<double> take_product() {
    std::vector<double> product(plan_.columns * plan_.width);
    for (size_t i = 0; i < sums_.size(); ++i) product[i % product.size()] += std::exchange(sums_[i], 0);
    return product;
  }

  /// Writes each row's coordinates in the basis, times the row's weight.
  void project(const MatrixView& rows, const float* weights, std::vector<float>& out) const {
    const size_t width = plan_.width;
    if (!plan_.is_exact()) {
      std::ranges::fill(out, 0.0F);
      vector_kernels().multiply(rows, MatrixView::of(basis_.data(), plan_.columns, width), out.data(), width);
    }
    for (size_t r = 0; r < rows.rows; ++r) {
      for (size_t c = 0; c < width; ++c)
        out[r * width + c] = weights[r] * (plan_.is_exact() ? rows.data[c * rows.column_step + r] : out[r * width + c]);
    }
  }

  /// Returns the covariance within the basis, given the product of the covariance and the basis.
  [[nodiscard]] std::vector<double> within_basis(const std::vector<double>& product) const {
    const size_t width = plan_.width;
    std::vector<double> small(width * width);
    for (size_t c = 0; c < plan_.columns; ++c) {
      for (size_t i = 0; i < width; ++i) {
        for (size_t j = 0; j < width; ++j)
          small[i * width + j] +=
              (basis_[c * width + i] * product[c * width + j] + basis_[c * width + j] * product[c * width + i]) / 2;
      }
    }
    return small;
  }

  /// Sets the basis to the columns of `matrix`, made orthonormal. A column that earlier ones span is replaced by a
  /// random one.
  void set_basis(std::vector<double> matrix) {
    const size_t width = plan_.width;
    const size_t length = plan_.columns;
    Random random(combine(seed_, progress_.passes));
    std::vector<double> vectors(matrix.size());
    for (size_t j = 0; j < width; ++j) {
      const std::span vector = std::span(vectors).subspan(j * length, length);
      const auto dot = [&](const double* other) {
        return std::transform_reduce(vector.begin(), vector.end(), other, 0.0);
      };
      for (size_t c = 0; c < length; ++c) vector[c] = matrix[c * width + j];
      for (int round = 0; round < 2; ++round) {
        const double before = dot(vector.data());
        for (size_t i = 0; i < j; ++i) {
          const double overlap = dot(&vectors[i * length]);
          for (size_t c = 0; c < length; ++c) vector[c] -= overlap * vectors[i * length + c];
        }
        const double after = dot(vector.data());
        const bool is_lost = after <= 1e-24 * before;
        for (double& x : vector) x = is_lost ? random.unit() - 0.5 : x / std::sqrt(after);
        if (is_lost) round = -1;  // The random replacement needs both rounds.
      }
      for (size_t c = 0; c < length; ++c) basis_[c * width + j] = static_cast<float>(vector[c]);
    }
  }

  Context& context_;
  const PcaPlan plan_;
  const size_t components_;
  const std::optional<uint32_t> epochs_;
  const Reservation memory_;
  struct Scratch {
    std::vector<float> projected;
    std::vector<float> product;
  };
  WorkerStates<Scratch> scratch_;
  std::vector<float> result_;
  std::vector<float> basis_;
  std::vector<double> sums_;
  const uint64_t seed_;
  struct Progress {
    double variance = 0;
    uint32_t passes = 0;
    uint32_t is_done = 0;
    void fields(auto& archive) { archive(variance, passes, is_done); }
  };
  Progress progress_;
  std::optional<CovarianceOnGpu> gpu_;
};

}  // namespace

uint64_t pca_trainer_bytes(const Problem& problem) {
  const PcaPlan plan(problem);
  return plan.bytes() + plan.thread_bytes();
}

std::unique_ptr<Trainer> make_pca_trainer(const Workspace& workspace, const TrainSpec& spec) {
  return std::make_unique<PcaTrainer>(workspace, spec.problem);
}

}  // namespace headrace
