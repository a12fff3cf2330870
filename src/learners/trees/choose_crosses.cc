#include "learners/trees/choose_crosses.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "learners/trees/plan_inputs.h"
#include "runtime/worker_states.h"

namespace headrace::trees {
namespace {

/// Only this many categories are tried, since their pairs take quadratic time.
constexpr size_t kMaxCrossedTables = 28;
constexpr float kCrossPrior = 4;
/// Distinct values grow as this power of the rows (Heaps' law).
constexpr double kCrossValueGrowth = 0.7;

constexpr double kSpareCrossValues = 1024;
constexpr double kMinStandardErrors = 4;
/// Crosses that overlap still add to each other, so only this share of a chosen one's effect counts as explained.
constexpr double kRemovedShare = 0.3;

class CrossChooser {
 public:
  CrossChooser(Context& context, const Problem& problem, ScoreColumns scores, const Features& sample)
      : context_(context),
        problem_(problem),
        sample_(sample),
        residuals_(std::move(scores)),
        no_ids_(problem.shape.tables.size()),
        workers_(context, OrderedMeans::bytes(sample.rows), "choosing inputs",
                 [rows = sample.rows] { return Worker{OrderedMeans(rows), std::vector<uint32_t>(rows)}; }) {}

  std::vector<CategoryCross> choose() {
    const std::vector<uint32_t> members = strongest_members();
    Worker& worker = workers_[0];
    for (int sweep = 0; sweep < 2; ++sweep) {
      for (const uint32_t member : members) worker.means.centre(residuals_, slots_of({member}, worker), kCrossPrior);
    }
    std::vector<Candidate> pairs;
    for (const uint32_t first : members) {
      for (const uint32_t second : members) {
        if (first < second && first < no_ids_.size()) pairs.emplace_back(std::vector{first, second});
      }
    }

    take_best(std::move(pairs), kMaxCrosses * 2 / 3);

    std::set<std::vector<uint32_t>> triples;
    for (size_t c = 0; c < std::min<size_t>(chosen_.size(), 6); ++c) {
      for (const uint32_t member : members) {
        std::set<uint32_t> triple(chosen_[c].members.begin(), chosen_[c].members.end());
        if (triple.insert(member).second) triples.emplace(triple.begin(), triple.end());
      }
    }
    take_best({triples.begin(), triples.end()}, kMaxCrosses);
    return sized_crosses();
  }

 private:
  struct Candidate {
    Candidate(std::vector<uint32_t> given) : members(std::move(given)) {}  // NOLINT(google-explicit-constructor)

    std::vector<uint32_t> members;        ///< In rising order. The numbers are counted after the categories.
    std::vector<OrderedMeans::Fit> fits;  ///< One for each score.
    double gain = 0;                      ///< It counts only the effects that stand out from the noise.
  };
  struct Worker {
    OrderedMeans means;
    std::vector<uint32_t> slots;
  };

  [[nodiscard]] CategoryCross cross_of(const std::vector<uint32_t>& members, size_t slots) const {
    CategoryCross cross{.slots = static_cast<uint32_t>(slots)};
    const auto tables = static_cast<uint32_t>(no_ids_.size());
    for (const uint32_t member : members)
      member < tables ? cross.tables.push_back(member) : cross.numbers.push_back(member - tables);
    return cross;
  }

  std::span<const uint32_t> slots_of(const std::vector<uint32_t>& members, Worker& worker) const {
    cross_slots(cross_of(members, worker.means.size()), no_ids_, sample_, worker.slots.data());
    return worker.slots;
  }

  void measure(Candidate& candidate, Worker& worker) const {
    const std::span slots = slots_of(candidate.members, worker);

    candidate.fits.clear();
    candidate.gain = 0;
    for (const std::vector<float>& residuals : residuals_) {
      OrderedMeans::Fit& fit = candidate.fits.emplace_back(worker.means.fit(residuals, slots, kCrossPrior));
      for (OrderedMeans::Slope* slope : {&fit.of_mean, &fit.of_count}) {
        if (slope->standard_errors < kMinStandardErrors) *slope = {};
        candidate.gain += slope->gain;
      }
    }
  }

  void measure_and_sort(std::vector<Candidate>& candidates) {
    workers_.for_each(candidates.size(), [&](size_t c, Worker& worker) { measure(candidates[c], worker); });
    std::ranges::stable_sort(candidates, std::greater(), &Candidate::gain);
    context_.check_cancelled();
  }

