#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace headrace {

/// The numbers are stored in model files: only append.
enum class Task : uint8_t { kBinary = 0, kMulticlass = 1, kRegression = 2 };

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
};

struct EvaluateOptions {
  std::string model;
  std::vector<std::string> data;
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
