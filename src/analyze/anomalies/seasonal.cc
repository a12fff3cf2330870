#include "analyze/anomalies/seasonal.h"

#include <numeric>

#include "analyze/anomalies/plots.h"
#include "analyze/anomalies/series_fit.h"
#include "kernels/external_sort.h"
#include "kernels/kernels.h"

namespace headrace {
namespace {

/// A series of more than 1.5 times this many points is fitted in stretches of this length.
constexpr size_t kStretch = 1U << 17;
constexpr uint64_t kBytesPerPoint = 240;
constexpr size_t kMaxPeriodsCounted = 4096;
constexpr size_t kPeriodsReported = 10;

struct Reading {
  uint64_t series;
  uint32_t column;
  double time;
  uint64_t row;
  double value;

  bool operator<(const Reading& other) const {
    return std::tie(series, column, time, row) < std::tie(other.series, other.column, other.time, other.row);
  }
};

struct ScoredRow {
  uint64_t row;
  AnomalyScore verdict;

  bool operator<(const ScoredRow& other) const {
    return std::tie(row, verdict.column) < std::tie(other.row, other.verdict.column);
  }
};

/// Takes readings in sorted order, and fits their series in parallel.
class SeriesFitter {
 public:
  SeriesFitter(Context& context, const SeasonalRequest& request, AnomalyResult& result, uint64_t readings)
      : context_(context),
        request_(request),
        result_(result),
        worker_bytes_(std::min<uint64_t>(readings, 3 * kStretch / 2) * (kBytesPerPoint + 2 * sizeof(Reading)) + kMiB),
        memory_(context.budget().reserve(worker_bytes_, "the series")),
        // Most of the budget is left to the sorts.
        workers_(context.pool().reserve_helpers(context.budget().available() / (4 * kStretch * kBytesPerPoint),
                                                worker_bytes_, "the series")),
        scored_(context, readings, "sorting the scores") {}

  void add(const Reading& reading) {
    if (!current_.empty() &&
        std::tie(reading.series, reading.column) != std::tie(current_[0].series, current_[0].column))
      end_series();
    current_.push_back(reading);
    if (current_.size() == 3 * kStretch / 2) queue(kStretch, false);
  }

  void finish(uint64_t rows, AnomalyScores& sheet) {
    if (!current_.empty()) end_series();
    fit_queued();
    AnomalyScore best;
    const auto fill_up_to = [&](uint64_t row) {
      while (sheet.rows() < row) sheet.add(std::exchange(best, {}));
    };
    scored_.ascend([&](const ScoredRow& scored) {
      fill_up_to(scored.row);
      best.offer(scored.verdict);
    });
    fill_up_to(rows);
    result_.series = series_;
    if (unfit_ > 0) {
      context_.warn("unfit_period",
                    formatted("[--period] was left out for {} of {} series, since a period must span two points and "
                              "occur more than twice.{}"_msg,
                              format_count(unfit_), format_count(series_),
                              result_.has_dates ? " A bare number counts seconds: write 24h or 7d." : ""));
    }
    for (const auto& [period, count] : periods_)
      result_.periods.push_back({result_.columns[period.first], period.second, count});
    std::ranges::stable_sort(result_.periods, std::greater(), &PeriodReport::series);
    result_.periods.resize(std::min(result_.periods.size(), kPeriodsReported));
  }

 private:
  struct Job {
    std::vector<Reading> readings;
    bool ends_series;
    SeriesFit fit;
  };

  void end_series() {
    ++series_;
    queue(current_.size(), true);
  }

  void queue(size_t count, bool ends_series) {
    const auto end = current_.begin() + static_cast<ptrdiff_t>(count);
    queued_.push_back({{current_.begin(), end}, ends_series});
    current_.erase(current_.begin(), end);
    queued_points_ += count + 8;
    if (queued_points_ >= workers_.count * kStretch * 3 / 4) fit_queued();
  }

  void plot(const Job& job) {
    std::vector<double> times;
    std::vector<double> values;
    std::vector<uint64_t> rows;
    for (const Reading& reading : job.readings) {
      times.push_back(request_.time ? reading.time : static_cast<double>(reading.row + 1));
      values.push_back(reading.value);
      rows.push_back(reading.row);
    }
    offer_series(times, values, job.fit.verdicts, rows, result_.columns[job.readings[0].column], result_.plots);
  }

