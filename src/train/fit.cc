#include "train/fit.h"

#include <numeric>

#include "base/text.h"
#include "cluster/replicas.h"
#include "gpu/gpu.h"
#include "gpu/gpu_choice.h"
#include "kernels/onednn.h"
#include "train/epoch_schedule.h"
#include "train/lesson.h"
#include "train/score_rows.h"
#include "train/standardise.h"

namespace headrace {
namespace {

/// --balance resample keeps at least this many rows of a class.
constexpr double kMinResampledRows = 1000;

class Fitter {
 public:
  Fitter(Job& job, Dataset& dataset, const FitRequest& request, Model& model)
      : job_(job),
        context_(job.context),
        dataset_(dataset),
        options_(request.options),
        settings_(request.settings),
        request_(request),
        model_(model),
        whole_rule_(dataset.rule()),
        problem_{model.transforms.shape(), model.target, {}, options_.epochs, options_.seed} {}

  Reservation run(TrainResult& result) {
    check_sizes();
    // More passes would rule out, beyond recall, the classes that have no row yet.
    if (model_.target.keys.size() > dataset_.summary().training.labels.labels.size() && request_.start == nullptr)
      problem_.epochs = options_.epochs.value_or(1);
    if (!model_.target.is_supervised() && request_.start == nullptr) {
      dataset_.expect_passes();
      standardise_exactly(context_, dataset_, model_.transforms);
      problem_.shape = model_.transforms.shape();
      ++passes_;
    }
    const CheckpointPlan checkpoints = checkpoint_plan();
    rebalance();
    count_replicas();
    choose_device();
    if (dataset_.rule().sampling != Sampling()) result.sampled_rows = problem_.rows.training();
    Reservation start_memory;
    if (request_.start != nullptr) {
      start_memory = context_.budget().reserve(model_.bytes(), "the model");
      start_ = std::exchange(model_.learned, {});
      shift_margins(start_, problem_.shape, shifts(1));
      problem_.start = &start_;
      problem_.is_update = true;
      problem_.earlier_rows = request_.start->record.rows;
      // An update is one pass, as early stopping would judge it by the new rows alone.
      if (settings_.kind != ModelKind::kTrees) problem_.epochs = options_.epochs.value_or(1);
    }
    const Reservation library =
        context_.budget().reserve(settings_.kind == ModelKind::kMlp ? kOneDnnBytes : 0, "the network");
    const bool chooses_threshold = settings_.threshold && settings_.threshold->kind != ThresholdGoal::Kind::kGiven;
    if ((chooses_threshold || settings_.candidates.size() > 1) &&
        std::min(problem_.rows.of(Side::kValidation), problem_.rows.of(Side::kFit)) < 5) {
      throw Error(ErrorKind::kData, "no_validation_rows",
                  formatted("{} are too few to set some aside for choosing {}",
                            plural(problem_.rows.training(), "training row"),
                            chooses_threshold ? "a threshold" : "among values of --param"),
                  "Give just one number for it.");
    }

    // Trees fit the heavy rows closely, and so overshoot a correction that is right for smoother models.
    const bool recalibrates = settings_.kind == ModelKind::kTrees && options_.balance != Balance::kNone &&
                              EpochSchedule::can_validate(problem_.rows);
    size_t choice = 0;
    run_with_cpu_fallback(context_, options_.run, [&] {
      result.search.clear();
      problem_.curve = nullptr;
      choice = settings_.candidates.size() > 1 ? search(result.search) : 0;
      CurveRecorder recorder(settings_.kind == ModelKind::kTrees ? 1 : problem_.rows.training());
      problem_.curve = &recorder;
      model_.learned = learn(settings_.candidates[choice], chooses_threshold || recalibrates, checkpoints);
      problem_.curve = nullptr;
      result.curve = labelled(recorder.curve());
    });
    const Candidate& chosen = settings_.candidates[choice];
    for (const auto& [name, value] : chosen.params) model_.record.options["param " + name] = value;
    shift_margins(model_.learned, problem_.shape, shifts(-1));
    Reservation memory = context_.budget().reserve(model_.bytes(), "the model");
    if (dataset_.rule().sampling != Sampling()) dataset_.resplit(whole_rule_);
    if (recalibrates) match_class_shares();
    if (settings_.threshold) model_.threshold = choose_threshold(context_, dataset_, model_, *settings_.threshold);
    result.passes = passes_;
    note_evidence(chosen);
    return memory;
  }

