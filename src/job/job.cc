#include "job/job.h"

#include <pwd.h>
#include <unistd.h>

#include "advise/verdict/evidence.h"
#include "advise/verdict/verdict.h"
#include "base/text.h"
#include "cluster/cluster_executor.h"
#include "gpu/gpu.h"
#include "headrace/engine.h"
#include "io/source/lent_table.h"
#include "job/side_files.h"
#include "runtime/os/machine.h"
#include "train/gpu_trials.h"
#include "train/local_executor.h"

namespace headrace {
namespace {

/// The memory that the process takes after the job's start: code that is yet to be touched, and the allocator's slack.
constexpr uint64_t kLateBaseline = 20 * kMiB;
constexpr uint64_t kRemoteBaseline = 40 * kMiB;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

Resources resources_for(const RunOptions& options, uint64_t memory, const JobFiles& named) {
  // This comes first, so that the memory of the GPU's driver counts in the baseline.
  if (options.device == DeviceChoice::kCuda && options.scheduler.empty()) require_gpu();
  Resources resources{.memory = memory,
                      .threads = std::min(options.threads.value_or(machine_cores()), threads_in_address_space()),
                      .machine_memory = machine_memory()};
  if (options.project_cores) {
    if (options.threads || !options.scheduler.empty()) {
      throw Error(
          ErrorKind::kUsage, "bad_option",
          "[--project-cores] runs on one thread of this machine, so it takes no [--threads] or [--scheduler]"_msg,
          "Leave one of them out.");
    }
    resources.threads = *options.project_cores;
    resources.is_projection = true;
  }
  if (options.shares_process) {
    resources.outside_memory = resident_bytes();
  } else {
    resources.baseline_memory = resident_bytes();
  }
  resources.baseline_memory += kLateBaseline + (named.has_url() ? kRemoteBaseline : 0);
  // The cache's disk comes first, since /tmp is often small, or held in memory.
  if (!options.no_cache || !options.cache_dir.empty()) resources.scratch_folders.push_back(cache_dir_of(options));
  if (!variable("TMPDIR").empty()) {
    resources.scratch_folders.emplace_back(variable("TMPDIR"));
  } else {
    resources.scratch_folders.insert(resources.scratch_folders.end(), {"/var/tmp", "/tmp"});
  }
  return resources;
}

}  // namespace

Path cache_dir_of(const RunOptions& options) {
  if (!options.cache_dir.empty()) return options.cache_dir;
  if (!variable("HEADRACE_CACHE_DIR").empty()) return variable("HEADRACE_CACHE_DIR");
  if (!variable("XDG_CACHE_HOME").empty()) return Path(variable("XDG_CACHE_HOME")) / "headrace";
  std::string home = variable("HOME");
  if (const passwd* user = home.empty() ? ::getpwuid(::getuid()) : nullptr) home = user->pw_dir;
  return Path(home) / ".cache" / "headrace";
}

Job::Job(const RunOptions& options, const Observer& observer, const JobFiles& named, bool uses_cache,
         std::unique_ptr<Cluster> on)
    : cluster(std::move(on)),
      in_memory(options.in_memory),
      memory(options.memory.value_or(machine_memory() / 2)),
      context(resources_for(options, memory, named), observer),
      gpu_session(context, options, check_learning),
      store(context, options.no_cache || !uses_cache ? Path() : cache_dir_of(options), options.cache_size),
      files(context, store),
      trace(options.trace) {
  context.set_outputs(checked_outputs(named, options));
  if (options.no_cache && uses_cache) context.profiler().raise("cache_off", 1);
  context.budget().expect(kOrdinaryJobBytes);
  trace_memory = start_trace(context, trace);
  for (const auto& [name, table] : in_memory.tables) named_tables.lent[name] = import_table(context, name, table);
  if (!cluster) return;
  named_tables.is_distributed = [this](const std::string& name) { return !cluster->parts_of(name).empty(); };
  WorkerOptions sent{{.memory = options.memory,
                      .threads = options.threads,
                      .cache_dir = options.cache_dir,
                      .cache_size = options.cache_size,
                      .no_cache = options.no_cache},
                     named.has_url()};
  sent.run.device = options.device;
  sent.run.gpu_memory = options.gpu_memory;
  if (!options.cache_dir.empty()) sent.run.cache_dir = std::filesystem::absolute(options.cache_dir);
  workers.emplace(context, *cluster, serialise(sent));
}

std::unique_ptr<Executor> Job::open_rows(const Table& table, SplitRule rule, const RowMarks& marks) {
  if (workers) return std::make_unique<ClusterExecutor>(context, store, *workers, table, std::move(rule));
  return std::make_unique<LocalExecutor>(context, gpu_session,
                                         std::make_unique<Dataset>(context, store, table, std::move(rule), &marks));
}

std::unique_ptr<Cluster> Job::cluster_of(const RunOptions& options) {
  if (options.scheduler.empty()) return nullptr;
  if (options.connect) return options.connect(options.scheduler);
  throw Error(ErrorKind::kUsage, "no_dask", "[--scheduler] needs the Python package, which drives Dask"_msg,
              "Use it, or the program.");
}

void refuse_cluster(const RunOptions& options, const std::string& command, const std::string& remedy) {
  if (!options.scheduler.empty())
    throw Error(ErrorKind::kUsage, "not_on_cluster", command + " does not run on a cluster", remedy);
}

RunReport Job::report() const {
  RunReport run{memory,
                context.peak_bytes(),
                context.seconds(),
                {},
                context.warnings(),
                workers ? std::optional(workers->report()) : std::nullopt,
                gpu_session.gpu() != nullptr ? std::optional(gpu_session.gpu()->report()) : std::nullopt};
  run.profile = context.profiler().profile(run.seconds);
  for (const auto& [name, stage] : run.profile.stages) run.stages[name] = stage.seconds;
  complete_evidence(run, run.profile.projection ? 1 : static_cast<unsigned>(context.profiler().timelines().size()));
  run.profile.diagnosis = diagnose(run.profile.evidence);
  save_trace(context, trace, run.profile);
  return run;
}

CacheReport Job::cache_report(const std::vector<const Dataset*>& datasets) const {
  CacheReport report =
      workers ? workers->cache_report() : CacheReport{.enabled = store.has_disk(), .tiers = store.report()};
  if (gpu_session.gpu() != nullptr) report.tiers["gpu"] = gpu_session.gpu()->tier().report();
  for (const Dataset* dataset : datasets) {
    if (dataset != nullptr) dataset->report(report);
  }
  if (!report.enabled) report.reasons.clear();
  return report;
}

const char* version() { return HEADRACE_VERSION; }

void shut_down() { disconnect_remotes(); }

}  // namespace headrace
