// Probes a CSV file or a sheet: its dialect, header, totals and column types.
#include <numeric>

#include "io/text/column_profile.h"
#include "io/text/csv_dialect.h"
#include "io/text/csv_header.h"
#include "io/text/csv_record.h"
#include "io/text/text_formats.h"
#include "io/text/totals_row.h"
#include "io/unpack/workbook.h"
#include "values/limits.h"

namespace headrace {
namespace {

void pass_over(TextProbe& probe, size_t records) {
  RecordCutter cutter(probe.file, probe.layout.dialect, probe.start);
  cutter.skip(records);
  probe.start = cutter.position();
}

/// Whether the probe can afford to read the file's end. A spreadsheet is seldom large, and seldom compressed the way a
/// data pipeline would do it.
bool is_end_within_reach(const TextProbe& probe) {
  const Dialect& dialect = probe.layout.dialect;
  if (TextStream::is_seekable(dialect) || dialect.container == Container::kWorkbook) return true;
  const bool is_from_a_desktop = dialect.container == Container::kNone || dialect.container == Container::kZip;
  return probe.file.source().size() <= (is_from_a_desktop ? 32 * kMiB : 256 * kKiB);
}

void leave_out_totals(TextProbe& probe) {
  FileLayout& layout = probe.layout;
  if (probe.options.keeps_totals_row) return;
  layout.is_end_unseen = !is_end_within_reach(probe);
  RecordCutter cutter(probe.file, layout.dialect, probe.start);
  const uint64_t size = probe.file.source().size();
  const bool may_have_totals = may_start_with_totals(cutter.next(64).text, layout.dialect, size) ||
                               (!layout.is_end_unseen && may_end_in_totals(cutter.tail(), layout.dialect, size));
  if (!may_have_totals) return;
  const Totals totals = find_totals(probe.file, layout.dialect, probe.start);
  layout.is_end_unseen = false;
  if (totals.last_rows) layout.dialect.end_offset = totals.last_rows->offset;
  if (totals.is_first_row) pass_over(probe, 1);
  if (totals.last_rows || totals.is_first_row) {
    const std::string rows = totals.last_rows
                                 ? formatted("from line {} on, the rows are totals or notes", totals.last_rows->line)
                                 : "the first row sums up the others";
    layout.warnings.emplace_back("totals_row", rows + ", and no data. To read all rows, pass [--totals-row keep]."_msg);
  } else if (totals.named_line) {
    layout.warnings.emplace_back(
        "totals_row", formatted("line {} is called a total, but its numbers are ordinary ones, so it is read as data",
                                *totals.named_line));
  }
}

/// Profiles the first rows, and continues through the file while any column is undecided.
std::vector<ColumnProfile> profile_columns(TextProbe& probe) {
  const Dialect& dialect = probe.layout.dialect;
  const KnownSpellings known(probe.options);
  const size_t sample = profiled_rows(dialect.fields_per_record);
  std::vector<ColumnProfile> profiles(dialect.fields_per_record);
  std::vector<size_t> open(profiles.size());
  std::iota(open.begin(), open.end(), 0);
  std::vector<std::string> cells;
  uint64_t visited = 0;
  uint64_t samples_done = 0;
  const auto close_decided = [&] {
    const uint64_t samples = (visited + probe.passed_over) / sample;
    if (std::exchange(samples_done, samples) < samples)
      std::erase_if(open, [&](size_t c) { return !profiles[c].is_open(); });
  };
  const auto add_row = [&](std::string_view record, uint64_t line) {
    close_decided();
    split_record(record, dialect, cells);
    if (cells.size() == profiles.size() && !repeats_header(record, dialect)) {
      for (const size_t c : open) profiles[c].add(cells[c], line, known);
    }
    ++visited;
    close_decided();
    return !open.empty();
  };
  probe.scan(add_row, [&](std::string_view record) {
    thread_local std::vector<std::string> own_cells;
    split_record(record, dialect, own_cells);
    return own_cells.size() == profiles.size() &&
           !std::ranges::all_of(open, [&](size_t c) { return profiles[c].would_ignore(own_cells[c], known); });
  });
  return profiles;
}

}  // namespace

void probe_csv(TextProbe& probe) {
  FileLayout& layout = probe.layout;
  ReadOptions options = probe.options;
  if (layout.dialect.container == Container::kWorkbook) {
    options.separator = kSheetSeparator;
    options.quote = '\0';
    options.decimal = layout.dialect.sheet_decimal;
  }
  if (const size_t end = probe.head.text.find_first_of("\r\n"); probe.head.text.starts_with("sep=") && end == 5) {
    options.separator = options.separator.value_or(probe.head.text[4]);  // Excel's hint.
    probe.head.text.remove_prefix(end);
    pass_over(probe, 1);
  }
  detect_separator(probe.head, options, layout.dialect);
  const CsvShape shape = detect_header(probe.head, probe.file.source().name, options, layout.dialect);
  if (shape.names.empty()) return;
  pass_over(probe, shape.records_before_data);
  if (shape.titles > 0) {
    layout.warnings.emplace_back(
        "title_rows", formatted("the table starts below {} of other text. If that is wrong, pass [--skip-rows]."_msg,
                                plural(shape.titles, "line")));
  }
  if (!shape.has_header && !options.header) {
    layout.warnings.emplace_back("no_header",
                                 "the first row looks like data, so the columns are called column_1, column_2 and so "
                                 "on. If it holds names, pass [--header yes]."_msg);
  }
  if (shape.has_units) {
    layout.warnings.emplace_back(
        "units_row",
        "the row below the header holds units, so it is left out. If it is data, pass [--skip-rows 0]."_msg);
  }
  for (uint32_t i = 0; i < shape.names.size(); ++i) {
    layout.columns.push_back(
        {.column = {shape.has_header ? shape.names[i] : formatted("column_{}", i + 1)}, .field = {i}});
  }
  if (probe.needs_names_only || layout.columns.size() > kMaxColumns)
    return;  // make_names_unique rejects too many columns.
  leave_out_totals(probe);
  ColumnProfile::conclude(profile_columns(probe), options, layout.dialect.separator, layout);
  std::erase_if(layout.columns, [](const FileColumn& item) {
    return item.column.name.empty() && item.column.type == ColumnType::kNull;
  });
  if (layout.columns.size() > 1 && layout.columns[0].column.name.empty() && layout.columns[0].field[0] == 0) {
    layout.columns[0].is_feature = false;
    layout.warnings.emplace_back("row_names",
                                 "the first column has no name, as when pandas or R writes row names, so it is not a "
                                 "feature. To use it, give it a name.");
  }
}

}  // namespace headrace
