#include "io/locate/discovery.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "io/locate/managed_tables.h"
#include "io/locate/partition_folders.h"
#include "io/source/file_names.h"
#include "io/source/pipe.h"

namespace headrace {
namespace {

bool has_wildcard(std::string_view text) { return text.find_first_of("*?[") != std::string_view::npos; }

/// Whether `name` is a list of skipped rows, which an earlier job may have left among the data.
bool lists_bad_rows(const std::string& name) { return name.ends_with(".bad-rows.csv"); }

/// Whether an item that is skipped for its leading underscore may be data, rather than a marker of Spark or the like.
bool may_hide_data(const FolderItem& item) {
  const std::string name = base_name(item.path);
  if (!name.starts_with('_') || name.starts_with("__")) return false;
  return item.is_folder ? name != "_temporary" && name != "_spark_metadata"
                        : has_table_ending(name) && format_ending(name) != "json";
}

/// Throws if a folder has an archive or a workbook beside its unpacked copy, since the rows would count twice.
void refuse_copies(const FileSystem& files, const std::vector<FolderItem>& items) {
  std::map<std::string, std::string> plain;  // The files that are not packed, by path with and without the extension.
  const auto is_packed = [](const FolderItem& item) {
    return without_compression_ending(item.path) != item.path || format_ending(item.path) == "xlsx";
  };
  for (const FolderItem& item : items) {
    if (is_packed(item) || is_hidden(base_name(item.path)) || (!item.is_folder && !has_table_ending(item.path)))
      continue;
    plain[item.path] = plain[Path(item.path).replace_extension()] = item.path;
  }
  for (const FolderItem& item : items) {
    const auto twin = is_packed(item) ? plain.find(Path(item.path).replace_extension()) : plain.end();
    if (item.is_folder || twin == plain.end()) continue;
    throw Error(ErrorKind::kData, "duplicate_file",
                formatted("{} may hold the same rows as {}", files.name_of(item.path), files.name_of(twin->second)),
                "Move one of them, or name the files to read with a pattern such as '*.csv'.");
  }
}

/// Expands one location, local or remote.
class Finder {
 public:
  Finder(Context& context, ManagedTables& tables, const std::string& location)
      : context_(context),
        tables_(tables),
        name_(display_name(location)),
        files_(context, location),
        partitions_(context, files_) {}

  /// Returns the sources at the location. The list is empty only if `replaced()` names a file.
  std::vector<Source> find() {
    const std::string& pattern = files_.path();
    // A server may deny a request for a name with a wildcard, instead of saying that it is absent.
    const bool may_be_literal = !files_.is_remote() || pattern.find_first_of("*?") == std::string::npos;
    if (const std::optional<FolderItem> item = may_be_literal ? files_.look_up(pattern) : std::nullopt) {
      is_lone_object_ = files_.is_remote() && !item->is_folder;
      if (item->is_folder) {
        take_folder(item->path);
      } else {
        take_file(*item, !is_lone_object_);
      }
    } else if (has_wildcard(pattern)) {
      const std::vector<std::string> parts = split(pattern, '/');
      expand(pattern.starts_with('/') ? "/" : "", parts);
    } else {
      throw missing();
    }
    if (!passed_over_.empty()) {
      context_.warn("files_ignored", formatted("in {}, these do not look like data and were not read: {}", name_,
                                               quote_list(passed_over_, 4)));
    }
    if (found_.empty() && replaced_.empty()) {
      throw Error(ErrorKind::kData, "missing_file", formatted("there are no data files at {}", name_),
                  is_in_delta_table_
                      ? "The Delta table's latest version has none there."
                      : "Check the path. Hidden files, and those whose names start with _, are passed over.");
    }
    return std::move(found_);
  }

  /// Returns the name of a file that was left out because its Delta table no longer has it, or "".
  [[nodiscard]] const std::string& replaced() const { return replaced_; }

