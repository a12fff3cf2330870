#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "runtime/memory_budget.h"
#include "runtime/os/async_reads.h"
#include "runtime/os/file.h"
#include "runtime/os/pages.h"

namespace headrace {

/// Prefetches chunks from disk into its own buffers, many at a time, and bypasses the page cache. If the data does not
/// fit in the page cache, filling and emptying that cache costs as much CPU time as training does. Thread-safe.
class ReadAhead {
 public:
  using Key = std::pair<Digest, size_t>;

  /// Returns null if the budget has no room for the buffers, or the kernel has no asynchronous reads.
  [[nodiscard]] static std::unique_ptr<ReadAhead> open(MemoryBudget& budget, uint64_t usual_chunk_bytes);
  ReadAhead(Reservation memory, size_t slot_bytes, std::unique_ptr<AsyncReads> reads);

  /// Queues a chunk. Chunks are fetched in order, as buffers come free. Returns false if this chunk cannot be
  /// prefetched.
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

  // The callers of these functions must hold `mutex_`.
  void drop_oldest();
  /// Starts queued requests in the free slots, if at least `min_count` can start.
  void start_queued(size_t min_count);
  [[nodiscard]] bool prepare(uint64_t number, Request& request);
  void note(const AsyncReads::Completion& read);
  /// Waits until the kernel has finished a request, and removes it. If it was read, the caller must free its slot.
  Request retire(Requests::iterator request);

  const Reservation memory_;
  const size_t slot_bytes_;
  const size_t slots_;
  const Pages<std::byte> buffers_;
  /// This is declared after `buffers_`, so that running reads end before the buffers are freed.
  const std::unique_ptr<AsyncReads> reads_;
  std::mutex mutex_;
  Requests requests_;  ///< The key is a request's sequence number.
  std::map<Key, uint64_t> numbers_;
  std::vector<size_t> free_slots_;
  uint64_t asked_ = 0;
  uint64_t first_queued_ = 0;
  bool is_unsupported_ = false;  ///< The file system does not allow direct reads.
};

}  // namespace headrace
