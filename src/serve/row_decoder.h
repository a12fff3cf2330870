#pragma once

#include "serve/inference.h"
#include "values/json_cells.h"

namespace headrace::serve {

/// Turns a request's cells into packed rows, by the rules that files are read by. Every method may throw a Refusal that
/// names the input. It keeps its buffers from one request to the next, so use one for each thread.
class RowDecoder {
 public:
  explicit RowDecoder(size_t max_rows) : max_rows_(max_rows) {}

  /// `body_bytes` is the size of the whole request.
  void begin(Inference& inference, size_t body_bytes);
  /// Every input must have as many. `input` is for the message.
  void expect_rows(int64_t rows, std::string_view input);
  /// None if the model has no use for it.
  [[nodiscard]] std::optional<size_t> find_column(std::string_view name);
  /// Checks a tensor's description. Returns its column, unless the model has no use for it.
  [[nodiscard]] std::optional<size_t> open_tensor(std::string_view name, std::string_view datatype,
                                                  std::span<const int64_t> shape);
  /// Notes that the request has a column.
  void mark(size_t column) { is_given_[column] = true; }

  /// All the elements of a tensor, in the protocol's binary form.
  void add_binary(size_t column, std::string_view datatype, std::string_view bytes);
  void add_text(size_t column, std::string_view text);
  void add_json(size_t column, simdjson::dom::element value);
  void add_missing(size_t column) { batch_.columns[column].append_missing(1); }
  /// Throws unless `count` elements are one for each row.
  void expect_elements(size_t column, size_t count) const;

  /// Fills in the ticket's rows.
  void finish();
  /// Whether the last request has left it with more memory than a thread may keep.
  [[nodiscard]] bool has_grown() const { return has_grown_; }

 private:
  template <class Stored>
  void add_elements(size_t column, std::string_view bytes, auto value_of);
  void add_number_text(size_t column, std::string_view text);
  void add_list(size_t column, simdjson::dom::element value);
  /// For a cell that does not fit: throws, unless such cells are allowed as missing ones.
  void reject(size_t column, std::string_view text);
  [[nodiscard]] Refusal bad_cell(size_t column, std::string_view text) const;
  /// Counting from 1.
  [[nodiscard]] size_t next_row(size_t column) const;
  [[nodiscard]] std::string place(size_t column) const;

  size_t max_rows_;
  Inference* inference_ = nullptr;
  const ServedModel* model_ = nullptr;
  Batch batch_{Schema()};
  std::vector<bool> is_given_;
  std::vector<uint8_t> forms_;  ///< The CellForms of each column's text.
  bool knows_rows_ = false;
  bool has_grown_ = false;
  std::string stray_name_;  ///< The first input that the model has no use for.
};

/// Parses JSON that may hold NaN, within the nesting limit. `what` names it in a Refusal.
[[nodiscard]] simdjson::dom::element parse_json(simdjson::dom::parser& parser, std::string_view text,
                                                std::string_view what);
/// What parsing may take for each byte.
inline constexpr uint64_t kJsonExpansion = 16;

}  // namespace headrace::serve
