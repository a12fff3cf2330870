#pragma once

#include "serve/row_decoder.h"

namespace headrace::serve {

/// Decodes the bodies of HTTP requests for predictions, and throws a Refusal at a bad one. Use one for each thread.
class JsonRequests {
 public:
  explicit JsonRequests(size_t max_rows) : max_rows_(max_rows), rows_(max_rows) {}
  /// What one may keep between requests.
  static constexpr uint64_t kBufferBytes = 2 * kMiB;

  /// Lets it keep its buffers until `release_buffers`, if the budget can spare them. Otherwise each request pays for
  /// its own.
  void keep_buffers(const RequestBudget& budget);
  void release_buffers();

  /// KServe's tensors. The body's first `json_bytes` are JSON, and the rest is binary tensors.
  void decode_tensors(std::string_view body, size_t json_bytes, Inference& inference);
  /// A list of records, or one record. Returns whether it was a list.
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
