#pragma once

#include <memory>
#include "learners/trees/trees_model.h"

namespace headrace::trees {

/// Explains trees by TreeSHAP. A category's statistics count as that category, and a cross is divided equally among its
/// columns. A linear start is explained exactly, and what splits on its margin add goes to the columns by the sizes of
/// their terms in it. The model must outlive the result.
[[nodiscard]] std::unique_ptr<Explainer> make_trees_explainer(const TreesModel& model);
[[nodiscard]] uint64_t trees_explainer_bytes(const TreesModel& model);

}  // namespace headrace::trees
