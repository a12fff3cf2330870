// The commands that look at data and train nothing. Each throws headrace::Error on failure.
#pragma once

#include <array>

#include "headrace/observer.h"
#include "headrace/options.h"
#include "headrace/results.h"

namespace headrace {

struct AnalysisOptions {
  std::vector<std::string> data;
  QueryOptions query;
  ReadOptions read;
  RunOptions run;
};

/// The options of an analysis that writes a table.
struct TableOptions : AnalysisOptions {
  std::string output = "-";  ///< A .parquet, .csv or .tsv file, or - for CSV on standard output.
  bool raw_csv = false;
};

struct AnalysisResult {
  uint64_t rows = 0;  ///< The number of rows that were read and passed the conditions.
  uint64_t skipped_rows = 0;
  std::optional<QueryReport> query;
  CacheReport cache;
  RunReport run;
};

struct Estimate {
  double value = 0;
  double error = 0;  ///< How far off the value may be, or 0 if it is exact.
};

struct DescribeOptions : AnalysisOptions {
  std::string target;
  std::vector<std::string> columns;  ///< By default, all.
  std::string report;                ///< An HTML file.
};

struct TopValue {
  std::string text;     ///< The value, if the column holds categories.
  double number = NAN;  ///< The value, for any other column.
  uint64_t count = 0;
};

/// The statistics of one column. Times are seconds since 1970. A field that does not apply is NaN or empty.
struct ColumnDescription {
  std::string name;
  std::string type;
  uint64_t nulls = 0;
  Estimate distinct;
  double min = NAN;
  double max = NAN;
  double mean = NAN;
  double deviation = NAN;
  double skewness = NAN;
  double kurtosis = NAN;
  std::vector<std::pair<double, double>> quantiles;  ///< Pairs of a share and the quantile at that share.
  std::vector<double> edges;                         ///< The edges of the histogram's bins, one more than `counts`.
  std::vector<double> counts;
  double rank_error = 0;  ///< The error of the quantiles and edges, as a share of the values.
  std::vector<TopValue> top;
  uint64_t top_shortfall = 0;         ///< How much too low the counts in `top` may be.
  std::optional<Estimate> explained;  ///< The share of the target's variation that the column explains.
  double target_correlation = NAN;
  std::vector<std::string> flags;  ///< The codes of the warnings about the column.
};

struct DescribeResult : AnalysisResult {
  std::string target;
  std::vector<ColumnDescription> columns;
  Estimate duplicate_rows;
  std::vector<std::string> correlated;
  /// Pearson's correlation of each pair of `correlated` columns.
  std::vector<std::vector<double>> correlations;
};

enum class AnomalyMethod : uint8_t { kZscore, kIqr, kMad, kDensity, kSeasonal };

struct AnomalyOptions : TableOptions {
  AnomalyMethod method = AnomalyMethod::kMad;
  std::vector<std::string> columns;  ///< By default, all that hold numbers.
  std::optional<double> rate;
  std::optional<double> threshold;
  // For kDensity.
  std::optional<uint32_t> neighbours;
  std::optional<uint32_t> sample_rows;
  bool no_scaling = false;
  uint64_t seed = 0;
  // For kSeasonal.
  std::string time;
  std::vector<std::string> by;
  /// Each is a number of the time's units, or a duration such as 1d. By default they are detected.
  std::vector<std::string> periods;

  std::string report;  ///< An HTML file.
};

struct PeriodReport {
  std::string column;
  double length = 0;  ///< In seconds, or in the units of a time that is a number.
  uint64_t series = 0;
};

/// One series, reduced to what a plot can show.
struct SeriesPlot {
  /// A summary of several consecutive points.
  struct Band {
    double time = 0;
    double low = 0;
    double high = 0;
    double expected = 0;
  };
  struct Mark {
    uint64_t row = 0;
    double time = 0;
    double value = 0;
    double score = 0;
  };

  std::string column;
  std::string series;  ///< The series' values of the `by` columns.
  uint64_t row = 0;    ///< One row that belongs to the series.
  std::vector<Band> bands;
  std::vector<Mark> marks;  ///< The series' anomalies with the highest scores.
};

struct FlaggedRow {
  uint64_t row = 0;
  double score = 0;
  std::string column;              ///< The column that caused the flag.
  std::vector<std::string> cells;  ///< The row's cells in the result's `shown_columns`.
};

struct AnomalyResult : AnalysisResult {
  std::string method;
  std::string output;
  std::vector<std::string> columns;
  uint64_t scored_rows = 0;
  uint64_t anomalies = 0;
  double threshold = NAN;  ///< With a rate, the lowest score that was flagged.
  std::vector<uint64_t> anomalies_by_column;
  uint64_t series = 0;
  bool has_dates = false;
  std::vector<PeriodReport> periods;  ///< The most frequent periods.
  // For a report.
  std::vector<SeriesPlot> plots;
  Points highest_scores;  ///< The highest score in each stretch of rows, against the row number.
  std::vector<FlaggedRow> worst_rows;
  std::vector<std::string> shown_columns;
};

enum class GraphMeasure : uint8_t { kDegree, kPagerank, kComponents, kTriangles, kCores, kCommunities, kBfs, kPaths };
inline constexpr std::array kGraphMeasureNames{"degree", "pagerank",    "components", "triangles",
                                               "cores",  "communities", "bfs",        "paths"};

struct GraphOptions : TableOptions {
  std::string source;
  std::string dest;
  std::string weight;
  bool is_undirected = false;
  std::vector<GraphMeasure> measures;  ///< By default degrees, PageRank and components.
  std::optional<std::string> start;    ///< The node that kBfs and kPaths start from.
  double damping = 0.85;
  /// For PageRank and communities. By default they run until they converge.
  std::optional<uint32_t> iterations;
};

struct GraphResult : AnalysisResult {
  std::string output;
  uint64_t nodes = 0;
  uint64_t edges = 0;
  std::vector<std::string> columns;
  Metrics facts;  ///< Such as the number of components.
};

HEADRACE_API DescribeResult describe(const DescribeOptions& options, const Observer& observer = {});
HEADRACE_API AnomalyResult find_anomalies(const AnomalyOptions& options, const Observer& observer = {});
HEADRACE_API GraphResult measure_graph(const GraphOptions& options, const Observer& observer = {});

}  // namespace headrace
