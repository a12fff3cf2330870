#pragma once

#include <condition_variable>
#include <deque>

#include "model/predictor.h"
#include "serve/batching/statistics.h"
#include "serve/batching/thread_group.h"

namespace headrace {

/// One request's rows, and their answers once its batch has run.
struct Ticket {
  Bytes rows;                   ///< The rows, as `pack_rows` encodes them.
  std::vector<double> answers;  ///< Column after column: any class or cluster, and then the Predictions' numbers.
  bool failed = false;          ///< Whether the machine had no memory for the request's batch.
  Clock::time_point queued;
  /// Is called once, on any thread, when the answers are ready. Until then the ticket must not move.
  std::function<void()> done;
};

/// A model, and the requests that wait for it.
class ModelQueue {
 public:
  ModelQueue(const Kernels& kernels, ModelHandle model, const ExtraOutputs& extras,
             std::shared_ptr<Statistics> statistics);
  /// Returns the memory that a lane keeps between batches. The queue's owner reserves memory for the first lane, and
  /// the batcher for any others.
  [[nodiscard]] static uint64_t lane_bytes(const Model& model, const ExtraOutputs& extras);

  [[nodiscard]] const Model& model() const { return *model_; }
  [[nodiscard]] Statistics& statistics() const { return *statistics_; }
  /// Returns how many answers a row has.
  [[nodiscard]] size_t width() const { return width_; }

 private:
  friend class Batcher;
  /// The predictor and the buffers of one running batch.
  struct Lane {
    Predictor predictor;
    Batch batch;
  };

  [[nodiscard]] size_t lane_count() const { return 1 + extra_lanes_.size(); }
  /// Answers the tickets as one batch. It first makes `lane` if that is null.
  void run(std::span<Ticket* const> tickets, std::unique_ptr<Lane>& lane);

  const Kernels& kernels_;
  const ModelHandle model_;
  const ExtraOutputs extras_;
  const size_t width_;
  const uint64_t lane_bytes_;
  const std::shared_ptr<Statistics> statistics_;

  // The batcher's mutex guards these.
  std::deque<Ticket*> tickets_;
  size_t queued_rows_ = 0;
  size_t running_ = 0;
  size_t peak_running_ = 0;  ///< The maximum of `running_` since idle lanes were last released.
  std::vector<Reservation> extra_lanes_;
  std::vector<std::unique_ptr<Lane>> idle_lanes_;
  double row_nanoseconds_ = 0;  ///< The mean time for a row in recent batches, or 0 before the first batch.
};

struct BatchingOptions {
  /// The maximum threads that run batches. All but one start only when the others are busy.
  unsigned threads = 1;
  size_t max_rows = 1;      ///< The rows in a batch. A larger request is a batch of its own.
  Clock::duration delay{};  ///< How long a request may wait for its batch to fill.
  size_t max_queue = 1;     ///< The maximum requests that may wait for one model.
  Clock::duration max_wait = Clock::duration::max();
};

/// Joins requests into batches, and runs them. Models take turns. Thread-safe.
class Batcher {
 public:
  /// `spare` provides the memory for running several batches at once. Throws an Error if no thread can start.
  Batcher(const BatchingOptions& options, const SpareMemory& spare);
  /// Answers the queued tickets before it returns.
  ~Batcher();

  /// Queues a ticket. Call `flush` afterwards to be sure that it runs. Returns false, and does not queue the ticket, if
  /// the queue is full or the wait would exceed `max_wait`.
  [[nodiscard]] bool submit(const std::shared_ptr<ModelQueue>& queue, Ticket& ticket);
  /// Makes sure that the queued tickets will run. The calling thread runs them itself for up to about `spare`, since a
  /// cheap batch takes less time than handing it to another thread and back.
  void flush(Clock::duration spare = {});
  /// From now on, no request waits for its batch to fill.
  void hurry();
  /// Frees the lanes that the model has not needed since the last call, but keeps at least one.
  void release_idle_lanes(ModelQueue& queue);
  [[nodiscard]] size_t queued(const ModelQueue& queue) const;

 private:
  using Lock = std::unique_lock<std::mutex>;

  /// Whether one more of the model's batches can run now. Adds a lane if that is needed and there is room for it.
  [[nodiscard]] bool find_lane(ModelQueue& queue) const;
  [[nodiscard]] Clock::time_point due(ModelQueue& queue) const;
  /// Wakes a worker for the tickets that are waiting, or starts one if all are busy.
  void call_worker();
  /// Runs the next batch that is due, unless it would end after `deadline`, and returns whether it ran one. `lock` is
  /// released while the batch runs.
  bool run_next(Lock& lock, Clock::time_point deadline);
  void work();

  const BatchingOptions options_;
  const SpareMemory spare_;
  mutable std::mutex mutex_;
  std::condition_variable wake_;
  /// The queues that have tickets, in the order of their turns.
  std::deque<std::shared_ptr<ModelQueue>> waiting_;
  bool hurries_ = false;
  bool stops_ = false;
  size_t busy_workers_ = 0;
  ThreadGroup workers_;
};

}  // namespace headrace
