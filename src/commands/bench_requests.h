#pragma once

#include "job/job.h"
#include "serve/net/http_client.h"

namespace headrace {

/// The whole text of requests to a model, from the data's first rows.
struct BenchRequests {
  std::vector<std::string> texts;
  Reservation memory;
};

/// Makes requests from as many rows as the options and the budget allow. `inputs` are the model's inputs, each with its
/// datatype in the protocol.
[[nodiscard]] BenchRequests make_requests(Job& job, const BenchOptions& options, const net::Endpoint& endpoint,
                                          const std::string& path,
                                          const std::vector<std::pair<std::string, std::string>>& inputs);

}  // namespace headrace
