#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "headrace/in_memory.h"

namespace headrace {

/// The numbers are stored in model files: only append.
enum class Task : uint8_t {
  kBinary = 0,
  kMulticlass = 1,
  kRegression = 2,
  kClustering = 3,
  kProjection = 4,
  kRanking = 5,
};

constexpr bool has_classes(Task task) { return task == Task::kBinary || task == Task::kMulticlass; }
constexpr bool has_target(Task task) { return task != Task::kClustering && task != Task::kProjection; }

/// For each constrained column: 1 if the prediction may only rise with it, and -1 if it may only fall.
using Monotone = std::map<std::string, int8_t>;

enum class Balance : uint8_t { kNone, kWeights, kResample };

/// How much time the default model trades for a lower loss.
enum class Effort : uint8_t { kQuick, kStandard, kBest };

/// Chooses rows by their side of a model's split.
enum class RowChoice : uint8_t { kAll, kTrain, kTest };

/// How to read files. Whatever is left unset is detected.
struct ReadOptions {
  /// The type for each column or pattern: bool, int, float, time, utc, string or text.
  std::map<std::string, std::string> types;
  std::string format;  ///< parquet, orc, csv, jsonl, arrow, libsvm or vw.
  std::optional<char> separator;
  std::optional<char> quote;  ///< '\0' for none.
  std::optional<bool> header;
  std::optional<uint32_t> skip_rows;  ///< Lines above the header.
  std::string encoding;               ///< A name that iconv knows. By default, UTF-8.
  std::optional<char> decimal;
  std::optional<char> thousands;                  ///< '\0' for none.
  std::optional<std::vector<std::string>> nulls;  ///< The spellings of a missing value, besides a blank cell.
  std::string date_order;                         ///< dmy or mdy.
  /// Skip rows that hold only separators. Only `predict` keeps them by default.
  std::optional<bool> skip_blank_rows;
  bool skip_bad_rows = false;
  std::string bad_rows_file;              ///< Where skipped rows go. By default, beside the output.
  std::vector<std::string> date_formats;  ///< As for strptime. They are tried before the usual forms.
  std::string sheet;                      ///< The sheet to read from a workbook.
  bool keeps_totals_row = false;

  /// The conventions that were detected in a model's training files. They apply where a file's own cells are ambiguous.
  struct Learned {
    char decimal = '\0';
    std::string date_order;

    void fields(auto& archive) { archive(decimal, date_order); }
  };
  Learned learned;

  void fields(auto& archive) {
    archive(types, format, separator, quote, header, skip_rows, encoding, decimal, thousands, nulls, date_order,
            skip_blank_rows, skip_bad_rows, date_formats, sheet, keeps_totals_row, learned);
  }
};

class Cluster;

enum class DeviceChoice : uint8_t { kAuto, kCpu, kCuda };

/// The resources that a job may use. The sizes and the cache do not change any result.
struct RunOptions {
  std::optional<uint64_t> memory;  ///< Bytes. By default, half of what the machine or its cgroup allows.
  std::optional<unsigned> threads;
  /// If it is set, the job runs on one thread, cut up as for this many, and its profile holds a projection.
  std::optional<unsigned> project_cores;
  std::string cache_dir;
  std::optional<uint64_t> cache_size;
  bool no_cache = false;
  /// If it is set, the budget limits only what the job adds to the process. Otherwise it limits the whole process.
  bool shares_process = false;
  InMemory in_memory;
  /// The address of a Dask scheduler. The sizes and the cache are then each worker's.
  std::string scheduler;
  /// Connects to the scheduler. The Python package provides this function.
  std::function<std::unique_ptr<Cluster>(const std::string&)> connect;
  DeviceChoice device = DeviceChoice::kCpu;  ///< Where `train` learns.
  std::optional<uint64_t> gpu_memory;        ///< Bytes. By default, 80% of what is free.
  std::string trace;                         ///< A file for each thread's stages, which Perfetto opens.
  std::string job_file;                      ///< The file that the options were read from. No output may replace it.
};

/// The query and the condition that choose a command's rows.
struct QueryOptions {
  std::string sql;  ///< A query, or @ and a file that holds one. DATA, if there is any, is its table `data`.
  std::map<std::string, std::vector<std::string>> tables;
  std::string where;  ///< An SQL condition on the rows of DATA, or of the query's result.
};

struct TrainOptions {
  std::vector<std::string> data;  ///< Files, folders, globs or URLs.
  std::string target;
  std::string output = "model.hrm";  ///< If it is empty, the model is only returned, and there are no checkpoints.

