#pragma once

#include "base/archive.h"

namespace headrace {

/// What a training job is, as digests by what each stands for, so that a resumed job can say what differs.
using JobIdentity = std::map<std::string, Digest>;

/// How far training has come.
struct Cursor {
  uint64_t passes = 0;
  uint64_t windows = 0;  ///< Finished in the current pass.
  void fields(auto& archive) { archive(passes, windows); }
};

/// Describes the parts of a trainer's state, which follow it in a checkpoint.
struct CheckpointHeader {
  struct Part {
    std::string name;
    uint32_t version = 1;
    uint64_t size = 0;
    uint64_t checksum = 0;
    uint64_t padding = 0;  ///< That many of its last bytes mean nothing.
    void fields(auto& archive) { archive(name, version, size, checksum, padding); }
  };

  JobIdentity job;
  Cursor cursor;
  std::vector<Part> parts;

  void fields(auto& archive) { archive(job, cursor, parts); }
};

}  // namespace headrace
