#pragma once

#include "serve/net/event_loop.h"
#include "serve/net/http_parser.h"

namespace headrace::net {

/// A server, and how to speak to it.
struct Endpoint {
  /// Takes HOST:PORT, or a URL with http or https. Throws a usage Error for anything else.
  Endpoint(const std::string& location, std::string bearer, const std::string& authority);

  /// The whole text of a request. It is a POST if it has a body. Each of `headers` ends in CR LF.
  [[nodiscard]] std::string request(const std::string& path, const std::string& headers = "",
                                    const std::optional<std::string>& body = {}) const;

  std::string url;
  std::string host;
  std::string port;
  std::string prefix;  ///< Of every path.
  std::string token;
  std::shared_ptr<Tls> tls;
};

/// One connection, which is made again when it is needed.
class HttpClient {
 public:
  /// Gets the response, or null and what went wrong. It may send the next request.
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

/// One request on a connection of its own. Throws a usage Error if it gets no response.
[[nodiscard]] HttpMessage fetch(const Endpoint& endpoint, const std::string& request);
/// For one segment of a path.
[[nodiscard]] std::string escaped(std::string_view segment);

}  // namespace headrace::net
