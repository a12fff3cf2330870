#include "learners/trees/binned_table.h"

#include <algorithm>
#include "base/random.h"
#include "learners/trees/plan_bins.h"
#include "learners/trees/tree_options.h"

namespace headrace::trees {
namespace {

size_t order_count(const Problem& problem, const InputPlan& plan) {
  constexpr size_t kSmallTableOrders = 16;
  const bool is_small = problem.rows.training() <= TreeOptions::kMaxSmallTableRows;
  return is_small && plan.learns() && !problem.is_update && !TreeOptions(problem).row_share ? kSmallTableOrders : 1;
}

}  // namespace

BinnedTable::BinnedTable(Context& context, const Problem& problem, const Design& design, EarlierModel earlier,
                         uint64_t rows)
    : context_(context),
      problem_(problem),
      memory_(context.budget().reserve(
          3 * design.feature_columns.size() * kByteValues * sizeof(float) + 2 * design.inputs.bytes(problem.shape),
          "binning")),
      inputs_(problem.shape, problem.target.outputs(), design.inputs),
      bins_(with_learned_columns(design.feature_columns, problem, inputs_)),
      // Even with a given number of rounds, the validation rows decide which learned inputs are used.
      sets_validation_apart_(!TreeOptions(problem).rounds || problem.holds_out_validation ||
                             (design.inputs.learns() && !problem.is_update)),
      orders_(order_count(problem, design.inputs)),
      store_(context,
             ChunkLayout(rows, bins_.size(), problem.target, design.inputs.has_linear_start || earlier.trees > 0),
             rows * (orders_.size() + 1) / 2),
      binner_(std::in_place, context, problem, inputs_, bins_, earlier, orders_.size(), store_),
      is_counting_(problem.is_update && !design.inputs.statistics.empty()) {
  binner_->start_order();
}

std::optional<Pass> BinnedTable::pass() const {
  if (is_counting_) return Pass{"counting", TrainingRows::kAll, std::nullopt};
  const uint64_t seed = combine(problem_.seed, passes_done_);
  if (passes_done_ < orders_.size())
    return Pass{"binning", sets_validation_apart_ ? TrainingRows::kFit : TrainingRows::kAll, seed};
  if (!sets_validation_apart_) return std::nullopt;
  // Held-out rows come only in passes that are not shuffled.
  if (passes_done_ == orders_.size())
    return Pass{.name = "binning",
                .rows = TrainingRows::kValidation,
                .shuffle_seed = problem_.holds_out_validation ? std::nullopt : std::optional(seed),
                .identifies_rows = problem_.measured_rows > 0};
  const bool learns_validation =
      passes_done_ == orders_.size() + 1 && inputs_.plan().learns() && !problem_.holds_out_validation;
  return learns_validation ? std::optional(Pass{"binning", TrainingRows::kValidation, seed}) : std::nullopt;
}

void BinnedTable::consume(const Features& window) {
  using Use = RowBinner::Use;
  context_.timed("bin", [&] {
    if (is_counting_) return binner_->add(window, Use::kCount, validation_);
    if (passes_done_ >= orders_.size()) {
      binner_->add(window, passes_done_ == orders_.size() ? Use::kKeep : Use::kLearn, validation_);
      return;
    }
    const size_t skipped = window.run_length(0, rows_to_skip_);
    rows_to_skip_ = skipped < window.rows ? 0 : rows_to_skip_ - std::min<uint64_t>(rows_to_skip_, skipped);
    binner_->add(window.slice(0, skipped), Use::kLearn, orders_[passes_done_]);
    binner_->add(window.slice(skipped, window.rows - skipped), Use::kLearnAndKeep, orders_[passes_done_]);
  });
}

void BinnedTable::finish_pass() {
  if (std::exchange(is_counting_, false)) return;
  if (passes_done_++ < orders_.size()) binner_->finish_order();
  if (passes_done_ >= orders_.size()) return;
  binner_->start_order();
  rows_to_skip_ = store_.rows_in(orders_[0]) / 2;
}

InputTables BinnedTable::take_tables(Reservation& memory) {
  InputTables tables = binner_->take_tables(memory);
  tagged_ = binner_->take_tagged_rows();
  binner_.reset();
  return tables;
}

}  // namespace headrace::trees
