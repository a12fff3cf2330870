#pragma once

#include "model/model.h"

namespace headrace {

/// Exports a model as an ONNX file. The graph takes each raw column as a tensor of shape [rows, 1], of doubles or
/// strings, and gives `predict`'s columns. Throws a usage Error that says what the format cannot hold.
[[nodiscard]] Exported to_onnx(const Model& model);

}  // namespace headrace
