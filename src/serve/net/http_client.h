// A small HTTP/1.1 client, for benchmarking a server.
#pragma once

#include "serve/net/event_loop.h"
#include "serve/net/http_parser.h"

namespace headrace::net {

/// A server's address, with the token and the TLS settings for reaching it.
struct Endpoint {
  /// Takes HOST:PORT, or a URL with http or https. Throws a usage Error for anything else.
  Endpoint(const std::string& location, std::string bearer, const std::string& authority);

  /// Returns the text of a request, which is a POST if it has a body. Each line of `headers` must end in CR LF.
  [[nodiscard]] std::string request(const std::string& path, const std::string& headers = "",
                                    const std::optional<std::string>& body = {}) const;

  std::string url;
  std::string host;
  std::string port;
  std::string prefix;  ///< The URL's own path, which is put before every request's path.
  std::string token;
  std::shared_ptr<Tls> tls;
};

/// One connection to a server, which reconnects when needed.
class HttpClient {
 public:
  /// Receives the response, or null and an error message. It may send the next request.
  using Answered = std::function<void(const HttpMessage*, const std::string&)>;

  HttpClient(EventLoop& loop, const Endpoint& endpoint);

  /// `request` must last until it is answered.
  void send(std::string_view request, Answered answered);
  /// Fails the request that is under way.
  void cancel();

 private:
  void write();
  void read();
  void end(const std::string& problem);

  EventLoop& loop_;
  const Endpoint& endpoint_;
  std::unique_ptr<Channel> channel_;
  bool is_open_ = false;
  std::optional<HttpParser> parser_;
  std::string_view request_;
  Answered answered_;
};

/// Sends one request on a new connection. Throws a usage Error if there is no response.
[[nodiscard]] HttpMessage fetch(const Endpoint& endpoint, const std::string& request);
/// Percent-encodes one segment of a path.
[[nodiscard]] std::string escaped(std::string_view segment);

}  // namespace headrace::net
