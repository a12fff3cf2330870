// Encodes and decodes model files. docs/formats.md describes the format.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "model/model.h"
#include "runtime/context.h"

namespace headrace {

/// Hands the file's bytes to `write`, piece by piece.
void encode_model(const Model& model, const std::function<void(ByteView)>& write);

/// Throws an Error that names `name` unless `bytes` are the start of a model file in a version that this release reads.
void check_model_prefix(ByteView bytes, const std::string& name);

/// Decodes a model. Throws an Error that names `name` unless `bytes` are a whole model file in a version that this
/// release reads.
[[nodiscard]] std::unique_ptr<Model> decode_model(ByteView bytes, const std::string& name,
                                                  ModelParts parts = ModelParts::kAll);

}  // namespace headrace
