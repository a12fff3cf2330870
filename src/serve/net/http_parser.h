// Parses HTTP/1.1 requests and responses with Boost.Beast, and decompresses bodies.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace headrace::net {

/// The limit on a message's first line and headers together.
inline constexpr size_t kMaxHeadBytes = 16384;

struct HttpMessage {
  std::string method;  ///< Empty in a response.
  std::string target;  ///< The path and the query, even if the request gave a whole URL.
  /// `HOST[:PORT]`, from the request's URL if it gave a whole one, and otherwise from the Host header.
  std::optional<std::string> authority;
  std::optional<std::string> origin;
  int status = 0;  ///< 0 in a request.
  bool keeps_alive = false;
  std::string headers;  ///< The other headers, each as a newline, a lower-case name, a colon and the value.
  std::string body;

  /// Returns the value of the first header called `name`, which must be in lower case.
  [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const;
};

/// Reads HTTP/1.1 messages, one after another, from bytes that arrive in any pieces.
class HttpParser {
 public:
  enum class Side : uint8_t { kRequests, kResponses };
  enum class Progress : uint8_t { kInHead, kInBody, kDone, kMalformed, kHeadTooLarge, kBodyTooLarge };

  HttpParser(Side side, uint64_t max_body);
  ~HttpParser();

  /// Returns the buffer for the next bytes. It is never empty while a message is unfinished.
  [[nodiscard]] std::span<char> room();
  /// Parses the `bytes` new bytes in `room()`, after any that were left over from the last message.
  [[nodiscard]] Progress advance(size_t bytes);
  /// Whether some of the current message has arrived.
  [[nodiscard]] bool has_begun() const;
  [[nodiscard]] HttpMessage& message();
  /// Forgets the current message.
  void next();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Decompresses gzip or deflate, or returns nothing if the bytes are damaged. Before the result grows, `growing` is
/// called with the increase, and may throw.
[[nodiscard]] std::optional<std::string> inflated(std::string_view packed, const std::function<void(size_t)>& growing);

}  // namespace headrace::net
