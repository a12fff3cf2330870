#include "io/locate/delta_log.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/util/uri.h>

#include <nlohmann/json.hpp>
#include <set>

#include "io/arrow_status.h"
#include "io/columnar/arrow_json.h"
#include "io/columnar/columnar_formats.h"
#include "io/locate/partition_folders.h"
#include "io/source/file_names.h"
#include "io/text/record_cutter.h"
#include "values/limits.h"

namespace headrace {
namespace {

using Action = nlohmann::ordered_json;

constexpr size_t kVersionDigits = 20;
constexpr int kMaxReaderVersion = 3;
constexpr uint64_t kBytesPerLiveFile = 512;

struct CheckpointId {
  uint64_t version;
  uint64_t parts;

  auto operator<=>(const CheckpointId&) const = default;
};

/// Returns the log files that make up the latest version, in order: a checkpoint's parts, and then commits.
std::vector<FolderItem> latest_segment(const std::vector<FolderItem>& log, const std::string& table_name) {
  std::map<uint64_t, FolderItem> commits;
  std::map<CheckpointId, std::vector<FolderItem>> checkpoints;
  bool has_other_checkpoint = false;
  for (const FolderItem& item : log) {
    const std::vector<std::string> parts = split(base_name(item.path), '.');
    const auto is_number = [&](size_t p, size_t digits) {
      return parts[p].size() == digits && std::ranges::all_of(parts[p], is_digit);
    };
    if (item.is_folder || parts.size() < 2 || !is_number(0, kVersionDigits) || parts[0][0] != '0') continue;
    const uint64_t version = std::stoull(parts[0]);
    if (parts.size() == 2 && parts[1] == "json") commits[version] = item;
    if (parts[1] != "checkpoint") continue;
    const bool has_parts = parts.size() == 5 && is_number(2, 10) && is_number(3, 10);
    if (parts.back() == "parquet" && (parts.size() == 3 || has_parts)) {
      checkpoints[{version, has_parts ? std::stoull(parts[3]) : 1}].push_back(item);
    } else {
      has_other_checkpoint = true;
    }
  }
  std::erase_if(checkpoints, [](const auto& checkpoint) { return checkpoint.second.size() != checkpoint.first.parts; });
  std::vector<FolderItem> segment;
  uint64_t next = 0;
  if (!checkpoints.empty()) {
    segment = checkpoints.rbegin()->second;
    next = checkpoints.rbegin()->first.version + 1;
  }
  auto commit = commits.lower_bound(next);
  for (; commit != commits.end() && commit->first == next; ++commit, ++next) segment.push_back(commit->second);
  if (commit == commits.end() && !segment.empty()) return segment;
  throw Error(ErrorKind::kData, "damaged_table",
              formatted("{} is a Delta table whose log lacks version {}{}", table_name, next,
                        has_other_checkpoint ? ", or has it in a v2Checkpoint, which headrace does not read" : ""),
              "If it was copied, copy it again with all of _delta_log. Otherwise export it as plain Parquet.");
}

/// Returns the member `name`, or a JSON null if the object lacks it.
const Action& member_of(const Action& object, const char* name) {
  static const Action kNull;
  return object.is_object() && object.contains(name) ? object[name] : kNull;
}

bool has_text(const Action& value) { return !value.is_null() && !value.get_ref<const std::string&>().empty(); }

Action parse_action(std::string_view text) {
  return Action::parse(text, [](int depth, auto, const auto&) {
    if (depth > static_cast<int>(4 * kMaxNesting)) throw ArrowFailure("it is nested too deep");
    return true;
  });
}

std::string sql_type_of(const Action& delta_type) {
  static const std::map<std::string, std::string> kTypes{
      {"boolean", "BOOLEAN"},        {"byte", "TINYINT"}, {"short", "SMALLINT"},
      {"integer", "INTEGER"},        {"long", "BIGINT"},  {"float", "FLOAT"},
      {"double", "DOUBLE"},          {"date", "DATE"},    {"timestamp", "TIMESTAMP WITH TIME ZONE"},
      {"timestamp_ntz", "TIMESTAMP"}};
  const std::string name = delta_type.is_string() ? delta_type.get<std::string>() : "";
  if (name.starts_with("decimal(")) return partition_type("DECIMAL" + name.substr(name.find('(')));
  return kTypes.contains(name) ? kTypes.at(name) : "VARCHAR";
}

class LogReplay {
 public:
  LogReplay(const Context& context, std::string table_name) : context_(context), table_name_(std::move(table_name)) {}

