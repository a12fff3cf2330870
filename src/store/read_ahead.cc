#include "store/read_ahead.h"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <numeric>

#include "base/text.h"
#include "runtime/thread_timeline.h"

namespace headrace {
namespace {

/// Direct reads start and end on a multiple of this.
constexpr size_t kSectorBytes = 4096;
constexpr size_t kMaxSlots = 256;
constexpr size_t kMinSlots = 16;
constexpr uint64_t kMaxBufferBytes = 32 * kMiB;

constexpr size_t whole_sectors(size_t bytes) { return (bytes + kSectorBytes - 1) / kSectorBytes * kSectorBytes; }

}  // namespace

std::unique_ptr<ReadAhead> ReadAhead::open(MemoryBudget& budget, uint64_t usual_chunk_bytes) {
  const size_t slot_bytes = whole_sectors(usual_chunk_bytes * 5 / 4) + kSectorBytes;
  for (size_t slots = std::min(kMaxSlots, kMaxBufferBytes / slot_bytes); slots >= kMinSlots; slots /= 2) {
    std::optional<Reservation> memory = budget.try_reserve(slots * slot_bytes, 0, "reading ahead");
    if (!memory) continue;
    aio_context_t queue = 0;
    if (syscall(SYS_io_setup, slots, &queue) != 0) break;
    return std::make_unique<ReadAhead>(std::move(*memory), slot_bytes, queue);
  }
  return nullptr;
}

ReadAhead::ReadAhead(Reservation memory, size_t slot_bytes, uint64_t queue)
    : memory_(std::move(memory)),
      slot_bytes_(slot_bytes),
      slots_(memory_.bytes() / slot_bytes),
      buffers_(memory_.bytes()),
      queue_(queue),
      free_slots_(slots_) {
  std::iota(free_slots_.begin(), free_slots_.end(), 0);
}

ReadAhead::~ReadAhead() { syscall(SYS_io_destroy, queue_); }  // It waits for the reads in flight.

bool ReadAhead::ask(const Key& key, const Path& path, uint64_t offset, size_t size) {
  const std::scoped_lock lock(mutex_);
  if (is_refused_ || offset % kSectorBytes + size > slot_bytes_) return false;
  if (numbers_.try_emplace(key, asked_).second) requests_.emplace(asked_++, Request{key, path, offset, size});
  start_queued();
  return true;
}

bool ReadAhead::take(const Key& key, std::span<std::byte> into) {
  std::unique_lock lock(mutex_);
  const auto found = numbers_.find(key);
  if (found == numbers_.end()) return false;
  const uint64_t number = found->second;
  // Those that were passed over long ago will never be taken, and must not keep their slots.
  while (requests_.begin()->first + slots_ < number) drop_oldest();
  const auto wanted = requests_.find(number);
  for (start_queued(); wanted->second.state == Request::State::kQueued && wanted != requests_.begin(); start_queued())
    drop_oldest();
  const Request request = retire(wanted);
  if (request.state != Request::State::kRead) return false;
  lock.unlock();
  const bool fits = into.size() == request.size;
  if (fits)
    std::copy_n(&buffers_[request.slot * slot_bytes_ + request.offset % kSectorBytes], into.size(), into.begin());
  lock.lock();
  free_slots_.push_back(request.slot);
  start_queued();
  return fits;
}

void ReadAhead::drop_oldest() {
  const Request oldest = retire(requests_.begin());
  if (oldest.state == Request::State::kRead) free_slots_.push_back(oldest.slot);
}

void ReadAhead::start_queued() {
  for (auto next = requests_.lower_bound(first_queued_); next != requests_.end() && !free_slots_.empty(); ++next) {
    auto& [number, request] = *next;
    first_queued_ = number + 1;
    request.slot = free_slots_.back();
    request.state = start(number, request) ? Request::State::kReading : Request::State::kFailed;
    if (request.state == Request::State::kReading) free_slots_.pop_back();
  }
}

bool ReadAhead::start(uint64_t number, Request& request) {
  const int descriptor = ::open(request.path.c_str(), O_RDONLY | O_DIRECT | O_CLOEXEC);
  is_refused_ |= descriptor < 0 && errno == EINVAL;
  if (descriptor < 0) return false;
  const size_t lead = request.offset % kSectorBytes;
  iocb read{};
  read.aio_data = number;
  read.aio_lio_opcode = IOCB_CMD_PREAD;
  read.aio_fildes = descriptor;
  read.aio_buf = reinterpret_cast<uintptr_t>(&buffers_[request.slot * slot_bytes_]);
  read.aio_nbytes = whole_sectors(lead + request.size);
  read.aio_offset = static_cast<int64_t>(request.offset - lead);
  iocb* reads = &read;
  const bool has_started = syscall(SYS_io_submit, queue_, 1L, &reads) == 1;
  ::close(descriptor);
  return has_started;
}

ReadAhead::Request ReadAhead::retire(Requests::iterator request) {
  while (request->second.state == Request::State::kReading) {
    const InStage waiting(InStage::Kind::kBlocking);
    std::array<io_event, kMaxSlots> events{};
    const long count = syscall(SYS_io_getevents, queue_, 1L, events.size(), events.data(), nullptr);
    if (count < 0 && errno != EINTR) throw FileError(errno, request->second.path);
    for (const io_event& event : std::span(events).first(std::max(count, 0L))) {
      Request& done = requests_.at(event.data);
      const bool is_whole = std::cmp_greater_equal(event.res, done.offset % kSectorBytes + done.size);
      done.state = is_whole ? Request::State::kRead : Request::State::kFailed;
      is_refused_ |= event.res == -EINVAL;
      if (!is_whole) free_slots_.push_back(done.slot);
    }
  }
  numbers_.erase(request->second.key);
  return std::move(requests_.extract(request).mapped());
}

}  // namespace headrace
