// Loading and saving a job's models.
#pragma once

#include "job/job.h"

namespace headrace {

/// A model, with the reservation for its memory.
struct LoadedModel {
  ModelHandle model;
  Reservation memory;
};

/// Loads a model from a path or a URL, or takes the caller's in-memory model of that name.
[[nodiscard]] LoadedModel load_model(Job& job, const std::string& location);
/// Throws a usage Error if `location` is empty, is standard output, or has a table's extension.
void check_model_name(const std::string& location);
void save_model(const Context& context, const Model& model, const std::string& location);

}  // namespace headrace
