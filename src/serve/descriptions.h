// The protocol's descriptions of the server and its models, as JSON that HTTP sends and gRPC converts. The functions
// for one model throw a Refusal if it does not exist. An empty version means the highest.
#pragma once

#include "serve/service.h"

namespace headrace::serve {

[[nodiscard]] std::string server_metadata();
[[nodiscard]] std::string model_metadata(const Service& service, std::string_view name, std::string_view version);
[[nodiscard]] std::string model_config(const Service& service, std::string_view name, std::string_view version);
/// Here an empty name or version means all of them.
[[nodiscard]] std::string model_statistics(const Service& service, std::string_view name, std::string_view version);
[[nodiscard]] std::string repository_index(const Service& service, bool only_ready);

}  // namespace headrace::serve
