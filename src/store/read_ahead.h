#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "runtime/memory_budget.h"
#include "runtime/os/file.h"
#include "runtime/os/pages.h"

namespace headrace {

/// Fetches chunks from disk into buffers of its own, many at a time and past the page cache. For data that the page
/// cache cannot hold, filling and emptying it would cost as much CPU time as learning. Thread-safe.
class ReadAhead {
 public:
  using Key = std::pair<Digest, size_t>;

  /// Null if the budget has no room for it, or the kernel has no asynchronous reads.
  [[nodiscard]] static std::unique_ptr<ReadAhead> open(MemoryBudget& budget, uint64_t usual_chunk_bytes);
  ReadAhead(Reservation memory, size_t slot_bytes, uint64_t queue);
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;
  ~ReadAhead();

  /// Chunks are fetched in the order of asking, as buffers come free. Returns false if this one cannot be.
  [[nodiscard]] bool ask(const Key& key, const Path& path, uint64_t offset, size_t size);
  /// Waits for a chunk that was asked for, and copies it. Returns false if the caller has to read it after all.
  [[nodiscard]] bool take(const Key& key, std::span<std::byte> into);

 private:
  struct Request {
    enum class State : uint8_t { kQueued, kReading, kRead, kFailed };

    Key key;
    Path path;
    uint64_t offset;
    size_t size;
    State state = State::kQueued;
    size_t slot = 0;
  };
  using Requests = std::map<uint64_t, Request>;

  // These need the lock.
  void drop_oldest();
  void start_queued();
  [[nodiscard]] bool start(uint64_t number, Request& request);
  /// Forgets a request once the kernel has done with it. One that was read keeps its slot.
  Request retire(Requests::iterator request);

  const Reservation memory_;
  const size_t slot_bytes_;
  const size_t slots_;
  const Pages<std::byte> buffers_;
  const uint64_t queue_;  ///< The kernel's.
  std::mutex mutex_;
  Requests requests_;  ///< By their number in the order of asking.
  std::map<Key, uint64_t> numbers_;
  std::vector<size_t> free_slots_;
  uint64_t asked_ = 0;
  uint64_t first_queued_ = 0;
  bool is_refused_ = false;  ///< By the file system.
};

}  // namespace headrace
