#include "runtime/output_folder.h"

#include <cerrno>
#include <cstdio>
#include <set>

#include "base/text.h"
#include "headrace/error.h"

namespace headrace {
namespace {

namespace fs = std::filesystem;

/// The manifest lists the written files, one on each line. Readers of Parquet folders skip names that start with _.
constexpr const char* kManifest = "_headrace";

void rename_or_throw(const Path& from, const Path& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) throw FileError(errno, to);
}

}  // namespace

OutputFolder::OutputFolder(const std::string& location) : location_(printable(location)) {
  if (location == "-" || location.find("://") != std::string::npos) {
    throw Error(ErrorKind::kUsage, "bad_output", "[-o]: a folder of files can only be written to a local path"_msg,
                "Name a folder here, and copy it afterwards.");
  }
  std::error_code ignored;
  path_ = fs::weakly_canonical(fs::absolute(location), ignored);
  if (!path_.has_filename()) path_ = path_.parent_path();
  check_replaceable();
  try {
    work_.emplace(std::vector{path_.parent_path()});
  } catch (const Error&) {
    throw Error(ErrorKind::kUsage, "bad_output", formatted("cannot write {}", location_),
                "Give a path in a folder that exists and that you may write to.");
  }
}

void OutputFolder::check_replaceable() const {
  std::error_code error;
  if (!fs::exists(path_, error)) return;
  std::set<std::string> ours{kManifest};
  if (stamp_of(path_ / kManifest)) {
    const Bytes text = File::open(path_ / kManifest).read_all();
    for (const std::string& name : split({reinterpret_cast<const char*>(text.data()), text.size()}, '\n'))
      ours.insert(name);
  }
  std::string problem = fs::is_directory(path_, error) ? "" : "is not a folder";
  for (fs::recursive_directory_iterator item(path_, error);
       problem.empty() && !error && item != fs::recursive_directory_iterator(); item.increment(error)) {
    const std::string name = item->path().lexically_relative(path_);
    if (!fs::is_directory(item->symlink_status()) && !ours.contains(name))
      problem = formatted("holds {}, which headrace did not write", quote(name));
  }
  if (problem.empty() && error) problem = "cannot be listed";
  if (problem.empty()) return;
  throw Error(ErrorKind::kUsage, "bad_output", formatted("[-o]: {} {}"_msg, location_, problem),
              "Name a new or empty folder, so that nothing is lost.");
}

Path OutputFolder::add(const Path& name) {
  Path draft = work_.value().path() / "new" / names_.emplace_back(name);
  std::error_code error;
  fs::create_directories(draft.parent_path(), error);
  if (!error) return draft;
  throw Error(ErrorKind::kResources, "write_failed",
              formatted("cannot write {} in {}: {}", quote(name.string()), location_, error.message()),
              "Check that the disk has room, and that the name is not too long.");
}

void OutputFolder::add_text(const Path& name, std::string_view text) {
  try {
    File::create(add(name), 0666).write(0, std::as_bytes(std::span(text)));
  } catch (const FileError& error) {
    throw write_failure(error.reason());
  }
}

Error OutputFolder::write_failure(std::string_view reason) const {
  return {ErrorKind::kResources, "write_failed", formatted("cannot write {}: {}", location_, reason),
          "Free some space, or give [-o] a path on another disk."_msg};
}

void OutputFolder::commit() {
  const Path draft = work_.value().path() / "new";
  try {
    std::string manifest;
    for (const Path& name : names_) manifest += name.string() + '\n';
    add_text(kManifest, manifest);
    for (const Path& name : names_) File::open(draft / name).sync();
    check_replaceable();
    if (try_exchange(draft, path_)) return;
    const Path earlier = work_.value().path() / "old";
    if (stamp_of(path_)) rename_or_throw(path_, earlier);  // This file system cannot exchange two folders.
    try {
      rename_or_throw(draft, path_);
    } catch (const FileError&) {
      ::rename(earlier.c_str(), path_.c_str());
      throw;
    }
  } catch (const FileError& error) {
    throw write_failure(error.reason());
  }
}

}  // namespace headrace
