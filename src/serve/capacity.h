// How the server fits itself into its memory budget and the limits of the process.
#pragma once

#include "headrace/error.h"
#include "headrace/options.h"
#include "serve/log.h"

namespace headrace::serve {

/// At startup, the budget must leave at least this much for connections and requests.
inline constexpr uint64_t kMinRequestBytes = 16 * kMiB;
/// The baseline has room for this many connections beyond the limit, so that health checks need no free memory.
inline constexpr size_t kPrepaidSurplusConnections = 32;

[[nodiscard]] uint64_t budget_bytes(const ServeOptions& options);
/// Returns the memory that the program takes without any model, cache or connection.
[[nodiscard]] uint64_t baseline_bytes();
[[nodiscard]] uint64_t response_cache_bytes(const ServeOptions& options);
[[nodiscard]] uint64_t connection_bytes(const ServeOptions& options);

/// Returns the error for a budget that is too small to start in. It advises a budget that holds all the models.
[[nodiscard]] Error budget_too_small(const ServeOptions& options);

/// The limits on how much the server takes on at once.
struct Capacity {
  unsigned threads = 1;  ///< The number of event loops, and also of threads for long batches.
  size_t connections = 0;
  size_t surplus_connections = 0;  ///< Extra connections, kept only to be refused or to check health.
};

/// Lowers the requested threads and connections to what fits in `free_bytes`, the descriptor limit and the address
/// space, and logs any reduction. It first raises the descriptor limit as far as it may.
[[nodiscard]] Capacity plan_capacity(const ServeOptions& options, uint64_t free_bytes, const Log& log);

}  // namespace headrace::serve
