#include "engine/job.h"

#include <pwd.h>
#include <unistd.h>

#include "base/text.h"
#include "headrace/engine.h"
#include "io/output/destination.h"
#include "io/source/discovery.h"
#include "model/model_file.h"
#include "runtime/machine.h"
#include "simd/vector_kernels.h"

namespace headrace {
namespace {

/// Beyond what is resident at the start: code that is yet to be touched, and the allocator's slack.
constexpr uint64_t kLateBaseline = 20 * kMiB;
constexpr uint64_t kRemoteBaseline = 40 * kMiB;
constexpr uint64_t kBytesPerThread = 128 * kKiB;
/// What a job on an ordinary table needs above the baseline, for advice given before the table is known.
constexpr uint64_t kOrdinaryJobBytes = 176 * kMiB;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

Resources resources_for(const RunOptions& options, uint64_t memory, const std::vector<std::string>& locations) {
  Resources resources{.memory = memory, .threads = options.threads.value_or(machine_cores())};
  resources.baseline_memory = resident_bytes() + kLateBaseline + resources.threads * kBytesPerThread +
                              (std::ranges::any_of(locations, is_url) ? kRemoteBaseline : 0);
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

Job::Job(const RunOptions& options, const Observer& observer, const std::vector<std::string>& locations,
         bool uses_cache)
    : memory(options.memory.value_or(machine_memory() / 2)),
      context(resources_for(options, memory, locations), vector_kernels(), observer),
      store(context, options.no_cache || !uses_cache ? Path() : cache_dir_of(options), options.cache_size),
      files(context, store) {
  context.budget().expect(kOrdinaryJobBytes);
}

RunReport Job::report() const {
  return {memory, context.peak_bytes(), context.seconds(), context.stage_seconds(), context.warnings()};
}

CacheReport Job::cache_report(const std::vector<const Dataset*>& datasets) const {
  CacheReport report{.enabled = store.has_disk(), .tiers = store.report()};
  for (const Dataset* dataset : datasets) {
    if (dataset != nullptr) dataset->report(report);
  }
  if (!report.enabled) report.reasons.clear();
  return report;
}

std::string read_small_text(const std::string& path) {
  try {
    std::string text(4 * kMiB, '\0');
    text.resize(File::open(path).read(0, std::as_writable_bytes(std::span(text))));
    if (text.size() == 4 * kMiB) throw FileError(EFBIG, path);
    return text.substr(text.starts_with("\ufeff") ? 3 : 0);
  } catch (const FileError& error) {
    throw Error(ErrorKind::kUsage, "missing_file", formatted("cannot read {}: {}", printable(path), error.reason()),
                "Check the path.");
  }
}

void shut_down() { disconnect_remotes(); }

void rethrow_explained() {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    throw Error(ErrorKind::kResources, "out_of_memory", "ran out of memory",
                "If the machine has less free than --memory allows, lower it. Otherwise raise it.");
  } catch (const Corrupt& error) {
    throw Error(ErrorKind::kResources, "unreliable_disk",
                formatted("what was written to the cache or to scratch space keeps reading back wrong: {}",
                          printable(error.what())),
                "Check that disk, or pass another --cache-dir.");
  } catch (const FileError& error) {
    throw Error(ErrorKind::kResources, "disk_error", printable(error.what()),
                "Check that disk, or pass another --cache-dir.");
  }
}

LoadedModel load_model(Context& context, const std::string& location) {
  const Source source = single_source(context, location);
  const SourceFile file(context, source);
  // Someone who gives the data in the model's place should hear that, not that it is too large.
  const std::string head = file.head(64);
  check_model_prefix(std::as_bytes(std::span(head)), source.name);
  context.budget().expect(2 * source.size() + kOrdinaryJobBytes / 2);
  Reservation memory = context.budget().reserve(source.size(), "the model");
  const Reservation reading = context.budget().reserve(source.size(), "reading the model");
  const Pages<std::byte> bytes(source.size());
  return {decode_model(bytes.span().first(file.read(0, bytes.span())), source.name), std::move(memory)};
}

void save_model(const Context& context, const Model& model, const std::string& location) {
  Destination destination(context, location);
  encode_model(model, [&](ByteView bytes) { destination.append(bytes); });
  context.check_cancelled();
  destination.commit();
}

}  // namespace headrace
