#include "io/source/discovery.h"

#include <arrow/filesystem/filesystem.h>
#include <arrow/util/uri.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "io/arrow_status.h"

namespace headrace {
namespace {

namespace fs = std::filesystem;

struct Item {
  std::string path;
  bool is_folder = false;
};

bool has_wildcard(std::string_view text) { return text.find_first_of("*?[") != std::string_view::npos; }

std::string base_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::string in_folder(const std::string& folder, const std::string& name) {
  return folder.empty() || folder.ends_with('/') ? folder + name : folder + "/" + name;
}

bool is_hidden(const std::string& name) {
  return name.starts_with('.') || (name.starts_with('_') && name.find('=') == std::string::npos) ||
         name == "headrace-store";
}

/// An earlier job may have left such a file among the data.
bool lists_bad_rows(const std::string& name) { return name.ends_with(".bad-rows.csv"); }

bool may_be_data(const std::string& name) {
  const std::string ending = format_ending(name);
  const std::string folded = lower(name);
  if (folded.starts_with("readme") || folded.starts_with("license")) return false;
  return has_table_ending(name) || std::ranges::all_of(ending, is_digit);
}

/// The `key=value` folders directly above a file.
std::vector<std::pair<std::string, std::string>> path_values(const std::string& path) {
  std::vector<std::string> folders = split(path, '/');
  std::vector<std::pair<std::string, std::string>> values;
  for (folders.pop_back(); !folders.empty(); folders.pop_back()) {
    const size_t equals = folders.back().find('=');
    if (equals == std::string::npos || equals == 0) break;
    const std::string value = arrow::util::UriUnescape(folders.back().substr(equals + 1));
    values.emplace_back(arrow::util::UriUnescape(folders.back().substr(0, equals)),
                        value == "__HIVE_DEFAULT_PARTITION__" ? "" : value);
  }
  return values;
}

/// Copies a pipe to a temporary file, since data is read more than once.
std::shared_ptr<File> spool_pipe(const Context& context, int descriptor, const std::string& name) {
  const Profiler::Phase phase(context.profiler(), "read");
  const InStage stage("read", InStage::Kind::kBlocking);
  std::string failure = "there is no folder for it";
  for (const Path& folder : context.scratch_folders()) {
    uint64_t size = 0;
    try {
      auto file = std::make_shared<File>(File::temporary(folder));
      Bytes buffer(kMiB);
      while (true) {
        context.check_cancelled();
        pollfd waiting{descriptor, POLLIN, 0};
        if (::poll(&waiting, 1, 100) <= 0) continue;
        const ssize_t count = ::read(descriptor, buffer.data(), buffer.size());
        if (count == 0) return file;
        if (count < 0 && errno != EINTR && errno != EAGAIN) throw FileError(errno, name);
        const ByteView piece(buffer.data(), std::max<ssize_t>(count, 0));
        file->write(std::exchange(size, size + piece.size()), piece);
      }
    } catch (const FileError& error) {
      failure = error.what();
      if (size > 0) break;
    }
  }
  throw Error(ErrorKind::kResources, "no_scratch_space",
              formatted("cannot keep a copy of {}: {}", name, printable(failure)),
              "Point --cache-dir or TMPDIR at a disk with room for it, or pass a file.");
}

/// Expands one location, local or remote.
class Finder {
 public:
  Finder(Context& context, const std::string& location) : context_(context), name_(display_name(location)) {
    if (is_url(location)) remote_ = resolve_url(location);
    pattern_ = remote_ ? remote_->path : location;
  }

  std::vector<Source> find() {
    if (const std::optional<Item> item = look_up(pattern_)) {
      take(*item);
    } else if (has_wildcard(pattern_)) {
      const std::vector<std::string> parts = split(pattern_, '/');
      expand(pattern_.starts_with('/') ? "/" : "", parts);
    } else {
      throw missing();
    }
    if (!passed_over_.empty()) {
      context_.warn("files_ignored", formatted("in {}, these do not look like data and were not read: {}", name_,
                                               quote_list(passed_over_, 4)));
    }
    if (found_.empty()) {
      throw Error(ErrorKind::kData, "missing_file", formatted("there are no data files at {}", name_),
                  "Check the path. Hidden files, and those whose names start with _, are passed over.");
    }
    return std::move(found_);
  }

