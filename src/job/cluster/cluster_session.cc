#include "job/cluster/cluster_session.h"

#include "advise/verdict/evidence.h"
#include "cluster/replica_round.h"
#include "gpu/gpu.h"
#include "job/cluster/cluster_predict.h"
#include "job/training/key_order.h"
#include "kernels/multiplier.h"
#include "runtime/os/machine.h"
#include "train/list_spellings.h"
#include "train/measure_errors.h"
#include "train/run_trainer.h"
#include "train/score_aggregate.h"
#include "train/standardise.h"
#include "train/thresholds.h"

namespace headrace {
namespace {

template <class State>
Bytes merge_as(ByteView first, ByteView second) {
  auto state = deserialise<State>(first);
  auto next = deserialise<State>(second);
  state.merge(next);
  return serialise(state);
}

struct AggregateWork {
  Bytes (*run)(Context&, Dataset&, ByteView question);
  Bytes (*merge)(ByteView, ByteView);
};

template <Aggregate... Aggregates>
std::map<std::string, AggregateWork> works_of() {
  return {{Aggregates::kName,
           {[](Context& context, Dataset& dataset, ByteView question) {
              return serialise(deserialise<Aggregates>(question).run(context, dataset));
            },
            merge_as<typename Aggregates::State>}}...};
}

/// Finds an Aggregate by its name. Every Aggregate that runs on a cluster must be listed here.
const AggregateWork& aggregate_work(const std::string& name) {
  static const auto kWorks =
      works_of<KeyCounts, NumberSums, ScoreAggregate, ProbabilitySums, ValidationLevels, SampledErrors, ValueListing>();
  return kWorks.at(name);
}

/// Returns the first file that this worker cannot see, with the reason, or no bytes if it can see them all.
Bytes look_for(const Context& context, const std::vector<SourceNote>& notes) {
  for (const SourceNote& note : notes) {
    try {
      sources_of({&note, 1})[0].observe(context);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kData) throw;
      const std::string message = error.what();
      const std::string line = message.substr(0, message.find('\n'));
      return serialise(
          formatted("{} ({})", note.url.empty() ? printable(note.path) : note.name, line.substr(line.rfind(": ") + 2)));
    }
  }
  return {};
}

std::string arithmetic_name() {
  const std::string_view name = vector_kernels().name;
  if (!vector_kernels().fuses_multiply_add) return "processors without a fused multiply-add";
  return name.starts_with("AVX") ? "x86 processors" : "Arm processors";
}

}  // namespace

class ClusterSession::State {
 public:
  State(const WorkerOptions& options, const Observer& observer)
      : options_(options.run), job_(options_, observer, {.inputs = {options.is_remote ? "s3://" : ""}}) {}

  Reply run(const Task& task) {
    const Stopwatch watch;
    Bytes result = answer(task);
    WorkerNote note{.tiers = job_.store.take_report(),
                    .has_cache = job_.store.has_disk(),
                    .budget_bytes = job_.memory,
                    .peak_bytes = job_.context.peak_bytes(),
                    .kinds = kinds_of_work(job_.context.profiler().stages(job_.context.seconds())),
                    .arithmetic = arithmetic_name(),
                    .bf16 = has_native_bf16() ? vector_kernels().bf16_name : ""};
    if (Gpu* gpu = job_.gpu_session.gpu()) note.tiers["gpu"] = gpu->tier().take_report();
    const std::vector<Warning> warnings = job_.context.warnings();
    for (; warnings_sent_ < warnings.size(); ++warnings_sent_)
      note.warnings.emplace_back(warnings[warnings_sent_].code, warnings[warnings_sent_].marked);
    if (dataset_) std::ranges::copy(dataset_->take_decoded_files(), std::back_inserter(note.decoded_files));
    note.seconds = watch.seconds();
    return {std::move(result), serialise(note)};
  }

  uint64_t rest() {
    if (kept_.empty()) dataset_.reset();
    MemoryBudget& budget = job_.context.budget();
    budget.reclaim(budget.limit());
    release_free_memory();
    return budget.limit() - budget.unreserved();
  }

 private:
  /// A trainer that keeps one shard's rows from one task to the next.
  struct KeptShard {
    std::optional<ReceivedSpec> spec;
    std::unique_ptr<Trainer> trainer;
  };

