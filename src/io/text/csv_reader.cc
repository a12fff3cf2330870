// Reads CSV with Arrow's parser, and falls back to split_record for a chunk with anything irregular.
#include <arrow/csv/parser.h>

#include "io/text/csv_record.h"
#include "io/text/text_formats.h"
#include "io/text/text_reader.h"
#include "io/text/totals_row.h"

namespace headrace {
namespace {

class CsvReader final : public TextReader {
 public:
  explicit CsvReader(ReadJob job)
      : TextReader(std::move(job)),
        dialect_(job_.layout.dialect),
        skips_blank_rows_(job_.options.skip_blank_rows.value_or(true)) {
    options_.delimiter = dialect_.separator;
    options_.quote_char = dialect_.quote;
    options_.newlines_in_values = true;
  }

 private:
  struct Cell {
    const char* text;
    uint32_t size;
    uint32_t row;
  };

  /// Converts a column's non-empty `cells`, which lie in order in one buffer. Returns false if one does not fit.
  bool convert(std::span<const Cell> cells, const CellConverter& converter, BatchColumn& out, size_t first_row) const {
    if (out.kind == CellKind::kCategory) {
      uint32_t* hashes = &out.hashes[first_row];
      for (const Cell& cell : cells) hashes[cell.row] = converter.category({cell.text, cell.size}, out.names);
      return true;
    }
    double* numbers = &out.numbers[first_row];
    const bool digits_are_numbers = !job_.options.nulls && converter.plan().target.type != ColumnType::kTime;
    return std::ranges::all_of(cells, [&](const Cell& cell) {
      // The fast path reads 8 bytes, so it must not be used near the end of the buffer.
      const bool is_short = digits_are_numbers && cell.size <= 8 && cells.back().text - cell.text >= 8;
      return (is_short && parse_padded_digits(cell.text, cell.size, numbers[cell.row])) ||
             converter.number({cell.text, cell.size}, numbers[cell.row]);
    });
  }

  bool parse_chunk(const TextChunk& chunk, Batch& batch) override {
    if (chunk.irregular || dialect_.separator == ' ' || dialect_.container == Container::kWorkbook ||
        may_have_non_rows(chunk))
      return false;
    options_.quoting = dialect_.quote != '\0' && chunk.text.find(dialect_.quote) != std::string_view::npos;
    arrow::csv::BlockParser parser(arrow::system_memory_pool(), options_,
                                   static_cast<int32_t>(dialect_.fields_per_record), -1,
                                   static_cast<int32_t>(chunk.records + 1));
    uint32_t parsed = 0;
    if (!parser.ParseFinal(chunk.text, &parsed).ok() || static_cast<size_t>(parser.num_rows()) != chunk.records)
      return false;
    const auto each_cell = [&](const FileColumn& column, auto visit) {
      std::ignore = parser.VisitColumn(static_cast<int32_t>(column.field[0]),
                                       [&](const uint8_t* data, uint32_t size, bool quoted) {
                                         visit(std::string_view(reinterpret_cast<const char*>(data), size), quoted);
                                         return arrow::Status::OK();
                                       });
    };
    bool fits = true;
    for (size_t c = 0; fits && c < converters_.size(); ++c) {
      const CellConverter& converter = converters_[c];
      const FileColumn& source = converter.plan().source;
      BatchColumn& out = batch.columns[c];
      if (converter.plan().is_from_path()) continue;
      if (out.kind != CellKind::kSparse) {
        // Filtering out the empty cells first, without a branch, saves the conversion a misprediction for each.
        filled_.resize(chunk.records + 1);
        Cell* next = filled_.data();
        uint32_t row = 0;
        each_cell(source, [&](std::string_view text, bool) {
          *next = {text.data(), static_cast<uint32_t>(text.size()), row++};
          next += text.empty() ? 0 : 1;
        });
        out.append_missing(chunk.records);
        fits = convert({filled_.data(), next}, converter, out, batch.rows);
      } else {
        each_cell(source, [&](std::string_view text, bool) { fits &= converter.append_text(text, out); });
      }
    }
    for (size_t k = 0; fits && k < job_.kept.size(); ++k) {
      each_cell(*job_.kept[k], [&](std::string_view text, bool quoted) { keep(k, quoted ? text : trim(text)); });
    }
    return fits;
  }

