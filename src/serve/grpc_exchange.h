// Routes the messages of a gRPC call to the service.
#pragma once

#include "serve/service.h"

namespace headrace::serve {

/// The longest message that a health check may send. It needs no token, and no memory is reserved for it.
inline constexpr uint64_t kMaxHealthRequestBytes = kKiB;

/// Answers the messages of one gRPC call, one at a time. It knows nothing of the transport.
class GrpcExchange {
 public:
  /// `method` is the call's whole path.
  GrpcExchange(Service& service, std::string_view method);

  [[nodiscard]] const std::string& method() const { return method_; }
  [[nodiscard]] bool is_stream() const { return method_ == "ModelStreamInfer"; }
  [[nodiscard]] bool is_health_check() const;
  /// Whether it is the health service's Watch, which answers its one message again whenever the status changes.
  [[nodiscard]] bool is_watch() const;
  /// Whether the call is a Watch that has received its message.
  [[nodiscard]] bool is_watching() const { return watch_.has_value(); }
  /// Whether the status has changed since a Watch's last answer. If so, `finish` returns the next answer.
  [[nodiscard]] bool has_update() const;
  /// Throws a Refusal if the method is unknown, or the call lacks the token.
  void admit(std::optional<std::string_view> authorization) const;

  /// Starts on a message. Unless it is answered at once, `done` is called later, on any thread.
  [[nodiscard]] Outcome start(std::string message, std::string_view encoding, const net::Action& done);
  /// Returns the answer. Throws a Refusal on failure, except in a stream, whose answers carry their own errors.
  [[nodiscard]] std::string finish();
  /// Frees what the last message held.
  void clear();

 private:
  struct Watch {
    bool is_known_service = false;
    bool was_ready = false;  ///< The status in the last answer.
  };

  void check_health(std::string_view message);
  Outcome route(std::string_view message, const net::Action& done);
  Outcome infer(std::string_view message, const net::Action& done);

  Service& service_;
  std::string method_;
  Inference inference_;
  std::optional<Refusal> refusal_;
  std::string answer_;
  std::optional<Watch> watch_;
};

}  // namespace headrace::serve
