// Writes the configuration under which NVIDIA Triton serves an ONNX export.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/model.h"

namespace headrace {

/// Returns the text of config.pbtxt. Without `gpus`, the model runs on the CPU.
[[nodiscard]] std::string triton_config(const std::string& name, const Exported& onnx_model,
                                        const std::vector<uint32_t>& gpus);
/// Whether a text is as `triton_config` returned it.
[[nodiscard]] bool is_unedited_triton_config(std::string_view text);

}  // namespace headrace
