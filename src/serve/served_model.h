#pragma once

#include <unordered_map>

#include "serve/batching/batcher.h"
#include "values/cell_converter.h"

namespace headrace::serve {

/// One version of a model, ready for requests. Those under way keep it alive once it is replaced.
class ServedModel {
 public:
  struct Label {
    std::string json;
    std::string binary;  ///< As an element of a tensor.
  };

  /// `memory` is held for as long as this is.
  ServedModel(std::string name, std::string version, ModelHandle model, const ServeOptions& options,
              std::shared_ptr<Statistics> statistics, Reservation memory);
  ServedModel(const ServedModel&) = delete;
  ServedModel& operator=(const ServedModel&) = delete;
  /// With the buffers for one batch at a time.
  [[nodiscard]] static uint64_t bytes(const Model& model);

  [[nodiscard]] const Model& model() const { return queue->model(); }
  [[nodiscard]] const Schema& inputs() const { return model().transforms.inputs; }
  /// As `find_column` would.
  [[nodiscard]] std::optional<size_t> find_input(std::string_view input) const;
  [[nodiscard]] CellConverter converter(size_t input) const { return {plans_[input], nulls_}; }
  /// Whether `converter` follows what training showed, and so decides a cell that can be read in two ways.
  [[nodiscard]] bool knows_usual_form(size_t input) const;
  /// Takes the other decimal mark, or the other order of day and month. There is none if an option has settled that.
  [[nodiscard]] std::optional<CellConverter> other_converter(size_t input) const;
  [[nodiscard]] uint64_t reserved_bytes() const { return memory_.bytes(); }
  /// Whether an output's answers are places in `labels`.
  [[nodiscard]] bool holds_labels(size_t output) const { return output == 0 && !labels.empty(); }

  const std::string name;
  const std::string version;
  const std::shared_ptr<ModelQueue> queue;
  const Digest digest;
  const std::vector<Column> outputs;
  std::vector<Label> labels;
  std::vector<std::string> output_json;  ///< Each name, as a JSON string.
  std::string response_start;            ///< A JSON object's opening, with the name and the version.
  uint64_t row_bytes = 0;                ///< The most that a row takes on its way through, beside its sparse values.

 private:
  const Reservation memory_;
  const ReadOptions read_;
  const NullWords nulls_;
  std::vector<ColumnPlan> plans_;
  std::vector<std::optional<ColumnPlan>> other_plans_;
  std::unordered_map<std::string_view, size_t> places_;
  std::unordered_map<std::string, std::optional<size_t>> folded_places_;
};

/// The protocol's name for the type in which a column is best sent.
[[nodiscard]] std::string_view datatype_of(ColumnType type);
/// With its quotes. Invalid UTF-8 is replaced.
[[nodiscard]] std::string json_string(std::string_view text);

}  // namespace headrace::serve
