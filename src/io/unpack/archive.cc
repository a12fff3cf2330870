#include "io/unpack/archive.h"

#include <archive.h>
#include <archive_entry.h>

#include "io/arrow_status.h"
#include "values/limits.h"

namespace headrace {

Archive::Archive(const SourceFile& file, Kind kind)
    : file_(file), archive_(archive_read_new(), archive_read_free), buffer_(std::max(file.read_size(), 64 * kKiB)) {
  archive* const reader = archive_.get();
  if (reader == nullptr) throw std::bad_alloc();
  if (kind == Kind::kZip) {
    archive_read_support_format_zip_seekable(reader);
    archive_read_set_format_option(reader, "zip", "mac-ext", nullptr);
  } else {
    archive_read_support_format_raw(reader);
    archive_read_support_format_empty(reader);
    archive_read_support_filter_xz(reader);
  }
  archive_read_set_callback_data(reader, this);
  archive_read_set_read_callback(reader, [](archive*, void* self, const void** bytes) -> la_ssize_t {
    return static_cast<Archive*>(self)->fill(bytes);
  });
  archive_read_set_seek_callback(reader, [](archive*, void* self, la_int64_t offset, int whence) -> la_int64_t {
    return static_cast<Archive*>(self)->seek(offset, whence);
  });
  if (archive_read_open1(reader) < ARCHIVE_WARN) fail();
}

Archive::~Archive() = default;

int64_t Archive::fill(const void** bytes) noexcept {
  try {
    const size_t count = file_.read(position_, buffer_);
    position_ += count;
    bytes_read_ += count;
    *bytes = buffer_.data();
    return static_cast<int64_t>(count);
  } catch (...) {
    read_failure_ = std::current_exception();
    return ARCHIVE_FATAL;
  }
}

int64_t Archive::seek(int64_t offset, int whence) noexcept {
  uint64_t base = file_.source().size();
  if (whence == SEEK_SET) base = 0;
  if (whence == SEEK_CUR) base = position_;
  const auto target = static_cast<int64_t>(base + static_cast<uint64_t>(offset));
  if (target < 0) return ARCHIVE_FATAL;
  position_ = target;
  return target;
}

void Archive::fail() const {
  if (read_failure_) std::rethrow_exception(read_failure_);
  const char* reason = archive_error_string(archive_.get());
  throw ArrowFailure(reason != nullptr ? reason : "it cannot be unpacked");
}

std::optional<std::string> Archive::next_member() {
  archive_entry* entry = nullptr;
  while (true) {
    const int status = archive_read_next_header(archive_.get(), &entry);
    if (status == ARCHIVE_EOF) return std::nullopt;
    if (status < ARCHIVE_WARN) fail();
    ++members_;
    if (members_ > kMaxArchiveMembers) throw ArrowFailure("it lists more files than a zip archive can hold");
    if (archive_entry_filetype(entry) == AE_IFREG) break;
  }
  if (archive_entry_is_encrypted(entry) != 0) {
    throw Error(ErrorKind::kData, "unsupported_format", formatted("{} is encrypted", file_.source().name),
                "Unpack it with its password first.");
  }
  // libarchive gives null for a name that the process's locale cannot represent.
  const char* name = archive_entry_pathname(entry);
  return name != nullptr ? name : formatted("file {}", members_);
}

size_t Archive::read(std::span<char> into) {
  const la_ssize_t count = archive_read_data(archive_.get(), into.data(), into.size());
  if (count < 0) fail();
  unpacked_bytes_ += count;
  check_expansion(file_.source(), bytes_read_, unpacked_bytes_);
  return count;
}

std::vector<std::string> zip_members(const SourceFile& file) {
  Archive archive(file, Archive::Kind::kZip);
  std::vector<std::string> members;
  while (const std::optional<std::string> member = archive.next_member()) members.push_back(shortened(*member, 256));
  return members;
}

uint64_t xz_dictionary_bytes(const SourceFile& file) {
  // The first block's header follows the stream's, and ends its list of filters with LZMA2 and one byte of properties.
  constexpr size_t kStreamHeaderBytes = 12;
  constexpr unsigned kMaxDictionaryCode = 40;
  const std::string head = file.head(64);
  const size_t filter = head.find("\x21\x01", kStreamHeaderBytes + 2);
  if (filter == std::string::npos || filter + 2 == head.size()) return 0;
  const unsigned code = std::min<unsigned>(static_cast<unsigned char>(head[filter + 2]), kMaxDictionaryCode);
  const uint64_t dictionary = uint64_t{2 | (code & 1)} << (code / 2 + 11);
  return std::min(dictionary, kMaxExpansion * file.source().size());
}

}  // namespace headrace
