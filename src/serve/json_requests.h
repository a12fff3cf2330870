// Decodes the JSON bodies of prediction requests, as KServe tensors or as records.
#pragma once

#include "serve/row_decoder.h"

namespace headrace::serve {

/// Throws a Refusal if a body is not valid. Each thread needs its own decoder.
class JsonRequests {
 public:
  explicit JsonRequests(size_t max_rows) : max_rows_(max_rows), rows_(max_rows) {}
  /// The most memory that a decoder may keep between requests.
  static constexpr uint64_t kBufferBytes = 2 * kMiB;

  /// Lets the decoder keep its buffers until `release_buffers`, if the budget can spare them. Otherwise each request is
  /// charged for its own buffers.
  void keep_buffers(const RequestBudget& budget);
  void release_buffers();

  /// Decodes KServe tensors. The first `json_bytes` of the body are JSON, and the rest is binary tensor data.
  void decode_tensors(std::string_view body, size_t json_bytes, Inference& inference);
  /// Decodes a list of records or a single record. Returns whether it was a list.
  bool decode_records(std::string_view body, Inference& inference);

 private:
  using Element = simdjson::dom::element;

  void decode(std::string_view json, size_t body_bytes, Inference& inference, auto read);
  void read_input(Element input, std::string_view& binary, const Inference& inference);
  void read_record(Element record, size_t row, const ServedModel& model);
  void find_cells(simdjson::dom::object object, const std::string& prefix, const ServedModel& model);

  size_t max_rows_;
  std::optional<Reservation> buffers_;
  RowDecoder rows_;
  simdjson::dom::parser parser_;
  std::vector<std::optional<Element>> cells_;
};

}  // namespace headrace::serve
