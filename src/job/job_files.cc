#include "job/job_files.h"

#include <algorithm>

#include "base/text.h"
#include "headrace/error.h"
#include "io/source/remote.h"

namespace headrace {

JobFiles& JobFiles::reads(const std::vector<std::string>& data, const QueryOptions& query) {
  inputs.insert(inputs.end(), data.begin(), data.end());
  for (const auto& [name, locations] : query.tables) inputs.insert(inputs.end(), locations.begin(), locations.end());
  const bool is_in_file = query.sql.starts_with('@');
  if (is_in_file) inputs.push_back(query.sql.substr(1));
  for (const std::string& part : split(is_in_file ? read_small_text(inputs.back()) : query.sql, '\'')) {
    if (is_url(part)) inputs.push_back(part);
  }
  return *this;
}

JobFiles& JobFiles::writes(const std::string& output, const ReadOptions& read) {
  outputs.emplace_back("[-o]"_msg, output);
  if (read.skip_bad_rows) outputs.emplace_back("[--bad-rows-file]"_msg, bad_rows_location(read, output));
  return *this;
}

JobFiles& JobFiles::writes_report(const std::string& report) {
  outputs.emplace_back("[--report]"_msg, report);
  return *this;
}

bool JobFiles::has_url() const {
  return is_url(start_model) || std::ranges::any_of(inputs, is_url) ||
         std::ranges::any_of(outputs, [](const auto& output) { return is_url(output.second); });
}

JobFiles files_of(const TrainOptions& options) {
  JobFiles files{.inputs = options.test, .start_model = options.init};
  return files.reads(options.data, options.query).writes(options.output, options.read).writes_report(options.report);
}

JobOutputs checked_outputs(const JobFiles& files, const RunOptions& run) {
  std::vector<JobOutput> named;
  const auto add = [&](const std::string& option, const std::string& location) {
    const bool is_returned = option == "[-o]"_msg && run.in_memory.take_rows;
    std::error_code ignored;
    if (location.empty() || is_returned || std::filesystem::is_character_file(location, ignored)) return;
    named.push_back({option, display_name(location), local_path(location)});
  };
  for (const auto& [option, location] : files.outputs) add(option, location);
  add("[--trace]"_msg, run.trace);
  JobOutputs outputs(std::move(named));

  const auto check_input = [&](const std::string& location, const std::string& allowed_option) {
    if (location.empty() || run.in_memory.tables.contains(location) || run.in_memory.models.contains(location)) return;
    const bool is_stdin = location == "-";
    outputs.check_input(is_stdin ? "standard input" : display_name(location),
                        is_stdin ? Path("/dev/stdin") : local_path(location), allowed_option);
  };
  for (const std::string& location : files.inputs) check_input(location, "");
  for (const auto& [name, table] : run.in_memory.tables) {
    for (const std::string& location : table.files) check_input(location, "");
  }
  check_input(run.job_file, "");
  check_input(files.start_model, "[-o]"_msg);
  return outputs;
}

std::string bad_rows_location(const ReadOptions& read, const std::string& output) {
  if (!read.bad_rows_file.empty()) return read.bad_rows_file;
  if (output.empty() || output == "-" || is_url(output)) return "headrace.bad-rows.csv";
  return output.substr(0, output.find_last_not_of('/') + 1) + ".bad-rows.csv";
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

}  // namespace headrace
