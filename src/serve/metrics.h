// The server's metrics, for the /metrics route.
#pragma once

#include "serve/service.h"

namespace headrace::serve {

/// Returns all metrics in Prometheus's text format.
[[nodiscard]] std::string prometheus_metrics(const Service& service);

}  // namespace headrace::serve
