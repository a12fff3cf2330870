#include "advise/verdict/verdict.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "runtime/os/machine.h"

namespace headrace {
namespace {

using enum Bottleneck;

/// The share of the affected time that each remedy saves: more memory for a query that spills, Parquet, and bf16.
constexpr double kSpillSaving = 0.4;
constexpr double kParquetSaving = 0.5;
constexpr double kBf16Saving = 0.25;
constexpr double kLargeBatch = 2048;
/// The fixed cost of a network's training step is about that of this many rows.
constexpr double kStepRows = 100;
constexpr double kTinyFileBytes = 1 << 20;
/// Advice is left out if it would save less than this share of the job's time.
constexpr double kMinGain = 0.05;

std::string bytes_text(double bytes) { return format_bytes(static_cast<uint64_t>(bytes)); }

class Judge {
 public:
  explicit Judge(const Evidence& evidence) : evidence_(evidence) {}

  Diagnosis run() {
    choose();
    switch (result_.verdict) {
      case kCompute: advise_on_learning(); break;
      case kPipeline: advise_on_files(); break;
      case kStorage: advise_on_storage(); break;
      case kShuffle: advise_on_query(); break;
      case kCommunication: advise_on_cluster(); break;
      case kFragmentation: advise_on_pool(); break;
      case kMemory: break;
    }
    if (result_.verdict == kPipeline || result_.verdict == kStorage) advise_on_cache();
    if (result_.verdict <= kPipeline || result_.verdict == kShuffle) advise_on_threads();
    advise_on_budget();
    std::ranges::stable_sort(result_.advice, std::greater(), &Advice::seconds_saved);
    return result_;
  }

 private:
  [[nodiscard]] double of(const char* name) const { return evidence_.contains(name) ? evidence_.at(name) : 0; }
  [[nodiscard]] bool has(const char* name) const { return of(name) > 0; }
  [[nodiscard]] std::string share(double seconds) const {
    return formatted("{:.0f}% of the time", std::min(100.0, 100 * seconds / std::max(of("seconds"), 1e-9)));
  }

  void advise(std::string options, std::string message, std::optional<double> saved = {}, std::string without = {}) {
    if (saved && *saved < kMinGain * of("seconds")) return;
    if (saved) saved = std::min(*saved, 0.95 * of("seconds"));
    result_.advice.push_back({std::move(options), std::move(message), saved, std::move(without)});
  }

  struct LargerBudget {
    double bytes = 0;
    double share_of_wanted = 0;  ///< The share of the wanted increase that it gives.
  };

  /// Returns the budget that is nearest to `wanted` and that the machine can give.
  [[nodiscard]] LargerBudget larger_budget(double wanted) const {
    const double budget = of("budget_bytes");
    const double bytes = std::min(wanted, 0.8 * of("machine_bytes"));
    return {bytes, bytes > budget ? (bytes - budget) / (wanted - budget) : 0};
  }
  [[nodiscard]] double budget_saving() const {
    return (of("short_seconds") + of("reread_seconds")) * larger_budget(of("wanted_budget_bytes")).share_of_wanted;
  }

  /// Returns the bottleneck that the time of SQL counts toward.
  [[nodiscard]] Bottleneck sql_bottleneck() const {
    if (has("spilled_bytes") || has("skewed_rows")) return kShuffle;
    return has("passes") ? kPipeline : kCompute;
  }

  [[nodiscard]] const char* activity(Bottleneck bottleneck) const {
    switch (bottleneck) {
      case kStorage: return "waiting for a disk or the network";
      case kCommunication: return "scheduling, sending and merging, while workers waited";
      case kPipeline: return "reading, decoding and preparing rows";
      default: return has("passes") ? "learning and scoring" : "computing";
    }
  }