 private:
  [[nodiscard]] Error missing() const {
    const std::string& pattern = files_.path();
    const std::string folder = pattern.substr(0, pattern.rfind('/') + 1);
    std::vector<std::string> names;
    if (!files_.is_remote() && files_.has_folder(folder + ".")) {
      for (const FolderItem& item : files_.children(folder)) names.push_back(base_name(item.path));
    }
    const std::string close = nearest(base_name(pattern), names);
    std::string remedy = files_.is_remote() ? "Check the bucket's name and the path." : "Check the path.";
    if (!close.empty()) remedy = formatted("Did you mean {}?", printable(folder + close));
    return {ErrorKind::kData, "missing_file", formatted("{} does not exist", name_), remedy};
  }

  std::vector<FolderItem> children(const std::string& folder) {
    std::vector<FolderItem> items = files_.children(folder);
    tables_.note_listing(files_, folder, items);
    return items;
  }

  /// Records a visit to `folder`, and returns false if it was visited before. Symbolic links can form a cycle.
  bool is_first_visit(const std::string& folder, size_t depth) {
    const std::optional<FileStamp> stamp = files_.is_remote() ? std::nullopt : stamp_of(folder);
    return !stamp || visited_.insert({stamp->device, stamp->inode, depth}).second;
  }

  void expand(const std::string& folder, std::span<const std::string> parts) {
    while (!parts.empty() && parts[0].empty()) parts = parts.subspan(1);
    if (parts.empty()) {
      take_folder(folder);
      return;
    }
    const auto follow = [&](const FolderItem& item) {
      if (item.is_folder) expand(item.path, parts.subspan(1));
      if (!item.is_folder && parts.size() == 1) take_file(item, true);
    };
    if (!has_wildcard(parts[0])) {
      const std::string path = in_folder(folder, parts[0]);
      // On a server, the rest of the pattern will show whether the folder exists.
      const bool goes_on = files_.is_remote() && parts.size() > 1;
      if (const std::optional<FolderItem> item = goes_on ? FolderItem{path, true} : files_.look_up(path)) follow(*item);
      return;
    }
    if (!is_first_visit(folder, parts.size())) return;
    if (parts[0] == "**") expand(folder, parts.subspan(1));
    const std::vector<FolderItem> items = children(folder);
    // Brackets may be part of a name.
    const bool is_literal = parts[0].find('[') != std::string::npos &&
                            std::ranges::count(items, in_folder(folder, parts[0]), &FolderItem::path) > 0;
    for (const FolderItem& item : items) {
      const std::string name = base_name(item.path);
      if (is_hidden(name) && name[0] != parts[0][0]) continue;
      if (lists_bad_rows(name) && parts[0].find("bad-rows") == std::string::npos) continue;
      if (parts[0] == "**") {
        if (item.is_folder) expand(item.path, parts);
      } else if (is_literal ? name == parts[0] : ::fnmatch(parts[0].c_str(), name.c_str(), 0) == 0) {
        follow(item);
      }
    }
  }

  void take_folder(const std::string& folder) {
    if (!is_first_visit(folder, 0)) return;
    const std::vector<FolderItem> items = children(folder);
    if (const ManagedTables::Place place = tables_.place_of(files_, folder); place.table != nullptr) {
      take_live_files(folder, place);
      return;
    }
    refuse_copies(files_, items);
    for (const FolderItem& item : items) {
      const std::string name = base_name(item.path);
      if (lists_bad_rows(name)) continue;
      if (is_hidden(name)) {
        if (may_hide_data(item)) passed_over_.push_back(name);
      } else if (item.is_folder) {
        take_folder(item.path);
      } else if (const FileKind kind = kind_by_name(name); kind == FileKind::kData) {
        take_file(item, false);
      } else if (kind == FileKind::kOther && !starts_like_data(item, items)) {
        passed_over_.push_back(name);
      } else {
        throw Error(ErrorKind::kData, "unknown_file",
                    formatted("cannot tell from its name whether {} is data", files_.name_of(item.path)),
                    "If it is, name the files with a pattern such as 'FOLDER/*'. If not, move it, or use a pattern "
                    "such as 'FOLDER/*.csv'.");
      }
    }
  }

