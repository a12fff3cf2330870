#include "advise/cost_estimate.h"
#include "advise/machines.h"
#include "advise/parallelism.h"
#include "advise/verdict/verdict.h"
#include "io/locate/discovery.h"
#include "io/sample.h"
#include "job/model_store.h"
#include "job/training/training_data.h"
#include "runtime/os/machine.h"

namespace headrace {
namespace {

// These speeds are assumed, since a sample cannot measure them.
constexpr double kHashBytesPerSecond = 3e9;
constexpr double kDiskBytesPerSecond = 5e8;
/// A column's distinct values grow as this power of the rows (Heaps' law).
constexpr double kValueGrowth = 0.7;
/// The memory for the block lists of a full span, beyond what the sample's take.
constexpr uint64_t kSpanBytes = 12 * kMiB;
constexpr uint64_t kUsualDeviceBytes = 24 * kGiB;

uint64_t whole(double number) { return static_cast<uint64_t>(std::llround(number)); }

uint64_t stored_bytes(Dataset& dataset) {
  uint64_t bytes = 0;
  for (uint32_t p = 0; p < dataset.partitions().size(); ++p) {
    const EntryHandle blocks = dataset.open({&p, 1})[0].blocks;
    for (size_t chunk = 0; chunk < blocks->size(); ++chunk) bytes += blocks->chunk_bytes(chunk);
  }
  return bytes;
}

class Planner {
 public:
  Planner(const PlanOptions& options, bool wants_gpu, const Observer& observer)
      : options_(options),
        wants_gpu_(wants_gpu),
        job_(options.run, observer, files_of(options), /*uses_cache=*/false),
        context_(job_.context) {}

  PlanResult run() {
    if (!options_.machines.empty()) result_.machines = read_machines(job_, options_.machines);
    const std::optional<LoadedModel> earlier =
        options_.init.empty() ? std::nullopt : std::optional(load_model(job_, options_.init));
    const Model* start = earlier ? earlier->model.get() : nullptr;
    LearnerSettings settings = read_settings(options_, start);
    const Learner& learner = *settings.learner;
    TrainOptions sampled = on_sample();
    if (start != nullptr && !learner.capabilities.stops_updates_early) sampled.epochs = sampled.epochs.value_or(1);

    settings.transforms.value_growth = std::pow(sample_.scale, kValueGrowth);
    const Stopwatch watch;
    TrainingData data(job_, sampled, {learner.model.needs_target(), start, settings});
    read_seconds_ = watch.seconds();
    read_peak_ = context_.peak_bytes();
    Dataset& dataset = data.dataset();

    const ModelSpec model = data.prepare_model().spec;
    prepare_seconds_ = watch.seconds() - read_seconds_;
    result_.target = model.target_report();
    result_.model = learner.name();
    result_.step = learner.model.step;
    result_.sampled_rows = dataset.totals().rows.total();
    result_.rows = whole(static_cast<double>(result_.sampled_rows) * sample_.scale);
    result_.cache_bytes = whole(static_cast<double>(stored_bytes(dataset)) * sample_.scale * (1 + test_share_));
    release_free_memory();

    const CostEstimate learning = estimate_cost(job_, dataset, model, sampled, settings, sample_.scale);
    estimate_memory(dataset, learning, data.input().query_report());
    estimate_time(dataset, learning, settings.candidates.size());
    recommend(learning.round_seconds);
    if (learning.network)
      result_.devices = plan_devices(*learning.network, options_.run.gpu_memory.value_or(kUsualDeviceBytes));
    result_.run = job_.report();
    return std::move(result_);
  }

 private:
  void say(std::string reason) { result_.reasons.push_back(std::move(reason)); }
  [[nodiscard]] uint64_t budget() const { return context_.budget().limit(); }

  std::vector<Source> observed(const std::vector<std::string>& locations, uint64_t& bytes) {
    std::vector<Source> sources = find_sources(context_, job_.named_tables, locations);
    context_.pool().for_each(sources.size(), context_.pool().size(),
                             [&](size_t f, unsigned) { sources[f].observe(context_); });
    for (const Source& source : sources) bytes += source.size();
    return sources;
  }

  /// Returns the options of the same job on a sample of its largest table. The others are read whole, so that joins
  /// match.
  TrainOptions on_sample() {
    TrainOptions sampled = options_;
    sampled.output.clear();
    std::vector<std::vector<std::string>*> tables{&sampled.data};
    for (auto& [name, locations] : sampled.query.tables) tables.push_back(&locations);
    std::vector<std::vector<Source>> sources;
    std::vector<uint64_t> sizes(tables.size());
    for (size_t t = 0; t < tables.size(); ++t) sources.push_back(observed(*tables[t], sizes[t]));
    remove_held_out(context_, job_.named_tables, options_.test, sources[0]);
    const size_t largest = std::ranges::max_element(sizes) - sizes.begin();
    sample_ = context_.timed("sample", [&] {
      return take_sample(context_, sources[largest], options_.read, job_.files.work_folder().path());
    });
    sources[largest] = sample_.sources;
    for (size_t t = 0; t < tables.size(); ++t) {
      result_.source_bytes += sizes[t];
      tables[t]->clear();
      for (const Source& source : sources[t]) {
        const std::string name = formatted("<{}.{:09}>", t, tables[t]->size());
        tables[t]->push_back(name);
        job_.named_tables.lent[name] = source;
      }
    }
    if (!sampled.test.empty()) {
      uint64_t test_bytes = 0;
      observed(std::exchange(sampled.test, {}), test_bytes);
      test_share_ = static_cast<double>(test_bytes) / static_cast<double>(std::max<uint64_t>(sizes[largest], 1));
      sampled.split = 0;
    }
    if (sample_.scale > 1 && !options_.query.sql.empty())
      say("The query ran on a sample of its largest table, and its rows and time are taken to grow in step with that.");
    return sampled;
  }

