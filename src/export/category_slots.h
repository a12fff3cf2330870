// ONNX can neither hash nor normalise text, so its lookup tables must list each cell with its slot.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "model/model_spec.h"

namespace headrace {

struct CategorySlots {
  std::map<std::string, int64_t> of_text;
  int64_t of_others = kUnknownSlot;  ///< In a hashed table, it is a slot that no listed value has.
};

/// Returns the slot of each spelling that training saw and, for a column of text, of the usual other ones.
[[nodiscard]] CategorySlots category_slots(const ModelSpec& model, size_t table);

}  // namespace headrace
