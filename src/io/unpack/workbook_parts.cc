#include "io/unpack/workbook_parts.h"

#include <charconv>
#include <map>

#include "io/arrow_status.h"
#include "values/limits.h"

namespace headrace {
namespace {

/// Excel allows 65,490 styles, and no workbook has as many sheets or parts.
constexpr size_t kMaxWorkbookItems = 1U << 16;
constexpr size_t kMaxNameBytes = 256;

void check_item_count(size_t count) {
  if (count > kMaxWorkbookItems) throw ArrowFailure("it has more sheets or styles than a workbook can");
}

std::string short_name(std::string_view text) { return shortened(text, kMaxNameBytes); }

/// Reads the paths of the workbook's parts within the archive.
class Relationships final : public XmlReader {
 public:
  explicit Relationships(const SourceFile& file) : XmlReader(file, "xl/_rels/workbook.xml.rels") { read_to_end(); }

  std::map<std::string, std::string> sheets;  ///< The sheets' paths, by relationship id.
  std::string strings;
  std::string styles;

 private:
  void open(std::string_view element, const Attributes& attributes) override {
    if (element != "Relationship") return;
    const std::string target = short_name(attributes["Target"]);
    const std::string member = target.starts_with('/') ? target.substr(1) : "xl/" + target;
    const std::string_view type = attributes["Type"];
    if (type.ends_with("/worksheet")) sheets[short_name(attributes["Id"])] = member;
    if (type.ends_with("/sharedStrings")) strings = member;
    if (type.ends_with("/styles")) styles = member;
    check_item_count(sheets.size());
  }
};

class SheetList final : public XmlReader {
 public:
  SheetList(const SourceFile& file, const Relationships& parts, WorkbookIndex& index)
      : XmlReader(file, "xl/workbook.xml"), parts_(parts), index_(index) {}

 private:
  void open(std::string_view element, const Attributes& attributes) override {
    const auto is_set = [&](std::string_view name) { return attributes[name] == "1" || attributes[name] == "true"; };
    index_.counts_from_1904 |= element == "workbookPr" && is_set("date1904");
    index_.awaits_calculation |= element == "calcPr" && is_set("fullCalcOnLoad");
    const auto part = parts_.sheets.find(short_name(attributes["id"]));
    if (element != "sheet" || part == parts_.sheets.end()) return;
    const bool is_hidden = !attributes["state"].empty() && attributes["state"] != "visible";
    index_.sheets.push_back({short_name(attributes["name"]), part->second, is_hidden});
    check_item_count(index_.sheets.size());
  }

  const Relationships& parts_;
  WorkbookIndex& index_;
};

NumberStyle built_in_style(uint32_t id) {
  const auto is_within = [&](uint32_t first, uint32_t last) { return id >= first && id <= last; };
  if (is_within(18, 21) || is_within(32, 33) || is_within(45, 47)) return NumberStyle::kTimeOfDay;
  return is_within(14, 22) || is_within(27, 36) || is_within(50, 58) ? NumberStyle::kDate : NumberStyle::kNumber;
}

/// Returns the style of a format code such as `yyyy-mm-dd` or `0.0 "days"`.
NumberStyle style_of_code(std::string_view code) {
  std::string fields;
  for (size_t at = 0; at < code.size(); ++at) {
    const char c = code[at];
    if (c == '"' || c == '[') {
      const size_t end = std::min(code.find(c == '[' ? ']' : '"', at + 1), code.size());
      const std::string enclosed = lower(code.substr(at + 1, end - at - 1));
      const bool is_elapsed_time = c == '[' && enclosed.find_first_not_of("hms") == std::string::npos;
      if (is_elapsed_time) fields += 'h';
      at = end;
    } else if (c == '\\' || c == '_' || c == '*') {
      ++at;
    } else {
      fields += c;
    }
  }
  fields = lower(fields);
  if (fields.find_first_of("dy") != std::string::npos) return NumberStyle::kDate;
  if (fields.find_first_of("hs") != std::string::npos) return NumberStyle::kTimeOfDay;
  return fields.find('m') != std::string::npos ? NumberStyle::kDate : NumberStyle::kNumber;
}

class StyleList final : public XmlReader {
 public:
  StyleList(const SourceFile& file, const std::string& member, std::vector<NumberStyle>& styles)
      : XmlReader(file, member), styles_(styles) {}

 private:
  void open(std::string_view element, const Attributes& attributes) override {
    if (element == "numFmts" || element == "cellXfs") list_ = element;
    const uint32_t id = parse_as<uint32_t>(attributes["numFmtId"]).value_or(0);
    if (element == "numFmt" && list_ == "numFmts") own_formats_[id] = style_of_code(attributes["formatCode"]);
    if (element == "xf" && list_ == "cellXfs")
      styles_.push_back(own_formats_.contains(id) ? own_formats_[id] : built_in_style(id));
    check_item_count(std::max(styles_.size(), own_formats_.size()));
  }
  void close(std::string_view element) override {
    if (element == list_) list_.clear();
  }

  std::vector<NumberStyle>& styles_;
  std::map<uint32_t, NumberStyle> own_formats_;
  std::string list_;  ///< The enclosing element, if it is numFmts or cellXfs.
};

}  // namespace

WorkbookIndex::WorkbookIndex(const SourceFile& file) {
  const Relationships parts(file);
  strings_member = parts.strings;
  SheetList(file, parts, *this).read_to_end();
  StyleList(file, parts.styles, styles).read_to_end();
}

void RichText::open(std::string_view element) {
  is_in_guide_ |= element == "rPh";
  is_in_text_ = (element == "t" || element == "v") && !is_in_guide_;
}

void RichText::close(std::string_view element) {
  is_in_guide_ &= element != "rPh";
  is_in_text_ = false;
}

void RichText::add(std::string_view text) {
  if (is_in_text_) text_ += text;
  if (text_.size() > kMaxRowBytes) throw ArrowFailure("a cell is longer than a workbook allows");
}

std::string RichText::take() {
  // Excel escapes control characters as in _x000D_, and likewise an underscore that would look like such an escape.
  constexpr std::string_view kStart = "_x00";
  constexpr size_t kEscapeBytes = 7;
  std::string text;
  for (std::string_view rest = text_; !rest.empty();) {
    unsigned code = 0;
    const bool is_escape =
        rest.starts_with(kStart) && rest.size() >= kEscapeBytes && rest[kEscapeBytes - 1] == '_' &&
        std::from_chars(&rest[kStart.size()], &rest[kEscapeBytes - 1], code, 16).ptr == &rest[kEscapeBytes - 1];
    const bool is_decoded = is_escape && (code == '_' || code == '\t' || code == '\n' || code == '\r');
    text += is_decoded ? static_cast<char>(code) : rest[0];
    rest.remove_prefix(is_decoded ? kEscapeBytes : 1);
  }
  text_.clear();
  return text;
}

std::string_view SharedStrings::at(size_t index) {
  while (index + 1 >= starts_.size()) {
    if (!read_on()) throw ArrowFailure("a cell names a text that the workbook lacks");
  }
  return std::string_view(texts_).substr(starts_[index], starts_[index + 1] - starts_[index]);
}

void SharedStrings::close(std::string_view element) {
  current_.close(element);
  if (element != "si") return;
  const std::string text = current_.take();
  // Both lists grow by doubling.
  file_.memory().hold(ReadMemory::Use::kUnpacking, 2 * (texts_.size() + text.size() + starts_.size() * sizeof(size_t)));
  texts_ += text;
  starts_.push_back(texts_.size());
  pause();
}

}  // namespace headrace
