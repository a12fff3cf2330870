#pragma once

#include "exec/dataset.h"
#include "headrace/results.h"
#include "io/file_table.h"
#include "model/model.h"
#include "store/file_store.h"

namespace headrace {

/// --cache-dir, else $HEADRACE_CACHE_DIR, else `headrace` in the user's cache folder.
[[nodiscard]] Path cache_dir_of(const RunOptions& options);

/// The context and store of one command.
struct Job {
  /// `locations` are those that it will read or write, so that the budget can allow for remote ones.
  Job(const RunOptions& options, const Observer& observer, const std::vector<std::string>& locations,
      bool uses_cache = true);

  [[nodiscard]] RunReport report() const;
  [[nodiscard]] CacheReport cache_report(const std::vector<const Dataset*>& datasets) const;

  const uint64_t memory;
  Context context;
  Store store;
  FileStore files;
};

/// The text of a query or a job file, without a byte order mark. Throws a usage Error if it cannot be read.
[[nodiscard]] std::string read_small_text(const std::string& path);

/// Rethrows the current exception, as an Error if it is a failure of the machine.
[[noreturn]] void rethrow_explained();

auto run_guarded(const auto& command) {
  try {
    return command();
  } catch (...) {
    rethrow_explained();
  }
}

/// A model with the memory that it takes.
struct LoadedModel {
  Model model;
  Reservation memory;
};

[[nodiscard]] LoadedModel load_model(Context& context, const std::string& location);
void save_model(const Context& context, const Model& model, const std::string& location);

}  // namespace headrace
