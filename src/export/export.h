#pragma once

#include "model/model.h"
#include "runtime/context.h"

namespace headrace {

struct Exported {
  std::string bytes;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

// Each throws a usage Error that says what the format cannot hold.

/// Takes each raw column as a tensor of shape [rows, 1], of doubles or strings, and gives `predict`'s columns.
[[nodiscard]] Exported to_onnx(const Model& model);

/// As JSON, or else as UBJSON. It takes raw numbers, and for each category a code that its `categories` attribute
/// lists.
[[nodiscard]] Exported to_xgboost(Context& context, const Model& model, bool as_text);

/// Throws unless every feature is a number, a part of a time, or a category whose values the model can name.
void check_exportable(const Model& model, const std::string& format);

}  // namespace headrace
