// The state of one gRPC call, apart from its HTTP/2 transport.
#pragma once

#include "serve/grpc_exchange.h"

namespace headrace::serve {

/// Handles a call's headers, the framing of its messages in both directions, and its final status.
class GrpcCall {
 public:
  /// gRPC's status, as its trailers spell it.
  struct Ending {
    std::string code;
    std::string message;
  };

  explicit GrpcCall(Service& service) : service_(service), input_memory_(service.request_budget) {}

  void add_header(std::string_view name, std::string_view value);
  /// Starts the call after its headers. If the connection is not admitted, any call but a health check is refused with
  /// `otherwise`. A health Watch is then refused too, after its first answer.
  void begin(bool is_admitted, const Refusal& otherwise);
  void receive(std::string_view bytes);
  void end_input() { has_all_input_ = true; }

  /// Starts on the next message, if it is complete and the last answer has been sent, and otherwise returns nothing.
  /// Unless the message is answered at once, `done` is called later, on any thread. Either way, call `resume` on this
  /// thread once the answer is ready.
  [[nodiscard]] std::optional<Outcome> advance(const net::Action& done);
  void resume();
  /// Ends the call with an error, unless it has already ended.
  void refuse(const Refusal& refusal);

  /// Moves the next bytes of the answer into `out`, and returns their number.
  [[nodiscard]] size_t take_output(std::span<uint8_t> out);
  [[nodiscard]] bool has_output() const { return !output_.empty(); }
  /// Returns the final status once the call has ended. It is to be sent after any remaining output.
  [[nodiscard]] const std::optional<Ending>& ending() const { return ending_; }
  /// Returns the flow-control credit for the bytes received so far, or 0 while an answer is pending.
  [[nodiscard]] size_t take_credit();
  /// Whether the call is a stream that is between two messages.
  [[nodiscard]] bool is_idle() const { return stays_open() && !is_busy() && input_.empty(); }
  /// Whether the call is a health Watch for which `advance` has a new status.
  [[nodiscard]] bool has_update() const { return !ending_ && is_idle() && exchange_->has_update(); }
  /// Returns the time by which the client must have sent its message, or read the answer.
  [[nodiscard]] Clock::time_point deadline() const;

 private:
  [[nodiscard]] bool stays_open() const { return exchange_ && (exchange_->is_stream() || exchange_->is_watching()); }
  [[nodiscard]] bool is_busy() const { return is_waiting_ || has_output(); }
  [[nodiscard]] std::optional<size_t> next_size() const;

  Service& service_;
  Reservation memory_;
  Allowance input_memory_;
  std::string path_;
  std::optional<std::string> authority_;
  std::optional<std::string> authorization_;
  std::string encoding_ = "identity";
  std::optional<GrpcExchange> exchange_;
  std::string input_;
  std::string output_;
  size_t sent_ = 0;
  size_t credit_ = 0;
  bool has_all_input_ = false;
  bool is_waiting_ = false;
  std::optional<Refusal> refusal_after_answer_;  ///< Set for a Watch that there is no room to keep open.
  std::optional<Ending> ending_;
  Clock::time_point since_ = Clock::now();  ///< When the server last began to wait for the client.
};

}  // namespace headrace::serve