 private:
  /// With a regression's losses in the target's units.
  [[nodiscard]] LearningCurve labelled(LearningCurve curve) const {
    const Target& target = model_.target;
    curve.steps = settings_.kind == ModelKind::kTrees ? "rounds" : "passes over the training rows";
    curve.measure = !target.is_supervised()            ? "squared distance"
                    : target.task == Task::kRegression ? "RMSE"
                                                       : "log loss";
    for (Points* points : {&curve.training, &curve.validation}) {
      for (auto& [step, loss] : *points)
        loss = target.task == Task::kRegression ? std::sqrt(2 * loss) * target.scale : loss;
    }
    return curve;
  }

  void note_evidence(const Candidate& chosen) const {
    Profiler& profiler = context_.profiler();
    const auto* mlp = std::get_if<MlpOptions>(&chosen.options);
    profiler.raise("passes", static_cast<double>(passes_));
    profiler.raise("training_rows", static_cast<double>(problem_.rows.training()));
    if (options_.sample < 1) profiler.raise("sampled_share", options_.sample);
    if (settings_.kind == ModelKind::kTrees) profiler.raise("tree_rounds", static_cast<double>(passes_));
    if (!problem_.epochs && settings_.kind != ModelKind::kTrees) profiler.raise("stops_by_itself", 1);
    if (mlp != nullptr && mlp->precision == Precision::kFp32 && has_native_bf16()) profiler.raise("could_use_bf16", 1);
  }

  void check_sizes() const {
    const auto refuse = [](const std::string& message, const std::string& remedy) {
      throw Error(ErrorKind::kUsage, "bad_option", message, remedy);
    };
    const Task task = model_.target.task;
    if (settings_.threshold && task != Task::kBinary) refuse("--threshold is for binary tasks", "Leave it out.");
    if (options_.balance != Balance::kNone && task == Task::kRegression)
      refuse("--balance is for classes, and this is a regression", "Leave it out, or weigh rows with --weight.");
    const auto& options = settings_.candidates[0].options;
    if (const auto* pca = std::get_if<PcaOptions>(&options);
        pca != nullptr && pca->components > model_.transforms.numbers.size())
      refuse(formatted("--param components: there are only {} of numbers",
                       plural(model_.transforms.numbers.size(), "column")),
             "Ask for no more than that.");
    const uint64_t rows = dataset_.totals().rows.training();
    if (const auto* kmeans = std::get_if<KmeansOptions>(&options);
        kmeans != nullptr && request_.start == nullptr && kmeans->clusters > rows)
      refuse(formatted("{} cannot make {}", plural(rows, "training row"), plural(kmeans->clusters, "cluster")),
             "Pass a smaller --param k.");
  }

  [[nodiscard]] CheckpointPlan checkpoint_plan() const {
    std::vector<Digest> files;
    for (const TableFile& file : dataset_.table().files()) files.push_back(file.key);
    // A part that a checkpoint lacks is not compared. So a part gets a new name whenever its digest is made anew.
    return {.path = request_.checkpoint,
            .job = {{"the data or the way it is read", digest_of(files)},
                    {"the target, weights or split", digest_of(dataset_.rule(), model_.target)},
                    {"--where or --test-where", dataset_.marks().digest()},
                    {"the features", digest_of(static_cast<const FeatureList&>(model_.transforms))},
                    {"stand-ins and spellings", digest_of(model_.transforms.rules)},
                    {"--model", digest_of(std::string(kind_name(settings_.kind)))},
                    {"--epochs", digest_of(options_.epochs.value_or(0))},
                    {"--param", digest_of(options_.params)},
                    {"--balance, --sample or --threshold",
                     digest_of(options_.balance, options_.sample, options_.threshold)},
                    {"--init", request_.start != nullptr ? request_.start->digest() : Digest()},
                    {"--scheduler", digest_of(dataset_.spread() != nullptr && settings_.kind != ModelKind::kTrees)},
                    {"--seed", digest_of(options_.seed)}},
            .every_seconds = options_.checkpoint_seconds,
            .resume = options_.resume,
            .saves_at_end = options_.refit,
            .version = request_.checkpoint_version};
  }

