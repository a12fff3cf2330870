#pragma once

#include "serve/json_requests.h"
#include "serve/net/http_parser.h"
#include "serve/service.h"

namespace headrace::serve {

struct HttpResponse {
  Status status = Status::kOk;
  std::string_view content_type;
  std::string_view allowed_method;   ///< With kWrongMethod.
  std::optional<size_t> json_bytes;  ///< If binary tensors follow them.
  std::string body;
};

/// Takes one connection's requests to their routes, one at a time. It knows nothing of sockets.
class HttpExchange {
 public:
  /// `decoder` is that of the thread which calls `start`.
  HttpExchange(Service& service, JsonRequests& decoder)
      : service_(service), decoder_(decoder), inference_(service.request_budget) {}

  /// Call it as a body arrives. Throws a Refusal if the rest is not to be read.
  void admit(const net::HttpMessage& request);
  /// Unless the request is answered at once, `done` is called later, on any thread. If it was queued, the caller must
  /// flush the batcher.
  [[nodiscard]] Outcome start(net::HttpMessage& request, net::Action done);
  /// Call it once, when the answer is there.
  [[nodiscard]] const HttpResponse& finish();
  void refuse(const Refusal& refusal);
  /// Frees what the last request held.
  void clear();

 private:
  enum class Form : uint8_t { kNone, kTensors, kRecords, kRecord };
  using Segments = std::span<const std::string>;

  void check_hosts(const net::HttpMessage& request);
  Outcome route(net::HttpMessage& request, net::Action done);
  Outcome route_model(net::HttpMessage& request, Segments path, net::Action done);
  Outcome route_repository(net::HttpMessage& request, Segments path, net::Action done);
  Outcome predict(net::HttpMessage& request, std::string_view name, std::string_view version, Form form,
                  net::Action done);
  Outcome answer(const net::HttpMessage& request, std::string body, std::string_view content_type = "application/json");
  void expect_method(const net::HttpMessage& request, std::string_view method);

  Service& service_;
  JsonRequests& decoder_;
  Inference inference_;
  Form form_ = Form::kNone;
  size_t admitted_bytes_ = 0;
  bool has_checked_hosts_ = false;
  std::vector<std::string> path_;
  HttpResponse response_;
};

}  // namespace headrace::serve
