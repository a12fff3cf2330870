#include "runtime/os/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <thread>
#include <utility>
#include "base/text.h"
#include "runtime/os/process.h"
#include "runtime/thread_timeline.h"

namespace headrace {
namespace {

FileStamp to_stamp(const struct stat& status) {
  const auto nanoseconds = [](const timespec& time) {
    return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
  };
  return {status.st_dev, status.st_ino, static_cast<uint64_t>(status.st_size), nanoseconds(status.st_mtim),
          nanoseconds(status.st_ctim)};
}

/// Runs a system call again if a signal interrupts it, and throws if it fails.
auto checked(const Path& path, auto call) {
  while (true) {
    const auto result = call();
    if (result >= 0) return result;
    if (errno != EINTR) throw FileError(errno, path);
  }
}

}  // namespace

bool FileError::out_of_space() const {
  return code().value() == ENOSPC || code().value() == EDQUOT || code().value() == EFBIG;
}

std::optional<FileStamp> stamp_of(const Path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  return to_stamp(status);
}

int64_t now_ns() { return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count(); }

File::File(int descriptor, Path path) : descriptor_(descriptor), path_(std::move(path)) {}

File::File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)), path_(std::move(other.path_)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  path_.swap(other.path_);
  return *this;
}

File::~File() {
  if (is_open()) ::close(descriptor_);
}

File File::open(const Path& path) {
  return {checked(path, [&] { return ::open(path.c_str(), O_RDONLY | O_CLOEXEC); }), path};
}

File File::open_for_writing(const Path& path) {
  return {checked(path, [&] { return ::open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW); }), path};
}

File File::create(const Path& path, unsigned mode) {
  return {checked(path, [&] { return ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, mode); }), path};
}

File File::temporary(const Path& folder) {
  const int unnamed = ::open(folder.c_str(), O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);
  if (unnamed >= 0) return {unnamed, folder};
  std::string name = folder / ".headrace-XXXXXX";  // Network file systems lack O_TMPFILE.
  File file(checked(folder, [&] { return ::mkostemp(name.data(), O_CLOEXEC); }), folder);
  ::unlink(name.c_str());
  return file;
}

Path File::descriptor_path() const { return path_of_descriptor(descriptor_); }

FileStamp File::stamp() const {
  struct stat status{};
  checked(path_, [&] { return ::fstat(descriptor_, &status); });
  return to_stamp(status);
}

size_t File::read(uint64_t offset, std::span<std::byte> into) const {
  const InStage waiting(InStage::Kind::kBlocking);
  size_t done = 0;
  while (done < into.size()) {
    const ssize_t count = checked(path_, [&] {
      return ::pread(descriptor_, &into[done], into.size() - done, static_cast<off_t>(offset + done));
    });
    if (count == 0) break;
    done += count;
  }
  return done;
}

void File::read_exactly(uint64_t offset, std::span<std::byte> into) const {
  expect_intact(read(offset, into) == into.size(), "it is cut short");
}

Bytes File::read_all() const {
  Bytes bytes(stamp().size);
  bytes.resize(read(0, bytes));
  return bytes;
}

void File::prefetch(uint64_t offset, uint64_t size) const {
  const InStage waiting(InStage::Kind::kBlocking);
  ::posix_fadvise(descriptor_, static_cast<off_t>(offset), static_cast<off_t>(size), POSIX_FADV_WILLNEED);
}

void File::write(uint64_t offset, ByteView bytes) const {
  const InStage waiting(InStage::Kind::kBlocking);
  for (size_t done = 0; done < bytes.size();) {
    done += checked(path_, [&] {
      return ::pwrite(descriptor_, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    });
  }
}

void File::truncate() const {
  // On ext4, truncating even an empty file makes the close wait for the disk.
  if (stamp().size > 0) checked(path_, [&] { return ::ftruncate(descriptor_, 0); });
}

void File::sync() const {
  const InStage waiting(InStage::Kind::kBlocking);
  checked(path_, [&] { return ::fsync(descriptor_); });
}

void File::set_mode(unsigned mode) const { ::fchmod(descriptor_, mode); }

File::Lock File::try_lock() const {
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return Lock::kTaken;
  return errno == EWOULDBLOCK || errno == EINTR ? Lock::kHeldByOther : Lock::kUnavailable;
}

bool File::is_at_path() const {
  const std::optional<FileStamp> named = stamp_of(path_);
  const FileStamp own = stamp();
  return named && named->device == own.device && named->inode == own.inode;
}

DraftFile::DraftFile(const Path& draft, unsigned mode, const std::function<void()>& while_waiting) {
  // The previous holder of the lock may have renamed or removed its draft. A lock on that file guards nothing, so the
  // loop then opens the path again.
  while (!file_.is_open() || !file_.is_at_path()) {
    const bool is_new = !stamp_of(draft);
    file_ = File::create(draft, mode);
    File::Lock lock = file_.try_lock();
    for (; lock == File::Lock::kHeldByOther; lock = file_.try_lock()) {
      while_waiting();
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    if (lock == File::Lock::kUnavailable) {
      if (is_new) ::unlink(draft.c_str());
      std::random_device random;
      file_ = File::create(formatted("{}-{:08x}{:08x}", draft.string(), random(), random()), mode);
    }
  }
  file_.truncate();
}

DraftFile::~DraftFile() {
  if (file_.is_open()) ::unlink(file_.path().c_str());
}

void DraftFile::publish(const Path& final_path) {
  checked(final_path, [&] { return ::rename(file_.path().c_str(), final_path.c_str()); });
  file_ = File();
}

bool remove_if_abandoned(const Path& path) {
  try {
    const File file = File::open_for_writing(path);
    if (file.try_lock() != File::Lock::kTaken) return true;
    if (file.is_at_path()) ::unlink(path.c_str());
    return false;
  } catch (const FileError& error) {
    return error.code() != std::errc::no_such_file_or_directory;
  }
}

bool try_exchange(const Path& first, const Path& second) {
  return ::renameat2(AT_FDCWD, first.c_str(), AT_FDCWD, second.c_str(), RENAME_EXCHANGE) == 0;
}

}  // namespace headrace
