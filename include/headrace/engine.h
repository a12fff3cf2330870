// One function for each command. Each throws headrace::Error on failure, and then leaves earlier outputs as they were.
#pragma once

#include "headrace/observer.h"
#include "headrace/options.h"
#include "headrace/results.h"

namespace headrace {

TrainResult train(const TrainOptions& options, const Observer& observer = {});
PredictResult predict(const PredictOptions& options, const Observer& observer = {});
EvaluateResult evaluate(const EvaluateOptions& options, const Observer& observer = {});
InspectResult inspect(const InspectOptions& options, const Observer& observer = {});
ExportResult export_model(const ExportOptions& options, const Observer& observer = {});
PrepareResult prepare(const PrepareOptions& options, const Observer& observer = {});
SqlResult run_sql(const SqlOptions& options, const Observer& observer = {});
CacheResult manage_cache(const CacheOptions& options, const Observer& observer = {});

/// A program that may have used s3:// must call this before `main` returns, as the AWS library requires.
void shut_down();

}  // namespace headrace