  /// Whether any line may be a repeat of the header, or only separators. A false alarm just costs the slower path.
  [[nodiscard]] bool may_have_non_rows(const TextChunk& chunk) const {
    const auto is_filler = [&](char c) {
      return c == dialect_.separator || c == dialect_.quote || c == ' ' || c == '\r';
    };
    for (size_t start = 0; start < chunk.text.size();) {
      const size_t end = std::min(chunk.text.find(dialect_.newline, start), chunk.text.size());
      std::string_view line = chunk.text.substr(start, end - start);
      if (line.ends_with('\r')) line.remove_suffix(1);
      if (!line.empty() && (std::ranges::all_of(line, is_filler) || repeats_header(line, dialect_))) return true;
      start = end + 1;
    }
    return false;
  }

  bool parse_record(std::string_view record, uint64_t line, Batch& batch) override {
    if (split_record(record, dialect_, cells_) == QuoteFault::kRunaway) {
      throw Error(
          ErrorKind::kData, "bad_quote",
          formatted("{}, column {}: a quote opens and does not close at the end of a cell", place(line), cells_.size()),
          "Close it or write it twice, or pass [--quote none] if quotes are ordinary characters in this file."_msg);
    }
    if (!job_.options.quote && joins_whole_rows(record, dialect_)) {
      throw Error(
          ErrorKind::kData, "bad_quote",
          formatted("{}: a quoted cell runs on over {} that look like whole rows", place(line),
                    plural(std::ranges::count(record, dialect_.newline), "more line")),
          formatted(
              "Pass [--quote none] if quotes are ordinary characters in this file, or [--quote '{}'] if it is one cell."_msg,
              dialect_.quote));
    }
    if (repeats_header(record, dialect_)) return false;
    if (all_empty(cells_) && dialect_.fields_per_record > 1) {
      if (skips_blank_rows_ || cells_.size() != dialect_.fields_per_record) return false;
      job_.context.warn("blank_rows", formatted("{} has rows whose cells are all empty, and each gets a prediction. To "
                                                "leave them out, pass [--blank-rows skip]."_msg,
                                                job_.source.name));
    }
    if (cells_.size() != dialect_.fields_per_record) {
      throw Error(ErrorKind::kData, "bad_row",
                  formatted("{}: the row has {}, but the file has {}", place(line), plural(cells_.size(), "cell"),
                            plural(dialect_.fields_per_record, "column")),
                  formatted("Fix the row, and put quotes around cells that hold {}. If the file was misread, pass "
                            "[--separator], [--quote] or [--skip-rows]."_msg,
                            quote({&dialect_.separator, 1})));
    }
    for (size_t c = 0; c < converters_.size(); ++c) {
      if (converters_[c].plan().is_from_path()) continue;
      const std::string& cell = cells_[converters_[c].plan().source.field[0]];
      if (!converters_[c].append_text(cell, batch.columns[c]) &&
          !converters_[c].append_missing_if_unused(batch.columns[c]))
        throw converters_[c].bad_cell_error(place(line), cell);
    }
    for (size_t k = 0; k < job_.kept.size(); ++k) keep(k, cells_[job_.kept[k]->field[0]]);
    return true;
  }

  void check_tail(const SourceFile& file, std::string_view tail) override {
    if (!may_end_in_totals(tail, dialect_, job_.source.size())) return;
    const Totals totals = find_totals(file, dialect_, job_.layout.starts.at(0));
    if (!totals.last_rows) return;
    throw Error(
        ErrorKind::kData, "totals_row",
        formatted("{}: the rows from here on are totals or notes", place(totals.last_rows->line)),
        "Remove them, or decompress the file, and they will be left out. If they are data, pass [--totals-row keep]."_msg);
  }

  const Dialect& dialect_;
  const bool skips_blank_rows_;
  arrow::csv::ParseOptions options_ = arrow::csv::ParseOptions::Defaults();
  std::vector<std::string> cells_;
  std::vector<Cell> filled_;
};

}  // namespace

std::unique_ptr<SourceReader> open_csv(ReadJob job) { return std::make_unique<CsvReader>(std::move(job)); }

}  // namespace headrace
