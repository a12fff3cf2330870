#pragma once

#include <map>
#include <string>

#include "learn/trainer.h"

namespace headrace {

/// What a training job is, part by part, so that a resumed one can say what differs.
using JobIdentity = std::map<std::string, Digest>;

/// How far training has come.
struct Cursor {
  uint64_t passes = 0;
  uint64_t windows = 0;  ///< Finished in the current pass.

  void fields(auto& archive) { archive(passes, windows); }
};

void save_checkpoint(const Context& context, const Path& path, const JobIdentity& job, Cursor cursor,
                     const StateRegions& regions);

/// Also removes the draft of a run that was killed while saving.
void remove_checkpoint(const Path& path);

/// Fills the regions with their saved state. Throws an Error if the checkpoint is damaged, newer, or of another job.
[[nodiscard]] Cursor load_checkpoint(const Path& path, const JobIdentity& job, const StateRegions& regions);
/// The same for a state of one region, of any size.
[[nodiscard]] Bytes load_checkpoint_bytes(const Path& path, const JobIdentity& job);

}  // namespace headrace
