#pragma once

#include "serve/grpc_exchange.h"

namespace headrace::serve {

/// One gRPC call: its headers, the framing of its messages in both directions, and its status. It knows nothing of
/// HTTP/2.
class GrpcCall {
 public:
  /// gRPC's status, as its trailers spell it.
  struct Ending {
    std::string code;
    std::string message;
  };

  explicit GrpcCall(Service& service) : service_(service), input_memory_(service.request_budget) {}

  void add_header(std::string_view name, std::string_view value);
  /// After the headers. Without `is_admitted`, only a health check goes on, and others end with `otherwise`. So does a
  /// Watch, once it has had its first answer.
  void begin(bool is_admitted, const Refusal& otherwise);
  void receive(std::string_view bytes);
  void end_input() { has_all_input_ = true; }

  /// Starts on the next message, if one is whole and the last answer has gone. Unless that is answered at once, `done`
  /// is called later, on any thread, and `resume` must follow on this one. Returns nothing if it started on none.
  [[nodiscard]] std::optional<Outcome> advance(const net::Action& done);
  void resume();
  /// Ends it, unless it has ended.
  void refuse(const Refusal& refusal);

  /// Moves some of the answer into `out`, and returns how much.
  [[nodiscard]] size_t take_output(std::span<uint8_t> out);
  [[nodiscard]] bool has_output() const { return !output_.empty(); }
  /// Once there is one, it follows the output.
  [[nodiscard]] const std::optional<Ending>& ending() const { return ending_; }
  /// The bytes that the client may now send in the place of those received. None while it is ahead of the answers.
  [[nodiscard]] size_t take_credit();
  /// Whether it is a stream between two messages.
  [[nodiscard]] bool is_idle() const { return stays_open() && !is_busy() && input_.empty(); }
  /// Whether it is a Watch for which `advance` has a new status.
  [[nodiscard]] bool has_update() const { return !ending_ && is_idle() && exchange_->has_update(); }
  /// By when the client must have sent its message, or read the answer.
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
  std::optional<Refusal> refusal_after_answer_;  ///< For a Watch that there is no room to keep.
  std::optional<Ending> ending_;
  Clock::time_point since_ = Clock::now();  ///< When it last became the client's turn.
};

}  // namespace headrace::serve
