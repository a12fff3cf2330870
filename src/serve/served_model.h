#pragma once

#include <unordered_map>

#include "serve/batching/batcher.h"
#include "serve/value_monitor.h"
#include "values/cell_converter.h"

namespace headrace::serve {

/// One version of a model, ready for requests. Requests that are under way keep it alive after it is replaced.
class ServedModel {
 public:
  struct Label {
    std::string json;
    std::string binary;  ///< The label as an element of a binary tensor.
  };

  /// The served model holds `memory` until it is destroyed.
  ServedModel(std::string name, std::string version, const ModelHandle& model, const ServeOptions& options,
              std::shared_ptr<Statistics> statistics, Reservation memory);
  ServedModel(const ServedModel&) = delete;
  ServedModel& operator=(const ServedModel&) = delete;
  /// Returns the memory that serving `model` needs, with the buffers for one batch at a time.
  [[nodiscard]] static uint64_t bytes(const Model& model, const ServeOptions& options);

  [[nodiscard]] const Model& model() const { return queue->model(); }
  [[nodiscard]] const Schema& inputs() const { return model().transforms.inputs; }
  /// Finds an input by its name, in the way that `find_column` does.
  [[nodiscard]] std::optional<size_t> find_input(std::string_view input) const;
  [[nodiscard]] CellConverter converter(size_t input) const { return {plans_[input], nulls_}; }
  /// Returns whether `converter` follows a convention that training detected, and so can decide an ambiguous cell.
  [[nodiscard]] bool knows_usual_form(size_t input) const;
  /// Returns a converter with the other decimal mark or date order, or nothing if an option has fixed that convention.
  [[nodiscard]] std::optional<CellConverter> other_converter(size_t input) const;
  [[nodiscard]] uint64_t reserved_bytes() const { return memory_.bytes(); }
  /// Returns whether an output's answers are indices into `labels`.
  [[nodiscard]] bool holds_labels(size_t output) const { return output == 0 && !labels.empty(); }

  const std::string name;
  const std::string version;
  const std::shared_ptr<ModelQueue> queue;
  const Digest digest;
  /// It also covers what intervals and explanations come from, which the model's own digest leaves out.
  const Digest answers_digest;
  const std::vector<Column> outputs;
  const std::unique_ptr<ValueMonitor> monitor;
  std::vector<Label> labels;
  std::vector<std::string> output_json;  ///< Each output's name, as a JSON string.
  std::string response_start;            ///< A JSON object's opening, with the name and the version.
  std::string version_headers;           ///< The HTTP headers that name the version, each after a line break.
  uint64_t row_bytes = 0;  ///< The maximum memory that a row of a request needs, apart from its sparse values.

 private:
  const Reservation memory_;
  const ReadOptions read_;
  const NullWords nulls_;
  std::vector<ColumnPlan> plans_;
  std::vector<std::optional<ColumnPlan>> other_plans_;
  std::unordered_map<std::string_view, size_t> places_;
  std::unordered_map<std::string, std::optional<size_t>> folded_places_;
};

/// Returns the protocol's name for the type in which a column is best sent.
[[nodiscard]] std::string_view datatype_of(ColumnType type);
/// Returns `text` as a quoted JSON string. Invalid UTF-8 is replaced.
[[nodiscard]] std::string json_string(std::string_view text);

}  // namespace headrace::serve
