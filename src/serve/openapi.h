#pragma once

#include "serve/service.h"

namespace headrace::serve {

/// Returns an OpenAPI 3.1 description, as JSON, of the plain route of each model that is being served.
[[nodiscard]] std::string openapi_description(const Service& service);

}  // namespace headrace::serve