 private:
  [[nodiscard]] Error missing() const {
    const size_t slash = pattern_.rfind('/') + 1;
    std::vector<std::string> names;
    std::error_code ignored;
    if (const std::string folder = pattern_.substr(0, slash); !remote_ && fs::is_directory(folder + ".", ignored)) {
      for (const Item& item : children(folder)) names.push_back(base_name(item.path));
    }
    const std::string close = nearest(pattern_.substr(slash), names);
    return {ErrorKind::kData, "missing_file", formatted("{} does not exist", name_),
            close.empty() ? (remote_ ? "Check the bucket's name and the path." : "Check the path.")
                          : formatted("Did you mean {}?", printable(pattern_.substr(0, slash) + close))};
  }

  [[nodiscard]] std::optional<Item> look_up(const std::string& path) const {
    if (!remote_) {
      std::error_code error;
      const fs::file_status status = fs::status(path, error);
      const bool denied = error == std::errc::permission_denied;  // Opening it will say so.
      return fs::exists(status) || denied ? std::optional(Item{path, fs::is_directory(status)}) : std::nullopt;
    }
    if (has_wildcard(path)) return std::nullopt;
    arrow::fs::FileInfo info;
    with_retries(context_, "list " + name_, [&] { info = check(remote_->file_system->GetFileInfo(path)); });
    return info.type() == arrow::fs::FileType::NotFound ? std::nullopt : std::optional(Item{path, info.IsDirectory()});
  }

  [[nodiscard]] std::vector<Item> children(const std::string& folder) const {
    context_.check_cancelled();
    std::vector<Item> items;
    if (remote_) {
      arrow::fs::FileSelector selector;
      selector.base_dir = folder;
      with_retries(context_, "list " + name_, [&] {
        for (const auto& info : check(remote_->file_system->GetFileInfo(selector)))
          items.push_back({info.path(), info.IsDirectory()});
      });
      return items;
    }
    try {
      for (const fs::directory_entry& entry : fs::directory_iterator(folder.empty() ? "." : folder)) {
        std::error_code ignored;
        items.push_back({in_folder(folder, entry.path().filename()), entry.is_directory(ignored)});
      }
    } catch (const fs::filesystem_error& error) {
      throw Error(ErrorKind::kData, "unreadable_file",
                  formatted("cannot list {}: {}", printable(folder), error.code().message()),
                  "Check the folder's permissions.");
    }
    std::ranges::sort(items, {}, &Item::path);
    return items;
  }

  /// Symbolic links can lead in a circle.
  bool is_first_visit(const std::string& folder, size_t depth) {
    const std::optional<FileStamp> stamp = remote_ ? std::nullopt : stamp_of(folder);
    return !stamp || visited_.insert({stamp->device, stamp->inode, depth}).second;
  }

  void expand(const std::string& folder, std::span<const std::string> parts) {
    while (!parts.empty() && parts[0].empty()) parts = parts.subspan(1);
    if (parts.empty()) {
      take({folder, true});
      return;
    }
    const auto follow = [&](const Item& item) {
      if (item.is_folder) expand(item.path, parts.subspan(1));
      if (!item.is_folder && parts.size() == 1) take(item);
    };
    if (!has_wildcard(parts[0])) {
      if (const std::optional<Item> item = look_up(in_folder(folder, parts[0]))) follow(*item);
      return;
    }
    if (!is_first_visit(folder, parts.size())) return;
    if (parts[0] == "**") expand(folder, parts.subspan(1));
    for (const Item& item : children(folder)) {
      const std::string name = base_name(item.path);
      if (is_hidden(name) && name[0] != parts[0][0]) continue;
      if (lists_bad_rows(name) && parts[0].find("bad-rows") == std::string::npos) continue;
      if (parts[0] == "**") {
        if (item.is_folder) expand(item.path, parts);
      } else if (::fnmatch(parts[0].c_str(), name.c_str(), 0) == 0) {
        follow(item);
      }
    }
  }

