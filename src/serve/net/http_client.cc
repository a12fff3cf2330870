#include "serve/net/http_client.h"

#include <utility>

#include "base/text.h"
#include "headrace/error.h"

namespace headrace::net {

Endpoint::Endpoint(const std::string& location, std::string bearer, const std::string& authority)
    : url(location.find("://") == std::string::npos ? "http://" + location : location), token(std::move(bearer)) {
  url.erase(url.find_last_not_of('/') + 1);
  const bool is_secure = url.starts_with("https://");
  const bool has_known_scheme = is_secure || url.starts_with("http://");
  const size_t start = has_known_scheme ? url.find("://") + 3 : url.size();
  const size_t end = std::min(url.find('/', start), url.size());
  host = url.substr(start, end - start);
  prefix = url.substr(end);
  port = is_secure ? "443" : "80";
  if (const size_t colon = host.rfind(':'); colon != std::string::npos && !host.ends_with(']')) {
    port = host.substr(colon + 1);
    host.erase(colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.empty() || url.find_first_of("@ ?\r\n") != std::string::npos) {
    throw Error(ErrorKind::kUsage, "bad_url", "URL is not the address of an HTTP server",
                "Give it as in http://127.0.0.1:8000. A token goes in [--token-file]."_msg);
  }
  if (is_secure) tls = Tls::for_client(authority);
}

std::string Endpoint::request(const std::string& path, const std::string& headers,
                              const std::optional<std::string>& body) const {
  const std::string name = host.find(':') == std::string::npos ? host : "[" + host + "]";
  std::string text =
      formatted("{} {}{} HTTP/1.1\r\nHost: {}:{}\r\n{}", body ? "POST" : "GET", prefix, path, name, port, headers);
  if (!token.empty()) text += formatted("Authorization: Bearer {}\r\n", token);
  return body ? formatted("{}Content-Length: {}\r\n\r\n{}", text, body->size(), *body) : text + "\r\n";
}

HttpClient::HttpClient(EventLoop& loop, const Endpoint& endpoint) : loop_(loop), endpoint_(endpoint) {}

void HttpClient::send(std::string_view request, Answered answered) {
  request_ = request;
  answered_ = std::move(answered);
  if (is_open_) return write();
  // This may be a callback of the old channel, so the channel is replaced only after it returns.
  loop_.post([this] {
    constexpr uint64_t kMaxBodyBytes = 256 * kMiB;
    parser_.emplace(HttpParser::Side::kResponses, kMaxBodyBytes);
    channel_ = std::make_unique<Channel>(loop_, endpoint_.tls);
    channel_->connect(endpoint_.host, endpoint_.port, [this](const std::string& problem) {
      if (!problem.empty()) return end(problem);
      write();
    });
  });
}

void HttpClient::cancel() {
  if (answered_ && channel_) channel_->close();
}

// A server may close before it has read all of a request that it refuses, so the answer is read even if writing fails.
void HttpClient::write() {
  channel_->write(request_, "", [this](size_t) {
    parser_->next();
    read();
  });
}

void HttpClient::read() {
  channel_->read_some(parser_->room(), [this](size_t bytes) {
    if (bytes == 0) return end("the connection ended without an answer");
    const HttpParser::Progress progress = parser_->advance(bytes);
    if (progress < HttpParser::Progress::kDone) return read();
    end(progress == HttpParser::Progress::kDone ? "" : "the answer is not HTTP/1.1");
  });
}

void HttpClient::end(const std::string& problem) {
  is_open_ = problem.empty() && parser_->message().keeps_alive;
  if (!is_open_) channel_->close();
  std::exchange(answered_, nullptr)(problem.empty() ? &parser_->message() : nullptr, problem);
}

HttpMessage fetch(const Endpoint& endpoint, const std::string& request) {
  constexpr double kTimeoutSeconds = 20;
  EventLoop loop;
  HttpClient client(loop, endpoint);
  HttpMessage response;
  std::string failure;
  loop.after(kTimeoutSeconds, [&] { client.cancel(); });
  client.send(request, [&](const HttpMessage* message, const std::string& problem) {
    if (message != nullptr) response = *message;
    failure = problem;
    loop.stop();
  });
  loop.run();
  if (failure.empty()) return response;
  throw Error(
      ErrorKind::kUsage, "no_server", formatted("cannot reach {}: {}", printable(endpoint.url), failure),
      "Give the URL that [`headrace serve`] printed, not its gRPC port. A private certificate needs [--tls-ca]."_msg);
}

std::string escaped(std::string_view segment) {
  std::string text;
  for (const char c : segment) {
    const bool is_plain = is_digit(c) || is_letter(c) || c == '-' || c == '_' || c == '.';
    text += is_plain ? std::string(1, c) : formatted("%{:02X}", static_cast<unsigned char>(c));
  }
  return text;
}

}  // namespace headrace::net
