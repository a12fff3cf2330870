// The format is in docs/formats.md.
#pragma once

#include "model/model.h"
#include "runtime/context.h"

namespace headrace {

/// Hands the file's bytes to `write`, piece by piece.
void encode_model(const Model& model, const std::function<void(ByteView)>& write);

/// Throws an Error that names `name` unless `bytes` start a model of a version that this one reads.
void check_model_prefix(ByteView bytes, const std::string& name);

/// Throws an Error that names `name` unless `bytes` are a whole model of a version that this one reads.
[[nodiscard]] std::unique_ptr<Model> decode_model(ByteView bytes, const std::string& name,
                                                  ModelParts parts = ModelParts::kAll);

}  // namespace headrace
