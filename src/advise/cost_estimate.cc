#include "advise/cost_estimate.h"

#include "base/text.h"
#include "kernels/onednn.h"
#include "train/lesson.h"

namespace headrace {
namespace {

constexpr double kLongestSeconds = 3;
/// Of what XGBoost may keep for each row, the share that it usually does.
constexpr double kUsualRowShare = 0.95;

struct OutOfTime : std::exception {};

uint64_t scaled(uint64_t count, double scale) { return std::llround(static_cast<double>(count) * scale); }

/// How many passes a learner that stops by itself commonly makes.
double usual_passes(const Problem& problem, const LearnerOptions& learner, const TrainerMemory& memory) {
  const bool is_large = problem.rows.training() >= 1'000'000;
  if (std::holds_alternative<PcaOptions>(learner)) return 4;
  if (std::holds_alternative<KmeansOptions>(learner)) return is_large ? 12 : 50;
  if (std::holds_alternative<LinearOptions>(learner) && memory.gradients > 0) return is_large ? 30 : 150;  // L-BFGS.
  return is_large ? 3 : problem.rows.training() >= 100'000 ? 12 : 40;
}

class CostEstimator {
 public:
  CostEstimator(Job& job, Dataset& dataset, const Model& model, const TrainOptions& options, double scale)
      : job_(job),
        context_(job.context),
        dataset_(dataset),
        model_(model),
        scale_(scale * options.sample),
        labels_{&model.target, dataset.rule().weight, dataset.weight_unit()},
        problem_{model.transforms.shape(), model.target, dataset.totals().rows, options.epochs, options.seed} {
    for (uint64_t& rows : problem_.rows.sides) rows = scaled(rows, scale_);
  }

  CostEstimate train(const LearnerOptions& learner) {
    const Reservation library =
        context_.budget().reserve(std::holds_alternative<MlpOptions>(learner) ? kOneDnnBytes : 0, "the network");
    result_.memory = trainer_memory(problem_, learner);
    result_.gpu_bytes = gpu_bytes(problem_, learner);
    const uint64_t needed = Scan::bytes(dataset_, problem_.shape) + result_.memory.total();
    result_.reserved_bytes = reserved() + needed;
    context_.budget().expect_more(needed);
    Scan scan(context_, dataset_, model_.transforms, labels_);
    const std::unique_ptr<Trainer> trainer = make_trainer(context_, problem_, learner);
    result_.rereads = trainer->repeats() || !model_.target.is_supervised();

    uint64_t rows = 0;
    double fixed_seconds = 0;  // What does not grow with the rows.
    bool is_finished = true;
    const Stopwatch watch;
    try {
      while (const std::optional<Pass> pass = trainer->pass()) {
        scan.run(*pass, 0, [&](const Features& window, uint64_t) {
          if (watch.seconds() > kLongestSeconds && rows > 0) throw OutOfTime();
          context_.timed("learn", [&] { trainer->consume(window); });
          rows += window.rows;
        });
        const Stopwatch finishing;
        context_.timed("learn", [&] { trainer->finish_pass(); });
        fixed_seconds += finishing.seconds();
      }
    } catch (const OutOfTime&) {
      is_finished = false;
    }
    const double done = static_cast<double>(rows) / static_cast<double>(dataset_.totals().rows.training());
    result_.pass_seconds = (watch.seconds() - fixed_seconds) / done * scale_;
    result_.is_guessed = !is_finished && !problem_.epochs;
    result_.passes = is_finished       ? done
                     : problem_.epochs ? *problem_.epochs
                                       : std::max(1.2 * done, usual_passes(problem_, learner, result_.memory));
    result_.seconds = fixed_seconds + result_.passes * result_.pass_seconds;
    result_.resident_bytes = resident() + result_.memory.parameters / 2;
    return result_;
  }

  CostEstimate grow(const TreeOptions& options) {
    const TreeJob trees{dataset_, model_.transforms,
                        labels_,  problem_,
                        false,    [&]() -> WorkFolder& { return job_.files.work_folder(); }};
    const TreeOutline outline = outline_trees(trees, options);
    const uint64_t rows = problem_.rows.training();
    result_.memory = {
        .parameters = 8 * kMiB, .gradients = rows * outline.row_bytes, .optimiser = outline.fixed_bytes - 8 * kMiB};
    result_.reserved_bytes = reserved() + Scan::bytes(dataset_, problem_.shape) + result_.memory.total();
    result_.gpu_bytes = 256 * kMiB + rows * (outline.row_bytes + 4 * problem_.shape.row_words());

    const auto seconds_in = [&](const char* stage) {
      return context_.profiler().stages(context_.seconds())[stage].seconds;
    };
    Boosting progress{Forest{problem_.prior_margins()}};
    const Stopwatch watch;
    bool is_finished = true;
    try {
      boost(context_, trees, options, progress, [&] {
        if (watch.seconds() > kLongestSeconds && progress.rounds >= 3) throw OutOfTime();
      });
    } catch (const OutOfTime&) {
      is_finished = false;
    }
    const auto done = static_cast<double>(progress.rounds);
    result_.is_guessed = outline.rounds == 0 && !is_finished;
    // More rows support more rounds.
    result_.passes = outline.rounds > 0 ? outline.rounds
                     : is_finished      ? done * std::pow(scale_, 0.25)
                                        : std::max(1.5 * done, 40 / outline.rate);
    const double learning = seconds_in("learn");
    result_.pass_seconds = learning / done * scale_ * std::min(result_.passes / 10, 20.0);
    result_.seconds = (watch.seconds() - learning + learning / done * result_.passes) * scale_;
    const uint64_t more_rows = rows - std::min(rows, dataset_.totals().rows.training());
    result_.resident_bytes = context_.peak_bytes() + scaled(more_rows * outline.row_bytes, kUsualRowShare);
    return result_;
  }

 private:
  [[nodiscard]] uint64_t reserved() const { return context_.budget().limit() - context_.budget().available(); }
  [[nodiscard]] uint64_t resident() const { return context_.profiler().measure(context_.seconds()).resident_bytes; }

  Job& job_;
  Context& context_;
  Dataset& dataset_;
  const Model& model_;
  const double scale_;
  const LabelBinding labels_;
  Problem problem_;
  CostEstimate result_;
};

}  // namespace

CostEstimate estimate_cost(Job& job, Dataset& dataset, const Model& model, const TrainOptions& options,
                           const LearnerOptions& learner, double scale) {
  CostEstimator estimator(job, dataset, model, options, scale);
  const auto* trees = std::get_if<TreeOptions>(&learner);
  return trees != nullptr ? estimator.grow(*trees) : estimator.train(learner);
}

}  // namespace headrace
