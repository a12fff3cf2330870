// One function for each command. Each throws headrace::Error on failure, and then leaves earlier outputs as they were.
#pragma once

#include <string_view>

#include "headrace/observer.h"
#include "headrace/options.h"
#include "headrace/results.h"

namespace headrace {

HEADRACE_API TrainResult train(const TrainOptions& options, const Observer& observer = {});
HEADRACE_API PredictResult predict(const PredictOptions& options, const Observer& observer = {});
HEADRACE_API EvaluateResult evaluate(const EvaluateOptions& options, const Observer& observer = {});
HEADRACE_API CompareResult compare(const CompareOptions& options, const Observer& observer = {});
HEADRACE_API DriftResult check_drift(const DriftOptions& options, const Observer& observer = {});
HEADRACE_API InspectResult inspect(const InspectOptions& options, const Observer& observer = {});
HEADRACE_API ExportResult export_model(const ExportOptions& options, const Observer& observer = {});
HEADRACE_API PrepareResult prepare(const PrepareOptions& options, const Observer& observer = {});
HEADRACE_API SqlResult run_sql(const SqlOptions& options, const Observer& observer = {});
HEADRACE_API BenchResult bench(const BenchOptions& options, const Observer& observer = {});
HEADRACE_API CacheResult manage_cache(const CacheOptions& options, const Observer& observer = {});

// A location is a path or a URL.
HEADRACE_API ModelHandle read_model(const std::string& location, const RunOptions& run = {},
                                    const Observer& observer = {});
HEADRACE_API void write_model(const Model& model, const std::string& location, const RunOptions& run = {},
                              const Observer& observer = {});
// The bytes are those of the model's file.
HEADRACE_API ModelHandle model_from_bytes(std::string_view bytes);
HEADRACE_API std::string model_to_bytes(const Model& model);

/// Returns headrace's version, such as "0.1.0".
HEADRACE_API const char* version();

/// A program that may have used s3:// must call this before `main` returns, as the AWS library requires.
HEADRACE_API void shut_down();

}  // namespace headrace
