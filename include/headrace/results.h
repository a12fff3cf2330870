#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "headrace/error.h"
#include "headrace/options.h"

namespace headrace {

/// Named scores, in the order in which to show them.
using Metrics = std::vector<std::pair<std::string, double>>;

/// Counts are of blocks that passes over the data asked for.
struct TierReport {
  uint64_t hits = 0;
  uint64_t misses = 0;
  uint64_t bytes = 0;  ///< Read by the hits.
  double seconds = 0;  ///< Spent on the hits, summed over threads.
  uint64_t written_bytes = 0;
  double write_seconds = 0;
};

struct CacheReport {
  bool enabled = true;
  uint64_t files_built = 0;
  uint64_t files_reused = 0;
  std::vector<std::string> reasons;  ///< One for each file that was built.
  std::map<std::string, TierReport> tiers;
};

/// What every job reports.
struct RunReport {
  uint64_t budget_bytes = 0;
  uint64_t peak_bytes = 0;
  double seconds = 0;
  std::map<std::string, double> stages;  ///< Wall seconds.
  std::vector<Warning> warnings;
};

/// What a model predicts.
struct TargetReport {
  Task task = Task::kBinary;
  std::string column;
  std::vector<std::string> classes;  ///< For a binary task, the positive one is second.
};

struct ModelReport {
  std::string kind;
  std::string path;
  std::string digest;  ///< Of the schema, transforms and parameters.
};

struct Scores {
  uint64_t rows = 0;
  Metrics metrics;
  Metrics baseline;  ///< Of always answering the training rows' mean or class shares.
};

struct TrainResult {
  TargetReport target;
  ModelReport model;
  uint64_t train_rows = 0;
  uint64_t skipped_rows = 0;
  std::vector<std::pair<std::string, std::string>> features;  ///< Each column that the model uses, and its type.
  uint64_t passes = 0;
  Scores test;
  CacheReport cache;
  RunReport run;
};

struct EvaluateResult {
  TargetReport target;
  ModelReport model;
  uint64_t skipped_rows = 0;
  Scores test;
  CacheReport cache;
  RunReport run;
};

struct PredictResult {
  TargetReport target;
  ModelReport model;
  std::string output;
  uint64_t rows = 0;
  uint64_t skipped_rows = 0;
  RunReport run;
};

struct CacheEntry {
  std::string key;
  std::string kind;
  std::string source;  ///< What it was made from, or what is wrong with it.
  uint64_t bytes = 0;
  double build_seconds = 0;
  double idle_seconds = 0;
  bool held = false;  ///< By a running job.
};

struct CacheResult {
  CacheOptions::Action action = CacheOptions::Action::kStats;
  std::string folder;
  uint64_t limit_bytes = 0;
  std::vector<CacheEntry> entries;  ///< What the cache holds after the action.
  std::vector<CacheEntry> removed;
  CacheReport forecast;  ///< For kWhy: what a run would do.
  RunReport run;
};

}  // namespace headrace
