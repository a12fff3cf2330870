// The bodies of HTTP's answers to requests for predictions.
#pragma once

#include "serve/inference.h"

namespace headrace::serve {

/// Appends KServe's tensors. If any are binary, returns the size of the JSON before them.
std::optional<size_t> encode_tensors(const Inference& inference, std::string& out);
/// Appends a list of records, or the only one.
void encode_records(const Inference& inference, bool as_list, std::string& out);

}  // namespace headrace::serve
