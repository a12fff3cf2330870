#include "learners/trees/boosting.h"

#include "base/text.h"
#include "gpu/gpu.h"
#include "learners/trees/scan_pages.h"
#include "runtime/os/machine.h"
#include "train/epoch_schedule.h"

namespace headrace {
namespace {

/// Up to this many cells, XGBoost's bins stay in memory. It follows from the data alone, as the trees must.
constexpr uint64_t kMaxResidentCells = 1U << 22;
constexpr uint64_t kSampleRows = ScanPages::kSampleRows;
constexpr uint32_t kMaxRounds = 2000;
constexpr uint32_t kBlindRounds = 100;
/// With fewer, a split by any set of values fits mostly noise, so the values are split by their arbitrary order.
constexpr uint64_t kMinRowsPerValue = 30;
constexpr uint32_t kBlindUpdateRounds = 10;
/// Set aside for the trees at the start. More is reserved as they grow.
constexpr uint64_t kForestStep = 8 * kMiB;
constexpr double kMinGain = 2e-4;

bool is_weighted(const TreeJob& job) { return !job.labels.weight.empty() || !job.labels.class_weights.empty(); }

struct Plan {
  Plan(const TreeJob& job, const TreeOptions& options)
      : inputs(job.problem.shape),
        outputs(job.problem.target.outputs()),
        is_on_gpu(job.problem.wants_gpu && xgboost::has_cuda()) {
    const RowCounts& counts = job.problem.rows;
    rows = counts.training();
    own_rows = job.dataset.totals().rows.training();
    const std::optional<uint32_t> given = options.rounds ? options.rounds : job.problem.epochs;
    stops_early = !given && EpochSchedule::can_validate(counts);
    validates = stops_early || job.problem.holds_out_validation;
    rounds = given.value_or(stops_early ? kMaxRounds : kBlindRounds);
    const uint64_t work = rows * outputs * inputs.width();
    rate = options.rate.value_or(given ? 0.3 : work > 50'000'000 ? 0.3 : work > 5'000'000 ? 0.2 : 0.1);
    if (job.problem.is_update && !given && !stops_early) {
      // Too few new rows to judge by: the steps add up to their share of all rows.
      rounds = kBlindUpdateRounds;
      rate = options.rate.value_or(static_cast<double>(rows) / static_cast<double>(rows + job.problem.earlier_rows) /
                                   rounds);
    }
    patience = static_cast<uint32_t>(std::clamp(3 / rate, 10.0, 100.0));
    for (size_t i = 0; i < inputs.width(); ++i) {
      is_set.push_back(inputs.categories(i) > 0 &&
                       inputs.categories(i) <= std::max<uint64_t>(rows / kMinRowsPerValue, 16));
      bins += is_set.back() ? inputs.categories(i) : std::min<uint64_t>(options.bins, rows);
    }
    nodes = std::min<uint64_t>(uint64_t{1} << options.depth, 2 * rows);
    optional_row_bytes = (is_weighted(job) ? 4 : 0) + (options.row_share < 1 ? 8 : 0);
  }

  /// A GPU cannot use pages that were made on the CPU.
  [[nodiscard]] bool is_external() const { return !is_on_gpu && rows * inputs.width() > kMaxResidentCells; }
  /// As many as fit in `room` bytes. On a small table, threads would mostly wait for each other.
  [[nodiscard]] unsigned choose_threads(Context& context, uint64_t room) const {
    const auto useful = std::clamp<uint64_t>(own_rows * inputs.width() >> 19, 1, context.pool().size());
    unsigned count = context.pool().start_workers(useful);
    while (count > 1 && fixed_bytes(count) + own_rows * row_bytes() > room) --count;
    return count;
  }
  /// For each page, XGBoost keeps a block for each node that it splits at once, and every node's range of rows.
  [[nodiscard]] uint64_t page_bytes() const { return std::min<uint64_t>(nodes / 2, 256) * 32 * kKiB + 48 * nodes; }
  /// Labels, margins, gradients, each row's place in the tree, and its share of its page. For a GPU, its bins too.
  [[nodiscard]] uint64_t row_bytes() const {
    return 38 + (outputs == 1 ? 16 : 32 * outputs) + optional_row_bytes + (is_on_gpu ? 4 * inputs.width() : 0) +
           (is_external() ? page_bytes() / ScanPages::page_rows(inputs, outputs) : 0);
  }
  /// The library, its pages and sketches, its histograms, and the trees, which both it and we keep.
  [[nodiscard]] uint64_t fixed_bytes(unsigned threads) const {
    const uint64_t page_cells =
        std::min<uint64_t>(rows, ScanPages::page_rows(inputs, outputs)) * (inputs.width() + outputs);
    return 32 * kMiB + page_cells * 20 + inputs.width() * std::min(128 * kKiB, 32 * rows) +
           bins * 16 * (std::min<uint64_t>(nodes, 1024) + 4 * threads) + (threads - 1) * kKiB * 512 + kForestStep;
  }

