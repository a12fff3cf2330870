#include "io/source/file_names.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"

namespace headrace {
namespace {

bool is_among(const std::string& ending, std::string_view endings) {
  return std::ranges::count(split(endings, ' '), ending) > 0;
}

std::string last_ending(const std::string& name) {
  const std::string ending = lower(std::filesystem::path(name).extension().string());
  return ending.empty() ? "" : ending.substr(1);
}

}  // namespace

std::string base_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::string folder_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "" : path.substr(0, std::max<size_t>(slash, 1));
}

std::string in_folder(const std::string& folder, const std::string& name) {
  return folder.empty() || folder.ends_with('/') ? folder + name : folder + "/" + name;
}

std::string without_compression_ending(const std::string& name) {
  return is_among(last_ending(name), "gz gzip zst zstd bz2 xz zip") ? name.substr(0, name.rfind('.')) : name;
}

std::string format_ending(const std::string& name) { return last_ending(without_compression_ending(name)); }

bool has_table_ending(const std::string& name) {
  return is_among(
      format_ending(name),
      "parquet parq pq orc csv tsv tab psv txt dat data json jsonl ndjson arrow arrows feather ipc xlsx xlsm "
      "svm libsvm svmlight vw");
}

bool is_hidden(const std::string& name) {
  const bool is_office_lock = name.starts_with("~$");
  return name.starts_with('.') || (name.starts_with('_') && name.find('=') == std::string::npos) || is_office_lock ||
         name == "headrace-store";
}

FileKind kind_by_name(const std::string& name) {
  const std::string ending = format_ending(name);
  const std::string folded = lower(name);
  const bool may_be_prose = ending.empty() || ending == "txt";
  const auto starts_name = [&](const char* word) { return folded.starts_with(word); };
  if (may_be_prose &&
      std::ranges::any_of(std::array{"readme", "license", "licence", "makefile", "dockerfile"}, starts_name))
    return FileKind::kOther;
  // Hive and Hadoop give their files no extension, or a number. Unsupported data formats count as data too, so that
  // they get a clear error later.
  if (has_table_ending(name) || std::ranges::all_of(ending, is_digit) ||
      is_among(ending, "avro xls xlsb ods tar tgz 7z lz4"))
    return FileKind::kData;
  const bool is_other =
      name.ends_with('~') || folded == "thumbs.db" || folded.ends_with("$folder$") ||
      is_among(ending,
               "md rst pdf doc docx ppt pptx rtf tex html htm css names png jpg jpeg gif svg py pyc ipynb r rmd sh sql "
               "js yaml yml toml ini cfg conf lock log crc md5 sha1 sha256 sig hrm checkpoint onnx bak old orig swp");
  return is_other ? FileKind::kOther : FileKind::kUnknown;
}

}  // namespace headrace
