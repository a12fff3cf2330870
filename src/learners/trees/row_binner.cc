#include "learners/trees/row_binner.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "learners/linear/linear_steps.h"

#include "model/weight_tables.h"

namespace headrace::trees {
namespace {

constexpr size_t kRunRows = 1024;

uint64_t working_bytes(const Inputs& inputs, size_t chunk_rows, size_t orders) {
  return (chunk_rows + kTileRows + kGranule) * inputs.width() * sizeof(float) +
         FeatureBuffer::bytes(inputs.linear().shape(), chunk_rows, 0) +
         inputs.weight_count() * (sizeof(Weight) + (orders > 1 ? sizeof(float) : 0));
}

}  // namespace

RowBinner::RowBinner(Context& context, const Problem& problem, const Inputs& inputs, const Bins& bins,
                     EarlierModel earlier, size_t orders, ChunkStore& store)
    : context_(context),
      problem_(problem),
      inputs_(inputs),
      bins_(bins),
      earlier_(earlier),
      orders_(orders),
      store_(store),
      tables_memory_(context.budget().reserve(inputs.total_count() * sizeof(float), "the model")),
      memory_(context.budget().reserve(working_bytes(inputs, store.layout().capacity(), orders), "binning")),
      cells_((store.layout().stride() + kGranule) * inputs.width()),
      extended_(inputs.linear().shape(), store.layout().capacity(), 0),
      weights_(inputs.weight_count()),
      mean_weights_(orders > 1 ? inputs.weight_count() : 0) {
  if (inputs.plan().has_linear_start) sweep_.emplace(context, inputs.linear(), *problem.loss, weights_.data());
}

void RowBinner::start_order() {
  tables_.rows.assign(inputs_.plan().statistics.size(), 0);
  tables_.totals.assign(inputs_.total_count(), 0);
  rows_seen_ = 0;
  if (const InputTables* start = earlier_.tables) {
    // Any new statistics come after the earlier ones.
    std::ranges::copy(start->rows, tables_.rows.begin());
    std::ranges::copy(start->totals, tables_.totals.begin());
    for (size_t i = 0; i < weights_.size(); ++i)
      weights_[i] = {start->weights[i], unpack_log_byte(start->optimizer_state[i])};
    return;
  }
  if (!sweep_) return;
  std::ranges::fill(weights_.span(), Weight());
  const std::vector<float> biases = problem_.starting_margins();
  const LinearLayout& layout = inputs_.linear();
  for (size_t k = 0; k < biases.size(); ++k) weights_[layout.start(layout.terms().front(), k)].value = biases[k];
}

void RowBinner::finish_order() {
  ++orders_done_;
  for (size_t i = 0; i < mean_weights_.size(); ++i) {
    mean_weights_[i] += weights_[i].value / static_cast<float>(orders_);
    if (orders_done_ == orders_) weights_[i].value = mean_weights_[i];
  }
}

InputTables RowBinner::take_tables(Reservation& memory) {
  context_.budget().grow(tables_memory_, weights_.size() * (sizeof(float) + 1), "the model");
  tables_.weights.resize(weights_.size());
  tables_.optimizer_state.resize(weights_.size());
  context_.pool().for_each_range(weights_.size(), kWeightsForTask, [&](size_t first, size_t count) {
    for (size_t i = first; i < first + count; ++i) {
      tables_.weights[i] = weights_[i].value;
      tables_.optimizer_state[i] = pack_log_byte(weights_[i].sum);
    }
  });
  memory = std::move(tables_memory_);
  return std::move(tables_);
}

void RowBinner::for_each_run(size_t rows, const std::function<void(size_t, size_t)>& body,
                             const std::function<void()>& meanwhile) {
  const size_t run = fit_cells(store_.layout().capacity(), std::max(16U, 2 * context_.pool().size()), 64, kRunRows);
  context_.pool().for_each(1 + (rows + run - 1) / run, context_.pool().size(), [&](size_t task, unsigned) {
    if (task == 0) return meanwhile();
    const size_t first = (task - 1) * run;
    body(first, std::min(run, rows - first));
  });
}

void RowBinner::add(const Features& window, Use use, std::vector<uint32_t>& chunks) {
  const size_t capacity = store_.layout().capacity();
  const bool keeps = use == Use::kKeep || use == Use::kLearnAndKeep;
  for (size_t first = 0, count = 0; first < window.rows; first += count) {
    const size_t room = keeps && !chunks.empty() ? capacity - store_[chunks.back()].rows : 0;
    const bool is_full = room < window.run_length(first, 1);
    if (keeps && is_full) chunks.push_back(store_.add_chunk());
    count = window.run_length(first, is_full ? capacity : room);
    const Features rows = window.slice(first, count);
    if (inputs_.plan().learns()) {
      Features extended = extended_.view(count);
      extended.list_starts = rows.list_starts;
      for_each_run(count,
                   [&](size_t row, size_t run) { inputs_.extend(rows.slice(row, run), extended.slice(row, run)); });
      if (use == Use::kCount) count_rows(extended);
      if (use == Use::kLearn || use == Use::kLearnAndKeep) learn(extended, all_inputs());
    }
    if (keeps)
      store_.for_each_batch({&chunks.back(), 1}, [&](std::span<Frame* const> frames) { keep(rows, use, *frames[0]); });
    context_.check_cancelled();
  }
}

void RowBinner::learn(const Features& rows, const Outputs& inputs) {
  if (sweep_) descend(rows, Inputs::columns(inputs, inputs_.first_margin(), inputs_.outputs()));
  context_.pool().for_each(inputs_.plan().statistics.size(), context_.pool().size(), [&](size_t s, unsigned) {
    inputs_.learn_statistic(tables_, s, rows, has_counted_, inputs);
  });
  rows_seen_ += rows.rows;
}

void RowBinner::count_rows(const Features& rows) {
  context_.pool().for_each(inputs_.plan().statistics.size(), context_.pool().size(),
                           [&](size_t s, unsigned) { inputs_.count_rows(tables_, s, rows); });
  has_counted_ = true;
}

// Each row's margin is taken before the weights have learned from that row.
void RowBinner::descend(const Features& rows, const Outputs& margins) {
  const auto shard_rows =
      static_cast<float>(problem_.rows.training()) / static_cast<float>(std::max<uint64_t>(problem_.replicas, 1));
  const float progress = std::min(1.0F, static_cast<float>(rows_seen_) / shard_rows);

  const auto prior = static_cast<float>(kAdagradPrior * std::pow(problem_.dispersion(), 2));
  const auto step = [&](const TermGradients& gradients, Weight* weights) {
    const Term& term = gradients.term;
    const size_t rows_after = rows.labels + rows.rows - gradients.batch.labels - gradients.batch.rows;
    const float rate = adagrad_rate(inputs_.linear(), term, progress);
    adagrad_step(gradients, rate, prior, rows_after, weights);
    keep_directions(problem_.directions, term, weights);
  };
  sweep_->run(rows, [&](size_t done) { return adagrad_batch_rows(rows_seen_ + done); }, step, {.margins = &margins});
}

void RowBinner::keep(const Features& rows, Use use, Frame& frame) {
  const size_t stride = store_.layout().stride();
  const size_t first_row = frame.chunk().rows;
  const Access access = first_row == 0 ? Access::kReplace : Access::kChange;
  const bool has_linear_start = inputs_.plan().has_linear_start;
  uint8_t* bins = frame.bins(access) + first_row;
  const Features labels = frame.labels(access).slice(first_row, rows.rows);
  const Outputs start = frame.start(access).from_row(first_row);
  const auto write_run = [&](size_t row, size_t count) {
    const Outputs inputs = all_inputs().from_row(row);
    inputs_.write_features(rows.slice(row, count), inputs);
    if (use == Use::kKeep && inputs_.plan().learns()) {
      const Features extended = extended_.view(0).slice(row, count);
      if (has_linear_start) inputs_.write_margins(&weights_[0].value, sizeof(Weight) / sizeof(float), extended, inputs);
      inputs_.write_statistics(tables_, extended, inputs);
    }
    bins_.write(inputs, count, bins + row, stride);
    for (const auto cells : {&Features::labels, &Features::weights, &Features::exposures, &Features::list_starts}) {
      if (labels.*cells != nullptr) std::copy_n(rows.*cells + row, count, labels.*cells + row);
    }
    if (!store_.layout().has_start()) return;
    for (size_t k = 0; k < start.count; ++k) {
      for (size_t r = 0; r < count; ++r)
        start[k][row + r] = has_linear_start ? inputs[inputs_.first_margin() + k][r] : 0;
    }
    if (earlier_.trees > 0) earlier_.forest->walk(earlier_.trees, inputs, count, start.from_row(row));
  };
  for_each_run(rows.rows, write_run, [&] { store_.store_ahead(); });
  if (rows.ids != nullptr) tag_sampled_rows(rows, frame);
  frame.chunk().rows += static_cast<uint32_t>(rows.rows);
}

void RowBinner::tag_sampled_rows(const Features& rows, const Frame& frame) {
  // On a cluster, only the shard that ends the search measures its rows.
  const IdSample sample(problem_.measured_rows,
                        problem_.rows.of(Side::kValidation) / std::max<uint64_t>(problem_.replicas, 1));
  for (uint32_t r = 0; r < rows.rows; ++r) {
    if (sample.takes(rows.ids[r]))
      tagged_[frame.id()].push_back({frame.chunk().rows + r, IdSample::tag_of(rows.ids[r])});
  }
}

}  // namespace headrace::trees
