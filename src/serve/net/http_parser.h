#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace headrace::net {

/// Of a message's first line and headers together.
inline constexpr size_t kMaxHeadBytes = 16384;

struct HttpMessage {
  std::string method;  ///< Empty in a response.
  std::string target;  ///< The path and the query, also of a request that gave a whole URL.
  /// `HOST[:PORT]`, from that URL or else from the Host header.
  std::optional<std::string> authority;
  std::optional<std::string> origin;
  int status = 0;  ///< 0 in a request.
  bool keeps_alive = false;
  std::string headers;  ///< The others, each as a newline, its name in lower case, a colon and its value.
  std::string body;

  /// The first of that name, which must be in lower case.
  [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const;
};

/// Reads HTTP/1.1 messages, one after another, from bytes that arrive in any pieces.
class HttpParser {
 public:
  enum class Side : uint8_t { kRequests, kResponses };
  enum class Progress : uint8_t { kInHead, kInBody, kDone, kMalformed, kHeadTooLarge, kBodyTooLarge };

  HttpParser(Side side, uint64_t max_body);
  ~HttpParser();

  /// Where the next bytes are to be put. It is never empty while a message is unfinished.
  [[nodiscard]] std::span<char> room();
  /// Goes on with that many more bytes, and any that are left from the last message.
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

/// Undoes gzip or deflate. `growing` is called with each increase before it is made, and may throw. Returns nothing if
/// the bytes are damaged.
[[nodiscard]] std::optional<std::string> inflated(std::string_view packed, const std::function<void(size_t)>& growing);

}  // namespace headrace::net
