#include "runtime/output_file.h"

#include "base/text.h"

namespace headrace {

namespace fs = std::filesystem;

OutputFile::OutputFile(const Context& context, const Path& path) : path_(path) {
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  if (path.filename().empty() || (fs::exists(status) && !fs::is_regular_file(status))) {
    throw Error(ErrorKind::kUsage, "bad_output",
                formatted("cannot write {}: it is not an ordinary file", quote(path.string())),
                "Give [-o] the name of a file."_msg);
  }
  if (fs::exists(status) && fs::is_symlink(path, ignored)) path_ = fs::canonical(path);
  try {
    draft_.emplace(draft_path(path_), 0666, [&] { context.check_cancelled(); });
    if (fs::exists(status)) draft_->file().set_mode(static_cast<unsigned>(status.permissions()));
  } catch (const FileError& error) {
    throw explain(error);
  }
}

void OutputFile::append(ByteView bytes) {
  try {
    const uint64_t offset = size_;
    size_ += bytes.size();
    draft_.value().file().write(offset, bytes);
  } catch (const FileError& error) {
    throw explain(error);
  }
}

void OutputFile::commit() {
  try {
    draft_.value().file().sync();
    draft_.value().publish(path_);
  } catch (const FileError& error) {
    throw explain(error);
  }
  try {
    File::open(fs::absolute(path_).parent_path()).sync();
  } catch (const FileError&) {
    return;  // Some file systems cannot sync a folder. The new file is whole and in place either way.
  }
}

Error OutputFile::explain(const FileError& error) const {
  const std::string message = formatted("cannot write {}: {}", printable(path_.string()), error.reason());
  if (error.out_of_space() || draft_) {
    return {ErrorKind::kResources, "write_failed", message,
            formatted("It needs at least {}. Free that much, or give [-o] a path on another disk."_msg,
                      format_bytes(std::max(size_, kMiB)))};
  }
  return {ErrorKind::kUsage, "bad_output", message, "Give a path in a folder that exists and that you may write to."};
}

}  // namespace headrace