  TreeInputs inputs;
  size_t outputs;
  bool is_on_gpu;
  uint64_t rows;
  uint64_t own_rows;  ///< On this machine.
  bool stops_early;
  bool validates;
  uint32_t rounds;
  double rate;
  uint32_t patience;
  uint64_t bins = 0;
  uint64_t nodes;               ///< That have a histogram.
  uint64_t optional_row_bytes;  ///< Weights, and the gradients that a subsample copies.
  std::vector<bool> is_set;
};

Reservation reserve(Context& context, const TreeJob& job, const Plan& plan, unsigned threads) {
  MemoryBudget& budget = context.budget();
  const uint64_t scan = Scan::bytes(job.dataset, job.problem.shape);
  const uint64_t fixed = plan.fixed_bytes(threads);
  const uint64_t needed = fixed + plan.own_rows * plan.row_bytes();
  if (needed + scan <= budget.available()) return budget.reserve(needed, "the trees");
  const uint64_t enough = ((budget.limit() - budget.available() + needed + scan + 4 * kMiB) / kMiB / 32 + 1) * 32;
  const double room = static_cast<double>(budget.available()) - static_cast<double>(fixed + scan);
  // The rows that fit, less a little for the luck of the draw, in two digits.
  double share =
      0.97 * room / static_cast<double>(plan.row_bytes() * plan.own_rows) * job.dataset.rule().sampling.share;
  const double unit = share > 0 ? std::pow(10, std::floor(std::log10(share)) - 1) : 1;
  share = std::floor(share / unit) * unit;
  throw Error(
      ErrorKind::kResources, "memory_budget",
      formatted(
          "a memory budget of {} is too small for trees on {}: XGBoost keeps {} for each row in memory, and {} besides",
          format_bytes(budget.limit()), plural(plan.own_rows, "row"), format_bytes(plan.row_bytes()),
          format_bytes(fixed + scan)),
      share > 0
          ? formatted("Pass [--memory {}MiB], or [--sample {:.2g}] to train on that share of the rows."_msg, enough,
                      share)
          : formatted(
                "Pass [--memory {}MiB]. With fewer columns or bins, a smaller depth, or [--sample], less may do."_msg,
                enough));
}

std::map<std::string, std::string> parameters_of(const Plan& plan, const TreeOptions& options, Task task,
                                                 unsigned threads) {
  std::map<std::string, std::string> parameters{{"objective", task == Task::kBinary       ? "binary:logistic"
                                                              : task == Task::kRegression ? "reg:squarederror"
                                                                                          : "multi:softprob"},
                                                {"tree_method", "hist"},
                                                {"base_score", "0.5"},
                                                {"max_cached_hist_node", "1024"}};
  for (const auto& [name, value] : std::map<std::string, double>{{"nthread", threads},
                                                                 {"max_depth", options.depth},
                                                                 {"max_bin", options.bins},
                                                                 {"eta", plan.rate},
                                                                 {"alpha", options.l1},
                                                                 {"lambda", options.l2},
                                                                 {"min_child_weight", options.min_child_weight},
                                                                 {"subsample", options.row_share},
                                                                 {"colsample_bynode", options.column_share}})
    parameters[name] = format_number(value);
  if (plan.is_on_gpu) parameters["device"] = "cuda";
  if (task == Task::kMulticlass) parameters["num_class"] = std::to_string(plan.outputs);
  return parameters;
}

}  // namespace

void Boosting::judge(double loss, bool stops_early) {
  if (loss < best_loss || !stops_early) std::tie(best_loss, best_rounds) = std::pair(loss, forest.rounds());
  stalls = loss < mark * (1 - kMinGain) ? 0 : stalls + 1;
  if (stalls == 0) mark = loss;
}

TreeOutline outline_trees(const TreeJob& job, const TreeOptions& options) {
  const Plan plan(job, options);
  return {plan.fixed_bytes(1), plan.row_bytes(), plan.stops_early ? 0 : plan.rounds, plan.rate};
}

void boost(Context& context, const TreeJob& job, const TreeOptions& options, Boosting& progress,
           const std::function<void()>& after_round) {
  const Plan plan(job, options);
  if (job.problem.wants_gpu && !plan.is_on_gpu)
    context.warn("gpu_unused",
                 "the trees grow on the CPU, since this XGBoost was built without CUDA. conda-forge has a cuda build "
                 "of libxgboost.");
  const Reservation library = context.budget().reserve(plan.is_on_gpu ? kCudaHostBytes : 0, "CUDA");
  job.dataset.store().memory().clear();
  // Further threads leave half of the room that is spare to a growing forest.
  const uint64_t least = plan.fixed_bytes(1) + plan.own_rows * plan.row_bytes();
  const uint64_t available = context.budget().available();
  const uint64_t spare = available - std::min(available, least + Scan::bytes(job.dataset, job.problem.shape));
  const unsigned threads = plan.choose_threads(context, least + spare / 2);
  const Reservation memory = reserve(context, job, plan, threads);
  std::optional<xgboost::Matrix> training;
  std::optional<xgboost::Matrix> validation;
  context.timed("bin", [&] {
    Scan scan(context, job.dataset, job.transforms, job.labels);
    const auto build = [&](std::optional<xgboost::Matrix>& matrix, const Pass& pass, const xgboost::Matrix* reference) {
      ScanPages pages(context, scan, pass, plan.inputs, progress.forest, is_weighted(job));
      matrix.emplace(pages, plan.inputs,
                     xgboost::MatrixOptions{plan.is_set, plan.outputs, options.bins, threads,
                                            plan.is_external() ? job.files.work_folder().new_path("-pages") : Path()},
                     reference);
    };
    const TrainingRows learned_rows = plan.validates ? TrainingRows::kFit : TrainingRows::kAll;
    // Finding the bins' edges takes XGBoost longer than ten rounds do, and a large sample shows them as well.
    std::optional<xgboost::Matrix> sample;
    if (plan.rows > 2 * kSampleRows) build(sample, {"sampling", learned_rows, job.problem.seed}, nullptr);
    build(training, {"binning", learned_rows, std::nullopt}, sample ? &*sample : nullptr);
    if (plan.validates) build(validation, {"binning", TrainingRows::kValidation, std::nullopt}, &*training);
  });
  release_free_memory();

  xgboost::Booster booster(*training, validation ? &*validation : nullptr,
                           parameters_of(plan, options, job.problem.target.task, threads));
  // An update that only makes things worse adds nothing.
  if (job.problem.is_update && plan.stops_early && progress.rounds == 0)
    progress.judge(booster.validation_loss(), true);
  const uint64_t first_bytes = progress.forest.bytes();
  std::vector<Reservation> growth;
  context.begin("boosting", plan.rounds);
  context.timed("learn", [&] {
    while (progress.rounds < plan.rounds && !(plan.stops_early && progress.stalls > plan.patience)) {
      if (options.row_share < 1 || options.column_share < 1)
        booster.set("seed", std::to_string(combine(job.problem.seed, progress.forest.rounds()) >> 33));
      booster.boost(plan.inputs, progress.forest);
      ++progress.rounds;
      const double loss = plan.validates ? booster.validation_loss() : NAN;
      progress.judge(loss, plan.stops_early);
      if (CurveRecorder* curve = job.curve) {
        const auto as_recorded = [&](double x) { return job.problem.target.task == Task::kRegression ? x * x / 2 : x; };
        // Measuring the training rows would take a noticeable part of every round.
        const bool is_measured = progress.rounds % 16 == 0 || std::has_single_bit(uint64_t{progress.rounds}) ||
                                 progress.rounds == plan.rounds;
        curve->add_training(is_measured ? as_recorded(booster.training_loss()) : NAN, 1);
        if (plan.validates) curve->add_validation(as_recorded(loss), 1);
      }
      // XGBoost's copy of a node is three times ours.
      while (4 * (progress.forest.bytes() - first_bytes) > (growth.size() + 1) * kForestStep) {
        context.budget().expect_more(4 * progress.forest.bytes());
        growth.push_back(context.budget().reserve(kForestStep, "more trees"));
      }
      after_round();
      context.advance(plan.stops_early ? 0 : 1, plan.rows);
    }
  });
}

}  // namespace headrace
