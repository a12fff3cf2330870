#include "analyze/anomalies/outliers.h"

#include "analyze/anomalies/neighbours.h"
#include "analyze/anomalies/robust.h"
#include "analyze/describe/statistics.h"
#include "kernels/kernels.h"

namespace headrace {
namespace {

constexpr uint32_t kDefaultNeighbours = 20;
constexpr uint32_t kDefaultSampleRows = 10'000;
/// The interquartile range of a normal distribution, in standard deviations.
constexpr double kQuartileRange = 1.349;

/// A value's score is how many units it lies outside [low, high].
struct Fence {
  double low = 0;
  double high = 0;
  double unit = 0;

  [[nodiscard]] double score(double value) const {
    if (std::isnan(value)) return NAN;
    const double beyond = std::max({low - value, value - high, 0.0});
    return unit > 0 ? beyond / unit : 0;
  }
};

Fence fence_of(const ColumnStatistics& column, AnomalyMethod method) {
  const CentralMoments& moments = column.summary.moments;
  if (method == AnomalyMethod::kZscore) return {moments.mean, moments.mean, moments.deviation()};
  const double median = column.quantiles.at(0.5);
  const Quantiles distances = column.quantiles.around(median);
  // If most values are equal, the MAD and the IQR are zero, so the mean absolute deviation is used instead.
  double usual = 0;
  for (const auto& [distance, weight] : distances.points())
    usual += kDeviationsPerMeanDistance * distance * weight / moments.count;
  if (usual == 0) usual = moments.deviation();
  if (method == AnomalyMethod::kMad) {
    const double distance = distances.at(0.5);
    return {median, median, distance > 0 ? kDeviationsPerMedianDistance * distance : usual};
  }
  const double low = column.quantiles.at(0.25);
  const double high = column.quantiles.at(0.75);
  return {low, high, high > low ? high - low : kQuartileRange * usual};
}

/// Scores the rows of a block. `first_row` is the first row's position in the table. Each partition gets its own.
using BlockScorer = std::function<void(const Block&, RowList, uint64_t first_row, std::span<AnomalyScore>)>;

void score_all_rows(BlockSource& source, const RowStarts& starts, uint64_t scorer_bytes,
                    const std::function<BlockScorer()>& make_scorer, AnomalyScores& sheet) {
  uint64_t max_rows = 0;
  for (const TableFile& file : source.table().files())
    max_rows = std::max<uint64_t>(max_rows, partition_rows(file.columns->width));
  using Verdicts = std::vector<AnomalyScore>;
  source.aggregate<Verdicts>(
      "scoring", max_rows * sizeof(AnomalyScore) + scorer_bytes,
      [&](BlockSource::Part& part) {
        const BlockScorer scorer = make_scorer();
        Verdicts verdicts;
        verdicts.reserve(max_rows);
        part.read([&, start = starts.at({part.file, part.index})](const Block& block, RowList rows) {
          const size_t done = verdicts.size();
          verdicts.resize(done + rows.size());
          scorer(block, rows, start + done, std::span(verdicts).subspan(done));
        });
        return verdicts;
      },
      [&](Verdicts& verdicts) {
        for (const AnomalyScore& verdict : std::exchange(verdicts, {})) sheet.add(verdict);
      });
}

/// Turns a block's rows into standardised points, in which missing values become 0, the mean.
class PointMaker {
 public:
  PointMaker(const Kernels& kernels, std::span<const size_t> columns, const std::vector<Fence>& scales)
      : access_(kernels), columns_(columns), scales_(scales) {}

  void load(const Block& block, RowList rows) {
    cells_.resize(rows.size() * columns_.size());
    has_value_.assign(rows.size(), false);
    for (size_t c = 0; c < columns_.size(); ++c) {
      const double* numbers = access_.numbers(block.columns[columns_[c]], block.rows, rows);
      for (size_t r = 0; r < rows.size(); ++r) {
        const bool counts = !std::isnan(numbers[r]) && scales_[c].unit > 0;
        cells_[r * columns_.size() + c] =
            counts ? std::clamp((numbers[r] - scales_[c].low) / scales_[c].unit, -1e100, 1e100) : 0;
        if (!std::isnan(numbers[r])) has_value_[r] = true;
      }
    }
  }
  /// Returns an empty span if all of the row's values are missing.
  [[nodiscard]] std::span<const double> point(size_t row) const {
    return std::span(cells_).subspan(row * columns_.size(), has_value_[row] ? columns_.size() : 0);
  }

 private:
  ColumnAccess access_;
  std::span<const size_t> columns_;
  const std::vector<Fence>& scales_;
  std::vector<double> cells_;
  std::vector<bool> has_value_;
};

/// Computes the local outlier factor (Breunig et al., 2000) against a sample of the rows.
class Density {
 public:
  /// `rows` holds the positions of the sampled rows in the table, in ascending order.
  Density(Context& context, std::vector<uint64_t> rows, const std::vector<double>& points, size_t neighbours)
      : rows_(std::move(rows)),
        columns_(points.size() / rows_.size()),
        index_(points, columns_),
        neighbours_(std::min(neighbours, rows_.size() - 1)),
        reaches_(rows_.size()),
        densities_(rows_.size()) {
    const auto for_each_point = [&](auto use) {
      context.pool().for_each(rows_.size(), context.pool().size(), [&](size_t p, unsigned) {
        std::vector<NeighbourIndex::Neighbour> found;
        index_.find(std::span(points).subspan(p * columns_, columns_), neighbours_, p, found);
        use(p, found);
        context.check_cancelled();
      });
    };
    for_each_point([&](size_t p, const auto& found) { reaches_[p] = std::sqrt(found.back().first); });
    for_each_point([&](size_t p, const auto& found) { densities_[p] = density_among(found); });
  }

