// An ObjectStore over one of Arrow's file systems, such as GCS, Azure or HDFS.
#include <arrow/filesystem/filesystem.h>
#include <arrow/util/io_util.h>
#include <arrow/util/key_value_metadata.h>

#include "base/text.h"
#include "io/arrow_status.h"
#include "io/source/stores.h"

namespace headrace {
namespace {

RemoteFailure::Cause cause_of(const arrow::Status& status) {
  using enum RemoteFailure::Cause;
  const int code = arrow::internal::ErrnoFromStatus(status);
  if (code == ENOENT) return kAbsent;
  if (code == EACCES || code == EPERM) return kDenied;
  return status.IsIOError() ? kTransient : kRefused;
}

void expect_ok(const arrow::Status& status) {
  if (status.ok()) return;
  if (status.IsOutOfMemory()) throw std::bad_alloc();
  throw RemoteFailure(cause_of(status), status.message());
}

template <class T>
T expect_ok(arrow::Result<T> result) {
  expect_ok(result.status());
  return result.MoveValueUnsafe();
}

class ArrowStore final : public ObjectStore {
 public:
  explicit ArrowStore(std::shared_ptr<arrow::fs::FileSystem> files) : files_(std::move(files)) {}

  std::optional<FolderItem> find_file(const std::string& path) override {
    const arrow::fs::FileInfo info = expect_ok(files_->GetFileInfo(path));
    if (!info.IsFile()) return std::nullopt;
    FolderItem file{path, false, static_cast<uint64_t>(info.size()),
                    std::to_string(info.mtime().time_since_epoch().count())};
    const auto metadata = expect_ok(expect_ok(files_->OpenInputFile(info))->ReadMetadata());
    for (int64_t i = 0; metadata && i < metadata->size(); ++i) {
      if (lower(metadata->key(i)) == "etag" && !metadata->value(i).empty()) file.version = metadata->value(i);
    }
    return file;
  }

  std::vector<FolderItem> list(const std::string& folder, size_t /*enough*/) override {
    if (!expect_ok(files_->GetFileInfo(folder)).IsDirectory()) return {};
    arrow::fs::FileSelector selector;
    selector.base_dir = folder;
    std::vector<FolderItem> items;
    for (const auto& info : expect_ok(files_->GetFileInfo(selector)))
      items.push_back({info.path(), info.IsDirectory()});
    return items;
  }

  void read(const FolderItem& file, uint64_t offset, std::span<std::byte> into) override {
    arrow::fs::FileInfo info(file.path, arrow::fs::FileType::File);
    info.set_size(static_cast<int64_t>(file.size));
    const auto input = expect_ok(files_->OpenInputFile(info));
    if (expect_ok(input->ReadAt(static_cast<int64_t>(offset), std::ssize(into), into.data())) == std::ssize(into))
      return;
    const std::optional<FolderItem> now = find_file(file.path);
    if (now && now->size == file.size)
      throw RemoteFailure(RemoteFailure::Cause::kTransient, "the connection was closed early");
    throw RemoteFailure(RemoteFailure::Cause::kChanged, "it changed while it was being read");
  }

  [[nodiscard]] bool checks_versions() const override { return false; }

  void check_bucket(const std::string& bucket) override {
    const arrow::Result<arrow::fs::FileInfo> info = files_->GetFileInfo(bucket);
    if (info.ok() && !info->IsDirectory())
      throw RemoteFailure(RemoteFailure::Cause::kAbsent, bucket + " does not exist");
  }

  void write(const std::string& path, uint64_t size, const Contents& next) override {
    const auto stream = expect_ok(files_->OpenOutputStream(path));
    try {
      Bytes buffer;
      for (uint64_t done = 0; done < size; done += buffer.size()) {
        buffer.resize(std::min(kMiB, size - done));
        next(buffer);
        expect_ok(stream->Write(buffer.data(), std::ssize(buffer)));
      }
      expect_ok(stream->Close());
    } catch (...) {
      std::ignore = stream->Abort();  // Otherwise the stream's destructor would publish half an object.
      throw;
    }
  }

 private:
  const std::shared_ptr<arrow::fs::FileSystem> files_;
};

}  // namespace

std::shared_ptr<ObjectStore> connect_through_arrow(const std::string& url, std::string& root) {
  return std::make_shared<ArrowStore>(check(arrow::fs::FileSystemFromUri(url, &root)));
}

}  // namespace headrace
