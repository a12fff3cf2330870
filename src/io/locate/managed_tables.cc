#include "io/locate/managed_tables.h"

#include <algorithm>

#include "base/text.h"
#include "io/source/file_names.h"

namespace headrace {
namespace {

constexpr const char* kHudiFolder = ".hoodie";
constexpr const char* kIcebergFolder = "metadata";

/// Whether Delta's writers put files under `prefix`: in partition folders, under random prefixes, or in folders of
/// their own.
bool is_deltas_own(const DeltaSnapshot& table, const std::string& prefix) {
  const std::string first = prefix.substr(0, prefix.find('/'));
  const auto next = table.files.lower_bound(first + "/");
  return first.size() <= 2 || first.starts_with('_') || first.find('=') != std::string::npos ||
         (next != table.files.end() && next->first.starts_with(first + "/"));
}

Error unread_table(const std::string& name, std::string_view kind, const std::string& remedy) {
  return {ErrorKind::kData, "unsupported_table",
          formatted("{} is {} table, whose folder also holds deleted and replaced rows", name, kind), remedy};
}

}  // namespace

bool ManagedTables::holds(const FileSystem& files, const std::string& folder, const std::string& name) {
  const std::string path = in_folder(folder, name);
  const auto [known, is_new] = is_present_.try_emplace(files.name_of(path));
  if (is_new) known->second = files.has_folder(path);
  return known->second;
}

void ManagedTables::note_listing(const FileSystem& files, const std::string& folder,
                                 const std::vector<FolderItem>& items) {
  if (!files.is_remote()) return;
  for (const char* name : {kDeltaLogFolder, kHudiFolder, kIcebergFolder}) {
    const std::string path = in_folder(folder, name);
    is_present_[files.name_of(path)] =
        std::ranges::any_of(items, [&](const FolderItem& item) { return item.is_folder && item.path == path; });
  }
}

bool ManagedTables::is_iceberg_table(const FileSystem& files, const std::string& folder) {
  const auto is_metadata = [](const FolderItem& item) {
    return base_name(item.path).find(".metadata.json") != std::string::npos;
  };
  const auto [known, is_new] = is_iceberg_.try_emplace(files.name_of(folder));
  if (is_new && holds(files, folder, kIcebergFolder))
    known->second = std::ranges::any_of(files.children(in_folder(folder, kIcebergFolder)), is_metadata);
  return known->second;
}

ManagedTables::Place ManagedTables::place_of(const FileSystem& files, const std::string& folder) {
  std::string prefix;
  for (std::string root = files.canonical(folder); !root.empty(); root = root == "/" ? "" : folder_of(root)) {
    // A table may have the logs of several formats. Delta's log is then enough.
    if (holds(files, root, kDeltaLogFolder)) {
      const std::string name = files.name_of(root);
      if (!snapshots_.contains(name)) snapshots_.emplace(name, read_delta_log(context_, files, root));
      const DeltaSnapshot& table = snapshots_.at(name);
      return is_deltas_own(table, prefix) ? Place{&table, prefix} : Place{};
    }
    if (holds(files, root, kHudiFolder))
      throw unread_table(files.name_of(root), "a Hudi",
                         "Export it as plain Parquet, as with Spark's read.format(\"hudi\").");
    const bool may_be_icebergs = prefix.empty() || prefix.starts_with("data/") || prefix.starts_with("metadata/");
    if (may_be_icebergs && is_iceberg_table(files, root)) {
      throw unread_table(files.name_of(root), "an Iceberg",
                         "In Python, give headrace PyIceberg's table.scan(). Or export it as plain Parquet.");
    }
    prefix.insert(0, base_name(root) + "/");
  }
  return {};
}

}  // namespace headrace
