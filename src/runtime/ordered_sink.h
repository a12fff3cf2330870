#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "runtime/thread_timeline.h"

namespace headrace {

/// Passes on what parallel tasks produce in task order, while holding back a bounded number of bytes.
/// Tasks must start in rising order, as ThreadPool starts them.
template <class Item>
class OrderedSink {
 public:
  OrderedSink(uint64_t limit, std::function<void(Item&)> deliver) : limit_(limit), deliver_(std::move(deliver)) {}

  /// Runs task number `task`, whose body calls `push`. If it throws, every later task stops at its next `push`.
  void run(size_t task, const std::function<void()>& body) {
    try {
      body();
      finish(task);
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      failed_ = std::min(failed_, task);
      turn_.notify_all();
      throw;
    }
  }

  /// Waits while the limit is reached, unless it is this task's turn.
  void push(size_t task, Item item, uint64_t bytes) {
    std::unique_lock lock(mutex_);
    if (const auto may_go_on = [&] { return task == head_ || held_ + bytes <= limit_ || failed_ < task; };
        !may_go_on()) {
      const InStage waiting(InStage::Kind::kIdling);
      turn_.wait(lock, may_go_on);
    }
    if (failed_ < task) throw Abandoned();
    Backlog& backlog = backlogs_[task];
    backlog.items.push_back(std::move(item));
    backlog.bytes += bytes;
    held_ += bytes;
    if (task == head_) flush(lock, backlog);
  }

 private:
  /// Never surfaces: the pool reports the earlier task's exception.
  struct Abandoned : std::exception {};

  struct Backlog {
    std::vector<Item> items;
    uint64_t bytes = 0;
    bool finished = false;
  };

  /// Only the thread that owns the head calls this, so delivery needs no lock.
  void flush(std::unique_lock<std::mutex>& lock, Backlog& backlog) {
    lock.unlock();
    for (Item& item : backlog.items) deliver_(item);
    backlog.items.clear();
    lock.lock();
    held_ -= std::exchange(backlog.bytes, 0);
    turn_.notify_all();
  }

  void finish(size_t task) {
    std::unique_lock lock(mutex_);
    backlogs_[task].finished = true;
    if (task != head_) return;
    while (backlogs_[head_].finished) {
      flush(lock, backlogs_[head_]);
      backlogs_.erase(head_++);
    }
    turn_.notify_all();
  }

  const uint64_t limit_;
  const std::function<void(Item&)> deliver_;
  std::mutex mutex_;
  std::condition_variable turn_;
  std::map<size_t, Backlog> backlogs_;
  size_t head_ = 0;
  size_t failed_ = SIZE_MAX;
  uint64_t held_ = 0;
};

}  // namespace headrace
