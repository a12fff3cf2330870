// The parts of an .xlsx workbook that its sheets refer to. ECMA-376, part 1, describes them.
#pragma once

#include <string>
#include <vector>

#include "io/unpack/xml_reader.h"

namespace headrace {

/// What a number stands for, judging by its cell's style.
enum class NumberStyle : uint8_t { kNumber, kDate, kTimeOfDay };

/// A workbook's list of sheets, its styles and its settings.
struct WorkbookIndex {
  struct Sheet {
    std::string name;
    std::string member;  ///< The sheet's path in the archive.
    bool is_hidden = false;
  };

  explicit WorkbookIndex(const SourceFile& file);

  std::vector<Sheet> sheets;
  std::string strings_member;
  std::vector<NumberStyle> styles;
  bool counts_from_1904 = false;
  bool awaits_calculation = false;  ///< The writer left the formulas to be computed when the workbook is opened.
};

/// Collects the text of a string, which may come in several runs. It skips any pronunciation guide.
class RichText {
 public:
  void open(std::string_view element);
  void close(std::string_view element);
  void add(std::string_view text);
  /// Returns the text so far, and clears it.
  [[nodiscard]] std::string take();

 private:
  std::string text_;
  bool is_in_text_ = false;
  bool is_in_guide_ = false;
};

/// The workbook's table of strings, which cells refer to by index. It is read only as far as needed.
class SharedStrings final : private XmlReader {
 public:
  SharedStrings(const SourceFile& file, const std::string& member) : XmlReader(file, member), file_(file) {}

  /// Returns the string at `index`, valid until the next call.
  [[nodiscard]] std::string_view at(size_t index);

 private:
  void open(std::string_view element, const Attributes& /*attributes*/) override { current_.open(element); }
  void close(std::string_view element) override;
  void add_text(std::string_view text) override { current_.add(text); }

  const SourceFile& file_;
  RichText current_;
  std::string texts_;
  std::vector<size_t> starts_{0};
};

}  // namespace headrace
