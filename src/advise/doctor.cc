#include <arrow/config.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "advise/gpu_findings.h"
#include "advise/verdict/verdict.h"
#include "base/text.h"
#include "headrace/engine.h"
#include "job/job.h"
#include "kernels/kernels.h"
#include "runtime/os/file_system.h"
#include "runtime/os/machine.h"
#include "sql/database.h"

namespace headrace {
namespace {

using enum Finding::Status;

constexpr uint64_t kMinFreeBytes = 5 * kGiB;

Finding cpu_finding(const Kernels& kernels) {
  const std::string name = kernels.name;
  const std::string message = "the kernels use " + (name.starts_with("AVX3") ? "AVX-512" : name);
  if (name.starts_with("AVX") || name.starts_with("NEON")) return {"cpu", kOk, message};
  return {"cpu", kNote, message + ", which is slower than AVX2",
          "In a virtual machine, pass the host's CPU through, as with QEMU's -cpu host."};
}

Finding core_finding(const RunOptions& options) {
  const unsigned cores = machine_cores();
  if (options.threads > cores)
    return {"cores", kNote,
            formatted("--threads is {}, and there are only {}", *options.threads, plural(cores, "core")),
            "Leave out --threads."};
  if (cores >= physical_cores()) return {"cores", kOk, plural(cores, "core")};
  return {"cores", kNote,
          formatted("a cgroup or an affinity mask allows {} of {}", cores, plural(physical_cores(), "core")),
          "For more, raise the container's --cpus, or leave out taskset."};
}

Finding memory_finding(uint64_t budget) {
  const uint64_t allowed = machine_memory();
  const bool is_capped = allowed < physical_memory();
  const std::string message = formatted(
      "{}, and the budget is {}",
      is_capped ? formatted("a cgroup allows {} of {}", format_bytes(allowed), format_bytes(physical_memory()))
                : format_bytes(allowed) + " of RAM",
      format_bytes(budget));
  if (budget > allowed)
    return {"memory", kFault, message,
            formatted("The kernel would kill a job that used it all. Pass --memory {}MiB or less.",
                      allowed * 8 / 10 / kMiB)};
  if (budget < kOrdinaryJobBytes + 48 * kMiB)
    return {"memory", kFault, message,
            "Most jobs need --memory 256MiB or more, and twice that in a container's limit."};
  if (is_capped) return {"memory", kNote, message, "For a larger default budget, raise the container's --memory."};
  return {"memory", kOk, message};
}

Finding cache_finding(const RunOptions& options) {
  const Path folder = std::filesystem::absolute(cache_dir_of(options));
  Path existing = folder;
  while (!stamp_of(existing) && existing.has_relative_path()) existing = existing.parent_path();
  const std::string name = printable(folder.string());
  const std::string fix = "Point --cache-dir or HEADRACE_CACHE_DIR at a local SSD";
  try {
    std::ignore = File::temporary(existing);
  } catch (const FileError& error) {
    return {"cache", kFault, formatted("cannot write to {}: {}", name, error.reason()),
            fix + " that you may write to."};
  }
  const FileSystem disk = file_system_of(existing);
  const std::string message = formatted("{} has {} free", name, format_bytes(disk.free_bytes));
  if (disk.kind == FileSystem::Kind::kMemory)
    return {"cache", kNote, message + ", in RAM, where it competes with jobs", fix + "."};
  if (disk.kind == FileSystem::Kind::kNetworkOrFuse)
    return {"cache", kNote, message + ", on a network or FUSE file system, which every pass would wait for", fix + "."};
  if (disk.free_bytes < kMinFreeBytes)
    return {"cache", kNote, message, fix + " with room for about 4 bytes for each cell of your data."};
  return {"cache", kOk, message};
}

Finding library_finding(const std::string& name, const std::function<std::string()>& find_version) {
  try {
    return {lower(name), kOk, name + " " + find_version()};
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted) throw;
    const std::vector<std::string> lines = split(error.what(), '\n');
    return {lower(name), kFault, lines.front(), std::string(trim(lines.back()))};
  }
}

Diagnosis judge_profile(const std::string& path) {
  const auto json = nlohmann::json::parse(read_small_text(path), nullptr, false);
  const nlohmann::json::json_pointer place("/profile/evidence");
  if (!json.is_object() || !json.contains(place) || !json[place].is_object() ||
      !std::ranges::all_of(json[place], [](const nlohmann::json& figure) {
        return figure.is_number() && figure >= 0 && figure < 1e18;
      })) {
    throw Error(ErrorKind::kData, "bad_profile", formatted("{} holds no profile", printable(path)),
                "Give a file of what a job printed with --json.");
  }
  return diagnose(json[place].get<Evidence>());
}

DoctorResult run_doctor(const DoctorOptions& options, const Observer& observer) {
  RunOptions own = options.run;  // A missing GPU must not stop the checks.
  own.device = DeviceChoice::kCpu;
  Job job(own, observer, {.inputs = {options.profile}}, /*uses_cache=*/false);
  if (!options.profile.empty()) return {.diagnosis = judge_profile(options.profile), .run = job.report()};
  DoctorResult result{{cpu_finding(vector_kernels()),
                       core_finding(options.run),
                       memory_finding(job.memory),
                       cache_finding(options.run),
                       {"headrace", kOk, formatted("headrace {}", version())},
                       library_finding("Arrow", [] { return arrow::GetBuildInfo().version_string; }),
                       library_finding("DuckDB", [&] {
                         return sql::Database(job.context, job.files).value("SELECT ltrim(version(), 'v')");
                       })}};
  std::ranges::move(gpu_findings(), std::back_inserter(result.findings));
  result.run = job.report();
  return result;
}

}  // namespace

DoctorResult doctor(const DoctorOptions& options, const Observer& observer) {
  return run_guarded([&] { return run_doctor(options, observer); });
}

}  // namespace headrace