  std::optional<Task> task;
  std::optional<std::string> positive;
  std::vector<std::string> drop;
  std::string weight;
  std::vector<std::pair<std::string, std::string>> crosses;

  std::vector<std::string> test;
  std::optional<double> split;  ///< The share of rows held out. By default 0.2, or 0 with `test`.

  /// The learner. By default it is that of `init`, or else "auto". With `epochs`, `params` or `crosses` it is "linear".
  std::string model;
  std::optional<uint32_t> epochs;
  std::map<std::string, std::string> params;
  uint64_t seed = 0;

  bool resume = false;
  double checkpoint_seconds = 30;

  ReadOptions read;
  RunOptions run;

  QueryOptions query;
  std::string test_where;
  std::string split_key;   ///< Rows that share a value of this column stay on one side.
  std::string split_time;  ///< The rows that are latest by this column are the test rows.
  bool stratify = false;
  bool refit = false;  ///< After scoring, train the model that is saved on all rows.

  Balance balance = Balance::kNone;
  std::string threshold;  ///< "0.1", "precision=0.9", "recall=0.8", "top=1%" or "f1".
  double sample = 1;      ///< The share of the training rows to learn from.
  std::string init;       ///< A model to continue training.
  /// Labels that are classes even if no training row has them, so that later updates may.
  std::vector<std::string> classes;
  std::string report;         ///< An HTML file.
  bool split_random = false;  ///< Split at random, even if the rows have an event time.
  bool allow_leak = false;    ///< A definite data leak gets a warning instead of an error.
  bool classifies = false;    ///< Without `task`, choose binary or multiclass by the number of labels.
  std::string loss;           ///< A regression's loss, such as "poisson", "tweedie:1.3" or "quantile:0.1,0.5,0.9".
  std::string exposure;       ///< The prediction is this column times a rate.
  std::string group;          ///< Rows that share this column are ranked together.
  Monotone monotone;
  std::optional<Effort> effort;
  uint32_t folds = 0;  ///< If it is set, the training rows are also cross-validated over this many folds.
  std::string gap;     ///< Under a split by time, each fold's model skips this long a stretch before the fold.
  /// With `init`, learn from the rows in full, even from those that the model has seen. `epochs` implies it.
  bool full_step = false;
  bool replace_if_better = false;  ///< Keep the model at `output` if the new one is worse on the test rows.
};

/// The options of `prepare`. `output` is a folder, and the learning options are ignored.
struct PrepareOptions : TrainOptions {
  PrepareOptions() { output.clear(); }
};

/// The options of `Batches`. `output` and the learning options are ignored.
struct BatchOptions : TrainOptions {
  BatchOptions() { output.clear(); }