  /// Applies --sample and --balance.
  void rebalance() {
    SplitRule rule = whole_rule_;
    rule.sampling.share = options_.sample;
    Target& target = problem_.target;
    factors_.assign(target.keys.size(), 1);
    if (options_.balance != Balance::kNone) {
      const LabelCoder coder(model_.target);
      const auto& counts = dataset_.summary().training.labels.labels;
      double rarest = INFINITY;
      for (const auto& [label, count] : counts) rarest = std::min(rarest, static_cast<double>(count.rows));
      for (const auto& [label, count] : counts) {
        double& factor = factors_.at(static_cast<size_t>(coder.code(label)));
        factor = options_.balance == Balance::kWeights
                     ? dataset_.totals().label.weight / count.weight / static_cast<double>(counts.size())
                     : std::min(1.0, std::max(rarest, kMinResampledRows) / static_cast<double>(count.rows));
        if (options_.balance == Balance::kResample && factor < 1)
          rule.sampling.class_shares[stratum_of(label)] = factor;
      }
      const double total = std::inner_product(factors_.begin(), factors_.end(), target.shares.begin(), 0.0);
      for (size_t k = 0; k < factors_.size(); ++k) target.shares[k] *= factors_[k] / total;
    }
    if (rule.sampling != Sampling()) dataset_.resplit(rule);
    problem_.rows = dataset_.totals().rows;
    if (problem_.rows.training() == 0)
      throw Error(ErrorKind::kData, "no_training_rows", "--sample leaves no training row", "Pass a larger share.");
    labels_ = {&model_.target, rule.weight, dataset_.weight_unit()};
    if (options_.balance == Balance::kWeights) labels_.class_weights.assign(factors_.begin(), factors_.end());
  }

  /// A cluster's workers must all compute alike, so they take GPUs only when told to.
  void choose_device() {
    if (options_.run.device != DeviceChoice::kAuto || dataset_.spread() != nullptr ||
        settings_.kind == ModelKind::kTrees)
      return;
    // A network does some tens of times the linear model's work for each cell.
    const double work = settings_.kind == ModelKind::kMlp ? 16 : 1;
    LearningCost cost{.cells = work * static_cast<double>(problem_.rows.training() * problem_.shape.row_words())};
    for (const Candidate& candidate : settings_.candidates) {
      cost.gpu_bytes += gpu_bytes(problem_, candidate.options);
      // The model that results, and any that it starts from, are no larger than the trainer.
      cost.host_bytes = std::max(cost.host_bytes, Scan::bytes(dataset_, problem_.shape) + 2 * trainer_bytes(candidate));
    }
    open_gpu_if_worthwhile(context_, options_.run, cost);
  }

  /// Blocks that are read only once would fill the GPU for nothing.
  void cache_on_gpu(bool reads_again) const {
    if (Gpu* gpu = context_.gpu()) gpu->tier().admits = reads_again;
  }

  void count_replicas() {
    DistributedDataset* spread = dataset_.spread();
    if (spread != nullptr && settings_.kind == ModelKind::kTrees) spread->ignore_labels();
    problem_.replicas = spread != nullptr ? spread->shards() : 0;
    if (spread == nullptr || !spread->is_narrowed()) return;
    context_.warn("few_shards",
                  formatted("the labels are so unevenly spread over the files that only {} can learn at once. To use "
                            "more workers, write the rows in a mixed order, or as smaller files.",
                            plural(spread->shards(), "shard")));
  }

  /// What balancing adds to each margin, times `sign`.
  [[nodiscard]] std::vector<float> shifts(double sign) const {
    return options_.balance == Balance::kNone ? std::vector<float>() : shifts_for(factors_, sign);
  }

  [[nodiscard]] std::vector<float> shifts_for(const std::vector<double>& factors, double sign) const {
    std::vector<float> shifts;
    for (const double factor : factors) shifts.push_back(static_cast<float>(sign * std::log(factor)));
    return model_.target.task == Task::kBinary ? std::vector{shifts[1] - shifts[0]} : shifts;
  }

  /// Moves the margins until the validation rows' mean probabilities are the classes' true shares.
  void match_class_shares() {
    for (int attempt = 0; attempt < 8; ++attempt) {
      std::vector<double> factors = mean_probabilities(context_, dataset_, model_);
      std::ranges::transform(model_.target.shares, factors, factors.begin(),
                             [](double share, double mean) { return std::clamp(share / mean, 1e-3, 1e3); });
      if (std::ranges::all_of(factors, [](double factor) { return std::abs(factor - 1) < 0.02; })) return;
      shift_margins(model_.learned, problem_.shape, shifts_for(factors, 1));
    }
  }

  [[nodiscard]] uint64_t trainer_bytes(const Candidate& candidate) const {
    return headrace::trainer_bytes(problem_, candidate.options);
  }

  /// Empty unless the rows are on a cluster.
  [[nodiscard]] Bytes lesson(const Candidate& candidate) const {
    return dataset_.spread() == nullptr
               ? Bytes()
               : Lesson{model_.transforms, model_.target, labels_, problem_, candidate.options}.encode();
  }