  void choose() {
    std::map<Bottleneck, double> seconds{{kCompute, of("compute_seconds")},
                                         {kPipeline, of("pipeline_seconds")},
                                         {kStorage, of("storage_seconds")},
                                         {kCommunication, of("communication_seconds")}};
    seconds[sql_bottleneck()] += of("sql_seconds");
    const auto [largest, spent] = *std::ranges::max_element(seconds, {}, [](const auto& item) { return item.second; });
    const auto settle = [&](Bottleneck verdict, std::string reason) { result_ = {verdict, std::move(reason)}; };
    if (budget_saving() > of("seconds") / 2) {
      settle(kMemory, formatted("{} was lost because the budget {}", share(budget_saving()),
                                of("short_seconds") > of("reread_seconds") ? "left threads idle"
                                                                           : "holds too few of the blocks"));
    } else if (largest == kPipeline && of("gpu_stranded_bytes") > of("gpu_limit_bytes") / 10) {
      settle(kFragmentation, formatted("{} went to feeding the GPU, whose pool had {} free in pieces too small to use",
                                       share(spent), bytes_text(of("gpu_stranded_bytes"))));
    } else if (largest == kShuffle) {
      settle(kShuffle, formatted("{} went to a query that {}", share(spent),
                                 has("spilled_bytes") ? formatted("spilled {} to disk", bytes_text(of("spilled_bytes")))
                                                      : "joins on a skewed key"));
    } else {
      settle(largest, formatted("{} went to {}", share(spent), activity(largest)));
    }
  }

  void advise_on_budget() {
    if (budget_saving() == 0) return;
    advise("--memory " + size_option(larger_budget(of("wanted_budget_bytes")).bytes),
           of("short_seconds") > of("reread_seconds") ? "Every thread would have room to work."
                                                      : "Later passes would find the blocks in memory.",
           budget_saving());
  }

  void advise_on_threads() {
    const double threads = of("threads");
    const double cores = of("cores");
    if (threads == cores || has("workers") || has("short_seconds")) return;
    const double parallel = of("compute_seconds") + of("pipeline_seconds") + of("sql_seconds");
    advise(
        formatted("--threads {}", cores), formatted("This machine has {}.", plural(std::llround(cores), "core")),
        threads < cores ? std::optional(parallel * (1 - usual_speedup(threads) / usual_speedup(cores))) : std::nullopt);
  }

  void advise_on_learning() {
    const double learning = has("workers") ? of("compute_seconds") : of("learn_seconds");
    if (has("effort")) {
      if (of("effort") > 1)
        advise("--effort quick", "It trains fewer models, for a slightly higher loss.", 0.6 * learning);
      return;
    }
    if (has("could_use_bf16"))
      advise("--param precision=bf16", "This CPU has bf16 instructions.", kBf16Saving * learning);
    if (const double batch = of("batch_rows"); batch > 0 && of("training_rows") > 128 * kLargeBatch) {
      advise(formatted("--param batch={}", kLargeBatch), "Fewer, larger steps are quicker. Check the scores.",
             learning * (1 - (1 + kStepRows / kLargeBatch) / (1 + kStepRows / batch)));
    }
    if (of("training_rows") >= 1e6 && has("tree_rounds")) {
      advise(formatted("--sample {:.2g}", (has("sampled_share") ? of("sampled_share") : 1) / 4),
             "A quarter of the rows often grows trees nearly as good. Check the scores.", 0.7 * learning);
    } else if (of("training_rows") >= 1e6 && has("stops_by_itself") && of("passes") > 2) {
      advise("--epochs 1", "With this many rows, one pass often comes close. Check the scores.",
             learning * (1 - 2 / of("passes")));
    }
    if (learning >= 60 && !has("gpu_limit_bytes") && !has("cpu_only"))
      advise("--device cuda", "On a machine with a GPU, learn there.");
  }

  void advise_on_cache() {
    if (has("cache_off")) {
      advise("", "With the cache, later runs would not decode the files.", of("first_run_seconds"), "--no-cache");
    } else if (has("uncached_bytes")) {
      const double all = of("uncached_bytes") + of("cached_bytes");
      advise("--cache-size " + size_option(1.2 * all),
             formatted("The cache lacked room for {}, which every run decodes again. Its disk needs that much free.",
                       bytes_text(of("uncached_bytes"))),
             of("first_run_seconds") * of("uncached_bytes") / (of("uncached_bytes") + of("built_bytes")));
    } else if (has("built_bytes")) {
      advise("", "What was decoded is cached now, so the next run is quicker as it is.",
             of("first_run_seconds") + of("sql_seconds"));
    }
  }

