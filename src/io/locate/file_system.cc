#include "io/locate/file_system.h"

#include <algorithm>

#include "base/text.h"
#include "io/source/file_names.h"

namespace headrace {

namespace fs = std::filesystem;

FileSystem::FileSystem(const Context& context, const std::string& location) : context_(context) {
  if (is_url(location)) remote_ = resolve_url(location);
  path_ = remote_ ? remote_->path : location;
}

std::string FileSystem::name_of(const std::string& path) const {
  return printable(remote_ ? remote_->scheme + path : path);
}

std::vector<FolderItem> FileSystem::list_remote(const std::string& folder, size_t enough) const {
  std::vector<FolderItem> items;
  with_retries(context_, "list " + name_of(folder), [&] { items = remote_.value().store->list(folder, enough); });
  return items;
}

std::optional<FolderItem> FileSystem::find_file(const std::string& path) const {
  std::optional<FolderItem> item;
  if (remote_) {
    with_retries(context_, "read " + name_of(path), [&] { item = remote_->store->find_file(path); });
  } else {
    item = look_up(path);
  }
  return item && !item->is_folder ? item : std::nullopt;
}

std::optional<FolderItem> FileSystem::look_up(const std::string& path) const {
  if (remote_) {
    if (std::optional<FolderItem> file = find_file(path)) return file;
    return list_remote(path, 1).empty() ? std::nullopt : std::optional(FolderItem{path, true});
  }
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  const bool denied = error == std::errc::permission_denied;  // Opening the file will report that.
  return fs::exists(status) || denied ? std::optional(FolderItem{path, fs::is_directory(status)}) : std::nullopt;
}

bool FileSystem::has_folder(const std::string& path) const {
  std::error_code ignored;
  if (!remote_) return fs::is_directory(path, ignored);
  try {
    return !list_remote(path, 1).empty();
  } catch (const Error& error) {
    if (error.code() != "access_denied") throw;
    return false;
  }
}

std::vector<FolderItem> FileSystem::children(const std::string& folder) const {
  context_.check_cancelled();
  std::vector<FolderItem> items;
  if (remote_) {
    items = list_remote(folder, SIZE_MAX);
  } else {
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
  }
  std::ranges::sort(items, {}, &FolderItem::path);
  return items;
}

std::string FileSystem::canonical(const std::string& folder) const {
  if (remote_) return folder;
  std::error_code error;
  const Path path = fs::canonical(folder.empty() ? "." : folder, error);
  return error ? folder : path.string();
}

Source FileSystem::source_of(const FolderItem& file) const {
  Source source{.name = name_of(file.path), .path = file.path, .version = file.version};
  source.stamp.size = file.size;
  if (remote_) source.remote = RemotePath{remote_->store, file.path, remote_->scheme, remote_->url};
  return source;
}

}  // namespace headrace
