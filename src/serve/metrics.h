#pragma once

#include "serve/service.h"

namespace headrace::serve {

/// In Prometheus's text format.
[[nodiscard]] std::string prometheus_metrics(const Service& service);

}  // namespace headrace::serve
