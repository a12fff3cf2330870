// Splits paths, and classifies files by their names.
#pragma once

#include <string>

namespace headrace {

/// Returns what follows the last slash.
[[nodiscard]] std::string base_name(const std::string& path);
/// Returns what comes before the last slash: "" for a bare name, and "/" for a name in the root.
[[nodiscard]] std::string folder_of(const std::string& path);
[[nodiscard]] std::string in_folder(const std::string& folder, const std::string& name);

/// Returns `a.csv` for `a.csv.gz` or `a.csv.zip`.
[[nodiscard]] std::string without_compression_ending(const std::string& name);
/// Returns the lower-case extension that tells a file's format: "csv" for `a.CSV.gz`.
[[nodiscard]] std::string format_ending(const std::string& name);
/// Whether `name` has the extension of a format that headrace reads.
[[nodiscard]] bool has_table_ending(const std::string& name);

/// Whether `name` is one of the files and folders that programs keep beside data, such as `_SUCCESS` or `.DS_Store`.
[[nodiscard]] bool is_hidden(const std::string& name);

enum class FileKind : uint8_t {
  kData,
  kOther,  ///< A document, a script, a picture or a backup.
  kUnknown,
};

[[nodiscard]] FileKind kind_by_name(const std::string& name);

}  // namespace headrace
