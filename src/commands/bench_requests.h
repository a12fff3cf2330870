#pragma once

#include "job/job.h"
#include "serve/net/http_client.h"

namespace headrace {

/// The whole text of requests to a model, from the data's first rows.
struct BenchRequests {
  std::vector<std::string> texts;
  Reservation memory;
};

/// `inputs` are the model's, each with the protocol's datatype. It takes as many rows as the options and the budget
/// allow.
[[nodiscard]] BenchRequests make_requests(Job& job, const BenchOptions& options, const net::Endpoint& endpoint,
                                          const std::string& path,
                                          const std::vector<std::pair<std::string, std::string>>& inputs);

}  // namespace headrace