  TreeResult boost(const Candidate& candidate, bool spares_validation, const CheckpointPlan& checkpoints) {
    TreeResult result = train_trees(context_,
                                    {dataset_, model_.transforms, labels_, problem_, spares_validation,
                                     [&]() -> WorkFolder& { return job_.files.work_folder(); }, lesson(candidate)},
                                    std::get<TreeOptions>(candidate.options), checkpoints);
    passes_ += result.rounds;
    return result;
  }

  Learned learn(const Candidate& candidate, bool spares_validation, const CheckpointPlan& checkpoints) {
    if (settings_.kind == ModelKind::kTrees) return boost(candidate, spares_validation, checkpoints).learned;
    if (DistributedDataset* spread = dataset_.spread()) {
      context_.budget().expect_more((1 + ReplicaRound::kMessagesHeld) * trainer_bytes(candidate));
      const std::unique_ptr<Trainer> trainer = make_trainer(context_, problem_, candidate.options);
      passes_ += run_replicas(context_, *spread, *trainer, {lesson(candidate), spares_validation}, checkpoints);
      return trainer->learned();
    }
    context_.budget().expect_more(Scan::bytes(dataset_, problem_.shape) + trainer_bytes(candidate));
    Scan scan(context_, dataset_, model_.transforms, labels_);
    const std::unique_ptr<Trainer> trainer = make_trainer(context_, problem_, candidate.options);
    if (spares_validation) scan.spare_validation();
    if (trainer->repeats()) dataset_.expect_passes();
    cache_on_gpu(trainer->repeats());
    passes_ += run_trainer(context_, scan, *trainer, checkpoints);
    return trainer->learned();
  }

  /// Trains some candidates side by side on the fit rows, as many from `first` as the budget has room for.
  std::vector<std::unique_ptr<Trainer>> train_together(size_t first) {
    context_.budget().expect_more(Scan::bytes(dataset_, problem_.shape) +
                                  2 * trainer_bytes(settings_.candidates[first]));
    job_.store.memory().clear();
    Scan scan(context_, dataset_, model_.transforms, labels_);
    scan.spare_validation();
    std::vector<std::unique_ptr<Trainer>> trainers;
    for (size_t c = first; c < settings_.candidates.size(); ++c) {
      if (c > first && context_.budget().available() < trainer_bytes(settings_.candidates[c]) + 32 * kMiB) break;
      trainers.push_back(make_trainer(context_, problem_, settings_.candidates[c].options));
    }
    dataset_.expect_passes();
    cache_on_gpu(true);
    passes_ += run_trainers(context_, scan, trainers);
    return trainers;
  }

  /// Returns the candidate with the lowest loss on the validation rows.
  size_t search(std::vector<CandidateReport>& reports) {
    const auto judge = [&](const std::function<double()>& loss) {
      CandidateReport& report = reports.emplace_back(settings_.candidates[reports.size()].params, NAN);
      try {
        report.loss = loss();
      } catch (const Error& error) {
        if (error.code() != "diverged") throw;
      }
    };
    while (reports.size() < settings_.candidates.size()) {
      if (settings_.kind == ModelKind::kTrees || dataset_.spread() != nullptr) {
        const Candidate& candidate = settings_.candidates[reports.size()];
        judge([&] { return validation_loss(learn(candidate, true, {})); });
        continue;
      }
      for (std::unique_ptr<Trainer>& trainer : train_together(reports.size())) {
        judge([&] { return validation_loss(std::exchange(trainer, nullptr)->learned()); });
      }
    }
    const auto best = std::ranges::min_element(
        reports, {}, [](const CandidateReport& report) { return std::isnan(report.loss) ? INFINITY : report.loss; });
    best->chosen = true;
    return best - reports.begin();
  }

  double validation_loss(Learned learned) {
    model_.learned = std::move(learned);
    const double loss = score_rows(context_, dataset_, model_,
                                   {.training = TrainingRows::kValidation, .class_weights = labels_.class_weights})
                            .mean_loss;
    model_.learned = {};
    return loss;
  }

  Job& job_;
  Context& context_;
  Dataset& dataset_;
  const TrainOptions& options_;
  const LearnerSettings& settings_;
  const FitRequest& request_;
  Model& model_;
  const SplitRule whole_rule_;
  Problem problem_;
  Learned start_;
  LabelBinding labels_;
  std::vector<double> factors_;  ///< By which each class counts for more than it does in the data.
  uint64_t passes_ = 0;
};

}  // namespace

Reservation fit(Job& job, Dataset& dataset, const FitRequest& request, Model& model, TrainResult& result) {
  return Fitter(job, dataset, request, model).run(result);
}

}  // namespace headrace
