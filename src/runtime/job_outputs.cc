#include "runtime/job_outputs.h"

#include "base/text.h"
#include "headrace/error.h"

namespace headrace {

JobOutputs::Place::Place(const std::string& name, const Path& path) : location(name) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (path == "-") {
    // Standard output may have been sent to a file that an option names.
    if (fs::is_regular_file("/dev/stdout", error)) stamp = stamp_of("/dev/stdout");
  } else if (!path.empty()) {
    const Path absolute = fs::absolute(path, error);
    const Path canonical = fs::weakly_canonical(absolute, error);
    location = error ? absolute.lexically_normal() : canonical;
    stamp = stamp_of(path);
  }
  for (const auto& [alias, scheme] : {std::pair<std::string_view, std::string_view>("s3a://", "s3://"),
                                      {"gcs://", "gs://"},
                                      {"abfss://", "abfs://"}}) {
    if (location.starts_with(alias)) location.replace(0, alias.size(), scheme);
  }
  while (location.ends_with('/')) location.pop_back();
}

bool JobOutputs::Place::is_same_as(const Place& other) const {
  const bool is_same_file =
      stamp && other.stamp && stamp->device == other.stamp->device && stamp->inode == other.stamp->inode;
  return is_same_file || location == other.location;
}

bool JobOutputs::Place::contains(const Place& other) const { return other.location.starts_with(location + '/'); }

JobOutputs::JobOutputs(std::vector<JobOutput> outputs) {
  for (JobOutput& output : outputs) {
    Place place(output.name, output.path);
    for (const auto& [other, other_place] : outputs_) {
      const bool is_same = place.is_same_as(other_place);
      const bool is_nested = place.contains(other_place) || other_place.contains(place);
      if (!is_same && !is_nested) continue;
      throw Error(ErrorKind::kUsage, "bad_output",
                  formatted("{}: {} {} the output of {}, {}", output.option, quote(output.name),
                            is_same ? "is also" : "overlaps", other.option, quote(other.name)),
                  "Give each a place of its own, so that neither is lost.");
    }
    outputs_.emplace_back(std::move(output), std::move(place));
  }
}

void JobOutputs::check_input(const std::string& name, const Path& path, const std::string& allowed_option) const {
  if (outputs_.empty()) return;
  const Place input(name, path);
  for (const auto& [output, place] : outputs_) {
    const bool is_same = place.is_same_as(input);
    const bool replaces_input = is_same || place.contains(input);
    if (!replaces_input || output.option == allowed_option) continue;
    throw Error(ErrorKind::kUsage, "bad_output",
                formatted("{} {} one of the input files{}",
                          output.path == "-" ? "standard output" : output.option + ": " + output.name,
                          is_same ? "is" : "holds", output.name == name ? "" : ", " + name),
                "Write to another name or folder, so that it is not lost.");
  }
}

}  // namespace headrace