  void read_commit(const SourceFile& file) {
    const Dialect dialect;
    RecordCutter cutter(file, dialect, {});
    for (TextChunk chunk = cutter.next(1); chunk.records > 0; chunk = cutter.next(1)) {
      file.memory().hold(ReadMemory::Use::kParsing, 2 * parsing_bytes(Format::kJson, chunk.text.size()));
      apply(parse_action(chunk.text));
      file.check_cancelled();
    }
  }

  /// A checkpoint has a row for each action, and a column for each kind of action. Its removals can be ignored, since
  /// they name only files that it does not add.
  void read_checkpoint(const SourceFile& file) {
    read_parquet_batches(file, [&](const std::shared_ptr<arrow::RecordBatch>& batch) {
      for (const char* kind : {"protocol", "metaData", "add"}) {
        const auto actions = std::dynamic_pointer_cast<arrow::StructArray>(batch->GetColumnByName(kind));
        for (int64_t row = 0; actions && row < actions->length(); ++row) {
          if (actions->IsValid(row)) apply({{kind, action_at(*actions, row)}});
        }
      }
    });
  }

  DeltaSnapshot finish() {
    if (protocol_.is_null() || metadata_.is_null()) throw ArrowFailure("it has no protocol or no schema");
    check_features();
    std::map<std::string, std::string> types;  // By the column's name in lower case.
    const Action schema = parse_action(metadata_.at("schemaString").get<std::string>());
    for (const Action& field : schema.at("fields"))
      types[lower(field.at("name").get<std::string>())] = sql_type_of(field.at("type"));
    DeltaSnapshot snapshot{.memory = std::move(memory_)};
    for (; !live_.empty(); live_.erase(live_.begin())) {
      const auto& [key, partition] = *live_.begin();
      if (!key.deletion_vector.empty()) throw unsupported("deletionVectors");
      std::vector<PathValue>& values = snapshot.files[checked_path(key.path)];
      for (const Action& column : member_of(metadata_, "partitionColumns")) {
        const auto name = column.get<std::string>();
        const auto value = partition.find(lower(name));
        values.push_back(
            {name, value == partition.end() ? std::nullopt : std::optional(value->second), types.at(lower(name))});
      }
    }
    return snapshot;
  }

 private:
  struct FileKey {
    std::string path;
    std::string deletion_vector;  ///< The id of the vector of the file's deleted rows, or "".

    auto operator<=>(const FileKey&) const = default;
  };

  /// Returns the action in `row`, without the file statistics, which make up most of a checkpoint.
  static Action action_at(const arrow::StructArray& actions, int64_t row) {
    Action action = Action::object();
    for (int f = 0; f < actions.num_fields(); ++f) {
      const std::string& name = actions.type()->field(f)->name();
      if (!name.starts_with("stats") && !name.ends_with("_parsed")) action[name] = json_at(*actions.field(f), row);
    }
    return action;
  }

  static FileKey key_of(const Action& file) {
    const Action& deleted = member_of(file, "deletionVector");
    // Some writers give every file in a checkpoint an empty deletion vector.
    const bool has_deletions = has_text(member_of(deleted, "pathOrInlineDv"));
    return {arrow::util::UriUnescape(file.at("path").get<std::string>()),
            has_deletions
                ? formatted("{}@{}", deleted["pathOrInlineDv"].get<std::string>(), member_of(deleted, "offset").dump())
                : ""};
  }

