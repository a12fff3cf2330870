#include "io/source/source.h"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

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

/// A remote file up to this size takes one request, however it is read.
constexpr uint64_t kMaxWholeBytes = 4 * kMiB;

FolderItem current_version(const Context& context, const RemotePath& remote) {
  const InStage waiting("read", InStage::Kind::kBlocking);
  std::optional<FolderItem> file;
  with_retries(context, "read " + remote.name(), [&] {
    file = remote.store->find_file(remote.path);
    if (!file) throw RemoteFailure(RemoteFailure::Cause::kAbsent, "it does not exist");
  });
  return file.value();
}

FolderItem observed_version(const Source& source) {
  return {source.remote.value().path, false, source.size(), source.version};
}

Error changed(const Source& source) {
  return {ErrorKind::kData, "source_changed", formatted("{} changed while it was being read", source.name),
          "Wait until it has been written, and run again. Nothing of it was cached."};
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
    if (!version.empty()) return;
    const FolderItem file = current_version(context, *remote);
    stamp.size = file.size;
    version = file.version;
    return;
  }
  try {
    stamp = File::open(readable_path()).stamp();
  } catch (const FileError& error) {
    throw unreadable(*this, error);
  }
  // A write within the same tick of the file system's clock would not change the stamp, so wait for the next tick.
  const int64_t tick = stamp.changed_ns % 1'000'000'000 == 0 ? 2'000'000'000 : 12'000'000;
  const int64_t wait = stamp.changed_ns + tick - now_ns();
  if (!spool && !origin && wait > 0 && wait <= tick) std::this_thread::sleep_for(std::chrono::nanoseconds(wait));
}

SourceFile::SourceFile(const Context& context, const Source& source, uint64_t reserved_bytes)
    : context_(context), source_(source), memory_(context.budget(), source.name, reserved_bytes) {
  if (source.held || source.remote) return;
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
  if (source_.remote) {
    read_remote(offset, into);
    return into.size();
  }
  try {
    return file_.read(offset, into);
  } catch (const FileError& error) {
    throw unreadable(source_, error);
  }
}

bool SourceFile::is_fetched_whole() const { return source_.size() <= kMaxWholeBytes; }

void SourceFile::fetch(uint64_t offset, std::span<std::byte> into) const {
  const InStage waiting(InStage::Kind::kBlocking);
  with_retries(context_, "read " + source_.name,
               [&] { source_.remote.value().store->read(observed_version(source_), offset, into); });
}

void SourceFile::read_remote(uint64_t offset, std::span<std::byte> into) const {
  if (!is_fetched_whole()) {
    fetch(offset, into);
    return;
  }
  if (whole_.empty()) {
    memory_.hold(ReadMemory::Use::kDownload, source_.size());
    Bytes bytes(source_.size());
    ObjectStore& store = *source_.remote.value().store;
    if (!store.read_copy(observed_version(source_), bytes)) {
      fetch(0, bytes);
      check_remote_version();
      store.keep_copy(context_, observed_version(source_), bytes);
    }
    whole_ = std::move(bytes);
  }
  std::ranges::copy(std::span(whole_).subspan(offset, into.size()), into.begin());
}

void SourceFile::check_remote_version() const {
  if (source_.remote.value().store->checks_versions()) return;
  const FolderItem now = current_version(context_, source_.remote.value());
  if (now.size != source_.size() || now.version != source_.version) throw changed(source_);
}

std::string SourceFile::head(size_t size) const {
  std::string text(std::min<uint64_t>(size, source_.size()), '\0');
  text.resize(read(0, std::as_writable_bytes(std::span(text))));
  return text;
}

size_t SourceFile::read_size() const { return source_.remote && !is_fetched_whole() ? 4 * kMiB : 16 * kKiB; }

void SourceFile::check_unchanged() const {
  if (source_.origin) return;  // A cache entry's times change whenever a job uses it.
  if (!source_.remote && file_.stamp() != source_.stamp) throw changed(source_);
  if (source_.remote && !is_fetched_whole()) check_remote_version();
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
    // Parquet keeps only the message of our own exceptions. So check again for a cancellation or a changed file, before
    // blaming the contents.
    context_.check_cancelled();
    check_unchanged();
    throw Error(ErrorKind::kData, "damaged_file", formatted("{} is damaged: {}", source_.name, printable(error.what())),
                "If it was cut short, copy or write it again. If it is of another format, pass [--format]."_msg);
  }
}

}  // namespace headrace
