#include "io/locate/partition_folders.h"

#include <arrow/util/uri.h>

#include <nlohmann/json.hpp>
#include <set>

#include "base/text.h"
#include "io/source/file_names.h"

namespace headrace {
namespace {

constexpr std::string_view kNullFolder = "__HIVE_DEFAULT_PARTITION__";

/// Percent-encodes `text`. `escapes_first` also encodes the first character, for a name that would otherwise be hidden
/// or be taken for the folder of nulls.
std::string escaped(const std::string& text, bool escapes_first) {
  if (!escapes_first) return arrow::util::UriEscape(text);
  return formatted("%{:02X}{}", static_cast<unsigned>(text[0]), arrow::util::UriEscape(text.substr(1)));
}

}  // namespace

std::string partition_folder(const std::string& key, const std::optional<std::string>& value) {
  return formatted("{}={}", escaped(key, key.starts_with('.')),
                   value ? escaped(*value, *value == kNullFolder) : std::string(kNullFolder));
}

std::string partition_types_text(const PartitionTypes& types) { return nlohmann::json(types).dump() + "\n"; }

std::string partition_type(const std::string& type) {
  static const std::set<std::string> kTypes{"BOOLEAN",
                                            "TINYINT",
                                            "SMALLINT",
                                            "INTEGER",
                                            "BIGINT",
                                            "HUGEINT",
                                            "UTINYINT",
                                            "USMALLINT",
                                            "UINTEGER",
                                            "UBIGINT",
                                            "FLOAT",
                                            "DOUBLE",
                                            "DATE",
                                            "TIME",
                                            "TIMESTAMP",
                                            "TIMESTAMP_S",
                                            "TIMESTAMP_MS",
                                            "TIMESTAMP_NS",
                                            "TIMESTAMP WITH TIME ZONE",
                                            "UUID",
                                            "BLOB"};
  constexpr std::string_view kDecimal = "DECIMAL(";
  const bool is_decimal = type.starts_with(kDecimal) && type.ends_with(')') &&
                          type.find_first_not_of("0123456789, ", kDecimal.size()) == type.size() - 1;
  return is_decimal || kTypes.contains(type) ? type : "VARCHAR";
}

PartitionTypes PartitionFolders::read_types(const std::string& root) const {
  std::optional<FolderItem> item;
  try {
    item = files_.find_file(in_folder(root, kPartitionTypesFile));
  } catch (const Error& error) {
    // Without permission to list a bucket, any absent file gives this error.
    if (error.code() != "access_denied") throw;
  }
  if (!item) return {};
  Source source = files_.source_of(*item);
  source.observe(context_);
  const SourceFile file(context_, source);
  return file.with_file_errors([&] { return nlohmann::json::parse(file.head(64 * kKiB)).get<PartitionTypes>(); });
}

std::vector<PathValue> PartitionFolders::values_of(const std::string& path, bool looks_for_types) {
  std::vector<PathValue> values;
  std::string folder = folder_of(path);
  for (;; folder = folder_of(folder)) {
    const std::string name = base_name(folder);
    const size_t equals = name.find('=');
    if (equals == std::string::npos || equals == 0) break;
    const std::string text = name.substr(equals + 1);
    values.push_back({arrow::util::UriUnescape(name.substr(0, equals)),
                      text == kNullFolder ? std::nullopt : std::optional(arrow::util::UriUnescape(text))});
  }
  if (values.empty()) return values;
  const auto [types, is_new] = types_by_root_.try_emplace(folder);
  if (is_new && looks_for_types) types->second = read_types(folder);
  for (PathValue& value : values) {
    if (types->second.contains(value.key)) value.sql_type = partition_type(types->second[value.key]);
    if (value.sql_type.empty() && value.text == "") value.text.reset();
  }
  return values;
}

}  // namespace headrace