  void apply(const Action& action) {
    if (!member_of(action, "protocol").is_null()) protocol_ = action["protocol"];
    if (!member_of(action, "metaData").is_null()) metadata_ = action["metaData"];
    if (const Action& removed = member_of(action, "remove"); !removed.is_null()) live_.erase(key_of(removed));
    const Action& added = member_of(action, "add");
    if (added.is_null()) return;
    std::map<std::string, std::string> partition;
    uint64_t bytes = kBytesPerLiveFile + added.at("path").get<std::string>().size();
    for (const auto& [name, value] : member_of(added, "partitionValues").items()) {
      // An empty value is a null, whatever the column's type.
      if (!has_text(value)) continue;
      const auto& text = value.get_ref<const std::string&>();
      partition[lower(name)] = text;
      bytes += kBytesPerLiveFile / 2 + text.size();
    }
    live_[key_of(added)] = std::move(partition);
    if (live_.size() > charged_files_) {
      charged_files_ = live_.size();
      context_.budget().grow(memory_, bytes, "the list of files");
    }
  }

  [[nodiscard]] Error unsupported(const std::string& feature) const {
    return {
        ErrorKind::kData, "unsupported_table",
        formatted("{} is a Delta table that uses {}, which headrace does not read", table_name_, printable(feature)),
        feature == "deletionVectors"
            ? "Run REORG TABLE ... APPLY (PURGE) on it, or export it as plain Parquet."
            : "Export it as plain Parquet, or read it in Python with the deltalake package and give headrace that."};
  }

  void check_features() const {
    const int version = protocol_.at("minReaderVersion").get<int>();
    if (version > kMaxReaderVersion) throw unsupported(formatted("reader version {}", version));
    // A table may allow the first two features without using them. The others do not affect a reader of plain files.
    static const std::set<std::string> kHarmless{"columnMapping", "deletionVectors", "timestampNtz",
                                                 "vacuumProtocolCheck"};
    for (const Action& feature : member_of(protocol_, "readerFeatures")) {
      if (!kHarmless.contains(feature.get<std::string>())) throw unsupported(feature.get<std::string>());
    }
    const Action& mapping = member_of(member_of(metadata_, "configuration"), "delta.columnMapping.mode");
    if (version > 1 && !mapping.is_null() && mapping != "none") throw unsupported("columnMapping");
  }

  /// Returns `path`, or throws if it leads outside the table's folder. A log must not lead a job to files that it was
  /// not given.
  [[nodiscard]] std::string checked_path(const std::string& path) const {
    const std::vector<std::string> parts = split(path, '/');
    if (parts[0].empty() || parts[0].ends_with(':') || std::ranges::count(parts, "..") > 0)
      throw unsupported("files outside its folder, as a shallow clone does");
    return path;
  }

  const Context& context_;
  const std::string table_name_;
  Action protocol_;
  Action metadata_;
  /// The live files, each with its non-null partition values.
  std::map<FileKey, std::map<std::string, std::string>> live_;
  size_t charged_files_ = 0;
  Reservation memory_;
};

}  // namespace

DeltaSnapshot read_delta_log(const Context& context, const FileSystem& files, const std::string& root) {
  const Reservation memory = context.budget().reserve(16 * kMiB, "reading a table's log");
  const std::string name = files.name_of(root);
  LogReplay replay(context, name);
  for (const FolderItem& item : latest_segment(files.children(in_folder(root, kDeltaLogFolder)), name)) {
    Source source = files.source_of(item);
    source.observe(context);
    const SourceFile file(context, source, memory.bytes());
    file.with_file_errors([&] {
      if (item.path.ends_with(".json")) {
        replay.read_commit(file);
      } else {
        replay.read_checkpoint(file);
      }
    });
  }
  try {
    return replay.finish();
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    throw Error(ErrorKind::kData, "damaged_table",
                formatted("{} is a Delta table whose log is damaged: {}", name, printable(error.what())),
                "If it was copied, copy it again with all of _delta_log.");
  }
}

}  // namespace headrace
