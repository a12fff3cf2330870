#include "learners/trees/schedule.h"

#include <algorithm>
#include "base/random.h"
#include "train/epoch_schedule.h"

namespace headrace::trees {
namespace {

using Phase = Progress::Phase;

constexpr double kFirstWindowRows = 1U << 16;
/// The integer sums leave about 30 levels for the mean derivative of this many rows.
constexpr double kMaxWindowRows = 1U << 26;
constexpr double kWindowGrowth = 1.1;
/// The window grows after a round whose splits gain less than this on fresh rows, in units of the noise.
constexpr double kWantedGain = 1;

constexpr uint64_t kMaxMeasuredRows = 1U << 20;
constexpr uint64_t kMaxRounds = 5000;
/// A clear improvement lowers the loss by this share.
constexpr double kClearGain = 2e-4;
/// The search ends once rounds whose rates add up to this, and a pass over the rows, have brought none.
constexpr double kPatientRates = 3;
/// If the search took fewer rows times columns than this, all of its rounds are grown again.
constexpr double kMaxRegrownCells = 4e9;
/// That doubles the time, and beyond this many rows a random tenth more does not repay it. The latest rows do.
constexpr uint64_t kMaxRegrownRows = 1U << 21;
/// Otherwise a tenth as many rounds see the validation rows, and at least rounds whose rates add up to this.
constexpr double kFinishingRates = 4;
/// NDCG is so noisy that an early round often has the best by chance. So a ranking keeps rounds whose rates add up to
/// this.
constexpr double kMinRankingRates = 15;
constexpr double kTurnRows = 1U << 24;

std::vector<uint32_t> shuffled(std::vector<uint32_t> chunks, uint64_t seed) {
  Random(seed).shuffle(chunks);
  return chunks;
}

/// Beyond this size, a tree gains too little from more rows to pay for their time.
double largest_window(const Problem& problem) {
  return std::clamp(static_cast<double>(problem.rows.training()) / 16, 0x1p21, kMaxWindowRows);
}

GrowingForest growing(Progress& progress) {
  const size_t first_tree = progress.earlier_rounds * progress.forest.base.size();
  return {progress.forest, first_tree, progress.choice.linear_start || first_tree > 0, progress.generation};
}

}  // namespace

RoundForecast forecast_rounds(const Problem& problem, const Progress& progress, const BinnedTable& sample) {
  constexpr double kUsualWindowGrowth = 1.02;
  const TreeOptions options(problem);
  const auto rows = static_cast<double>(problem.rows.training());
  RoundForecast forecast{.rows_done = progress.rows_grown_on, .kept_bytes = sample.bytes()};
  const bool is_known = progress.phase == Phase::kDone && !options.uses_windows;
  forecast.is_guessed = !options.rounds && !is_known;
  if (options.rounds) {
    forecast.rounds = *options.rounds;
  } else {
    forecast.rounds =
        std::max(static_cast<double>(progress.rounds_grown), is_known ? 0 : TreeOptions::kUsualRates / options.rate);
  }
  const bool keeps_halves = sample.orders().size() > 1 && (progress.choice.linear_start || progress.choice.statistics);
  double window = options.uses_windows ? kFirstWindowRows : rows / (keeps_halves ? 2 : 1);
  for (size_t round = 0; round < static_cast<size_t>(forecast.rounds); ++round) {
    forecast.rows += window;
    if (options.uses_windows) window = std::min({window * kUsualWindowGrowth, rows / 2, largest_window(problem)});
  }
  if (options.uses_windows) forecast.rows = std::max(forecast.rows, rows * (options.rounds ? 1 : 3));
  if (is_known) forecast.rounds = static_cast<double>(progress.forest.rounds());
  return forecast;
}

Schedule::Schedule(Context& context, const Problem& problem, BinnedTable& table, size_t shard, Progress& progress,
                   CurveRecorder* curve)
    : context_(context),
      problem_(problem),
      options_(problem),
      table_(table),
      shard_(shard),
      shards_(std::max<uint64_t>(problem.replicas, 1)),
      progress_(progress),
      curve_(curve),
      booster_(context, problem, table.bins(), table.store(), options_.depth) {
  // Chunks that were binned late have better inputs than early ones, so each window gets some of both.
  for (std::vector<uint32_t> chunks : table.orders()) {
    fit_chunks_.orders.push_back(shuffled(chunks, problem.seed));
    if (!problem.holds_out_validation)
      chunks.insert(chunks.end(), table.validation().begin(), table.validation().end());
    all_chunks_.orders.push_back(shuffled(chunks, problem.seed));
  }
  std::vector<uint32_t>& measured = fit_chunks_.measured = shuffled(table.validation(), problem.seed);
  measured.resize(std::min(measured.size(), kMaxMeasuredRows / table.store().layout().capacity()));
  const uint64_t working_bytes =
      table.inputs().table_bytes() + Histograms::min_bytes(table.bins().size()) + 4 * table.store().layout().bytes();
  // If the forest outgrows the budget, the advice must be enough for all of it.
  const uint64_t nodes = options_.rounds
                             ? *options_.rounds * options_.round_nodes
                             : std::min(kMaxRounds * options_.round_nodes, TreeOptions::kMaxSearchedNodes * 5 / 4);
  context.budget().expect(working_bytes + kForestCopies * nodes * sizeof(Node));
  progress.cursors.resize(shards_);
  progress.loss_shifts.resize(shards_);
}

void Schedule::step() {
  reserve_forest();
  if (progress_.phase == Phase::kChoosing) {
    choose();
  } else if (is_measure_due()) {
    measure();
  } else if (progress_.phase == Phase::kFinishing && rounds_left() == 0 && !has_more_to_learn()) {
    progress_.phase = Phase::kDone;
  } else {
    grow_round();
  }
}

uint64_t Schedule::rounds_left() const {
  return progress_.last_round - std::min<uint64_t>(progress_.last_round, progress_.forest.rounds());
}

// The validation rows may hold something that the search never saw, as the newest rows do. It shows as splits that are
// far stronger than those with which the search ended.
bool Schedule::has_more_to_learn() const {
  const auto extra_rounds = static_cast<double>(progress_.forest.rounds() - progress_.last_round);
  return !options_.rounds && extra_rounds * options_.rate < kFinishingRates &&
         progress_.top_gain > std::max(kGainBeyondNoise, 2 * progress_.last_search_gain);
}

void Schedule::reserve_forest() {
  const uint64_t bytes = kForestCopies * (progress_.forest.bytes() + options_.round_nodes * sizeof(Node));
  if (bytes <= forest_memory_.bytes()) return;
  context_.budget().grow(forest_memory_, bytes - forest_memory_.bytes() + kMiB, "the trees");
}

void Schedule::choose() {
  const InputPlan& plan = table_.inputs().plan();
  const bool goes_on = problem_.is_update || progress_.earlier_rounds > 0;
  const bool can_compare =
      EpochSchedule::can_validate(problem_.rows) && !fit_chunks_.measured.empty() && !fit_chunks_.orders[0].empty();
  Progress next = progress_;
  if (!goes_on && can_compare) {
    next.choice = choose_inputs(context_, problem_, table_, fit_chunks_);
  } else {
    next.choice = {.linear_start = goes_on && plan.has_linear_start, .statistics = !plan.statistics.empty()};
  }
  if (next.choice.linear_start && !goes_on) std::ranges::fill(next.forest.base, 0.0F);
  next.window_rows = options_.uses_windows ? kFirstWindowRows : kMaxWindowRows;
  next.best_rounds = next.earlier_rounds;
  next.stalls = 0;
  if (options_.rounds) {
    next.phase = Phase::kFinishing;
    // A checkpoint of another version has grown some of the rounds.
    next.last_round = next.earlier_rounds + *options_.rounds - std::min<uint64_t>(*options_.rounds, next.rounds_grown);
  } else {
    next.phase = Phase::kSearching;
    next.loss = next.best_loss = next.mark = booster_.measure(growing(next), fit_chunks_.measured);
  }
  if (columns_for(table_, next.choice).empty()) next.phase = Phase::kDone;
  progress_ = std::move(next);
}

const std::vector<uint32_t>& Schedule::next_order() const {
  return (progress_.phase == Phase::kFinishing ? all_chunks_ : fit_chunks_)
      .of_round(progress_.rounds_grown, progress_.choice);
}

size_t Schedule::window_chunks() const {
  const auto all = static_cast<double>(next_order().size());
  const auto capacity = static_cast<double>(table_.store().layout().capacity());
  // Half of the chunks are left to correct the leaves.
  double chunks =
      std::min(progress_.window_rows / capacity, options_.uses_windows ? std::max(std::floor(all / 2), 1.0) : all);
  if (progress_.phase == Phase::kFinishing) {
    // The rounds that are left must get through the chunks that this phase has not seen.
    const double unseen = all - static_cast<double>(progress_.cursors[shard_]);
    const uint64_t own_rounds = std::max<uint64_t>(rounds_left() / shards_, 1);
    chunks = std::max(chunks, unseen / static_cast<double>(own_rounds));
  }
  return static_cast<size_t>(std::min({std::ceil(chunks), all, kMaxWindowRows / capacity}));
}

std::vector<uint32_t> Schedule::next_chunks(size_t skipped, size_t count) const {
  const std::vector<uint32_t>& order = next_order();
  std::vector<uint32_t> chunks(count);
  for (size_t i = 0; i < count; ++i) chunks[i] = order[(progress_.cursors[shard_] + skipped + i) % order.size()];
  return chunks;
}

void Schedule::grow_round() {
  Progress& progress = progress_;
  const size_t chunks = window_chunks();
  const std::vector<uint32_t> window = next_chunks(0, chunks);
  RoundOfTrees round = booster_.grow_round(growing(progress), options_, window, columns_for(table_, progress.choice),
                                           combine(problem_.seed, progress.forest.rounds()));
  if (options_.uses_windows && 2 * chunks <= next_order().size()) {
    const double gain = booster_.refit(growing(progress), options_, next_chunks(chunks, chunks), round.trees);
    if (gain < kWantedGain)
      progress.window_rows = std::min(progress.window_rows * kWindowGrowth, largest_window(problem_));
  }

  const uint64_t rows = table_.store().rows_in(window);
  const bool is_planned = progress.phase == Phase::kFinishing && rounds_left() > 0;
  progress.forest.append(round.trees);
  ++progress.rounds_grown;
  ++progress.stalls;
  progress.top_gain += (round.top_gain - progress.top_gain) * (progress.top_gain > 0 ? 0.25 : 1);
  progress.cursors[shard_] += chunks;
  progress.rows_grown_on += static_cast<double>(rows);
  const bool is_searching = progress.phase == Phase::kSearching;
  if (curve_ != nullptr && (is_searching || options_.rounds)) curve_->add_training(round.loss, 1);
  context_.advance(is_planned ? 1 : 0, rows);
}

bool Schedule::is_measure_due() const {
  const bool is_wanted = progress_.phase == Phase::kSearching || (problem_.holds_out_validation && curve_ != nullptr);
  // Measuring a row takes a small part of the time that growing on one does.
  const double rows = progress_.rows_grown_on - progress_.rows_at_measure;
  return is_wanted && rows > 0 && !fit_chunks_.measured.empty() &&
         2 * rows >= static_cast<double>(table_.store().rows_in(fit_chunks_.measured));
}

double Schedule::validation_loss() {
  return booster_.measure(growing(progress_), fit_chunks_.measured) + progress_.loss_shifts[shard_];
}

void Schedule::measure() {
  const double loss = validation_loss();
  progress_.rows_at_measure = progress_.rows_grown_on;
  if (curve_ != nullptr) curve_->add_validation(loss, 1);
  if (progress_.phase == Phase::kSearching) judge(loss);
}

void Schedule::judge(double loss) {
  Progress& progress = progress_;
  progress.loss = loss;
  const bool is_too_early = problem_.target.task == Task::kRanking && !problem_.is_update &&
                            static_cast<double>(progress.forest.rounds()) * options_.rate <= kMinRankingRates;
  if (is_too_early || loss < progress.best_loss) {
    progress.best_loss = loss;
    progress.best_rounds = progress.forest.rounds();
  }
  // Where classes can be told apart, a few rows' log loss goes on falling for thousands of rounds, to no purpose.
  const double one_row = 1 / static_cast<double>(problem_.rows.of(Side::kValidation));
  const double clear_gain = has_classes(problem_.target.task) ? std::max(kClearGain, one_row) : kClearGain;
  if (is_too_early || loss < progress.mark - clear_gain * std::abs(progress.mark)) {
    progress.mark = loss;
    progress.rows_at_mark = progress.rows_grown_on;
    progress.stalls = 0;
  }
  const double patience = std::clamp(kPatientRates / options_.rate, 10.0, 100.0);
  const bool has_stalled =
      static_cast<double>(progress.stalls) > patience &&
      progress.rows_grown_on - progress.rows_at_mark >= static_cast<double>(problem_.rows.training());
  const size_t first_tree = progress.earlier_rounds * problem_.target.outputs();
  const size_t nodes = progress.forest.nodes.size() - progress.forest.roots[first_tree];
  const bool is_full =
      progress.forest.rounds() >= progress.earlier_rounds + kMaxRounds || nodes >= TreeOptions::kMaxSearchedNodes;
  if (has_stalled || is_full) start_finishing();
}

// The validation rows count too, so the last rounds are grown on all rows. More rows bear a few more rounds.
void Schedule::start_finishing() {
  Progress& progress = progress_;
  const uint64_t best = progress.best_rounds - progress.earlier_rounds;
  const uint64_t tenth = best / 10 + 1;
  const uint64_t finishing_rounds = std::max(tenth, static_cast<uint64_t>(kFinishingRates / options_.rate));
  const double cells = progress.rows_grown_on * static_cast<double>(table_.bins().size() * problem_.target.outputs());
  const bool needs_validation_rows = problem_.validates_on_latest || problem_.rows.training() <= kMaxRegrownRows;
  const bool regrows_all = needs_validation_rows && cells < kMaxRegrownCells;
  const bool is_over = problem_.holds_out_validation || (best == 0 && problem_.is_update);
  const bool keeps_all_rounds = options_.uses_windows && !regrows_all && !is_over;
  if (problem_.measured_rows > 0) {
    Forest searched = progress.forest;
    if (!keeps_all_rounds) {
      searched.keep_rounds(progress.best_rounds);
      ++progress.generation;
    }
    const GrowingForest current = growing(progress);
    progress.measured = booster_.sample_margins({searched, current.first_tree, current.adds_start, current.generation},
                                                table_.tagged_rows());
    progress.measured.are_like_other_rows =
        regrows_all && !problem_.is_update && !progress.choice.linear_start && !progress.choice.statistics;
  }
  if (keeps_all_rounds) {
    // Rounds that fresh rows have corrected do little harm, and keeping them saves computing every margin again.
    progress.last_round = progress.forest.rounds() + finishing_rounds;
  } else {
    const uint64_t regrown = regrows_all ? best : std::min(best, finishing_rounds);
    progress.last_round = progress.best_rounds + tenth;
    progress.forest.keep_rounds(progress.best_rounds - (is_over ? 0 : regrown));
    ++progress.generation;
  }
  progress.phase = is_over ? Phase::kDone : Phase::kFinishing;
  progress.last_search_gain = std::exchange(progress.top_gain, 0);
  std::ranges::fill(progress.cursors, 0);
  context_.begin("finishing", static_cast<double>(rounds_left()));
}

void Schedule::take_turn() {
  const Phase phase = progress_.phase;
  ++progress_.turns;
  // Under a split by time, a shard may hold only fit rows, or only validation rows.
  const bool has_validation = !fit_chunks_.measured.empty();
  if (phase == Phase::kChoosing && !has_validation && !options_.rounds) return;
  const bool was_measured = progress_.rows_at_measure == progress_.rows_grown_on;
  if (phase == Phase::kSearching && shards_ > 1 && has_validation && was_measured)
    progress_.loss_shifts[shard_] += progress_.loss - validation_loss();
  if (phase != Phase::kChoosing && next_order().empty()) {
    if (is_measure_due()) measure();
    return;
  }
  const double last_row = progress_.rows_grown_on + kTurnRows;
  // When finishing, every shard must get a turn.
  const uint64_t rounds = phase == Phase::kFinishing ? rounds_left() / shards_ : kMaxRounds;
  const uint64_t last_round = progress_.rounds_grown + std::max<uint64_t>(rounds, 1);
  do {
    step();
  } while (progress_.phase == phase &&
           (is_measure_due() || (progress_.rows_grown_on < last_row && progress_.rounds_grown < last_round)));
  const bool is_measured = progress_.rows_at_measure == progress_.rows_grown_on;
  if (progress_.phase == Phase::kSearching && shards_ > 1 && has_validation && !is_measured) measure();
}

void Schedule::prepare_turn() {
  if (progress_.phase != Phase::kChoosing)
    std::ignore = booster_.measure(growing(progress_), next_chunks(0, window_chunks()));
}

}  // namespace headrace::trees
