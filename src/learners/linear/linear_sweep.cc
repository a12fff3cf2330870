#include "learners/linear/linear_sweep.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <ranges>
#include <utility>
#include <vector>

#include "kernels/kernels.h"

namespace headrace {
namespace {

constexpr size_t kMaxBatchRows = 4096;
static_assert(kMaxBatchRows >= kMaxListRows);
/// If a round's jobs times its rows are fewer than this, using other threads costs more than it saves.
constexpr size_t kMinParallelWork = 8192;

}  // namespace

LinearSweep::LinearSweep(Context& context, const LinearLayout& layout, const Loss& loss, Weight* weights)
    : context_(context),
      layout_(layout),
      loss_(loss),
      weights_(weights),
      max_batch_rows_(fit_cells(1U << 18, layout.outputs(), 256, kMaxBatchRows)),
      jobs_(layout.terms().size() * layout.outputs()),
      workers_(context, (2 * layout.outputs() + 1) * max_batch_rows_ * sizeof(float), "the model",
               [this] {
                 return Worker{std::vector<float>(max_batch_rows_),
                               std::vector<uint32_t>(layout_.outputs() * max_batch_rows_)};
               }),
      derivatives_(layout.outputs() * max_batch_rows_) {
  // The largest tables are the slowest. They go first, so that small jobs are left to even out the finish.
  std::vector<const Term*> terms;
  for (const Term& term : layout.terms()) terms.push_back(&term);
  std::ranges::stable_sort(terms, std::greater(), [](const Term* term) {
    return term->kind == Term::Kind::kDense ? term->size * kSmallTermSize : term->size;
  });
  for (size_t i = 0; i < jobs_.size(); ++i) {
    jobs_[i].term = terms[i / layout.outputs()];
    jobs_[i].output = i % layout.outputs();
    jobs_[i].owner = i % context.pool().size();
  }
}

double LinearSweep::run(const Features& rows, const std::function<size_t(size_t)>& batch_size, const Backward& backward,
                        const Options& options) {
  double loss = 0;
  Features previous;
  const Stopwatch watch;
  for (size_t done = 0; done < rows.rows; done += previous.rows) {
    const Features next = rows.slice(done, rows.run_length(done, std::min(batch_size(done), max_batch_rows_)));
    run_round(previous, next, backward);
    const double batch_loss = differentiate(next, done, options);
    if (options.curve != nullptr) options.curve->add_training(batch_loss, next.rows);
    loss += batch_loss;
    previous = next;
    context_.check_cancelled_if_slow(watch);
  }
  if (backward) run_round(previous, {}, backward);
  return loss;
}

// A term's update for one batch and its margins for the next need nothing from other terms, so they make one job, and
// the threads meet only once for each batch.
void LinearSweep::run_round(const Features& previous, const Features& next, const Backward& backward) {
  const uint64_t round = ++round_;
  const bool is_parallel = jobs_.size() * std::max(previous.rows, next.rows) >= kMinParallelWork;
  const unsigned threads = is_parallel ? workers_.prepare(jobs_.size()) : 1;
  context_.pool().for_each(threads, threads, [&](size_t, unsigned id) {
    Worker& worker = workers_[id];
    const auto try_job = [&](Job& job) {
      if (job.round.load(std::memory_order_relaxed) == round) return;
      const bool was_claimed = job.round.exchange(round) == round;
      if (was_claimed) return;
      if (threads > 1) job.owner.store(id, std::memory_order_relaxed);
      Weight* weights = weights_ + layout_.start(*job.term, job.output);
      if (backward && previous.rows > 0)
        backward(*job.term, weights, previous, &derivatives_[job.output * max_batch_rows_]);
      if (next.rows == 0) return;
      uint32_t* sums = &worker.sums[job.output * max_batch_rows_];
      if (job.term->kind == Term::Kind::kTable) {
        vector_kernels().add_table_fixed(next.slot_column(job.term->index), next.rows, weights, sums);
        return;
      }
      layout_.add_margins(vector_kernels(), *job.term, next, &weights->value, 2, worker.margins.data());
      vector_kernels().add_fixed(worker.margins.data(), next.rows, sums);
    };
    for (Job& job : jobs_) {
      if (job.owner.load(std::memory_order_relaxed) == id) try_job(job);
    }
    for (Job& job : jobs_ | std::views::reverse) try_job(job);
  });
}

double LinearSweep::differentiate(const Features& batch, size_t first_row, const Options& options) {
  const Outputs all{derivatives_.data(), max_batch_rows_, layout_.outputs()};
  std::array<double, kMaxBatchRows / kLossRows> losses{};
  const auto take_margins = [&](size_t first, size_t count) {
    for (size_t k = 0; k < all.count; ++k) {
      std::array<uint32_t, kLossRows> total{};
      for (Worker& worker : workers_) {
        uint32_t* sums = &worker.sums[k * max_batch_rows_ + first];
        for (size_t r = 0; r < count; ++r) total[r] += std::exchange(sums[r], 0);
      }
      for (size_t r = 0; r < count; ++r)
        all[k][first + r] = static_cast<float>(static_cast<int32_t>(total[r])) / kFixedOne;
      if (options.margins != nullptr) std::copy_n(all[k] + first, count, (*options.margins)[k] + first_row + first);
    }
  };
  const size_t step = batch.list_starts != nullptr ? batch.rows : kLossRows;
  context_.pool().for_each(
      (batch.rows + step - 1) / step, all.count > 1 ? context_.pool().size() : 1, [&](size_t chunk, unsigned) {
        const size_t first = chunk * step;
        const Features rows = batch.slice(first, std::min(step, batch.rows - first));
        for (size_t done = 0; done < rows.rows; done += kLossRows)
          take_margins(first + done, std::min(kLossRows, rows.rows - done));
        const Outputs values = all.from_row(first);
        losses.at(chunk) =
            loss_.differentiate(rows, values, options.derivative == Derivative::kSecond ? &values : nullptr);
      });
  double loss = 0;
  for (const double part : losses) loss += part;
  return loss;
}

}  // namespace headrace
