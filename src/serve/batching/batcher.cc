#include "serve/batching/batcher.h"

#include "base/text.h"
#include "serve/batching/packed_rows.h"

namespace headrace {
namespace {

/// A lane is freed after a batch with more bytes of rows than this, since its buffers have grown.
constexpr uint64_t kKeptRowBytes = 512 * kKiB;

void hand_out(const Predictions& predictions, std::span<Ticket* const> tickets, size_t width) {
  size_t first = 0;
  for (Ticket* ticket : tickets) {
    const size_t rows = packed_row_count(ticket->rows);
    ticket->answers.resize(rows * width);
    double* next = ticket->answers.data();
    if (width > predictions.numbers.size()) next = std::copy_n(predictions.classes.data() + first, rows, next);
    for (const std::vector<double>& column : predictions.numbers) next = std::copy_n(column.data() + first, rows, next);
    first += rows;
  }
}

}  // namespace

ModelQueue::ModelQueue(const Kernels& kernels, ModelHandle model, const ExtraOutputs& extras,
                       std::shared_ptr<Statistics> statistics)
    : kernels_(kernels),
      model_(std::move(model)),
      extras_(extras),
      width_(Predictor::outputs(*model_, extras).size()),
      lane_bytes_(lane_bytes(*model_, extras)),
      statistics_(std::move(statistics)) {}

uint64_t ModelQueue::lane_bytes(const Model& model, const ExtraOutputs& extras) {
  return sizeof(Lane) + Predictor::bytes(model, extras) + model.transforms.inputs.size() * 2 * sizeof(BatchColumn) +
         3 * kKeptRowBytes;
}

void ModelQueue::run(std::span<Ticket* const> tickets, std::unique_ptr<Lane>& lane) {
  std::array<Clock::time_point, 4> times{Clock::now()};
  const Schema& schema = model_->transforms.inputs;
  if (!lane) lane.reset(new Lane{Predictor(kernels_, *model_, schema, extras_), Batch(schema)});
  lane->batch.clear();
  uint64_t bytes = 0;
  for (const Ticket* ticket : tickets) {
    append_packed(ticket->rows, lane->batch);
    bytes += ticket->rows.size();
  }
  times[1] = Clock::now();
  const Predictions predictions = lane->predictor.predict(lane->batch);
  times[2] = Clock::now();
  hand_out(predictions, tickets, width_);
  times[3] = Clock::now();

  statistics_->update([&, rows = lane->batch.rows](Counts& counts) {
    for (const Ticket* ticket : tickets) counts.queue.add(nanoseconds(times[0] - ticket->queued));
    counts.compute.add(nanoseconds(times[3] - times[0]), tickets.size());
    counts.batch_rows.add(rows);
    Counts::Phases& of_size = counts.by_batch_rows[rows > 1024 ? std::bit_ceil(rows) : rows];
    for (size_t phase = 0; phase < of_size.size(); ++phase) {
      of_size[phase].add(nanoseconds(times[phase + 1] - times[phase]));
      counts.phases[phase].add(nanoseconds(times[phase + 1] - times[phase]), tickets.size());
    }
  });
  if (bytes > kKeptRowBytes) lane.reset();
}

Batcher::Batcher(const BatchingOptions& options, const SpareMemory& spare)
    : options_(options), spare_(spare), workers_(options.threads, spare) {
  workers_.start_first([this] { work(); });
}

Batcher::~Batcher() {
  const std::scoped_lock lock(mutex_);
  hurries_ = true;
  stops_ = true;
  wake_.notify_all();
}

bool Batcher::submit(const std::shared_ptr<ModelQueue>& queue, Ticket& ticket) {
  ticket.queued = Clock::now();
  const std::scoped_lock lock(mutex_);
  const size_t lanes = find_lane(*queue) ? options_.threads : queue->lane_count();
  const double wait = static_cast<double>(queue->queued_rows_) * queue->row_nanoseconds_ / static_cast<double>(lanes);
  if (queue->tickets_.size() >= options_.max_queue || wait > static_cast<double>(nanoseconds(options_.max_wait)))
    return false;
  if (queue->tickets_.empty()) waiting_.push_back(queue);
  queue->tickets_.push_back(&ticket);
  queue->queued_rows_ += packed_row_count(ticket.rows);
  return true;
}

void Batcher::flush(Clock::duration spare) {
  Lock lock(mutex_);
  const Clock::time_point deadline = Clock::now() + spare;
  if (spare > Clock::duration()) {
    while (run_next(lock, deadline)) {
    }
  }
  call_worker();
}

void Batcher::call_worker() {
  if (waiting_.empty()) return;
  if (busy_workers_ < workers_.size()) return wake_.notify_one();
  if (stops_ || std::ranges::none_of(waiting_, [&](const auto& queue) { return find_lane(*queue); })) return;
  workers_.try_start([this] { return [this] { work(); }; });
}

bool Batcher::find_lane(ModelQueue& queue) const {
  if (queue.running_ < queue.lane_count()) return true;
  std::optional<Reservation> memory = queue.lane_count() < options_.threads ? spare_(queue.lane_bytes_) : std::nullopt;
  if (memory) queue.extra_lanes_.push_back(std::move(*memory));
  return memory.has_value();
}

void Batcher::release_idle_lanes(ModelQueue& queue) {
  const std::scoped_lock lock(mutex_);
  const size_t needed = std::max<size_t>(queue.peak_running_, 1);
  queue.peak_running_ = queue.running_;
  queue.idle_lanes_.resize(std::min(queue.idle_lanes_.size(), needed - queue.running_));
  queue.extra_lanes_.resize(needed - 1);
}

size_t Batcher::queued(const ModelQueue& queue) const {
  const Lock lock(mutex_);
  return queue.tickets_.size();
}

void Batcher::hurry() {
  const std::scoped_lock lock(mutex_);
  hurries_ = true;
  wake_.notify_all();
}

Clock::time_point Batcher::due(ModelQueue& queue) const {
  if (!find_lane(queue)) return Clock::time_point::max();
  const bool is_full = queue.queued_rows_ >= options_.max_rows || queue.tickets_.size() >= options_.max_queue;
  return queue.tickets_.front()->queued + (hurries_ || is_full ? Clock::duration() : options_.delay);
}

bool Batcher::run_next(Lock& lock, Clock::time_point deadline) {
  if (waiting_.empty()) return false;
  const Clock::time_point start = Clock::now();
  const bool is_worker = deadline == Clock::time_point::max();
  const auto turn = std::ranges::find_if(waiting_, [&](const std::shared_ptr<ModelQueue>& queue) {
    const size_t rows =
        std::max(std::min(queue->queued_rows_, options_.max_rows), packed_row_count(queue->tickets_.front()->rows));
    const Clock::duration cost = duration_of(static_cast<double>(rows) * queue->row_nanoseconds_ * 1e-9);
    return due(*queue) <= start && (is_worker || (queue->row_nanoseconds_ > 0 && start + cost <= deadline));
  });
  if (turn == waiting_.end()) return false;

  std::shared_ptr<ModelQueue> queue = std::move(*turn);
  waiting_.erase(turn);
  std::vector<Ticket*> tickets;
  size_t rows = 0;
  for (; !queue->tickets_.empty(); queue->tickets_.pop_front()) {
    const size_t more = packed_row_count(queue->tickets_.front()->rows);
    if (!tickets.empty() && rows + more > options_.max_rows) break;
    tickets.push_back(queue->tickets_.front());
    rows += more;
  }
  queue->queued_rows_ -= rows;
  ++queue->running_;
  queue->peak_running_ = std::max(queue->peak_running_, queue->running_);
  if (!queue->tickets_.empty()) waiting_.push_back(queue);
  if (is_worker) {
    ++busy_workers_;
    call_worker();
  }
  std::unique_ptr<ModelQueue::Lane> lane;
  if (!queue->idle_lanes_.empty()) {
    lane = std::move(queue->idle_lanes_.back());
    queue->idle_lanes_.pop_back();
  }

  lock.unlock();
  try {
    queue->run(tickets, lane);
  } catch (const std::bad_alloc&) {
    lane.reset();
    for (Ticket* ticket : tickets) ticket->failed = true;
  }
  const double row_nanoseconds =
      static_cast<double>(nanoseconds(Clock::now() - start)) / static_cast<double>(std::max<size_t>(rows, 1));
  lock.lock();
  // The new measurement is capped, so that a thread that was merely descheduled cannot raise the estimate much.
  double& estimate = queue->row_nanoseconds_;
  estimate = estimate == 0 ? row_nanoseconds : 0.75 * estimate + 0.25 * std::min(row_nanoseconds, 3 * estimate);
  --queue->running_;
  if (lane) queue->idle_lanes_.push_back(std::move(lane));
  lock.unlock();

  for (Ticket* ticket : tickets) std::exchange(ticket->done, nullptr)();
  queue.reset();
  lock.lock();
  if (is_worker) --busy_workers_;
  return true;
}

void Batcher::work() {
  for (Lock lock(mutex_); !stops_ || !waiting_.empty();) {
    if (run_next(lock, Clock::time_point::max())) continue;
    Clock::time_point next = Clock::now() + std::chrono::hours(1);
    for (const std::shared_ptr<ModelQueue>& queue : waiting_) next = std::min(next, due(*queue));
    wake_.wait_until(lock, next);
  }
  wake_.notify_all();
}

}  // namespace headrace
