#pragma once

#include <map>
#include <string>

#include "train/trainer.h"

namespace headrace {

/// What a training job is, part by part, so that a resumed one can say what differs.
using JobIdentity = std::map<std::string, Digest>;

/// How far training has come.
struct Cursor {
  uint64_t passes = 0;
  uint64_t windows = 0;  ///< Finished in the current pass.

  void fields(auto& archive) { archive(passes, windows); }
};

/// Checkpoints of version 1 belong to jobs that read and split their table as models of format 2 did.
inline constexpr uint64_t kFirstCheckpointVersion = 1;
inline constexpr uint64_t kCheckpointVersion = 2;

void save_checkpoint(const Context& context, const Path& path, uint64_t version, const JobIdentity& job, Cursor cursor,
                     const StateRegions& regions);

/// That of the file or, if there is none that can be read, the current one.
[[nodiscard]] uint64_t checkpoint_version(const Path& path);

/// Also removes the draft of a run that was killed while saving.
void remove_checkpoint(const Path& path);

/// Fills the regions with their saved state. Throws an Error if the checkpoint is damaged, newer, or of another job.
[[nodiscard]] Cursor load_checkpoint(const Path& path, const JobIdentity& job, const StateRegions& regions);
/// The same for a state of one region, of any size.
[[nodiscard]] Bytes load_checkpoint_bytes(const Path& path, const JobIdentity& job);

}  // namespace headrace
