#include "learners/trees/designer.h"

#include <algorithm>
#include "learners/trees/plan_bins.h"
#include "learners/trees/plan_inputs.h"
#include "learners/trees/trials.h"

namespace headrace::trees {
namespace {

constexpr uint64_t kMinPilotRows = 1U << 19;
constexpr uint64_t kMaxPilotRows = 1U << 22;
/// The pilot takes one in this many rows, within those limits.
constexpr uint64_t kPilotShare = 16;

}  // namespace

void Designer::plan(const Features& sample) {
  const TreeOptions options(problem_);
  InputPlan plan =
      earlier_ ? extend_plan(*earlier_, problem_, sample) : plan_inputs(context_, problem_, options, sample);
  const Inputs inputs(problem_.shape, problem_.target.outputs(), plan);
  design_ = {std::move(plan), feature_columns(context_, problem_, inputs, options.bins, sample)};
  const uint64_t rows = problem_.rows.training();
  if (earlier_ || !design_->inputs.learns() || rows < kMinPilotRows * kPilotShare / 2) return;
  pilot_rows_left_ = std::clamp(rows / kPilotShare, kMinPilotRows, kMaxPilotRows);
  pilot_.emplace(context_, problem_, *design_, EarlierModel(), pilot_rows_left_);
}

void Designer::consume(const Features& window) {
  if (!design_) context_.timed("prepare", [&] { plan(window); });
  if (!pilot_) return;
  pilot_->consume(window);
  pilot_rows_left_ -= std::min<uint64_t>(pilot_rows_left_, window.rows);
}

Design Designer::finish() {
  constexpr size_t kMinPilotChunks = 4;
  if (pilot_ && pilot_->orders()[0].size() >= kMinPilotChunks) {
    // The later rows have the better inputs. No row's inputs hold its label, so any rows can serve to measure.
    const std::vector<uint32_t>& all = pilot_->orders()[0];
    const auto quarter = [&](ptrdiff_t number) { return all.begin() + std::ssize(all) * number / 4; };
    const ChunkOrders chunks{.orders = {{quarter(1), quarter(3)}}, .measured = {quarter(3), all.end()}};
    const InputChoice choice = choose_inputs(context_, problem_, *pilot_, chunks);
    // What does not help yet may with more rows, so only one of the two is ever dropped.
    if (choice.linear_start && !choice.statistics) design_->inputs.statistics.clear();
    if (choice.statistics && !choice.linear_start) design_->inputs.drop_linear_start();
  }
  pilot_.reset();
  return std::move(design_).value();
}

}  // namespace headrace::trees
