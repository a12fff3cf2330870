// Reads Delta Lake's transaction log. See the protocol: https://github.com/delta-io/delta/blob/master/PROTOCOL.md
#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/locate/file_system.h"

namespace headrace {

inline constexpr const char* kDeltaLogFolder = "_delta_log";

/// A Delta table's latest version.
struct DeltaSnapshot {
  /// The live data files, by path relative to the table's folder, each with its partition values.
  std::map<std::string, std::vector<PathValue>> files;
  Reservation memory;
};

/// Replays the log of the table in `root` from its last checkpoint. Throws if the table needs a feature that headrace
/// lacks, and names that feature.
[[nodiscard]] DeltaSnapshot read_delta_log(const Context& context, const FileSystem& files, const std::string& root);

}  // namespace headrace
