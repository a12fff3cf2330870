// The protocol's answers about the server and its models, as the JSON that HTTP sends and gRPC converts. Those about
// one model throw a Refusal if there is none such. An empty version is the highest.
#pragma once

#include "serve/service.h"

namespace headrace::serve {

[[nodiscard]] std::string server_metadata();
[[nodiscard]] std::string model_metadata(const Service& service, std::string_view name, std::string_view version);
[[nodiscard]] std::string model_config(const Service& service, std::string_view name, std::string_view version);
/// Here an empty name or version stands for all.
[[nodiscard]] std::string model_statistics(const Service& service, std::string_view name, std::string_view version);
[[nodiscard]] std::string repository_index(const Service& service, bool only_ready);

}  // namespace headrace::serve
