#pragma once

#include <future>

#include "serve/http_exchange.h"

namespace headrace::serve {

/// It serves "m", which has a column of every type, under small limits.
inline Service& service() {
  static net::EventLoop keeper;
  static Service served({.models = {SEEDS "/m.hrm"},
                         .no_grpc = true,
                         .max_body = 6000,
                         .max_rows = 50,
                         .run = {.memory = 8 * kGiB, .threads = 1, .cache_size = 64 * kKiB}},
                        true, keeper);
  return served;
}

/// Any outcome but an answer or a plain refusal is a fault, and so is JSON that does not parse or memory that is kept.
inline void answer(net::HttpMessage& request) {
  static JsonRequests decoder(service().options.max_rows);
  const uint64_t available = service().budget.available();
  HttpExchange exchange(service(), decoder);
  const auto answered = std::make_shared<std::promise<void>>();
  if (exchange.start(request, [answered] { answered->set_value(); }) != Outcome::kAnswered) {
    service().batcher.flush(std::chrono::seconds(1));
    answered->get_future().wait();
  }
  const HttpResponse& response = exchange.finish();
  const std::string json = response.body.substr(0, response.json_bytes.value_or(SIZE_MAX));
  const bool is_json = response.content_type.starts_with("application/");
  simdjson::dom::parser parser;
  if (response.status >= Status::kInternal || (is_json && parser.parse(json).error() != 0)) std::abort();
  exchange.clear();
  if (service().budget.available() != available) std::abort();
}

}  // namespace headrace::serve