  /// Returns how many threads can read a table with `scale` times the sample's partitions.
  [[nodiscard]] double readers(const Dataset& dataset, double scale) const {
    double pieces = scale * static_cast<double>(dataset.partitions().size());
    if (sample_.stream_share > 0)
      pieces = scale > 1 ? 1 / sample_.stream_share : static_cast<double>(sample_.sources.size());
    return std::clamp<double>(pieces, 1, context_.pool().size());
  }

  void estimate_memory(const Dataset& dataset, const CostEstimate& learning, const std::optional<QueryReport>& query) {
    const uint64_t growth =
        sample_.scale > 1 ? kSpanBytes + whole(sample_.scale * static_cast<double>(dataset.partitions().size() * kKiB))
                          : 0;
    const uint64_t reserved = learning.reserved_bytes + growth;
    const uint64_t program = context_.budget().reserved().at("the program");
    const TrainerMemory& parts = learning.memory;
    result_.memory = {{"parameters", parts.parameters},
                      {"gradients", parts.gradients},
                      {"optimiser", parts.optimiser},
                      {"activations", parts.activations},
                      {"buffers", reserved - program - parts.total()},
                      {"program", program}};
    const bool uses_sql = query || !options_.query.where.empty() || !options_.test_where.empty();
    // Scoring sorts in the memory that is left, and a query needs room for two threads.
    const uint64_t min_bytes = std::max(reserved + 16 * kMiB, uses_sql ? program + 256 * kMiB : 0);
    result_.least_budget_bytes = parse_bytes(size_option(static_cast<double>(min_bytes))).value();
    result_.in_memory_budget_bytes =
        parse_bytes(size_option(static_cast<double>(min_bytes) + 1.05 * static_cast<double>(result_.cache_bytes)))
            .value();
    result_.least_ram_bytes = ram_for(result_.least_budget_bytes);
    if (learning.gpu_bytes > 0)
      result_.least_gpu_bytes = parse_bytes(size_option(static_cast<double>(learning.gpu_bytes + 512 * kMiB))).value();

    const uint64_t room = budget() - std::min(budget(), reserved);
    const uint64_t kept = std::min(room, learning.rereads ? result_.cache_bytes : learning.kept_bytes);
    const double more_readers = readers(dataset, sample_.scale) - readers(dataset, 1);
    uint64_t reading = read_peak_ + whole(std::max(0.0, more_readers) *
                                          static_cast<double>(PartitionLoader::bytes(dataset.table())) / 2);
    if (query && query->caching != QueryReport::Caching::kPerFile)
      reading = whole(static_cast<double>(reading) * std::sqrt(sample_.scale));
    const uint64_t scores = result_.target.task == Task::kBinary
                                ? whole(8 * sample_.scale * static_cast<double>(dataset.totals().rows.of(Side::kTest)))
                                : 0;
    const uint64_t scoring = context_.profiler().measure(context_.seconds()).resident_bytes + Scan::bytes(dataset, {}) +
                             parts.parameters / 2 + std::min(scores, room / 2);
    result_.peak_bytes = std::max(std::min(reading, budget()), std::max(learning.resident_bytes, scoring) + kept);
  }

