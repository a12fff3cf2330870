#include "io/unpack/workbook.h"

#include <cmath>

#include "io/arrow_status.h"
#include "io/unpack/workbook_parts.h"
#include "values/limits.h"
#include "values/scanning.h"

namespace headrace {
namespace {

/// Converts a date's serial number to ISO 8601 text, or a time of day's to seconds. Excel keeps times to the
/// millisecond.
std::string serial_text(double serial, NumberStyle style, bool counts_from_1904) {
  constexpr double kLastSerial = 2'958'466;  // The end of the year 9999.
  constexpr double kMillisecondsInADay = 86'400'000;
  if (!(std::abs(serial) < kLastSerial)) return format_number(serial);
  if (style == NumberStyle::kTimeOfDay) return format_number(std::round(serial * kMillisecondsInADay) / 1000);
  double serial_of_1970 = 25569;
  if (counts_from_1904) {
    serial_of_1970 = 24107;
  } else if (serial >= 1 && serial < 60) {
    serial_of_1970 = 25568;  // Excel treats 1900 as a leap year, which shifts the days before its 29 February.
  }
  const double milliseconds = std::round((serial - serial_of_1970) * kMillisecondsInADay);
  const double seconds = std::floor(milliseconds / 1000);
  std::string time = format_time(seconds);
  if (milliseconds == seconds * 1000) return time;
  const bool has_clock = time.find(':') != std::string::npos;
  return formatted("{}{}.{:03}", time, has_clock ? "" : " 00:00:00", static_cast<int>(milliseconds - seconds * 1000));
}

/// Returns the 0-based column of a cell reference such as "AB12".
uint32_t column_of_cell(std::string_view reference) {
  uint32_t column = 0;
  for (size_t i = 0; i < reference.size() && is_letter(reference[i]) && column <= kMaxSheetColumns; ++i)
    column = column * 26 + (reference[i] | 0x20) - 'a' + 1;
  return column - 1;
}

/// Reads a sheet's rows in turn, each as its cells joined by kSheetSeparator.
class SheetRows final : private XmlReader {
 public:
  struct Row {
    uint32_t number = 0;  ///< Counted from 1.
    uint32_t width = 0;   ///< The number of columns up to the last cell that is not empty.
    std::string text;
  };

  SheetRows(const SourceFile& file, const std::string& member, char decimal)
      : XmlReader(file, member), file_(file), index_(file), strings_(file, index_.strings_member), decimal_(decimal) {}

  using XmlReader::file_offset;
  /// Returns the next row that has a cell, or null at the end.
  const Row* next() { return read_on() ? &row_ : nullptr; }

 private:
  void open(std::string_view element, const Attributes& attributes) override {
    value_.open(element);
    has_formula_ |= element == "f";
    has_value_ |= element == "v" || element == "is";
    if (element == "row") {
      const uint32_t number = parse_as<uint32_t>(attributes["r"]).value_or(row_.number + 1);
      if (number <= row_.number || number > kMaxSheetRows) throw ArrowFailure("its rows are out of order, or too many");
      row_ = {number};
      next_column_ = 0;
    } else if (element == "c") {
      const uint32_t column = attributes["r"].empty() ? next_column_ : column_of_cell(attributes["r"]);
      if (column < next_column_ || column >= kMaxSheetColumns)
        throw ArrowFailure("its cells are out of order, or too many");
      next_column_ = column + 1;
      type_ = attributes["t"];
      const uint32_t style = parse_as<uint32_t>(attributes["s"]).value_or(0);
      style_ = style < index_.styles.size() ? index_.styles[style] : NumberStyle::kNumber;
      has_formula_ = has_value_ = false;
      std::ignore = value_.take();
    }
  }

  void add_text(std::string_view text) override { value_.add(text); }

  void close(std::string_view element) override {
    value_.close(element);
    if (element == "c") add_cell(cell_text(value_.take()));
    if (element == "row" && row_.width > 0) pause();
  }

  [[nodiscard]] std::string cell_text(std::string value) {
    const bool is_number = type_.empty() || type_ == "n";
    const bool is_placeholder = is_number && (value.empty() || (value == "0" && index_.awaits_calculation));
    if (has_formula_ && (!has_value_ || is_placeholder)) {
      throw Error(ErrorKind::kData, "bad_workbook",
                  formatted("{}, line {}, column {}: the formula has never been computed", file_.source().name,
                            row_.number, next_column_),
                  "Open the workbook in a spreadsheet program, and save it again.");
    }
    if (value.empty() || type_ == "e") return "";  // An error, such as #DIV/0!, is a missing value.
    if (type_ == "s") return std::string(strings_.at(parse_as<uint32_t>(value).value_or(UINT32_MAX)));
    if (type_ == "b") return value == "0" || value == "false" ? "false" : "true";
    const std::optional<double> number = is_number ? parse_plain(value, '.') : std::nullopt;
    if (!number) return value;
    // A whole number keeps its text, since it may have more digits than a double holds.
    const bool is_whole = value.find_first_of(".eE") == std::string::npos;
    if (style_ != NumberStyle::kNumber) {
      value = serial_text(*number, style_, index_.counts_from_1904);
    } else if (!is_whole) {
      value = format_number(*number);
    }
    std::ranges::replace(value, '.', decimal_);
    return value;
  }

