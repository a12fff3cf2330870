#include "learners/linear/linear_sweep.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "kernels/kernels.h"

namespace headrace {
namespace {

constexpr size_t kMaxBatchRows = 32768;
static_assert(kMaxBatchRows >= kMaxListRows);
/// The loss is summed in pieces of this many rows, or of one longer list.
constexpr size_t kPieceRows = 128;

}  // namespace

LinearSweep::LinearSweep(Context& context, const LinearLayout& layout, const Loss& loss, Weight* weights)
    : context_(context),
      layout_(layout),
      loss_(loss),
      weights_(weights),
      max_batch_rows_(fit_cells(1U << 18, layout.outputs(), 256, kMaxBatchRows)),
      workers_(context,
               (layout.outputs() + 2) * max_batch_rows_ * sizeof(float) +
                   SlotAmountBuffer::bytes(DealtGradients::kScratchValues),
               "the model",
               [this] {
                 return Worker{std::vector<float>(max_batch_rows_),
                               std::vector<uint32_t>(layout_.outputs() * max_batch_rows_),
                               SlotAmountBuffer(DealtGradients::kScratchValues)};
               }),
      derivatives_(layout.outputs() * max_batch_rows_),
      reclaimer_(context.budget(), MemoryBudget::Reclaimer::Kind::kWorkerState, [this] {
        dealt_.reset();
        dealt_memory_ = {};
      }) {}

void LinearSweep::prepare(const Features& rows) {
  if (!plan_) {
    plan_.emplace(layout_, rows, context_.pool().size(), max_batch_rows_);
    tasks_.emplace(context_.pool(), plan_->jobs().size());
  }
  if (plan_->buckets() == 0 || dealt_) return;
  std::optional<Reservation> memory = context_.budget().try_reserve(
      DealtGradients::bytes(plan_->dealt_values(), plan_->max_chunks(), plan_->buckets()), 0, MemoryBudget::kHelpers);
  if (!memory) return;
  dealt_memory_ = std::move(*memory);
  dealt_.emplace(plan_->dealt_values(), plan_->max_chunks(), plan_->buckets());
}

double LinearSweep::run(const Features& rows, const std::function<size_t(size_t)>& batch_size, const Backward& backward,
                        const Options& options) {
  if (rows.rows == 0) return 0;
  prepare(rows);
  const size_t max_rows = max_sweep_rows(layout_, rows, max_batch_rows_);
  const bool is_second = options.derivative == Derivative::kSecond;
  double loss = 0;
  Features previous;
  const Stopwatch watch;
  for (size_t done = 0; done < rows.rows; done += previous.rows) {
    const Features next = next_batch(rows, done, std::min(batch_size(done), max_rows));
    step_by_weights(previous, next, backward, is_second);
    const double batch_loss = step_by_rows(next, done, options, backward != nullptr);
    if (options.curve != nullptr) options.curve->add_training(batch_loss, next.rows);
    loss += batch_loss;
    previous = next;
    context_.check_cancelled_if_slow(watch);
  }
  if (backward) step_by_weights(previous, {}, backward, is_second);
  return loss;
}

void LinearSweep::step_by_weights(const Features& previous, const Features& next, const Backward& backward,
                                  bool is_second) {
  tasks_->run(threads_for(std::max(previous.rows, next.rows)), [&](size_t index, unsigned id) {
    const SweepPlan::Job& job = plan_->jobs()[index];
    const Term& term = job.term;
    Weight* weights = weights_ + layout_.start(term, job.output);
    const bool is_dealt = job.buckets > 1 && is_dealt_;
    // If the batch was not dealt, a term's first job takes all of it.
    if (backward && previous.rows > 0 && (is_dealt || job.is_first_bucket)) {
      backward({layout_, term, previous, &derivatives_[job.output * max_batch_rows_], is_second,
                is_dealt ? &*dealt_ : nullptr, job.bucket, job.is_first_bucket},
               weights);
    }
    if (next.rows == 0 || has_many_values(term)) return;
    Worker& worker = workers_[id];
    uint32_t* sums = &worker.sums[job.output * max_batch_rows_];
    if (term.kind == Term::Kind::kTable)
      return vector_kernels().add_table_fixed(next.slot_column(term.index), next.rows, weights, sums);
    layout_.add_margins(vector_kernels(), term, next, &weights->value, 2, worker.margins.data());
    vector_kernels().add_fixed(worker.margins.data(), next.rows, sums);
  });
}

void LinearSweep::complete_margins(const Features& rows, size_t first, const Outputs& margins) {
  for (size_t k = 0; k < margins.count; ++k) {
    for (size_t done = 0; done < rows.rows; done += kLossRows) {
      const size_t count = std::min(kLossRows, rows.rows - done);
      std::array<uint32_t, kLossRows> total{};
      for (Worker& worker : workers_) {
        uint32_t* sums = &worker.sums[k * max_batch_rows_ + first + done];
        for (size_t r = 0; r < count; ++r) total[r] += std::exchange(sums[r], 0);
      }
      for (size_t r = 0; r < count; ++r)
        margins[k][done + r] = static_cast<float>(static_cast<int32_t>(total[r])) / kFixedOne;
    }
    for (const Term& term : layout_.terms()) {
      if (has_many_values(term))
        layout_.add_margins(vector_kernels(), term, rows, &weights_[layout_.start(term, k)].value, 2, margins[k]);
    }
  }
}

double LinearSweep::step_by_rows(const Features& batch, size_t first_row, const Options& options, bool has_backward) {
  const Outputs all{derivatives_.data(), max_batch_rows_, layout_.outputs()};
  const bool is_second = options.derivative == Derivative::kSecond;
  std::vector<size_t> starts{0};
  while (starts.back() < batch.rows) starts.push_back(starts.back() + batch.run_length(starts.back(), kPieceRows));
  std::vector<double> losses(starts.size() - 1);
  const unsigned threads = threads_for(batch.rows);
  const size_t chunks = std::min(plan_->chunks(batch.rows, threads), losses.size());
  const bool deals = has_backward && dealt_ && threads > 1;
  if (deals) dealt_->restart(chunks);

  context_.pool().for_each(chunks, threads, [&](size_t chunk, unsigned worker) {
    const size_t first_piece = losses.size() * chunk / chunks;
    const size_t end_piece = losses.size() * (chunk + 1) / chunks;
    const size_t first = starts[first_piece];
    const Features rows = batch.slice(first, starts[end_piece] - first);
    complete_margins(rows, first, all.from_row(first));
    for (size_t k = 0; options.margins != nullptr && k < all.count; ++k)
      std::copy_n(all[k] + first, rows.rows, (*options.margins)[k] + first_row + first);
    for (size_t piece = first_piece; piece < end_piece; ++piece) {
      const Outputs values = all.from_row(starts[piece]);
      losses[piece] = loss_.differentiate(batch.slice(starts[piece], starts[piece + 1] - starts[piece]), values,
                                          is_second ? &values : nullptr);
    }
    if (!deals) return;
    for (const SweepPlan::Job& job : plan_->cut_terms()) {
      dealt_->deal({layout_, job.term, rows, all[job.output] + first, is_second}, chunk, job.bucket, job.buckets,
                   workers_[worker].scratch.all());
    }
  });
  is_dealt_ = deals && dealt_->is_complete();
  return std::accumulate(losses.begin(), losses.end(), 0.0);
}

}  // namespace headrace
