// The options of `train`, and what follows from their tags.
#pragma once

#include "base/hash.h"
#include "commands/options/option_list.h"
#include "headrace/options.h"

namespace headrace {

void add_train_options(OptionList& list, TrainOptions& options);
/// Returns the schema of `train`, bound to `options`.
[[nodiscard]] std::vector<Option> train_schema(TrainOptions& options);

/// Returns the values for a model's training record, by the options' names without dashes.
[[nodiscard]] std::map<std::string, std::string> recorded_options(const TrainOptions& options);

/// Returns a digest of each option that is tagged kChangesModel, under a key such as "--seed". A checkpoint is resumed
/// only if they are the same.
[[nodiscard]] std::map<std::string, Digest> option_identity(const TrainOptions& options);

}  // namespace headrace