  void advise_on_files() {
    const char* rewrite = "Rewrite them once with `headrace sql 'FROM data' DATA -o DIR --partition-size 128MiB`.";
    if (!has("decode_seconds")) return;
    if (of("files") > 100 && of("source_bytes") / of("files") < kTinyFileBytes) {
      advise("", formatted("The files are tiny, and each has a fixed cost. {}", rewrite),
             of("first_run_seconds") * (1 - of("source_bytes") / of("files") / kTinyFileBytes) * 0.8);
    } else if (of("largest_stream_bytes") > 2 * of("source_bytes") / (of("threads") + 1)) {
      advise("", formatted("Only one thread can read a compressed or remote text file. {}", rewrite),
             of("first_run_seconds") * (1 - kParquetSaving / of("threads")) * 0.8);
    } else if (has("text_bytes")) {
      advise("", formatted("Parquet decodes faster than text files do. {}", rewrite),
             kParquetSaving * of("decode_seconds") * of("text_bytes") / of("source_bytes"));
    }
  }

  void advise_on_storage() {
    if (of("cache_wait_seconds") > of("storage_seconds") / 4)
      advise("", "The cache's disk is slow. Point --cache-dir at a local SSD.");
    if (of("source_wait_seconds") < of("storage_seconds") / 4) return;
    if (has("text_bytes") && !has("largest_stream_bytes")) {
      advise("", "Store the files as Parquet, or compress them with zstd, so that there is less to read.",
             0.6 * of("source_wait_seconds") * of("text_bytes") / of("source_bytes"));
    } else {
      advise("", "Copy the files to a local SSD, or run the job nearer to them.");
    }
  }

  void advise_on_query() {
    if (has("spilled_bytes")) {
      // DuckDB gets two thirds of the budget, and compresses what it spills.
      const auto [budget, given] = larger_budget(of("budget_bytes") + 4 * of("spilled_bytes"));
      advise("--memory " + size_option(budget), "The query would spill less, or nothing.",
             kSpillSaving * of("sql_seconds") * given);
      advise("", "Select fewer columns, aggregate before joining, or split the table by its key with --partition-by.");
    }
    if (has("skewed_rows"))
      advise("", "Repeated keys multiply the join's rows. Aggregate its right side first, or join on another key.");
  }

  void advise_on_cluster() {
    const double alone = of("worker_seconds") / usual_speedup(std::max(1.0, of("cores")));
    advise("", "The job is too small for a cluster. One machine would do.", of("seconds") - alone, "--scheduler");
    if (const double batch = of("batch_rows"); batch > 0 && batch < kLargeBatch)
      advise(formatted("--param batch={}", kLargeBatch), "Each round would do more work. Check the scores.");
    if (has("stops_by_itself") && of("passes") > 2)
      advise("--epochs 1", "One pass takes far fewer rounds. Check the scores.",
             of("communication_seconds") * (1 - 2 / of("passes")) / 2);
    if (of("workers") > 2) advise("", "Use fewer workers with more threads each, so that there is less to merge.");
  }

  void advise_on_pool() {
    advise("--gpu-memory " + size_option(of("gpu_limit_bytes") + 2 * of("gpu_stranded_bytes")),
           "The pool could reserve a new slab, and keep more blocks on the GPU.");
  }

  const Evidence& evidence_;
  Diagnosis result_;
};

}  // namespace

std::string size_option(double bytes) {
  const bool is_large = bytes > 4.0 * kGiB;
  const double step = is_large ? kGiB : 32 * kMiB;
  return formatted("{:.0f}{}", std::max(std::ceil(bytes / step), 1.0) * (is_large ? 1 : 32), is_large ? "GiB" : "MiB");
}

Diagnosis diagnose(const Evidence& evidence) { return Judge(evidence).run(); }

}  // namespace headrace
