#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "runtime/projector.h"
#include "runtime/thread_timeline.h"

namespace headrace {

/// Delivers the items that parallel tasks produce, in task order. The items of later tasks are buffered, up to a limit
/// in bytes. Tasks must start in ascending order, as ThreadPool starts them.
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
      first_failed_task_ = std::min(first_failed_task_, task);
      turn_.notify_all();
      throw;
    }
  }

  /// Adds an item of `task`. If the buffer is full, it blocks until there is room or all earlier tasks have finished.
  void push(size_t task, Item item, uint64_t bytes) {
    std::unique_lock lock(mutex_);
    const auto may_go_on = [&] {
      return task == head_ || buffered_bytes_ + bytes <= limit_ || first_failed_task_ < task;
    };
    if (!may_go_on()) {
      const InStage waiting(InStage::Kind::kIdling);
      turn_.wait(lock, may_go_on);
    }
    if (first_failed_task_ < task) throw Abandoned();
    Backlog& backlog = backlogs_[task];
    backlog.items.push_back(std::move(item));
    backlog.bytes += bytes;
    buffered_bytes_ += bytes;
    if (task == head_) flush(lock, backlog);
  }

 private:
  /// Stops a task after an earlier task has failed. Callers never see it, since the pool rethrows the earlier
  /// exception.
  struct Abandoned : std::exception {};

  struct Backlog {
    std::vector<Item> items;
    uint64_t bytes = 0;
    bool finished = false;
  };

  /// Delivers a backlog. Only one thread at a time works on task `head_`, so the delivery needs no lock.
  void flush(std::unique_lock<std::mutex>& lock, Backlog& backlog) {
    lock.unlock();
    for (Item& item : backlog.items) {
      const Projector::Serial delivery;
      deliver_(item);
    }
    backlog.items.clear();
    lock.lock();
    buffered_bytes_ -= std::exchange(backlog.bytes, 0);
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
  size_t head_ = 0;  ///< The earliest task that has not finished.
  size_t first_failed_task_ = SIZE_MAX;
  uint64_t buffered_bytes_ = 0;
};

}  // namespace headrace
