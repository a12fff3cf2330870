// The state of a prediction request, which HTTP and gRPC share.
#pragma once

#include "serve/batching/packed_rows.h"
#include "serve/refusal.h"
#include "serve/served_model.h"

namespace headrace::serve {

/// One request for predictions, in any protocol, from its arrival to its answer.
struct Inference {
  struct Output {
    size_t index = 0;
    bool is_binary = false;
  };

  explicit Inference(RequestBudget& budget) : memory(budget) {}

  [[nodiscard]] size_t rows() const { return packed_row_count(ticket.rows); }
  [[nodiscard]] std::span<const double> answers(size_t output) const {
    return std::span(ticket.answers).subspan(output * rows(), rows());
  }
  /// These two functions throw a Refusal for an output that the model lacks, or for an id that is too long.
  void want_output(std::string_view name, bool is_binary);
  void set_id(std::string_view text);
  void want_all_outputs(bool is_binary);
  /// Appends an output as a tensor's bytes.
  void append_binary(size_t output, std::string& out) const;
  /// Records the request in its model's statistics, if it has a model, and releases the model and the rows.
  void finish(bool succeeded);

  Allowance memory;
  Clock::time_point started;
  std::shared_ptr<const ServedModel> model;
  std::string id;
  std::vector<Output> outputs;
  Ticket ticket;
  std::optional<Clock::duration> lookup;  ///< The time spent searching the response cache, if it was searched.
  bool was_cached = false;
};

/// Throws a Refusal for a parameter that asks for an unsupported feature. All other parameters are safe to ignore.
void check_parameter(std::string_view parameter);

}  // namespace headrace::serve
