#pragma once

#include <condition_variable>
#include <deque>

#include "model/predictor.h"
#include "serve/batching/statistics.h"
#include "serve/batching/thread_group.h"

namespace headrace {

/// One request's share of a batch.
struct Ticket {
  Bytes rows;                   ///< As `pack_rows` gives them.
  std::vector<double> answers;  ///< Column after column: any class or cluster, and then the Predictions' numbers.
  bool failed = false;          ///< The machine had no memory for its batch.
  Clock::time_point queued;
  /// Called once, on any thread. Until then the ticket must stay where it is.
  std::function<void()> done;
};

/// A model, and the requests that wait for it.
class ModelQueue {
 public:
  ModelQueue(const Kernels& kernels, ModelHandle model, bool all_probabilities, std::shared_ptr<Statistics> statistics);
  /// What a lane holds between batches. Each batch that is running has one. The queue's owner reserves for the first,
  /// and the batcher for any more.
  [[nodiscard]] static uint64_t lane_bytes(const Model& model);

  [[nodiscard]] const Model& model() const { return *model_; }
  [[nodiscard]] Statistics& statistics() const { return *statistics_; }
  /// How many answers a row has.
  [[nodiscard]] size_t width() const { return width_; }

 private:
  friend class Batcher;
  struct Lane {
    Predictor predictor;
    Batch batch;
  };

  [[nodiscard]] size_t lane_count() const { return 1 + extra_lanes_.size(); }
  /// Answers the tickets, in a lane that it makes if it is given none.
  void run(std::span<Ticket* const> tickets, std::unique_ptr<Lane>& lane);

  const Kernels& kernels_;
  const ModelHandle model_;
  const bool all_probabilities_;
  const size_t width_;
  const uint64_t lane_bytes_;
  const std::shared_ptr<Statistics> statistics_;

  // The batcher's mutex guards these.
  std::deque<Ticket*> tickets_;
  size_t queued_rows_ = 0;
  size_t running_ = 0;
  size_t peak_running_ = 0;  ///< Since idle lanes were last released.
  std::vector<Reservation> extra_lanes_;
  std::vector<std::unique_ptr<Lane>> idle_lanes_;
  double row_nanoseconds_ = 0;  ///< In recent batches. 0 before the first.
};

struct BatchingOptions {
  unsigned threads = 1;     ///< The most that may run batches. All but one start only when the others are busy.
  size_t max_rows = 1;      ///< A request with more is a batch of its own.
  Clock::duration delay{};  ///< How long a request may wait for its batch to fill.
  size_t max_queue = 1;     ///< Requests that wait for one model.
  Clock::duration max_wait = Clock::duration::max();
};

/// Joins requests into batches, and runs them. Models take turns. Thread-safe.
class Batcher {
 public:
  /// `spare` pays for running several batches at once. Throws an Error if no thread can start.
  Batcher(const BatchingOptions& options, const SpareMemory& spare);
  /// Answers what is queued first.
  ~Batcher();

  /// Queues a ticket until the next `flush` at the latest. Returns false, and leaves it alone, if the queue is full or
  /// would take longer than `max_wait`.
  [[nodiscard]] bool submit(const std::shared_ptr<ModelQueue>& queue, Ticket& ticket);
  /// Has the queued tickets run. The caller runs them itself for up to about `spare`, since a cheap batch takes less
  /// time than handing it to another thread and back.
  void flush(Clock::duration spare = {});
  /// From now on, no request waits for its batch to fill.
  void hurry();
  /// Frees the lanes that the model has not needed since the last call, but for one.
  void release_idle_lanes(ModelQueue& queue);
  [[nodiscard]] size_t queued(const ModelQueue& queue) const;

 private:
  using Lock = std::unique_lock<std::mutex>;

  /// Whether one more of the model's batches can run now. Adds a lane if that is needed and there is room for it.
  [[nodiscard]] bool find_lane(ModelQueue& queue) const;
  [[nodiscard]] Clock::time_point due(ModelQueue& queue) const;
  /// Wakes a worker for the tickets that are waiting, or starts one if all are busy.
  void call_worker();
  /// Runs the next batch that is due, unless it would end after `deadline`. It unlocks meanwhile.
  bool run_next(Lock& lock, Clock::time_point deadline);
  void work();

  const BatchingOptions options_;
  const SpareMemory spare_;
  mutable std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::shared_ptr<ModelQueue>> waiting_;  ///< Those with tickets, in the order of their turns.
  bool hurries_ = false;
  bool stops_ = false;
  size_t busy_workers_ = 0;
  ThreadGroup workers_;
};

}  // namespace headrace
