// Models on their way from and to files.
#pragma once

#include "job/job.h"

namespace headrace {

/// A model with the memory that it takes.
struct LoadedModel {
  ModelHandle model;
  Reservation memory;
};

/// `location` may name one of the caller's own.
[[nodiscard]] LoadedModel load_model(Job& job, const std::string& location);
/// Throws unless a model may be saved under that name, which no table has.
void check_model_name(const std::string& location);
void save_model(const Context& context, const Model& model, const std::string& location);

}  // namespace headrace
