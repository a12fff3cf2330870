// The parts of an .xlsx workbook that its sheets refer to. ECMA-376, part 1, describes them.
#pragma once

#include <string>
#include <vector>

#include "io/unpack/xml_reader.h"

namespace headrace {

/// What a number that is shown in some style stands for.
enum class NumberStyle : uint8_t { kNumber, kDate, kTimeOfDay };

struct WorkbookIndex {
  struct Sheet {
    std::string name;
    std::string member;  ///< Its path in the archive.
    bool is_hidden = false;
  };

  explicit WorkbookIndex(const SourceFile& file);

  std::vector<Sheet> sheets;
  std::string strings_member;
  std::vector<NumberStyle> styles;
  bool counts_from_1904 = false;
  bool awaits_calculation = false;  ///< The program that wrote it has left its formulas to whoever opens it.
};

/// Collects the text of a string, which may come in several runs, and with a guide to its pronunciation.
class RichText {
 public:
  void open(std::string_view element);
  void close(std::string_view element);
  void add(std::string_view text);
  /// The text so far, which it forgets.
  [[nodiscard]] std::string take();

 private:
  std::string text_;
  bool is_in_text_ = false;
  bool is_in_guide_ = false;
};

/// The texts that cells name by number. It reads only as far as is needed.
class SharedStrings final : private XmlReader {
 public:
  SharedStrings(const SourceFile& file, const std::string& member) : XmlReader(file, member), file_(file) {}

  /// Valid until the next call.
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