  [[nodiscard]] double factor(std::span<const double> point, uint64_t row,
                              std::vector<NeighbourIndex::Neighbour>& found) const {
    const auto own = std::ranges::lower_bound(rows_, row);
    const bool is_sampled = own != rows_.end() && *own == row;
    index_.find(point, neighbours_, is_sampled ? own - rows_.begin() : NeighbourIndex::kNone, found);
    double sum = 0;
    for (const auto& [square, p] : found) sum += densities_[p];
    return sum / static_cast<double>(neighbours_) / density_among(found);
  }

  /// Returns how many sampled points have so many copies that their density is meaningless.
  [[nodiscard]] size_t crowded() const { return std::ranges::count(reaches_, 0.0); }

 private:
  [[nodiscard]] double density_among(const std::vector<NeighbourIndex::Neighbour>& found) const {
    double sum = 0;
    for (const auto& [square, p] : found) sum += std::max(std::sqrt(square), reaches_[p]);
    return 1 / (sum / static_cast<double>(neighbours_) + 1e-10);
  }

  const std::vector<uint64_t> rows_;
  const size_t columns_;
  const NeighbourIndex index_;
  const size_t neighbours_;
  std::vector<double> reaches_;  ///< Each point's distance to its k-th neighbour.
  std::vector<double> densities_;
};

/// Draws `count` of `rows` row numbers without replacement, by Floyd's algorithm.
std::set<uint64_t> draw_rows(uint64_t rows, uint64_t count, uint64_t seed) {
  Random random(seed);
  std::set<uint64_t> drawn;
  for (uint64_t last = rows - std::min(count, rows); last < rows; ++last) {
    const bool is_new = drawn.insert(random.next() % (last + 1)).second;
    if (!is_new) drawn.insert(last);
  }
  return drawn;
}

void score_density(BlockSource& source, std::span<const size_t> columns, std::vector<Fence> scales, uint64_t total_rows,
                   const AnomalyOptions& options, const RowStarts& starts, AnomalyScores& sheet) {
  Context& context = source.context();
  for (Fence& scale : scales) scale.unit = options.no_scaling ? 1 : scale.unit;
  const uint64_t wanted = std::min<uint64_t>(options.sample_rows.value_or(kDefaultSampleRows), total_rows);
  const Reservation memory = context.budget().reserve(wanted * (32 * columns.size() + 96), "the reference rows");
  const std::set<uint64_t> drawn = draw_rows(total_rows, wanted, options.seed);
  std::vector<uint64_t> rows;
  std::vector<double> points;
  PointMaker maker(vector_kernels(), columns, scales);
  uint64_t first = 0;
  source.visit("sampling", [&, next = drawn.begin()](const Block& block, RowList taken) mutable {
    const uint64_t start = first;
    first += taken.size();
    if (next != drawn.end() && *next < first) maker.load(block, taken);
    for (; next != drawn.end() && *next < first; ++next) {
      if (!maker.point(*next - start).empty()) rows.push_back(*next);
      std::ranges::copy(maker.point(*next - start), std::back_inserter(points));
    }
  });
  if (rows.size() < 2) {
    throw Error(ErrorKind::kData, "too_few_rows", "fewer than two rows have numbers to compare",
                "Give more rows, or choose other [--columns]."_msg);
  }
  const Density density(context, std::move(rows), points, options.neighbours.value_or(kDefaultNeighbours));
  if (density.crowded() > 0)
    context.warn("repeated_points",
                 "some points have more copies than there are neighbours, so rows beside them get huge scores. Pass "
                 "more [--neighbours], or more [--columns]."_msg);
  score_all_rows(
      source, starts, kMaxBlockRows * columns.size() * sizeof(double),
      [&]() -> BlockScorer {
        return [&, own = PointMaker(vector_kernels(), columns, scales)](const Block& block, RowList taken, uint64_t row,
                                                                        std::span<AnomalyScore> verdicts) mutable {
          own.load(block, taken);
          std::vector<NeighbourIndex::Neighbour> found;
          for (size_t r = 0; r < taken.size(); ++r) {
            if (!own.point(r).empty()) verdicts[r].score = density.factor(own.point(r), row + r, found);
          }
        };
      },
      sheet);
}

}  // namespace

RowStarts score_outliers(BlockSource& source, std::span<const size_t> columns, const AnomalyOptions& options,
                         AnomalyScores& sheet) {
  RowStarts starts;
  uint64_t rows = 0;
  std::vector<Fence> fences;
  const bool is_density = options.method == AnomalyMethod::kDensity;
  {
    const HeldStatistics held = gather_statistics(source, {.keeps_blocks = true},
                                                  [&](size_t file, size_t partition, const TableStatistics& part) {
                                                    starts[{file, partition}] = rows;
                                                    rows += part.rows;
                                                  });
    for (const size_t c : columns)
      fences.push_back(fence_of(held.table.columns[c], is_density ? AnomalyMethod::kZscore : options.method));
  }
  if (is_density) {
    score_density(source, columns, fences, rows, options, starts, sheet);
    return starts;
  }
  score_all_rows(
      source, starts, 0,
      [&]() -> BlockScorer {
        return [&, access = ColumnAccess(vector_kernels())](const Block& block, RowList taken, uint64_t,
                                                            std::span<AnomalyScore> verdicts) mutable {
          for (uint32_t c = 0; c < columns.size(); ++c) {
            const double* numbers = access.numbers(block.columns[columns[c]], block.rows, taken);
            for (size_t r = 0; r < taken.size(); ++r)
              verdicts[r].offer({.score = fences[c].score(numbers[r]), .column = c});
          }
        };
      },
      sheet);
  return starts;
}

}  // namespace headrace
