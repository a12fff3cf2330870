#include "serve/model_files.h"

#include <algorithm>

#include "base/text.h"
#include "headrace/error.h"
#include "model/file/model_file.h"
#include "runtime/os/pages.h"

namespace headrace::serve {
namespace {

namespace fs = std::filesystem;

/// Returns a folder's entries, sorted and without the hidden ones.
std::vector<Path> entries_of(const Path& folder, std::error_code& failure) {
  std::vector<Path> entries;
  for (fs::directory_iterator entry(folder, failure); !failure && entry != fs::directory_iterator();
       entry.increment(failure)) {
    if (!entry->path().filename().string().starts_with('.')) entries.push_back(entry->path());
  }
  std::ranges::sort(entries);
  return entries;
}

void add(ModelFiles& files, const std::string& name, uint64_t version, const Path& path) {
  const auto [found, is_new] = files.paths.emplace(ModelKey(printable(name), version), path);
  if (is_new || found->second == path) return;
  files.clashes.push_back(formatted("{} and {} are both version {} of {}", printable(found->second.string()),
                                    printable(path.string()), version, quote(name)));
}

void add_folder(ModelFiles& files, const Path& folder) {
  std::error_code failure;
  for (const Path& entry : entries_of(folder, failure)) {
    std::error_code ignored;
    if (entry.extension() == ".hrm" && fs::is_regular_file(entry, ignored)) add(files, entry.stem(), 1, entry);
    if (!fs::is_directory(entry, ignored)) continue;
    for (const Path& inner : entries_of(entry, ignored)) {
      const std::optional<uint64_t> version = parse_version(inner.filename().string());
      if (version && fs::is_regular_file(inner / "model.hrm", ignored))
        add(files, entry.filename(), *version, inner / "model.hrm");
    }
    if (ignored == std::errc::too_many_files_open) files.is_complete = false;
  }
  if (failure && failure != std::errc::no_such_file_or_directory) files.is_complete = false;
}

}  // namespace

std::optional<uint64_t> parse_version(std::string_view text) {
  const bool is_plain = !text.empty() && text.size() <= 18 && std::ranges::all_of(text, is_digit);
  return is_plain ? std::optional(std::stoull(std::string(text))) : std::nullopt;
}

std::vector<ModelSource> model_sources(const std::vector<std::string>& locations) {
  std::vector<ModelSource> sources;
  for (const std::string& location : locations) {
    if (location.find("://") != std::string::npos) {
      throw Error(ErrorKind::kUsage, "bad_option", "serve watches local files, not URLs",
                  "Copy or sync the models into a folder, and serve that.");
    }
    std::error_code failure;
    const fs::file_status status = fs::status(location, failure);
    if (!fs::is_directory(status) && !fs::is_regular_file(status)) {
      throw Error(ErrorKind::kUsage, "missing_file",
                  formatted("cannot serve {}: {}", printable(location), failure ? failure.message() : "it is no file"),
                  "Give model files, or a folder of NAME.hrm and NAME/VERSION/model.hrm.");
    }
    sources.push_back({location, fs::is_directory(status)});
  }
  return sources;
}

ModelFiles find_model_files(const std::vector<ModelSource>& sources) {
  ModelFiles files;
  for (const ModelSource& source : sources) {
    if (source.is_folder) {
      add_folder(files, source.path);
    } else {
      add(files, source.path.stem(), 1, source.path);
    }
  }
  return files;
}

ModelHandle read_served_model(const File& file, uint64_t size, const std::string& name) {
  const Pages<std::byte> bytes(size);
  return decode_model(bytes.span().first(file.read(0, bytes.span())), name, ModelParts::kForPredicting);
}

std::optional<FileIdentity> FileIdentity::of(const Path& path) {
  std::error_code ignored;
  const std::optional<FileStamp> stamp = stamp_of(path);
  if (!stamp || !fs::is_regular_file(path, ignored)) return std::nullopt;
  FileIdentity identity{*stamp};
  try {
    const uint64_t last = stamp->size - std::min<uint64_t>(stamp->size, sizeof(Digest));
    std::ignore = File::open(path).read(last, std::as_writable_bytes(std::span(&identity.checksum, 1)));
  } catch (const FileError&) {
    return identity;  // Loading the model will report the error.
  }
  return identity;
}

}  // namespace headrace::serve
