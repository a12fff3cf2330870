#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace headrace {

/// The numbers are stored in model files: only append.
enum class Task : uint8_t { kBinary = 0, kMulticlass = 1, kRegression = 2, kClustering = 3, kProjection = 4 };

enum class Balance : uint8_t { kNone, kWeights, kResample };

/// Rows by their side of a model's split.
enum class RowChoice : uint8_t { kAll, kTrain, kTest };

/// How to read files. Whatever is left unset is detected.
struct ReadOptions {
  std::map<std::string, std::string> types;  ///< By column: bool, int, float, time, string or text.
  std::string format;                        ///< parquet, csv, jsonl, arrow, libsvm or vw.
  std::optional<char> separator;
  std::optional<char> quote;  ///< '\0' for none.
  std::optional<bool> header;
  std::optional<uint32_t> skip_rows;  ///< Lines above the header.
  std::string encoding;               ///< utf-8, utf-16le, utf-16be or windows-1252.
  std::optional<char> decimal;
  std::optional<char> thousands;                  ///< '\0' for none.
  std::optional<std::vector<std::string>> nulls;  ///< The spellings of a missing value, beside a blank cell.
  std::string date_order;                         ///< dmy or mdy.
  std::optional<bool> skip_blank_rows;            ///< Rows of separators alone. Only `predict` keeps them by default.
  bool skip_bad_rows = false;
  std::string bad_rows_file;  ///< Where skipped rows go. By default, beside the output.
};

/// What a job may use. None of it changes a result.
struct RunOptions {
  std::optional<uint64_t> memory;  ///< Bytes. By default, half of what the machine or its cgroup allows.
  std::optional<unsigned> threads;
  std::string cache_dir;
  std::optional<uint64_t> cache_size;
  bool no_cache = false;
};

/// Which rows a command works on, beside DATA.
struct QueryOptions {
  std::string sql;  ///< A query, or @ and a file that holds one. DATA, if there is any, is its table `data`.
  std::map<std::string, std::vector<std::string>> tables;
  std::string where;  ///< An SQL condition on the rows of DATA, or of the query's result.
};

struct TrainOptions {
  std::vector<std::string> data;  ///< Files, folders, globs or URLs.
  std::string target;
  std::string output = "model.hrm";

  std::optional<Task> task;
  std::optional<std::string> positive;
  std::vector<std::string> drop;
  std::string weight;
  std::vector<std::pair<std::string, std::string>> crosses;

  std::vector<std::string> test;
  std::optional<double> split;  ///< The share of rows held out. By default 0.2, or 0 with `test`.

  std::string model = "linear";
  std::optional<uint32_t> epochs;
  std::map<std::string, std::string> params;
  uint64_t seed = 0;

  bool resume = false;
  double checkpoint_seconds = 30;

  ReadOptions read;
  RunOptions run;

  QueryOptions query;
  std::string test_where;
  std::string split_key;   ///< Rows that share its value stay on one side.
  std::string split_time;  ///< The latest rows are the test rows.
  bool stratify = false;
  bool refit = false;  ///< After scoring, train the model that is saved on all rows.

  Balance balance = Balance::kNone;
  std::string threshold;  ///< "0.1", "precision=0.9", "recall=0.8", "top=1%" or "f1".
  double sample = 1;      ///< The share of the training rows to learn from.
  std::string init;       ///< A model to go on from.
};

/// `output` is a folder. What concerns learning is not used.
struct PrepareOptions : TrainOptions {
  PrepareOptions() { output.clear(); }
};

struct SqlOptions {
  std::string sql;  ///< As in QueryOptions.
  std::vector<std::string> data;
  std::map<std::string, std::vector<std::string>> tables;
  std::string output;  ///< A file, a folder, or - for CSV on standard output. Without one, the first rows are returned.
  std::vector<std::string> partition_by;
  std::optional<uint64_t> partition_size;
  uint32_t max_rows = 100;
  bool raw_csv = false;
  ReadOptions read;
  RunOptions run;
};

struct PredictOptions {
  std::string model;
  std::vector<std::string> data;
  std::string output = "-";  ///< A .parquet, .csv or .tsv file, or - for CSV on standard output.
  std::vector<std::string> keep;
  bool all_probabilities = false;
  bool raw_csv = false;
  ReadOptions read;
  RunOptions run;
  QueryOptions query;
  RowChoice rows = RowChoice::kAll;
  std::string test_where;  ///< For `rows`, if the model was trained with one.
};

struct EvaluateOptions {
  std::string model;
  std::vector<std::string> data;
  ReadOptions read;
  RunOptions run;
  QueryOptions query;
  RowChoice rows = RowChoice::kAll;
  std::string test_where;  ///< As in PredictOptions.
  std::string by;          ///< A column to score each value of.
};

struct InspectOptions {
  std::string model;
  RunOptions run;
};

struct ExportOptions {
  std::string model;
  std::string format;  ///< onnx or xgboost.
  std::string output;
  RunOptions run;
};

struct CacheOptions {
  enum class Action : uint8_t { kList, kStats, kWhy, kVerify, kPrune, kClear };

  Action action = Action::kStats;
  std::vector<std::string> data;     ///< For kWhy.
  std::optional<double> older_than;  ///< For kPrune: seconds since an entry was last used.
  std::optional<uint64_t> max_size;  ///< For kPrune.
  ReadOptions read;
  RunOptions run;
};

}  // namespace headrace