  /// Whether `log` is a .log file that has the same first line as a data file beside it.
  [[nodiscard]] bool starts_like_data(const FolderItem& log, const std::vector<FolderItem>& items) const {
    const auto data = std::ranges::find_if(items, [](const FolderItem& item) {
      return !item.is_folder && has_table_ending(item.path) && !is_hidden(base_name(item.path));
    });
    if (format_ending(log.path) != "log" || data == items.end()) return false;
    const auto first_line = [&](const FolderItem& item) {
      Source source = files_.source_of(item);
      source.observe(context_);
      const std::string head = SourceFile(context_, source).head(256);
      return head.substr(0, head.find_first_of("\r\n"));
    };
    const std::string line = first_line(log);
    return !line.empty() && line == first_line(*data);
  }

  void take_live_files(const std::string& folder, const ManagedTables::Place& place) {
    is_in_delta_table_ = true;
    const auto& live = place.table->files;
    for (auto file = live.lower_bound(place.prefix); file != live.end() && file->first.starts_with(place.prefix);
         ++file)
      add_file({in_folder(folder, file->first.substr(place.prefix.size()))}, file->second);
  }

  void take_file(const FolderItem& file, bool looks_for_table) {
    const std::string name = base_name(file.path);
    const std::string ending = format_ending(name);
    // Files of other formats that lie in a table's folder are not part of the table.
    const bool has_managed_ending =
        ending.empty() || ending == "parquet" || ending == "orc" || name.ends_with(".metadata.json");
    const bool may_be_managed = looks_for_table && has_managed_ending;
    const ManagedTables::Place place =
        may_be_managed ? tables_.place_of(files_, folder_of(file.path)) : ManagedTables::Place();
    if (place.table == nullptr) {
      add_file(file, partitions_.values_of(file.path, !is_lone_object_));
    } else if (const auto live = place.table->files.find(place.prefix + name); live != place.table->files.end()) {
      add_file(file, live->second);
    } else {
      replaced_ = files_.name_of(file.path);
    }
  }

  void add_file(const FolderItem& file, std::vector<PathValue> values) {
    Source& source = found_.emplace_back(files_.source_of(file));
    source.path_values = std::move(values);
    context_.outputs().check_input(source.name,
                                   source.remote ? local_path(source.remote->scheme + file.path) : source.path);
    std::error_code ignored;
    if (!source.remote && std::filesystem::is_fifo(file.path, ignored)) {
      const std::unique_ptr<FILE, int (*)(FILE*)> pipe(::fdopen(::open(file.path.c_str(), O_RDONLY | O_NONBLOCK), "r"),
                                                       ::fclose);
      if (!pipe) return;
      source.spool = spool_pipe(context_, ::fileno(pipe.get()), source.name);
      source.path = source.spool->descriptor_path();
    }
  }

  Context& context_;
  ManagedTables& tables_;
  const std::string name_;
  const FileSystem files_;
  PartitionFolders partitions_;
  std::vector<Source> found_;
  std::vector<std::string> passed_over_;
  std::string replaced_;
  bool is_in_delta_table_ = false;
  /// Whether the location is a single remote file. Unlike a local file, which may come from a shell's pattern, it was
  /// named on purpose, so the folders above it are not searched for a table's log.
  bool is_lone_object_ = false;

  struct Visit {
    uint64_t device;
    uint64_t inode;
    size_t depth;  ///< How many parts of the pattern were left.

