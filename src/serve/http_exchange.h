// Routes HTTP requests to the service.
#pragma once

#include "serve/json_requests.h"
#include "serve/net/http_parser.h"
#include "serve/service.h"

namespace headrace::serve {

struct HttpResponse {
  Status status = Status::kOk;
  std::string_view content_type;
  std::string_view allowed_method;   ///< The Allow header, set if the status is kWrongMethod.
  std::optional<size_t> json_bytes;  ///< The size of the body's JSON, set if binary tensors follow it.
  std::string body;
  std::string version_headers;  ///< See `ServedModel::version_headers`.
};

/// Answers one connection's requests, one at a time. It knows nothing of sockets.
class HttpExchange {
 public:
  /// `decoder` must belong to the thread that calls `start`.
  HttpExchange(Service& service, JsonRequests& decoder)
      : service_(service), decoder_(decoder), inference_(service.request_budget) {}

  /// Checks the request and charges its memory as its body arrives. Throws a Refusal if the rest should not be read.
  void admit(const net::HttpMessage& request);
  /// Starts on a complete request. Unless it is answered at once, `done` is called later, on any thread. If it was
  /// queued, the caller must flush the batcher.
  [[nodiscard]] Outcome start(net::HttpMessage& request, net::Action done);
  /// Returns the response. Call it once, when the answer is ready.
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