  uint32_t batch_size = 4096;
  bool test_rows = false;  ///< Give the test rows instead of the training rows.
  uint32_t bits = 20;      ///< Hashed features share 2^bits codes.
  /// Each of `world_size` processes gets its own share of every epoch's rows.
  uint32_t rank = 0;
  uint32_t world_size = 1;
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
  std::string test_where;          ///< The condition that the model was trained with, which `rows` needs.
  bool allow_unknown = false;      ///< Treat an absent column, or cells of another kind, as unknown values.
  bool explain = false;            ///< Add each column's contribution.
  std::optional<double> interval;  ///< Add bounds that hold this share of the labels.
};

struct EvaluateOptions {
  std::string model;
  std::vector<std::string> data;
  ReadOptions read;
  RunOptions run;
  QueryOptions query;
  RowChoice rows = RowChoice::kAll;
  std::string test_where;      ///< As in PredictOptions.
  std::string by;              ///< A column whose values are also scored separately.
  std::string report;          ///< An HTML file.
  bool allow_unknown = false;  ///< As in PredictOptions.
};

struct CompareOptions {
  std::string old_model;
  std::string new_model;
  std::vector<std::string> data;
  ReadOptions read;
  RunOptions run;
  QueryOptions query;
  RowChoice rows = RowChoice::kAll;  ///< A side of the new model's split.
  std::string test_where;            ///< As in PredictOptions.
  std::string by;                    ///< A column whose values are also compared separately.
  bool allow_unknown = false;        ///< As in PredictOptions.
};

struct DriftOptions {
  std::string model;
  std::vector<std::string> data;
  ReadOptions read;
  RunOptions run;
  QueryOptions query;
  std::string report;  ///< An HTML file.
};

struct InspectOptions {
  std::string model;
  RunOptions run;
  bool coefficients = false;
  std::vector<std::string> effects;  ///< The columns whose effects to give.
  std::string report;                ///< An HTML file.
};

struct ExportOptions {
  std::string model;
  std::string format;  ///< onnx, xgboost or triton.
  std::string output;
  RunOptions run;
  // These two are for Triton.
  std::string name;            ///< The model's name in the repository. By default, that of its file.
  std::vector<uint32_t> gpus;  ///< Each gets an instance of the model. Without any, it runs on the CPU.
};

/// The options of `headrace serve`, which runs in a process of its own.
struct ServeOptions {
  std::vector<std::string> models;  ///< Files, or folders of NAME.hrm and NAME/VERSION/model.hrm.
  std::string host = "127.0.0.1";
  uint16_t http_port = 8000;  ///< Port 0 means any free port.
  uint16_t grpc_port = 8001;
  bool no_grpc = false;
  bool all_probabilities = false;
  uint32_t max_batch = 1024;  ///< Rows.
  double batch_delay = 0;     ///< Seconds.
  uint64_t max_body = uint64_t{16} << 20;
  uint32_t max_rows = 100'000;
  uint32_t max_connections = 4096;
  uint32_t max_queue = 1024;
  double timeout = 10;
  std::string tls_cert;
  std::string tls_key;
  std::string token_file;
  /// The names that Host and Origin may have, besides loopback. `*` is a wildcard.
  std::vector<std::string> allowed_hosts;
  bool allow_load = false;
  bool log_requests = false;
  ReadOptions read;            ///< Only the options for how values are spelled are used.
  RunOptions run;              ///< The cache is the response cache.
  bool allow_unknown = false;  ///< A request's column may hold cells of another kind than in training.
  // These two are as in PredictOptions, for the models that can give them.
  bool explain = false;
  std::optional<double> interval;
  bool allow_schema_change = false;  ///< Serve a new version even if it does not suit the clients of the last one.

  void fields(auto& archive) {
    archive(models, host, http_port, grpc_port, no_grpc, all_probabilities, max_batch, batch_delay, max_body, max_rows,
            max_connections, max_queue, timeout, tls_cert, tls_key, token_file, allowed_hosts, allow_load, log_requests,
            read, run.memory, run.threads, run.cache_size, run.no_cache, allow_unknown, explain, interval,
            allow_schema_change);
  }
};

struct BenchOptions {
  std::string url;    ///< The URL of a server's HTTP endpoint.
  std::string model;  ///< May be empty if the server has only one.
  std::vector<std::string> data;
  std::vector<uint32_t> concurrency;  ///< The connections for each load level. By default 1, 8 and 64.
  /// Fixed rates in requests a second, each tried at every `concurrency`, or else on 64 connections.
  std::vector<double> rates;
  uint32_t batch = 1;       ///< Rows in a request.
  uint32_t rows = 100'000;  ///< The maximum number of rows to take from the data.
  double duration = 5;      ///< Seconds for each level, after those of `warm_up`.
  double warm_up = 1;
  bool binary = false;
  std::string token_file;
  std::string tls_ca;
  ReadOptions read;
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
