#pragma once

#include "serve/service.h"

namespace headrace::serve {

/// Answers the messages of one gRPC call, one at a time. It knows nothing of the transport.
class GrpcExchange {
 public:
  /// `method` is the call's whole path.
  GrpcExchange(Service& service, std::string_view method);

  [[nodiscard]] const std::string& method() const { return method_; }
  [[nodiscard]] bool is_stream() const { return method_ == "ModelStreamInfer"; }
  [[nodiscard]] bool is_health_check() const;
  /// Throws a Refusal if the method is unknown, or the call lacks the token.
  void admit(std::optional<std::string_view> authorization) const;

  /// Unless the message is answered at once, `done` is called later, on any thread.
  [[nodiscard]] Outcome start(std::string message, std::string_view encoding, const net::Action& done);
  /// The answer. Throws a Refusal, except in a stream, whose answers hold their own errors.
  [[nodiscard]] std::string finish();
  /// Frees what the last message held.
  void clear();

 private:
  Outcome route(std::string_view message, const net::Action& done);
  Outcome infer(std::string_view message, const net::Action& done);

  Service& service_;
  std::string method_;
  Inference inference_;
  std::optional<Refusal> refusal_;
  std::string answer_;
};

}  // namespace headrace::serve
