#include "advise/verdict/evidence.h"

#include <set>

#include "runtime/os/machine.h"

namespace headrace {
namespace {

/// The stages that the cache spares a later run.
const std::set<std::string> kFirstRunStages{"probe", "read", "decode", "summarise", "serialise", "stage", "filter"};
const std::set<std::string> kFeedingStages{"cache", "scan", "transform", "copy", "write", "save"};
/// The stages that are counted separately, or not at all.
const std::set<std::string> kOtherStages{"sql", "cluster", "reduce", "other"};

/// Divides the time that the driver `waited` into the workers' kinds of work, and the time lost to communication.
void add_cluster(const ClusterReport& cluster, double waited, double reduced, WorkKinds& kinds, Evidence& evidence) {
  const auto workers = static_cast<double>(std::max<size_t>(cluster.workers.size(), 1));
  WorkKinds mean;
  double busy = 0;
  for (const auto& [address, worker] : cluster.workers) {
    mean.add(worker.kinds, 1 / workers);
    busy += worker.compute_seconds / workers;
  }
  mean.compute = std::max(0.0, busy - mean.pipeline - mean.storage - mean.sql);
  kinds.add(mean, busy > waited ? waited / busy : 1);
  evidence["communication_seconds"] = std::max(0.0, waited - busy) + reduced;
  evidence["worker_seconds"] = busy * workers;
  evidence["workers"] = workers;
  evidence["rounds"] = static_cast<double>(cluster.rounds);
}

}  // namespace

WorkKinds kinds_of_work(const std::map<std::string, StageReport>& stages) {
  WorkKinds kinds;
  for (const auto& [name, stage] : stages) {
    const double own = stage.seconds - stage.stalled_seconds;
    kinds.storage += stage.stalled_seconds;
    if (name == "sql") kinds.sql += own;
    if (kFirstRunStages.contains(name)) kinds.first_run += stage.seconds;
    if (kOtherStages.contains(name)) continue;
    const bool is_pipeline = kFirstRunStages.contains(name) || kFeedingStages.contains(name);
    double& kind = is_pipeline ? kinds.pipeline : kinds.compute;
    kind += own;
  }
  return kinds;
}

void complete_evidence(RunReport& run, unsigned threads) {
  const auto stage = [&](const char* name) {
    return run.profile.stages.contains(name) ? run.profile.stages.at(name) : StageReport();
  };
  Evidence& evidence = run.profile.evidence;
  WorkKinds kinds = kinds_of_work(run.profile.stages);
  if (run.cluster) add_cluster(*run.cluster, stage("cluster").seconds, stage("reduce").seconds, kinds, evidence);
  evidence.insert({{"seconds", run.seconds},
                   {"compute_seconds", kinds.compute},
                   {"pipeline_seconds", kinds.pipeline},
                   {"storage_seconds", kinds.storage},
                   {"sql_seconds", kinds.sql},
                   {"first_run_seconds", kinds.first_run},
                   {"decode_seconds", stage("decode").seconds},
                   {"learn_seconds", stage("learn").seconds},
                   {"source_wait_seconds", stage("read").stalled_seconds},
                   {"cache_wait_seconds", stage("cache").stalled_seconds},
                   {"threads", threads},
                   {"cores", machine_cores()},
                   {"budget_bytes", run.budget_bytes},
                   {"machine_bytes", machine_memory()}});
  evidence["short_seconds"] =
      std::max(evidence["short_seconds"], evidence["missing_thread_share"] * stage("read").stalled_seconds);
  if (run.gpu) {
    evidence.insert({{"gpu_limit_bytes", run.gpu->limit_bytes}, {"gpu_stranded_bytes", run.gpu->stranded_bytes}});
  }
  std::erase_if(evidence, [](const auto& item) { return item.second == 0; });
}

}  // namespace headrace
