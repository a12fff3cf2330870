// The header of a checkpoint file, which identifies the job and lists the saved parts.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/archive.h"

namespace headrace {

/// A digest of each aspect of a training job, by that aspect's name, so that a resumed job can say what has changed.
using JobIdentity = std::map<std::string, Digest>;

/// How far training has come.
struct Cursor {
  uint64_t passes = 0;
  uint64_t windows = 0;  ///< The number of windows finished in the current pass.
  void fields(auto& archive) { archive(passes, windows); }
};

/// Describes the parts of a trainer's state, which follow it in a checkpoint.
struct CheckpointHeader {
  struct Part {
    std::string name;
    uint32_t version = 1;
    uint64_t size = 0;
    uint64_t checksum = 0;
    uint64_t padding = 0;  ///< The number of bytes at the part's end that are only padding.
    void fields(auto& archive) { archive(name, version, size, checksum, padding); }
  };

  JobIdentity job;
  Cursor cursor;
  std::vector<Part> parts;

  void fields(auto& archive) { archive(job, cursor, parts); }
};

}  // namespace headrace