  void estimate_time(const Dataset& dataset, const CostEstimate& learning, size_t candidates) {
    const double scale = sample_.scale * (1 + test_share_);
    const double threads = readers(dataset, sample_.scale);
    const bool hashed_sample =
        std::ranges::none_of(sample_.sources, [](const Source& source) { return source.origin.has_value(); });
    const double decoding =
        read_seconds_ * scale * usual_speedup(readers(dataset, 1)) / usual_speedup(threads) +
        sample_.unpack_seconds * scale / threads +
        (hashed_sample ? 0 : static_cast<double>(sample_.total_bytes) / kHashBytesPerSecond / context_.pool().size());
    const RowCounts& rows = dataset.totals().rows;
    const double scored =
        static_cast<double>(rows.of(Side::kTest)) / static_cast<double>(rows.training()) + test_share_;
    // A fold's model learns from all other folds or, in a backtest, from half of the rows on average.
    const double folds =
        options_.folds == 0 ? 0 : (dataset.rule().cuts.time.empty() ? options_.folds - 1.0 : options_.folds / 2.0);
    const double models =
        static_cast<double>(candidates > 1 ? candidates + 1 : 1) * (1 + folds) + (options_.refit ? 1 : 0);
    const double other_passes = !has_target(result_.target.task) ? 1 + scored : scored;
    result_.passes = learning.passes;
    double working = prepare_seconds_ + models * learning.seconds + other_passes * learning.pass_seconds;
    if (learning.is_guessed)
      say(std::string("Training stops when it stops improving, and when that will be is a guess.") +
          (result_.step == "fit" ? "" : " --epochs makes the time firmer."));

    const double reads = 1 + (learning.rereads ? models * learning.passes : 1);
    const auto cache = static_cast<double>(result_.cache_bytes);
    if (cache > 0.8 * static_cast<double>(machine_memory())) {
      working = std::max(working, reads * cache / kDiskBytesPerSecond);
      say("The cache is larger than this machine's RAM, so each pass reads the disk, which is taken to give 500 MB/s.");
    }
    const double limit = options_.run.no_cache ? 0
                                               : static_cast<double>(options_.run.cache_size.value_or(
                                                     CacheFolder(cache_dir_of(options_.run)).default_limit(0)));
    const double uncached = std::max(0.0, 1 - limit / std::max(cache, 1.0));
    if (uncached * cache > 2.0 * kGiB) {
      working += (reads - 1) * uncached * decoding;
      say(formatted(
          "The cache may take {}, so every pass decodes {:.0f}% of the rows again. See --cache-dir and --cache-size.",
          format_bytes(whole(limit)), 100 * uncached));
    }
    result_.cold_seconds = decoding + working;
    result_.warm_seconds = uncached * decoding + working;
  }

  void recommend(double unshared_seconds) {
    const unsigned threads = std::min(context_.pool().size(), machine_cores());
    const bool is_timed = !std::isnan(result_.cold_seconds);
    Needs needs{result_.least_budget_bytes,
                result_.in_memory_budget_bytes,
                0,
                result_.cold_seconds * usual_speedup(threads),
                is_timed ? options_.deadline : std::nullopt,
                is_timed ? unshared_seconds / result_.cold_seconds : 0};
    RankedMachine here{.memory_bytes = std::max(machine_memory(), ram_for(std::min(budget(), machine_memory()))),
                       .cores = threads};
    place(needs, here);
    const bool fits_in_memory = result_.in_memory_budget_bytes <= budget();
    result_.workers = here.count;
    std::string reason;
    if (here.count > 1) {
      result_.strategy = Strategy::kCluster;
      reason = formatted("It takes {} machines like this, through --scheduler: {}.", here.count, here.reason);
    } else if (!is_timed && result_.least_budget_bytes > budget()) {
      result_.strategy = Strategy::kOutOfCore;
      reason = formatted("The network does not fit in the budget of {}. It needs --memory {}, or several devices.",
                         format_bytes(budget()), size_option(static_cast<double>(result_.least_budget_bytes)));
    } else if (fits_in_memory) {
      result_.strategy = Strategy::kInMemory;
      reason = formatted("The model and all {} of decoded rows fit in the budget of {}.",
                         format_bytes(result_.cache_bytes), format_bytes(budget()));
    } else {
      result_.strategy = Strategy::kOutOfCore;
      reason = formatted(
          "The {} of decoded rows do not fit in the budget of {} beside the model, so they stream from the cache. "
          "--memory {} would hold them.",
          format_bytes(result_.cache_bytes), format_bytes(budget()),
          size_option(static_cast<double>(result_.in_memory_budget_bytes)));
    }
    result_.reasons.insert(result_.reasons.begin(), reason);
    if (!is_timed && options_.deadline) say("Without a time, it cannot say whether the job would meet the deadline.");
    if (is_timed && result_.least_budget_bytes > budget() + 48 * kMiB)
      say(formatted("The budget is too small for this model on all rows. Pass --memory {}, or --sample.",
                    size_option(static_cast<double>(result_.least_budget_bytes))));
    if (here.count == 1 && here.seconds > options_.deadline.value_or(INFINITY))
      say("The job would miss the deadline, and a cluster would be no help.");
    else if (needs.deadline && here.count == 1)
      say(formatted("One machine meets the deadline of {}.", format_duration(*options_.deadline)));
    if (wants_gpu_) say("The times are those of the CPU.");
    needs.gpu_bytes = wants_gpu_ ? result_.least_gpu_bytes : 0;
    rank_machines(needs, result_.machines);
  }

  const PlanOptions& options_;
  const bool wants_gpu_;
  Job job_;
  Context& context_;
  PlanResult result_;
  Sample sample_;
  double test_share_ = 0;  ///< The size of the --test files, as a share of the training files' size.
  double read_seconds_ = 0;
  double prepare_seconds_ = 0;
  uint64_t read_peak_ = 0;
};

}  // namespace

PlanResult plan(const PlanOptions& options, const Observer& observer) {
  check_split_options(options);
  // The plan measures this machine's CPU, wherever the job would run.
  PlanOptions local = options;
  local.run.device = DeviceChoice::kCpu;
  return run_guarded([&] { return Planner(local, options.run.device == DeviceChoice::kCuda, observer).run(); });
}

}  // namespace headrace
