#include "io/source/source.h"

#include <arrow/buffer.h>
#include <arrow/filesystem/filesystem.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/key_value_metadata.h>

#include <thread>

#include "base/text.h"
#include "io/arrow_status.h"

namespace headrace {
namespace {

Error unreadable(const Source& source, const FileError& error) {
  const bool absent = error.code() == std::errc::no_such_file_or_directory;
  return {ErrorKind::kData, absent ? "missing_file" : "unreadable_file",
          formatted("cannot read {}: {}", source.name, error.reason()), "Check the path and its permissions."};
}

/// The size and version of a remote file.
std::pair<uint64_t, std::string> remote_version(const Context& context, const RemotePath& remote) {
  const InStage waiting("read", InStage::Kind::kBlocking);
  std::pair<uint64_t, std::string> result;
  with_retries(context, "read " + remote.name(), [&] {
    const auto file = check(remote.file_system->OpenInputFile(remote.path));
    const auto metadata = check(file->ReadMetadata());
    std::string tag;
    for (int64_t i = 0; metadata && i < metadata->size(); ++i) {
      if (lower(metadata->key(i)) == "etag") tag = metadata->value(i);
    }
    if (tag.empty()) {
      const auto time = check(remote.file_system->GetFileInfo(remote.path)).mtime();
      tag = std::to_string(time.time_since_epoch().count());
    }
    result = {check(file->GetSize()), tag};
  });
  return result;
}

class ArrowView final : public arrow::io::RandomAccessFile {
 public:
  explicit ArrowView(const SourceFile& file) : file_(file) {}
  using arrow::io::RandomAccessFile::ReadAt;

  arrow::Status Close() override { return arrow::Status::OK(); }
  [[nodiscard]] bool closed() const override { return false; }
  [[nodiscard]] arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Result<int64_t> GetSize() override { return static_cast<int64_t>(file_.source().size()); }
  arrow::Status Seek(int64_t position) override {
    position_ = position;
    return arrow::Status::OK();
  }
  arrow::Result<int64_t> Read(int64_t size, void* out) override {
    return for_arrow<arrow::Result<int64_t>>([&] {
      const auto count =
          static_cast<int64_t>(file_.read(position_, {static_cast<std::byte*>(out), static_cast<size_t>(size)}));
      position_ += count;
      return count;
    });
  }
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t size) override {
    ARROW_ASSIGN_OR_RAISE(const int64_t total, GetSize());
    ARROW_ASSIGN_OR_RAISE(auto buffer,
                          arrow::AllocateResizableBuffer(std::max<int64_t>(0, std::min(size, total - position_)),
                                                         file_.memory().page_pool()));
    ARROW_ASSIGN_OR_RAISE(const int64_t count, Read(buffer->size(), buffer->mutable_data()));
    ARROW_RETURN_NOT_OK(buffer->Resize(count, false));
    return buffer;
  }

 private:
  const SourceFile& file_;
  int64_t position_ = 0;
};

}  // namespace

void Source::observe(const Context& context) {
  if (held) return;
  if (remote) {
    std::tie(stamp.size, version) = remote_version(context, *remote);
    return;
  }
  try {
    stamp = File::open(readable_path()).stamp();
  } catch (const FileError& error) {
    throw unreadable(*this, error);
  }
  // A write within the same tick of the file system's clock would leave the stamp as it is, so wait for the next.
  const int64_t tick = stamp.changed_ns % 1'000'000'000 == 0 ? 2'000'000'000 : 12'000'000;
  const int64_t wait = stamp.changed_ns + tick - now_ns();
  if (!spool && !origin && wait > 0 && wait <= tick) std::this_thread::sleep_for(std::chrono::nanoseconds(wait));
}

SourceFile::SourceFile(const Context& context, const Source& source, uint64_t reserved_bytes)
    : context_(context), source_(source), memory_(context.budget(), source.name, reserved_bytes) {
  if (source.held) return;
  if (source.remote) {
    arrow::fs::FileInfo info(source.remote->path, arrow::fs::FileType::File);
    info.set_size(static_cast<int64_t>(source.size()));
    with_retries(context, "read " + source.name,
                 [&] { remote_ = check(source.remote->file_system->OpenInputFile(info)); });
    return;
  }
  try {
    file_ = File::open(source.readable_path());
  } catch (const FileError& error) {
    throw unreadable(source, error);
  }
}

SourceFile::~SourceFile() = default;

size_t SourceFile::read(uint64_t offset, std::span<std::byte> into) const {
  if (offset >= source_.size() || into.empty()) return 0;
  into = into.first(std::min<uint64_t>(into.size(), source_.size() - offset));
  const InStage stage("read");
  if (remote_) {
    const InStage waiting(InStage::Kind::kBlocking);
    with_retries(context_, "read " + source_.name, [&] {
      const auto size = static_cast<int64_t>(into.size());
      const arrow::Result<int64_t> count = remote_->ReadAt(static_cast<int64_t>(offset), size, into.data());
      if (count.ok() && *count == size) return;
      if (count.ok() || count.status().message().find("Range") != std::string::npos) check_unchanged();
      check(count.status());
      throw ArrowFailure("the connection was closed early");
    });
    return into.size();
  }
  try {
    return file_.read(offset, into);
  } catch (const FileError& error) {
    throw unreadable(source_, error);
  }
}

std::string SourceFile::head(size_t size) const {
  std::string text(std::min<uint64_t>(size, source_.size()), '\0');
  text.resize(read(0, std::as_writable_bytes(std::span(text))));
  return text;
}

size_t SourceFile::read_size() const { return remote_ ? 4 * kMiB : 16 * kKiB; }

void SourceFile::check_unchanged() const {
  if (source_.origin) return;  // A cache entry's times change whenever a job uses it.
  const bool same = source_.remote
                        ? remote_version(context_, *source_.remote) == std::pair(source_.size(), source_.version)
                        : file_.stamp() == source_.stamp;
  if (same) return;
  throw Error(ErrorKind::kData, "source_changed", formatted("{} changed while it was being read", source_.name),
              "Wait until it has been written, and run again. Nothing of it was cached.");
}

std::shared_ptr<arrow::io::RandomAccessFile> SourceFile::as_arrow() const { return std::make_shared<ArrowView>(*this); }

void SourceFile::explain() const {
  memory_.rethrow_refusal();
  try {
    throw;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kData && !source_.remote) check_unchanged();
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    // Parquet's exceptions keep only the text of ours. Reading again throws ours anew, if the fault is with the source.
    context_.check_cancelled();
    check_unchanged();
    throw Error(ErrorKind::kData, "damaged_file", formatted("{} is damaged: {}", source_.name, printable(error.what())),
                "If it was cut short, copy or write it again. If it is of another format, pass --format.");
  }
}

}  // namespace headrace
