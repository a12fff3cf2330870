#include "store/read_ahead.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "runtime/thread_timeline.h"

namespace headrace {
namespace {

constexpr size_t kSectorBytes = AsyncReads::kSectorBytes;
constexpr size_t kMaxSlots = 384;
constexpr size_t kMinSlots = 16;
constexpr uint64_t kMaxBufferBytes = 64 * kMiB;
/// Reads start this many at a time, unless one of them is needed sooner.
constexpr size_t kReadsAtOnce = 16;

constexpr size_t whole_sectors(size_t bytes) { return (bytes + kSectorBytes - 1) / kSectorBytes * kSectorBytes; }

}  // namespace

std::unique_ptr<ReadAhead> ReadAhead::open(MemoryBudget& budget, uint64_t usual_chunk_bytes) {
  const size_t slot_bytes = whole_sectors(usual_chunk_bytes * 5 / 4) + kSectorBytes;
  for (size_t slots = std::min(kMaxSlots, kMaxBufferBytes / slot_bytes); slots >= kMinSlots; slots /= 2) {
    std::optional<Reservation> memory = budget.try_reserve(slots * slot_bytes, 0, "reading ahead");
    if (!memory) continue;
    std::unique_ptr<AsyncReads> reads = AsyncReads::open(slots);
    if (!reads) break;
    return std::make_unique<ReadAhead>(std::move(*memory), slot_bytes, std::move(reads));
  }
  return nullptr;
}

ReadAhead::ReadAhead(Reservation memory, size_t slot_bytes, std::unique_ptr<AsyncReads> reads)
    : memory_(std::move(memory)),
      slot_bytes_(slot_bytes),
      slots_(memory_.bytes() / slot_bytes),
      buffers_(memory_.bytes()),
      reads_(std::move(reads)),
      free_slots_(slots_) {
  std::iota(free_slots_.begin(), free_slots_.end(), 0);
}

bool ReadAhead::ask(const Key& key, const Path& path, uint64_t offset, size_t size) {
  const std::scoped_lock lock(mutex_);
  if (is_unsupported_ || offset % kSectorBytes + size > slot_bytes_) return false;
  const bool is_new = numbers_.try_emplace(key, asked_).second;
  if (is_new) requests_.emplace(asked_++, Request{key, path, offset, size});
  start_queued(kReadsAtOnce);
  return true;
}

bool ReadAhead::take(const Key& key, std::span<std::byte> into) {
  std::unique_lock lock(mutex_);
  const auto found = numbers_.find(key);
  if (found == numbers_.end()) return false;
  const uint64_t number = found->second;
  // Requests that the reader skipped long ago will never be taken, and must not keep their slots.
  while (requests_.begin()->first + slots_ < number) drop_oldest();
  const auto wanted = requests_.find(number);
  if (wanted->second.state == Request::State::kQueued) start_queued(1);
  // If the wanted request still has no slot, older requests give up theirs.
  while (wanted->second.state == Request::State::kQueued && wanted != requests_.begin()) {
    drop_oldest();
    start_queued(1);
  }
  const Request request = retire(wanted);
  if (request.state != Request::State::kRead) return false;
  lock.unlock();
  const bool fits = into.size() == request.size;
  if (fits)
    std::copy_n(&buffers_[request.slot * slot_bytes_ + request.offset % kSectorBytes], into.size(), into.begin());
  lock.lock();
  free_slots_.push_back(request.slot);
  start_queued(kReadsAtOnce);
  return fits;
}

void ReadAhead::drop_oldest() {
  const Request oldest = retire(requests_.begin());
  if (oldest.state == Request::State::kRead) free_slots_.push_back(oldest.slot);
}

void ReadAhead::start_queued(size_t min_count) {
  if (std::min<uint64_t>(asked_ - first_queued_, free_slots_.size()) < min_count) return;
  for (auto next = requests_.lower_bound(first_queued_); next != requests_.end() && !free_slots_.empty(); ++next) {
    auto& [number, request] = *next;
    first_queued_ = number + 1;
    request.slot = free_slots_.back();
    request.state = prepare(number, request) ? Request::State::kReading : Request::State::kFailed;
    if (request.state == Request::State::kReading) free_slots_.pop_back();
  }
  reads_->submit([&](const AsyncReads::Completion& read) { note(read); });
}

bool ReadAhead::prepare(uint64_t number, Request& request) {
  const size_t lead = request.offset % kSectorBytes;
  const std::span into = buffers_.span().subspan(request.slot * slot_bytes_, whole_sectors(lead + request.size));
  const AsyncReads::Status status = reads_->prepare(number, request.path, request.offset - lead, into);
  is_unsupported_ |= status == AsyncReads::Status::kUnsupported;
  return status == AsyncReads::Status::kOk;
}

void ReadAhead::note(const AsyncReads::Completion& read) {
  Request& done = requests_.at(read.tag);
  const bool is_whole = read.status == AsyncReads::Status::kOk && read.bytes >= done.offset % kSectorBytes + done.size;
  done.state = is_whole ? Request::State::kRead : Request::State::kFailed;
  is_unsupported_ |= read.status == AsyncReads::Status::kUnsupported;
  if (!is_whole) free_slots_.push_back(done.slot);
}

ReadAhead::Request ReadAhead::retire(Requests::iterator request) {
  while (request->second.state == Request::State::kReading) {
    const InStage waiting(InStage::Kind::kBlocking);
    reads_->wait(request->second.path, [&](const AsyncReads::Completion& read) { note(read); });
  }
  numbers_.erase(request->second.key);
  return std::move(requests_.extract(request).mapped());
}

}  // namespace headrace