  void add_cell(const std::string& text) {
    if (text.empty() || next_column_ <= row_.width) return;
    row_.text.append(next_column_ - std::max(row_.width, 1U), kSheetSeparator) += text;
    row_.width = next_column_;
    if (row_.text.size() > kMaxRowBytes) {
      throw Error(ErrorKind::kData, "row_too_long",
                  formatted("{}, line {}: the row is longer than the limit of {}", file_.source().name, row_.number,
                            format_bytes(kMaxRowBytes)),
                  "Parquet can hold larger cells.");
    }
  }

  const SourceFile& file_;
  const WorkbookIndex index_;
  SharedStrings strings_;
  const char decimal_;
  Row row_;
  uint32_t next_column_ = 0;
  // The state of the current cell.
  RichText value_;
  std::string type_;
  NumberStyle style_ = NumberStyle::kNumber;
  bool has_formula_ = false;
  bool has_value_ = false;
};

/// Gives a sheet's rows as lines of equal width, with a blank line for each row that has no cell.
class SheetText final : public ByteStream {
 public:
  SheetText(const SourceFile& file, const Dialect& dialect)
      : file_(file), rows_(file, dialect.member, dialect.sheet_decimal), width_(dialect.sheet_width) {}

  size_t read(std::span<char> into) override {
    if (given_ == lines_.size()) {
      const SheetRows::Row* row = rows_.next();
      if (row == nullptr) return 0;
      const uint32_t blank_rows = row->number - last_number_ - 1;
      last_number_ = row->number;
      lines_.assign(blank_rows, kSheetNewline);
      lines_ += row->text;
      lines_.append(width_ - std::min(row->width, width_), kSheetSeparator);
      lines_ += kSheetNewline;
      given_ = 0;
      text_bytes_ += lines_.size();
      check_expansion(file_.source(), file_.source().size(), text_bytes_);
    }
    const size_t count = lines_.copy(into.data(), into.size(), given_);
    given_ += count;
    return count;
  }

  [[nodiscard]] uint64_t file_offset() const override { return rows_.file_offset(); }

 private:
  const SourceFile& file_;
  SheetRows rows_;
  const uint32_t width_;
  uint32_t last_number_ = 0;
  uint64_t text_bytes_ = 0;
  std::string lines_;
  size_t given_ = 0;  ///< How much of `lines_` has been returned.
};

/// Returns the sheet called `name` or, if `name` is empty, the only visible sheet with cells. Returns nothing if no
/// such sheet has a cell, and throws if the choice is unclear or the name is unknown.
std::optional<WorkbookIndex::Sheet> find_sheet(const SourceFile& file, const std::string& name) {
  constexpr size_t kMaxListed = 12;
  std::vector<WorkbookIndex::Sheet> sheets = WorkbookIndex(file).sheets;
  std::vector<std::string> names;
  std::optional<WorkbookIndex::Sheet> chosen;
  for (const WorkbookIndex::Sheet& sheet : sheets) {
    if (!name.empty() && lower(sheet.name) == lower(name)) return sheet;
    const bool is_candidate =
        !name.empty() || (!sheet.is_hidden && SheetRows(file, sheet.member, '.').next() != nullptr);
    if (!is_candidate) continue;
    names.push_back(sheet.name);
    chosen = sheet;
    if (name.empty() && names.size() > kMaxListed) break;
  }
  if (name.empty() && names.size() <= 1) return chosen;
  throw Error(name.empty() ? ErrorKind::kData : ErrorKind::kUsage, "unknown_sheet",
              name.empty() ? formatted("{} has several sheets with cells", file.source().name)
                           : formatted("[--sheet]: {} has no sheet {}"_msg, file.source().name, quote(name)),
              formatted("Pass [--sheet] with one of {}."_msg, quote_list(names, kMaxListed)));
}

}  // namespace

void choose_sheet(const SourceFile& file, const ReadOptions& options, Dialect& dialect) {
  dialect.newline = kSheetNewline;
  dialect.sheet_decimal = options.decimal.value_or(options.thousands == '.' ? ',' : '.');
  const std::optional<WorkbookIndex::Sheet> sheet = find_sheet(file, options.sheet);
  if (!sheet) return;
  dialect.member = sheet->member;
  SheetRows rows(file, sheet->member, '.');
  while (const SheetRows::Row* row = rows.next()) {
    dialect.sheet_width = std::max(dialect.sheet_width, row->width);
    file.check_cancelled();
  }
}

std::unique_ptr<ByteStream> open_sheet(const SourceFile& file, const Dialect& dialect) {
  return std::make_unique<SheetText>(file, dialect);
}

}  // namespace headrace
