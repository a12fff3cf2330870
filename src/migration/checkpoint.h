#pragma once

#include "headrace/options.h"
#include "model/checkpoint_header.h"
#include "model/model_spec.h"

namespace headrace::migration {

inline constexpr uint64_t kCheckpointVersion = 1;

/// Turns the header of a checkpoint of version 1 into today's, by giving its unnamed regions the names of parts.
[[nodiscard]] CheckpointHeader checkpoint_header(ByteView bytes, const std::string& learner);

/// The digests that such a checkpoint has for this job. `split` is the rule before any sampling. The digest of the
/// model of --init cannot be compared, since digests of models have changed, and nor can that of the files.
[[nodiscard]] JobIdentity job_identity(const TrainOptions& options, const std::string& learner, const ModelSpec& spec,
                                       const SplitRule& split, const Digest& marks, bool has_replicas);

/// Returns the parameters whose defaults have changed since, in a way that a checkpoint's state depends on.
[[nodiscard]] std::map<std::string, std::string> default_params(const std::string& learner);

}  // namespace headrace::migration
