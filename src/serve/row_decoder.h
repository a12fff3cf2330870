// Decodes a request's cells into packed rows, by the same rules as for files.
#pragma once

#include "serve/inference.h"
#include "values/json_cells.h"

namespace headrace::serve {

/// Every method may throw a Refusal that names the offending input. A decoder keeps its buffers from one request to the
/// next, so each thread needs its own.
class RowDecoder {
 public:
  explicit RowDecoder(size_t max_rows) : max_rows_(max_rows) {}

  /// `body_bytes` is the size of the whole request.
  void begin(Inference& inference, size_t body_bytes);
  /// Sets the number of rows, or checks it against that of earlier inputs. `input` names the input in errors.
  void expect_rows(int64_t rows, std::string_view input);
  /// Returns the model's column of that name, or nothing if the model does not use it.
  [[nodiscard]] std::optional<size_t> find_column(std::string_view name);
  /// Checks a tensor's name, type and shape. Returns its column, or nothing if the model does not use it.
  [[nodiscard]] std::optional<size_t> open_tensor(std::string_view name, std::string_view datatype,
                                                  std::span<const int64_t> shape);
  /// Notes that the request has a column.
  void mark(size_t column) { is_given_[column] = true; }

  /// Adds all the elements of a tensor, from the protocol's binary form.
  void add_binary(size_t column, std::string_view datatype, std::string_view bytes);
  void add_text(size_t column, std::string_view text);
  void add_json(size_t column, simdjson::dom::element value);
  void add_missing(size_t column) { batch_.columns[column].append_missing(1); }
  /// Throws unless `count` equals the number of rows.
  void expect_elements(size_t column, size_t count) const;

  /// Checks that no input is missing, and packs the rows into the inference's ticket.
  void finish();
  /// Whether the last request left the decoder with more memory than a thread may keep.
  [[nodiscard]] bool has_grown() const { return has_grown_; }

 private:
  template <class Stored>
  void add_elements(size_t column, std::string_view bytes, auto value_of);
  void add_number_text(size_t column, std::string_view text);
  void add_list(size_t column, simdjson::dom::element value);
  /// Handles a cell that does not fit its column. Throws, unless such cells are allowed and count as missing.
  void reject(size_t column, std::string_view text);
  [[nodiscard]] Refusal bad_cell(size_t column, std::string_view text) const;
  /// Returns the one-based number of the row that the column's next cell belongs to.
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
  std::string unused_name_;  ///< The first input that the model has no use for.
};

/// Parses JSON that may hold NaN, within the nesting limit. `what` names it in a Refusal.
[[nodiscard]] simdjson::dom::element parse_json(simdjson::dom::parser& parser, std::string_view text,
                                                std::string_view what);
/// An upper bound on the memory that parsing takes for each byte of JSON.
inline constexpr uint64_t kJsonExpansion = 16;

}  // namespace headrace::serve
