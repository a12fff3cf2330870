#include "commands/origin.h"

#include "base/text.h"
#include "commands/train.h"
#include "headrace/engine.h"
#include "prep/event_time.h"
#include "prep/stand_ins.h"
#include "train/profile_rows.h"

namespace headrace {
namespace {

/// A shell's glob may stand for any number of files.
constexpr size_t kMaxPaths = 100;

/// A URL loses any credentials.
std::string location_word(const std::string& location) {
  return shell_word(is_url(location) ? display_name(location) : location);
}

std::string locations_text(std::span<const std::string> locations) {
  std::string text;
  for (const std::string& location : locations.first(std::min(locations.size(), kMaxPaths)))
    text += " " + location_word(location);
  return locations.size() > kMaxPaths ? text + " ..." : text;
}

std::string command_line(TrainOptions options) {
  static const std::set<std::string> kWithoutEffect{"resume", "checkpoint-every", "report"};
  TrainOptions defaults;
  const std::vector<Option> default_schema = train_schema(defaults);
  std::string line = "headrace train" + locations_text(options.data);
  for (size_t i = 0; const Option& option : train_schema(options)) {
    const std::string value = option.get();
    const bool is_default = value == default_schema[i++].get();
    if (is_default || option.name == "DATA" || option.group == "Resources" || kWithoutEffect.contains(option.name))
      continue;
    if (option.name == "test") {
      line += " --test" + locations_text(options.test);  // Not a message.
    } else if (option.name == "table") {
      for (const auto& [name, locations] : options.query.tables) {
        for (const std::string& location : locations)
          line += formatted(" --table {}={}", shell_word(name), location_word(location));  // Not a message.
      }
    } else if (!value.empty()) {
      line += formatted(" --{}{}", option.name, option.is_flag() ? "" : " " + location_word(value));
    }
  }
  return line;
}

std::vector<std::string> data_paths(const TrainOptions& options) {
  std::vector<std::string> locations = options.data;
  for (const auto& [name, table] : options.query.tables) locations.insert(locations.end(), table.begin(), table.end());
  locations.resize(std::min(locations.size(), kMaxPaths));
  for (std::string& location : locations) {
    const bool is_local = !is_url(location) && location != "-" && !options.run.in_memory.tables.contains(location);
    std::error_code ignored;
    location =
        display_name(is_local ? std::filesystem::absolute(location, ignored).lexically_normal().string() : location);
  }
  return locations;
}

/// SOURCE_DATE_EPOCH is the usual way to ask a tool for the same bytes in every run.
int64_t training_time() {
  const char* given = std::getenv("SOURCE_DATE_EPOCH");
  return parse_as<uint32_t>(given != nullptr ? given : "").value_or(now_ns() / 1'000'000'000);
}

void add_time_range(const Dataset& dataset, size_t column, TrainingOrigin& origin) {
  const TrainingSummary& summary = dataset.summary().training;
  const Column& time = dataset.table().schema()[column];
  std::vector<ValueCount> sampled = count_values(summary.sample.column(column));
  const std::vector<double> stand_ins = remove_stand_ins(sampled);
  if (sampled.empty() || kind_of(time.type) != CellKind::kNumber) return;
  const ColumnSummary& cells = summary.columns[column];
  const bool starts_with_stand_in = !stand_ins.empty() && stand_ins.front() < sampled.front().value;
  const bool ends_with_stand_in = std::isfinite(first_late_stand_in(summary, column));
  origin.time_column = time.name;
  origin.first_time = spell_number(time.type, starts_with_stand_in ? sampled.front().value : cells.min);
  origin.latest = ends_with_stand_in ? sampled.back().value : cells.max;
  origin.last_time = spell_number(time.type, origin.latest);
}

}  // namespace

TrainingOrigin origin_of(const TrainOptions& options, TrainingData& data, const ModelSpec& model) {
  TrainingOrigin origin{.command = command_line(options),
                        .paths = data_paths(options),
                        .split_by = data.report().split_by,
                        .split_column = data.report().split_column,
                        .test_from = data.report().test_from,
                        .trained_at = training_time(),
                        .version = version()};
  if (const std::optional<size_t> time = event_time_of(data.dataset(), model))
    add_time_range(data.dataset(), *time, origin);
  return origin;
}

}  // namespace headrace