  void fit_queued() {
    context_.pool().for_each(queued_.size(), workers_.count, [&](size_t j, unsigned) {
      std::vector<double> times;
      std::vector<double> values;
      for (const Reading& reading : queued_[j].readings) {
        times.push_back(request_.time ? reading.time : static_cast<double>(times.size()));
        values.push_back(std::clamp(reading.value, -1e100, 1e100));
      }
      queued_[j].fit = fit_series(times, values, result_.has_dates, request_.periods);
      context_.advance(static_cast<double>(times.size()), times.size());
    });
    for (Job& job : std::exchange(queued_, {})) {
      const uint32_t column = job.readings[0].column;
      for (size_t i = 0; i < job.readings.size(); ++i) {
        job.fit.verdicts[i].column = column;
        scored_.add({job.readings[i].row, job.fit.verdicts[i]});
      }
      plot(job);
      unfit_ += job.fit.lacks_period && job.ends_series ? 1 : 0;
      for (const double period : job.fit.periods) {
        if (job.ends_series && (periods_.size() < kMaxPeriodsCounted || periods_.contains({column, period})))
          ++periods_[{column, period}];
      }
    }
    queued_points_ = 0;
  }

  Context& context_;
  const SeasonalRequest& request_;
  AnomalyResult& result_;
  const uint64_t worker_bytes_;
  const Reservation memory_;
  const WorkerReservation workers_;
  ExternalSort<ScoredRow> scored_;
  std::vector<Reading> current_;
  std::vector<Job> queued_;
  size_t queued_points_ = 0;
  uint64_t series_ = 0;
  uint64_t unfit_ = 0;
  std::map<std::pair<uint32_t, double>, uint64_t> periods_;
};

}  // namespace

RowStarts score_seasonal(BlockSource& source, const SeasonalRequest& request, AnomalyScores& sheet,
                         AnomalyResult& result) {
  Context& context = source.context();
  RowStarts starts;
  uint64_t rows = 0;
  struct Count {
    size_t file = 0;
    size_t partition = 0;
    uint64_t rows = 0;
  };
  source.aggregate<Count>(
      "reading", 0,
      [](BlockSource::Part& part) {
        Count count{part.file, part.index};
        part.read([&](const Block&, RowList taken) { count.rows += taken.size(); });
        return count;
      },
      [&](Count& count) {
        starts[{count.file, count.partition}] = rows;
        rows += count.rows;
      });

  const uint64_t max_readings = rows * request.columns.size();
  context.budget().expect_more(source.reader_bytes() + 4 * kStretch * kBytesPerPoint);
  Reservation for_reading = context.budget().reserve(source.reader_bytes(), "reading the data");
  SeriesFitter fitter(context, request, result, max_readings);
  ExternalSort<Reading> readings(context, max_readings, "sorting the series");
  for_reading = {};
  ColumnAccess values(vector_kernels());
  ColumnAccess times(vector_kernels());
  uint64_t first = 0;
  source.visit("sorting", [&](const Block& block, RowList taken) {
    const double* moments =
        times.numbers(request.time ? block.columns[*request.time] : ColumnView(), block.rows, taken);
    for (uint32_t c = 0; c < request.columns.size(); ++c) {
      const double* numbers = values.numbers(block.columns[request.columns[c]], block.rows, taken);
      for (size_t r = 0; r < taken.size(); ++r) {
        if (std::isnan(numbers[r]) || (request.time && std::isnan(moments[r]))) continue;
        uint64_t series = 0;
        for (const IdColumns& id : request.by)
          series = combine(series + (id.is_missing(block, taken[r]) ? 1 : 0), id.key(block, taken[r]));
        readings.add({series, c, request.time ? std::clamp(moments[r], -1e100, 1e100) : 0, first + r, numbers[r]});
      }
    }
    first += taken.size();
  });
  context.begin("fitting", static_cast<double>(max_readings));
  context.timed("fit", [&] {
    readings.ascend([&](const Reading& reading) { fitter.add(reading); });
    fitter.finish(rows, sheet);
  });
  return starts;
}

}  // namespace headrace