    auto operator<=>(const Visit&) const = default;
  };
  std::set<Visit> visited_;
};

}  // namespace

std::vector<Source> find_sources(Context& context, const NamedTables& named,
                                 const std::vector<std::string>& locations) {
  std::map<std::string, Source> sources;
  ManagedTables tables(context);
  std::string replaced;
  for (const std::string& location : locations) {
    if (named.lent.contains(location)) {
      sources.try_emplace(location, named.lent.at(location));
      continue;
    }
    if (location == "-") {
      Source& source = sources[location];
      source.name = "standard input";
      if (!source.spool) source.spool = spool_pipe(context, STDIN_FILENO, source.name);
      source.path = source.spool->descriptor_path();
      continue;
    }
    Finder finder(context, tables, location);
    for (Source& source : finder.find()) {
      const std::string place = source.remote || source.spool
                                    ? source.name
                                    : std::filesystem::absolute(source.path).lexically_normal().string();
      sources.try_emplace(place, std::move(source));
    }
    if (!finder.replaced().empty()) replaced = finder.replaced();
  }
  if (sources.empty() && !replaced.empty()) {
    throw Error(ErrorKind::kData, "missing_file",
                formatted("{} lies in a Delta table, but is no part of its latest version", replaced),
                "Give the table's folder. To read that file all the same, copy it out.");
  }
  std::vector<Source> sorted;
  sorted.reserve(sources.size());
  for (auto& [place, source] : sources) sorted.push_back(std::move(source));
  return sorted;
}

void remove_held_out(Context& context, const NamedTables& named, const std::vector<std::string>& held_out,
                     std::vector<Source>& sources) {
  std::vector<std::string> locations = held_out;
  std::error_code ignored;
  // A pipe can be read only once, and cannot be one of a folder's files.
  std::erase_if(locations, [&](const std::string& location) {
    return location == "-" || named.lent.contains(location) || std::filesystem::is_other(location, ignored) ||
           (named.is_distributed && named.is_distributed(location));
  });
  const auto place_of = [&](const Source& source) {
    return source.remote || source.path.empty() ? source.name
                                                : std::filesystem::weakly_canonical(source.path, ignored).string();
  };
  std::set<std::string> places;
  for (const Source& source : find_sources(context, named, locations)) places.insert(place_of(source));
  if (places.empty()) return;
  const size_t removed =
      std::erase_if(sources, [&](const Source& source) { return places.contains(place_of(source)); });
  if (removed > 0 && sources.empty()) {
    throw Error(ErrorKind::kUsage, "test_is_training",
                "[--test] names every training file, so none is left to train on"_msg,
                "Give [--test] other files, or leave it out to hold out some rows."_msg);
  }
  if (removed > 0)
    context.warn("test_is_training",
                 formatted("not trained on, since [--test] names them too: {}"_msg, plural(removed, "file")));
}

void check_unread_inputs(Context& context, const NamedTables& named, const std::vector<std::string>& locations) {
  ManagedTables tables(context);
  for (const std::string& location : locations) {
    const std::string path = local_path(location);
    if (path.empty() || named.lent.contains(location)) continue;
    context.outputs().check_input(printable(path), path == "-" ? "/dev/stdin" : path);
    try {
      std::error_code ignored;
      if (has_wildcard(path) || std::filesystem::is_directory(path, ignored)) Finder(context, tables, path).find();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kData) throw;  // Files that are not read need not exist.
    }
  }
}

void refuse_replaced_files(const Context& context, const std::vector<std::string>& paths) {
  ManagedTables tables(context);
  const FileSystem files(context, "");
  for (const std::string& path : paths) {
    const ManagedTables::Place place =
        format_ending(path) == "parquet" ? tables.place_of(files, folder_of(path)) : ManagedTables::Place();
    const bool is_in_log = place.prefix.starts_with(kDeltaLogFolder);
    if (place.table == nullptr || is_in_log || place.table->files.contains(place.prefix + base_name(path))) continue;
    throw Error(ErrorKind::kData, "replaced_file",
                formatted("{} lies in a Delta table, but is no part of its latest version", printable(path)),
                "Give the table's folder as [--table NAME=FOLDER], which reads only its live files."_msg);
  }
}

Source single_source(const Context& context, const std::string& location) {
  Source source;
  source.name = display_name(location);
  source.path = location;
  if (is_url(location)) source.remote = resolve_url(location);
  source.observe(context);
  return source;
}

}  // namespace headrace
