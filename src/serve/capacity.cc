#include "serve/capacity.h"

#include <sys/resource.h>

#include <ranges>

#include "runtime/os/machine.h"
#include "serve/json_requests.h"
#include "serve/model_files.h"

namespace headrace::serve {
namespace {

/// The baseline memory that is not yet resident at startup: untouched code, the first threads, the prepaid connections
/// and the allocator's slack.
constexpr uint64_t kLateBaseline = 24 * kMiB;

/// Returns the memory for serving a model. If it cannot be read within `room`, this overestimates from the file's size.
uint64_t serving_bytes(const File& file, const ServeOptions& options, uint64_t room) {
  constexpr uint64_t kLargeBuffers = 32 * kMiB;
  const uint64_t size = file.stamp().size;
  if (kReadingExpansion * size > room) return (kReadingExpansion + 1) * size + kLargeBuffers;
  return ServedModel::bytes(*read_served_model(file, size, ""), options);
}

/// Returns the peak memory of the models and the first requests while the server starts.
uint64_t starting_bytes(const ServeOptions& options, uint64_t room) {
  uint64_t loaded = 0;
  uint64_t peak = 0;
  const ModelFiles files = find_model_files(model_sources(options.models));
  for (const Path& path : files.paths | std::views::values | std::views::reverse) {
    try {
      const File file = File::open(path);
      peak = std::max(peak, loaded + kReadingExpansion * file.stamp().size);
      loaded += serving_bytes(file, options, room);
    } catch (const std::runtime_error&) {
      continue;  // A file that is damaged or has gone will not be served.
    }
  }
  return std::max(peak, loaded + kMinRequestBytes);
}

uint64_t raise_descriptor_limit() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
  return files.rlim_max;
}

uint64_t address_space_limit() {
  rlimit space{};
  ::getrlimit(RLIMIT_AS, &space);
  return space.rlim_cur;
}

struct Bound {
  uint64_t count;
  const char* cause;
};

/// Returns `wanted` or the tightest bound, but at least 1.
uint64_t fit_count(uint64_t wanted, std::initializer_list<Bound> bounds, std::string_view noun, const Log& log) {
  const Bound tightest = std::ranges::min(bounds, {}, &Bound::count);
  const uint64_t count = std::clamp<uint64_t>(tightest.count, 1, wanted);
  if (count < wanted) log.note(formatted("{} leaves room for {}", tightest.cause, plural(count, noun)));
  return count;
}

}  // namespace

uint64_t budget_bytes(const ServeOptions& options) { return options.run.memory.value_or(machine_memory() / 2); }

uint64_t baseline_bytes() { return resident_bytes() + kLateBaseline; }

uint64_t response_cache_bytes(const ServeOptions& options) {
  return options.run.no_cache ? 0 : options.run.cache_size.value_or(16 * kMiB);
}

uint64_t connection_bytes(const ServeOptions& options) {
  return (options.tls_cert.empty() ? 40 : 168) * kKiB + Allowance::kPrepaid;
}

Error budget_too_small(const ServeOptions& options) {
  constexpr uint64_t kBaselineJitter = 2 * kMiB;  // The resident size at the start varies from run to run.
  release_free_memory();
  const uint64_t baseline = baseline_bytes();
  const MemoryBudget budget(budget_bytes(options), baseline);
  const uint64_t needed = response_cache_bytes(options) + starting_bytes(options, budget.available() + kLateBaseline);
  return budget.refusal("the server, with its models and its response cache,", needed, baseline,
                        baseline + needed + kBaselineJitter);
}

Capacity plan_capacity(const ServeOptions& options, uint64_t free_bytes, const Log& log) {
  constexpr uint64_t kOtherFiles = 24;  // The standard streams, the listeners, the main thread's loop and model files.
  constexpr uint64_t kFilesPerLoop = 3;
  // Each counted thread is an event loop and a batch worker, and each of those maps a stack and a glibc heap.
  constexpr uint64_t kAddressSpacePerThread = 2 * (8 + 64) * kMiB;
  constexpr uint64_t kMaxSurplusConnections = 1024;

  uint64_t files = std::max(raise_descriptor_limit(), kOtherFiles) - kOtherFiles;
  // Threads may have a quarter of the memory, a sixteenth of the descriptors and half of the address space.
  const uint64_t threads = fit_count(options.run.threads.value_or(machine_cores()),
                                     {{free_bytes / 4 / JsonRequests::kBufferBytes, "--memory"},
                                      {files / 16 / kFilesPerLoop, "`ulimit -n`"},
                                      {address_space_limit() / 2 / kAddressSpacePerThread, "`ulimit -v`"}},
                                     "thread", log);
  files -= std::min(files, threads * kFilesPerLoop);
  // Connections may have half of the memory, so that idle ones cannot starve requests.
  const uint64_t connections = fit_count(options.max_connections,
                                         {{free_bytes / 2 / connection_bytes(options), "--memory"},
                                          {files - std::min(files / 2, kPrepaidSurplusConnections), "`ulimit -n`"}},
                                         "connection", log);
  files -= std::min(files, connections);
  return {static_cast<unsigned>(threads), connections, std::clamp<uint64_t>(files, 1, kMaxSurplusConnections)};
}

}  // namespace headrace::serve