  std::vector<uint32_t> strongest_members() {
    std::vector<Candidate> singles;
    for (uint32_t table = 0; table < no_ids_.size(); ++table) singles.emplace_back(std::vector{table});
    for (size_t n = 0; n < problem_.shape.dense / 2; ++n) {
      const auto is_code = [](float value) {
        return std::abs(value) < CategoryCross::kNumberLimit && value == std::floor(value);
      };
      const bool is_monotone = !problem_.directions.empty() && problem_.directions[2 * n] != 0;
      if (!is_monotone && std::ranges::all_of(std::span(sample_.dense_column(2 * n), sample_.rows), is_code))
        singles.emplace_back(std::vector{static_cast<uint32_t>(no_ids_.size() + n)});
    }
    if (singles.size() > kMaxCrossedTables) measure_and_sort(singles);
    std::vector<uint32_t> members;
    for (size_t i = 0; i < std::min(singles.size(), kMaxCrossedTables); ++i) members.push_back(singles[i].members[0]);
    return members;
  }

  /// Takes the best candidate until there are `count` crosses. Each is removed from the residuals, so that the next one
  /// says something new.
  void take_best(std::vector<Candidate> candidates, size_t count) {
    while (chosen_.size() < count) {
      measure_and_sort(candidates);
      std::erase_if(candidates, [&](const Candidate& candidate) { return candidate.gain == 0; });
      if (candidates.empty()) return;
      Worker& worker = workers_[0];
      measure(candidates[0], worker);
      for (OrderedMeans::Fit& fit : candidates[0].fits) {
        fit.of_mean.value *= kRemovedShare;
        fit.of_count.value *= kRemovedShare;
      }
      for (size_t s = 0; s < residuals_.size(); ++s)
        worker.means.subtract(residuals_[s], worker.slots, kCrossPrior, candidates[0].fits[s]);
      chosen_.push_back(candidates[0]);
      candidates.erase(candidates.begin());
      if (candidates.size() > 2 * count)
        candidates.erase(candidates.begin() + static_cast<ptrdiff_t>(2 * count), candidates.end());
    }
  }

  [[nodiscard]] std::vector<CategoryCross> sized_crosses() {
    std::vector<CategoryCross> crosses(chosen_.size());
    const double room = static_cast<double>(kMaxCrossSlots) / static_cast<double>(problem_.target.outputs());
    workers_.for_each(chosen_.size(),
                      [&](size_t c, Worker& worker) { crosses[c] = sized_cross(chosen_[c], room / 4, worker); });
    // A few crosses that tell their values apart are worth more than many that do not.
    double slots = 0;
    std::erase_if(crosses, [&](const CategoryCross& cross) {
      if (slots + cross.slots > room) return true;
      slots += cross.slots;
      return false;
    });
    return crosses;
  }

  [[nodiscard]] CategoryCross sized_cross(const Candidate& candidate, double room, Worker& worker) const {
    CategoryCross cross = cross_of(candidate.members, 0);
    std::vector<uint32_t>& hashes = worker.slots;
    cross_hashes(cross, no_ids_, sample_, hashes.data());
    for (uint32_t& hash : hashes) hash |= 1;
    std::ranges::sort(hashes);
    const std::span distinct(hashes.begin(), std::ranges::unique(hashes).begin());
    const auto seen = static_cast<double>(distinct.size());
    // Where the sample has few values for its rows, it has seen nearly all of them.
    const auto rows = static_cast<double>(sample_.rows);
    const double expected = seen * std::pow(static_cast<double>(problem_.rows.training()) / rows,
                                            std::min(kCrossValueGrowth, 4 * seen / rows));
    // Slots of their own pay only if these are most of the values.
    if (2 * seen > expected && seen < 0.9 * room) cross.known = Vocabulary::of(distinct);
    const auto known = static_cast<double>(cross.known.keys.size());
    const double for_updates = seen / 8 + kSpareCrossValues;
    cross.slots = static_cast<uint32_t>(
        std::ceil(std::min(room, known + kSlotsPerCrossValue * (expected - known + for_updates))));
    return cross;
  }

  Context& context_;
  const Problem& problem_;
  const Features sample_;
  ScoreColumns residuals_;
  const std::vector<std::vector<uint32_t>> no_ids_;
  WorkerStates<Worker> workers_;
  std::vector<Candidate> chosen_;
};

}  // namespace

std::vector<CategoryCross> choose_crosses(Context& context, const Problem& problem, ScoreColumns scores,
                                          const Features& sample) {
  if (problem.shape.tables.empty()) return {};
  return CrossChooser(context, problem, std::move(scores), sample).choose();
}

}  // namespace headrace::trees