  Bytes answer(const Task& task) {
    Context& context = job_.context;
    if (task.work == "look") return look_for(context, deserialise<std::vector<SourceNote>>(task.shared));
    WorkerTable& table = open(task.table);
    if (task.work == "probe") return serialise(table.probe(deserialise<std::vector<uint64_t>>(task.input), task.parts));
    if (task.work == "inventory") return serialise(held_units(job_.store, table.table()));

    if (task.work != ShardOrders::kName) kept_.clear();
    auto shard = deserialise<ShardTask>(task.input);
    const auto make_ready = [&]() -> Dataset& {
      table.make_ready(shard.files(), task.parts);
      if (!dataset_) dataset_.emplace(context, job_.store, table.table(), table.marks());
      dataset_->show(shard.rule, shard.partitions);
      return *dataset_;
    };
    if (task.work == kPredictWork || task.work == kKeptFieldsWork) {
      if (shard.partitions.empty()) table.make_ready(shard.files(), task.parts);
      return answer_for_predict(context, task.work, task.shared, shard, table,
                                shard.partitions.empty() ? nullptr : &make_ready());
    }
    Dataset& dataset = make_ready();
    if (task.work == "survey") return serialise(dataset.survey(shard.rule, shard.units));
    if (task.work == ShardOrders::kName) return carry_out(dataset, deserialise<ShardOrders>(task.shared), shard);
    if (task.work == ReplicaRound::kName) return learn(dataset, ReplicaRound::decode(task.shared), shard.shard);
    return aggregate_work(task.work).run(context, dataset, task.shared);
  }

  Bytes learn(Dataset& dataset, const ReplicaRound& round, size_t shard) {
    const ReceivedSpec spec(round.spec);
    return round.run(workspace_for(*spec.learner), spec, dataset, shard).encode();
  }

  Bytes carry_out(Dataset& dataset, const ShardOrders& orders, const ShardTask& shard) {
    if (const Digest id = digest_of(orders.spec, shard.rule); std::exchange(kept_id_, id) != id) kept_.clear();
    KeptShard& kept = kept_[shard.shard];
    try {
      if (!kept.spec) kept.spec.emplace(orders.spec);
      const TrainSpec& spec = *kept.spec;
      if (!kept.trainer) kept.trainer = spec.make_trainer(workspace_for(*spec.learner));
      RoundTraining& training = *kept.trainer->round_training();
      training.take_orders(orders.orders, shard.shard);
      if (kept.trainer->pass()) {
        job_.context.budget().expect_more(Scan::bytes(dataset, spec.problem.shape) + spec.trainer_bytes());
        Scan scan(job_.context, dataset, *spec.transforms, spec.labels);
        if (spec.problem.holds_out_validation) scan.hold_out_validation();
        run_trainer(job_.context, scan, *kept.trainer, {});
      }
      return training.reply();
    } catch (...) {
      kept_.erase(shard.shard);
      throw;
    }
  }

  /// A cluster's workers must all compute alike, so they take GPUs only when they are told to.
  Workspace workspace_for(const Learner& learner) {
    if (options_.device == DeviceChoice::kCuda && learner.capabilities.uses_gpu) job_.gpu_session.open();
    return {job_.context, job_.gpu_session.gpu()};
  }

  WorkerTable& open(ByteView description) {
    if (const Digest id = digest_bytes(description); id != table_id_) {
      kept_.clear();
      dataset_.reset();
      table_id_ = {};
      table_.emplace(job_, description);
      table_id_ = id;
    }
    return table_.value();
  }

  const RunOptions options_;
  Job job_;

  Digest table_id_;
  std::optional<WorkerTable> table_;
  std::optional<Dataset> dataset_;
  Digest kept_id_;
  std::map<uint64_t, KeptShard> kept_;
  size_t warnings_sent_ = 0;
};

ClusterSession::ClusterSession(ByteView job, unsigned threads, uint64_t memory, const Observer& observer) {
  auto options = deserialise<WorkerOptions>(job);
  options.run.shares_process = true;
  options.run.threads = options.run.threads.value_or(threads);
  if (!options.run.memory && memory > 0) options.run.memory = memory / 2;
  run_guarded([&] { state_ = std::make_unique<State>(options, observer); });
}

ClusterSession::~ClusterSession() {
  state_.reset();
  release_free_memory();  // The worker lives on.
}

ClusterSession::Reply ClusterSession::run(const Task& task) {
  return run_guarded([&] { return state_->run(task); });
}

uint64_t ClusterSession::rest() {
  return run_guarded([&] { return state_->rest(); });
}

Bytes ClusterSession::merge(const std::string& work, ByteView first, ByteView second) {
  if (work == ReplicaRound::kName) return Contribution::merge(first, second);
  return work == "survey" ? merge_as<Survey>(first, second) : aggregate_work(work).merge(first, second);
}

}  // namespace headrace
