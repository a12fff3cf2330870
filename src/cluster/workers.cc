#include "cluster/workers.h"

#include <thread>

#include "base/text.h"

namespace headrace {
namespace {

/// Limits the warnings with one code, since every worker may give the same warning about its own files.
constexpr size_t kMaxWarningsOfAKind = 3;

void add(const TierReport& part, TierReport& total) {
  total = {total.hits + part.hits,
           total.misses + part.misses,
           total.bytes + part.bytes,
           total.seconds + part.seconds,
           total.written_bytes + part.written_bytes,
           total.write_seconds + part.write_seconds};
}

}  // namespace

Workers::Workers(Context& context, Cluster& cluster, ByteView job) : context_(context), cluster_(cluster) {
  context_.begin("connecting", 1);
  cluster_.start(job);
}

std::vector<std::string> Workers::names() {
  for (const Stopwatch watch;; std::this_thread::sleep_for(std::chrono::milliseconds(100))) {
    if (std::vector<std::string> found = cluster_.workers(); !found.empty()) return found;
    if (watch.seconds() > 3) context_.warn("no_workers", "the cluster has no worker, so the job waits for one");
    context_.advance(0, 0);
  }
}

void Workers::run(const Round& round, double progress, uint64_t rows, const DoneVisitor& on_done) {
  size_t shown = 0;
  const auto show = [&](size_t done) {
    const size_t more = done - std::min(done, shown);
    shown += more;
    context_.advance(progress * static_cast<double>(more) / static_cast<double>(round.tasks.size()), 0);
  };
  const auto note_task = [&](size_t task, const std::string& worker, ByteView bytes) {
    const auto note = deserialise<WorkerNote>(bytes);
    record(worker, note);
    if (on_done) on_done(task, worker, note);
  };
  if (round.tasks.empty()) return;
  ++rounds_;
  context_.timed("cluster", [&] { cluster_.run(round, {show, note_task}); });
  show(round.tasks.size());
  context_.advance(0, rows);
}

void Workers::record(const std::string& worker, const WorkerNote& note) {
  for (const auto& [code, message] : note.warnings) {
    const size_t count = ++warned_[code];
    if (count <= kMaxWarningsOfAKind) context_.warn(code, message);
  }
  arithmetics_.insert(note.arithmetic);
  bf16_kinds_.insert(note.bf16);
  check_arithmetic();
  WorkerReport& report = reports_[worker];
  ++report.tasks;
  report.compute_seconds += note.seconds;
  report.kinds = note.kinds;
  report.budget_bytes = note.budget_bytes;
  report.peak_bytes = std::max(report.peak_bytes, note.peak_bytes);
  cache_.enabled |= note.has_cache;
  for (const auto& [name, tier] : note.tiers) {
    add(tier, cache_.tiers[name]);
    report.cache_hits += tier.hits;
    report.cache_misses += name == "disk" ? tier.misses : 0;
  }
}

void Workers::expect_bf16() {
  uses_bf16_ = true;
  check_arithmetic();
}

void Workers::check_arithmetic() {
  const std::string consequence = "so the last digits of the result depend on which worker takes which rows.";
  if (arithmetics_.size() > 1) {
    context_.warn("mixed_workers", formatted("the workers have both {} and {}, which round differently, {}",
                                             *arithmetics_.begin(), *arithmetics_.rbegin(), consequence));
  }
  if (uses_bf16_ && bf16_kinds_.size() > 1) {
    context_.warn(
        "mixed_workers",
        formatted(
            "the workers differ in how they multiply in bf16, {} To avoid that, pass [--param precision=fp32]."_msg,
            consequence));
  }
}

ClusterReport Workers::report() const {
  ClusterReport report{.workers = reports_, .shards = learning_shards_.value_or(shards_), .rounds = rounds_};
  cluster_.count_traffic(report);
  for (auto& [name, worker] : report.workers)
    worker.waiting_seconds = std::max(0.0, context_.seconds() - worker.compute_seconds - worker.transfer_seconds);
  return report;
}

CacheReport Workers::cache_report() const { return cache_; }

}  // namespace headrace