  void take(const Item& item) {
    if (!item.is_folder) {
      add_file(item.path);
      return;
    }
    if (!is_first_visit(item.path, 0)) return;
    for (const Item& child : children(item.path)) {
      const std::string name = base_name(child.path);
      if (name == "_delta_log") {
        context_.warn("delta_table", formatted("{} is a Delta table, whose log is not read, so deleted and replaced "
                                               "rows may be included. Export it as plain Parquet.",
                                               name_));
      }
      if (is_hidden(name) || lists_bad_rows(name)) continue;
      if (child.is_folder || may_be_data(name)) {
        take(child);
      } else {
        passed_over_.push_back(name);
      }
    }
  }

  void add_file(const std::string& path) {
    Source& source = found_.emplace_back();
    source.name = printable(path);
    source.path = path;
    source.path_values = path_values(path);
    std::error_code ignored;
    if (remote_) {
      source.remote = RemotePath{remote_->file_system, path, remote_->scheme, remote_->url};
      source.name = source.remote->name();
    }
    context_.outputs().check_input(source.name, remote_ ? local_path(remote_->scheme + path) : source.path);
    if (!remote_ && fs::is_fifo(path, ignored)) {
      const std::unique_ptr<FILE, int (*)(FILE*)> pipe(::fdopen(::open(path.c_str(), O_RDONLY | O_NONBLOCK), "r"),
                                                       ::fclose);
      if (pipe) source.spool = spool_pipe(context_, ::fileno(pipe.get()), source.name);
      if (pipe) source.path = source.spool->descriptor_path();
    }
  }

  Context& context_;
  const std::string name_;
  std::optional<RemotePath> remote_;
  std::string pattern_;
  std::vector<Source> found_;
  std::vector<std::string> passed_over_;
  std::set<std::tuple<uint64_t, uint64_t, size_t>> visited_;
};

}  // namespace

std::string format_ending(const std::string& name) {
  Path path = lower(name);
  for (const char* compression : {".gz", ".gzip", ".zst", ".zstd", ".bz2"}) {
    if (path.extension() == compression) path.replace_extension();
  }
  return path.has_extension() ? path.extension().string().substr(1) : "";
}

bool has_table_ending(const std::string& name) {
  static const std::set<std::string> kEndings{"parquet", "parq",    "pq",   "csv",  "tsv",    "tab",      "psv",
                                              "txt",     "dat",     "data", "json", "jsonl",  "ndjson",   "arrow",
                                              "arrows",  "feather", "ipc",  "svm",  "libsvm", "svmlight", "vw"};
  return kEndings.contains(format_ending(name));
}

std::vector<Source> find_sources(Context& context, const std::vector<std::string>& locations) {
  std::map<std::string, Source> sources;
  for (const std::string& location : locations) {
    if (const Source* table = context.lent(location)) {
      sources.try_emplace(location, *table);
      continue;
    }
    if (location == "-") {
      Source& source = sources[location];
      source.name = "standard input";
      if (!source.spool) source.spool = spool_pipe(context, STDIN_FILENO, source.name);
      source.path = source.spool->descriptor_path();
      continue;
    }
    for (Source& source : Finder(context, location).find()) {
      const std::string place =
          source.remote || source.spool ? source.name : fs::absolute(source.path).lexically_normal().string();
      sources.try_emplace(place, std::move(source));
    }
  }
  std::vector<Source> sorted;
  sorted.reserve(sources.size());
  for (auto& [place, source] : sources) sorted.push_back(std::move(source));
  return sorted;
}

void check_unread_inputs(Context& context, const std::vector<std::string>& locations) {
  for (const std::string& location : locations) {
    const std::string path = local_path(location);
    if (path.empty() || context.lent(location) != nullptr) continue;
    context.outputs().check_input(printable(path), path == "-" ? "/dev/stdin" : path);
    try {
      std::error_code ignored;
      if (has_wildcard(path) || fs::is_directory(path, ignored)) Finder(context, path).find();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kData) throw;  // Files that are not read need not exist.
    }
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
