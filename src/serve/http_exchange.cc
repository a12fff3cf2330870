#include "serve/http_exchange.h"

#include <charconv>

#include "serve/descriptions.h"
#include "serve/json_responses.h"
#include "serve/metrics.h"
#include "serve/openapi.h"

namespace headrace::serve {
namespace {

constexpr size_t kMaxSegments = 8;

/// Splits a path into its segments, and decodes their %XX escapes.
void split_path(std::string_view target, std::vector<std::string>& segments) {
  segments.clear();
  target = target.substr(0, std::min(target.find('?'), 2 * kKiB));
  for (size_t i = 0; i < target.size() && segments.size() <= kMaxSegments; ++i) {
    if (target[i] == '/') continue;
    if (i == 0 || target[i - 1] == '/') segments.emplace_back();
    const char* digits = target.data() + i + 1;
    uint8_t byte = 0;
    const bool is_escape =
        target[i] == '%' && i + 2 < target.size() && std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    segments.back() += is_escape ? static_cast<char>(byte) : target[i];
    i += is_escape ? 2 : 0;
  }
}

/// Whether `path` has the segments of `pattern`, in which `*` stands for any one segment.
bool is(std::span<const std::string> path, std::initializer_list<std::string_view> pattern) {
  return std::ranges::equal(
      path, pattern, [](std::string_view part, std::string_view wanted) { return wanted == "*" || part == wanted; });
}

Refusal no_route() {
  return {Status::kNotFound,
          "there is no such route. POST records to /predict/NAME, or tensors to /v2/models/NAME/infer. "
          "POST /v2/repository/index lists the models."};
}

size_t json_bytes_of(const net::HttpMessage& request) {
  const std::optional<std::string_view> text = request.header("inference-header-content-length");
  if (!text) return request.body.size();
  const std::optional<size_t> bytes = parse_as<size_t>(*text);
  if (!bytes || *bytes > request.body.size())
    throw Refusal("Inference-Header-Content-Length is not a size within the body");
  return *bytes;
}

}  // namespace

void HttpExchange::check_hosts(const net::HttpMessage& request) {
  if (has_checked_hosts_) return;
  has_checked_hosts_ = true;
  // A browser always sends Host, and some health probes send none.
  if (request.authority) service_.hosts.check_host(*request.authority);
  if (request.origin) service_.hosts.check_origin(*request.origin);
}

void HttpExchange::admit(const net::HttpMessage& request) {
  check_hosts(request);
  if (admitted_bytes_ == 0) service_.authorise(request.header("authorization"));
  // A body of unknown length grows by doubling.
  const size_t copies = request.header("content-length") ? 1 : 2;
  const size_t new_bytes = request.body.size() - admitted_bytes_;
  admitted_bytes_ = request.body.size();
  inference_.memory.take(copies * new_bytes);
}

Outcome HttpExchange::start(net::HttpMessage& request, net::Action done) {
  try {
    return route(request, std::move(done));
  } catch (const std::exception& error) {
    refuse(Refusal::of(error));
    return Outcome::kAnswered;
  }
}

Outcome HttpExchange::route(net::HttpMessage& request, net::Action done) {
  check_hosts(request);
  split_path(request.target, path_);
  const Segments path = path_;
  if (is(path, {"v2", "health", "live"})) return answer(request, R"({"live":true})");
  if (is(path, {"v2", "health", "ready"})) {
    if (service_.is_ready()) return answer(request, R"({"ready":true})");
    throw Refusal(Status::kUnavailable, service_.is_draining ? "the server is stopping" : "no model is loaded");
  }
  admit(request);
  if (is(path, {"predict", "*"})) return predict(request, path[1], "", Form::kRecords, std::move(done));
  if (is(path, {"predict", "*", "versions", "*"}))
    return predict(request, path[1], path[3], Form::kRecords, std::move(done));
  if (is(path, {"metrics"}))
    return answer(request, prometheus_metrics(service_), "text/plain; version=0.0.4; charset=utf-8");
  if (is(path, {"openapi.json"})) return answer(request, openapi_description(service_));
  if (is(path, {"v2"})) return answer(request, server_metadata());
  if (is(path, {"v2", "models", "stats"})) return answer(request, model_statistics(service_, "", ""));
  if (path.size() > 2 && is(path.first(2), {"v2", "models"}))
    return route_model(request, path.subspan(2), std::move(done));
  if (path.size() > 2 && is(path.first(2), {"v2", "repository"}))
    return route_repository(request, path.subspan(2), std::move(done));
  throw no_route();
}

Outcome HttpExchange::route_model(net::HttpMessage& request, Segments path, net::Action done) {
  const bool has_version = path.size() > 2 && path[1] == "versions";
  const std::string_view name = path[0];
  const std::string_view version = has_version ? std::string_view(path[2]) : "";
  const Segments action = path.subspan(has_version ? 3 : 1);
  if (is(action, {"infer"})) return predict(request, name, version, Form::kTensors, std::move(done));
  if (action.empty()) return answer(request, model_metadata(service_, name, version));
  if (is(action, {"config"})) return answer(request, model_config(service_, name, version));
  if (is(action, {"stats"})) return answer(request, model_statistics(service_, name, version));
  if (!is(action, {"ready"})) throw no_route();
  return answer(request,
                formatted(R"({{"name":{},"ready":true}})", json_string(service_.repository.find(name, version)->name)));
}

Outcome HttpExchange::route_repository(net::HttpMessage& request, Segments path, net::Action done) {
  const bool is_index = is(path, {"index"});
  if (!is_index && !is(path, {"models", "*", "load"}) && !is(path, {"models", "*", "unload"})) throw no_route();
  if (!is_index || request.method != "GET") expect_method(request, "POST");
  const Reservation parsing = inference_.memory.borrow(kJsonExpansion * request.body.size());
  simdjson::dom::parser parser;
  const simdjson::dom::element body =
      parse_json(parser, request.body.empty() ? std::string_view("{}") : request.body, "the body");
  if (is_index) {
    bool only_ready = false;
    response_.body = repository_index(service_, body["ready"].get(only_ready) == simdjson::SUCCESS && only_ready);
    return Outcome::kAnswered;
  }
  if (request.origin) throw Refusal(Status::kForbidden, "a web page may not load or unload models");
  std::vector<std::string> parameters;
  if (simdjson::dom::object given; body["parameters"].get(given) == simdjson::SUCCESS) {
    for (const auto field : given) parameters.emplace_back(field.key);
  }
  service_.manage(path[1], path[2] == "load", parameters, [this, done = std::move(done)](const Refusal* refusal) {
    if (refusal != nullptr) refuse(*refusal);
    done();
  });
  return Outcome::kHandedOver;
}

Outcome HttpExchange::predict(net::HttpMessage& request, std::string_view name, std::string_view version, Form form,
                              net::Action done) {
  expect_method(request, "POST");
  inference_.started = Clock::now();
  inference_.model = service_.repository.find(name, version);
  response_.version_headers = inference_.model->version_headers;
  service_.decompress(request.header("content-encoding").value_or("identity"), request.body, inference_.memory);
  if (form == Form::kTensors) {
    decoder_.decode_tensors(request.body, json_bytes_of(request), inference_);
    form_ = form;
  } else {
    const bool is_list = decoder_.decode_records(request.body, inference_);
    form_ = is_list ? form : Form::kRecord;
  }
  return service_.start(inference_, std::move(done)) ? Outcome::kAnswered : Outcome::kQueued;
}

Outcome HttpExchange::answer(const net::HttpMessage& request, std::string body, std::string_view content_type) {
  if (request.method != "HEAD") expect_method(request, "GET");
  inference_.memory.take(body.size());
  response_.body = std::move(body);
  response_.content_type = content_type;
  return Outcome::kAnswered;
}

void HttpExchange::expect_method(const net::HttpMessage& request, std::string_view method) {
  if (request.method == method) return;
  response_.allowed_method = method;
  throw Refusal(Status::kWrongMethod, formatted("this route takes {}", method));
}

void HttpExchange::refuse(const Refusal& refusal) {
  form_ = Form::kNone;
  inference_.finish(false);
  service_.count_refusal(refusal.status());
  response_.status = refusal.status();
  response_.json_bytes.reset();
  response_.body = formatted("{{\"error\":{}}}\n", json_string(refusal.what()));
}

const HttpResponse& HttpExchange::finish() {
  try {
    if (inference_.ticket.failed) throw Refusal::no_memory();
    if (form_ == Form::kTensors) response_.json_bytes = encode_tensors(inference_, response_.body);
    if (form_ > Form::kTensors) encode_records(inference_, form_ == Form::kRecords, response_.body);
    if (form_ != Form::kNone) inference_.finish(true);
  } catch (const std::exception& error) {
    refuse(Refusal::of(error));
  }
  if (response_.content_type.empty())
    response_.content_type = response_.json_bytes ? "application/octet-stream" : "application/json";
  return response_;
}

void HttpExchange::clear() {
  std::string body = std::move(response_.body);
  body.clear();
  if (body.capacity() > 4 * kKiB) body.shrink_to_fit();
  std::string headers = std::move(response_.version_headers);
  headers.clear();
  response_ = {.body = std::move(body), .version_headers = std::move(headers)};
  form_ = Form::kNone;
  admitted_bytes_ = 0;
  has_checked_hosts_ = false;
  inference_.memory.clear();
}

}  // namespace headrace::serve
