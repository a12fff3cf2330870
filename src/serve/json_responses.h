// Encodes predictions as the bodies of HTTP responses.
#pragma once

#include "serve/inference.h"

namespace headrace::serve {

/// Appends the predictions as KServe tensors. If any are binary, returns the size of the JSON before them.
std::optional<size_t> encode_tensors(const Inference& inference, std::string& out);
/// Appends the predictions as a list of records or, without `as_list`, as a single record.
void encode_records(const Inference& inference, bool as_list, std::string& out);

}  // namespace headrace::serve
