// How the server fits itself into its memory budget and the limits of the process.
#pragma once

#include "headrace/error.h"
#include "headrace/options.h"
#include "serve/log.h"

namespace headrace::serve {

/// What a budget must leave for connections and requests at the start.
inline constexpr uint64_t kMinRequestBytes = 16 * kMiB;
/// The baseline has room for this many connections beyond the limit, so that health checks need no free memory.
inline constexpr size_t kPrepaidSurplusConnections = 32;

[[nodiscard]] uint64_t budget_bytes(const ServeOptions& options);
/// What the program takes without any model, cache or connection.
[[nodiscard]] uint64_t baseline_bytes();
[[nodiscard]] uint64_t response_cache_bytes(const ServeOptions& options);
[[nodiscard]] uint64_t connection_bytes(const ServeOptions& options);

/// The error for a budget in which the server could not start. It advises one that holds all the models.
[[nodiscard]] Error budget_too_small(const ServeOptions& options);

/// The most that the server takes on at once.
struct Capacity {
  unsigned threads = 1;  ///< Event loops, and as many threads for long batches.
  size_t connections = 0;
  size_t surplus_connections = 0;  ///< Beyond those, kept for long enough to be refused or to check health.
};

/// Lowers what the options ask for to what fits in `free_bytes`, the descriptor limit and the address space, and logs
/// that. It first raises the descriptor limit as far as it may.
[[nodiscard]] Capacity plan_capacity(const ServeOptions& options, uint64_t free_bytes, const Log& log);

}  // namespace headrace::serve
