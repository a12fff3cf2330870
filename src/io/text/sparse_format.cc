// The probe and the reader for the two sparse text formats:
// LIBSVM:        label [qid:N] index:value ... [# comment]
// Vowpal Wabbit: [dropped\t][label [weight]] ['tag]|namespace[:scale] name[:value] ... |namespace ...
#include <fast_float/fast_float.h>

#include <set>

#include "io/text/text_formats.h"
#include "io/text/text_reader.h"
#include "values/limits.h"

namespace headrace {
namespace {

/// The first columns of every LIBSVM or VW file. The namespaces follow them.
enum Field : uint8_t { kLabel, kWeight, kTag, kFirstNamespace };

constexpr size_t kNowhere = std::string_view::npos;

bool is_space(char c) { return c == ' ' || c == '\t'; }

std::string_view take_word(std::string_view& text) {
  const auto* const start = std::ranges::find_if_not(text, is_space);
  const auto* const end = std::find_if(start, text.end(), is_space);
  text = {end, text.end()};
  return {start, end};
}

/// Finds the spaces, tabs and colons of a text in turn. It marks 64 bytes at a time, so that it need not branch on each
/// character.
class WordEnds {
 public:
  explicit WordEnds(std::string_view text) : text_(text) { mark(); }

  /// Returns the offset of the next one, or the text's size after the last.
  size_t next() {
    while (marks_ == 0) {
      first_ += kSpan;
      if (first_ >= text_.size()) return text_.size();
      mark();
    }
    return first_ + std::countr_zero(std::exchange(marks_, marks_ & (marks_ - 1)));
  }

 private:
  static constexpr size_t kSpan = 64;

  void mark() {
    using Chars = char __attribute__((vector_size(16)));
    std::array<Chars, kSpan / sizeof(Chars)> parts{};
    if (first_ + kSpan <= text_.size()) {
      std::memcpy(parts.data(), &text_[first_], kSpan);
    } else {
      text_.copy(reinterpret_cast<char*>(parts.data()), kSpan, first_);
    }
    for (Chars& chars : parts) chars = std::bit_cast<Chars>((chars == ' ') | (chars == '\t') | (chars == ':'));
    // The multiplication gathers one bit of each byte into the top byte.
    for (const uint64_t word : std::bit_cast<std::array<uint64_t, kSpan / 8>>(parts)) {
      marks_ = marks_ >> 8 | (((word & 0x8040'2010'0804'0201) * 0x0101'0101'0101'0101) & 0xff00'0000'0000'0000);
    }
  }

  std::string_view text_;
  size_t first_ = 0;
  uint64_t marks_ = 0;
};

/// Parses up to 15 digits with at most one point, as most values are. The numerator and the denominator are both exact,
/// so the result is correctly rounded.
bool parse_short_decimal(std::string_view text, double& value) {
  if (text.empty() || text.size() > 15 || text == ".") return false;
  int64_t digits = 0;
  int64_t unit = 0;
  for (const char c : text) {
    if (is_digit(c)) {
      digits = digits * 10 + (c - '0');
      unit *= 10;
    } else if (c == '.' && unit == 0) {
      unit = 1;
    } else {
      return false;
    }
  }
  value = static_cast<double>(digits) / static_cast<double>(std::max<int64_t>(unit, 1));
  return true;
}

bool parse_value(std::string_view text, double& value) {
  if (parse_short_decimal(text, value)) return true;
  if (text.starts_with('+')) text.remove_prefix(1);
  const auto result = fast_float::from_chars(text.data(), text.data() + text.size(), value);
  return result.ptr == text.data() + text.size() && result.ec != std::errc::invalid_argument;
}

/// Whether what follows a VW feature's colon is text, which makes the feature a category. VW treats anything that
/// starts like a number as a number.
bool is_text_value(std::string_view text) {
  if (text.empty() || is_digit(text[0])) return false;
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const auto result = fast_float::from_chars(text.data(), text.data() + text.size(), value);
  const bool only_starts_as_number =
      std::ranges::none_of(text, is_digit) && result.ptr != text.data() + text.size();  // As "info" starts with "inf".
  return result.ec == std::errc::invalid_argument || only_starts_as_number;
}

/// Takes the namespace's name, with any scale, from the text after a `|`.
std::string_view take_namespace(std::string_view& section) {
  return section.empty() || is_space(section[0]) ? std::string_view() : take_word(section);
}

std::string column_name(std::string_view space) {
  if (space.empty()) return "features";
  return space == "label" || space == "weight" || space == "tag" ? "|" + std::string(space) : std::string(space);
}

/// Calls `visit` with the text after each `|`.
void for_each_section(std::string_view record, auto visit) {
  for (size_t bar = record.find('|'); bar != kNowhere;) {
    const size_t next = record.find('|', bar + 1);
    visit(record.substr(bar + 1, next == kNowhere ? kNowhere : next - bar - 1));
    bar = next;
  }
}

/// Returns the label, weight and tag of a VW example. As in VW, anything before a tab is dropped.
std::string_view vw_header(std::string_view record) {
  const std::string_view header = record.substr(0, record.find('|'));
  return header.substr(header.find('\t') + 1);
}

/// Returns the kind of VW task that a label belongs to, or null for plain classification and regression.
const char* other_task_of(std::string_view label) {
  if (label == "shared" || label == "ccb" || label == "slates" || label == "ca")
    return "multi-line (ADF, CCB or slates)";
  if (label.starts_with('\'')) return nullptr;
  const auto colons = std::ranges::count(label, ':');
  if (colons >= 2) return "contextual bandit";
  if (colons == 1) return "cost-sensitive";
  return label.find(',') != kNowhere ? "multi-label" : nullptr;
}

void refuse_other_tasks(std::string_view header, const Source& source, uint64_t line) {
  const std::string_view first = take_word(header);
  const char* kind = other_task_of(first);
  if (kind == nullptr) return;
  throw Error(ErrorKind::kData, "unsupported_format",
              formatted("{}, line {}: {} starts a {} example, which headrace does not learn from", source.name, line,
                        quote(first), kind),
              "It reads examples of one line, with one label for classification or regression.");
}

class SparseReader final : public TextReader {
 public:
  explicit SparseReader(ReadJob job) : TextReader(std::move(job)) {
    for (size_t c = 0; c < job_.plans.size(); ++c) {
      const ColumnPlan& plan = job_.plans[c];
      if (plan.is_from_path() || plan.source.field[0] < kFirstNamespace) continue;
      if (plan.target.type != ColumnType::kList) throw converters_[c].bad_cell_error(job_.source.name, "a namespace");
      namespaces_.emplace(plan.source.column.name, c);
    }
    for (const FileColumn* kept : job_.kept) {
      if (kept->field[0] < kFirstNamespace) continue;
      throw Error(ErrorKind::kUsage, "bad_option",
                  formatted("[--keep]: {} is a namespace"_msg, quote(kept->column.name)),
                  "Of this format, label, weight and tag can be kept.");
    }
  }

 private:
  bool parse_record(std::string_view record, uint64_t line, Batch& batch) override {
    line_ = line;
    header_ = {"", "1", ""};
    if (job_.layout.format == Format::kVw) {
      parse_vw(record, batch);
    } else if (!parse_libsvm(record, batch)) {
      return false;
    }
    for (size_t c = 0; c < converters_.size(); ++c) {
      if (converters_[c].plan().is_from_path()) continue;
      const uint32_t field = converters_[c].plan().source.field[0];
      if (field >= kFirstNamespace) {
        batch.columns[c].end_cell();
      } else if (!converters_[c].append_text(header_.at(field), batch.columns[c]) &&
                 !converters_[c].append_missing_if_unused(batch.columns[c])) {
        throw converters_[c].bad_cell_error(place(line), header_.at(field));
      }
    }
    for (size_t k = 0; k < job_.kept.size(); ++k) keep(k, header_.at(job_.kept[k]->field[0]));
    return true;
  }

  bool parse_libsvm(std::string_view record, Batch& batch) {
    record = trim(record.substr(0, record.find('#')));
    if (record.empty()) return false;
    const auto next_word = [&] {
      std::string_view rest = record;
      return take_word(rest);
    };
    if (next_word().find(':') == kNowhere) header_[kLabel] = take_word(record);
    refuse_other_tasks(header_[kLabel], job_.source, line_);
    if (next_word().starts_with("qid:")) header_[kTag] = take_word(record).substr(4);
    add_features(record, "", 1, batch);
    return true;
  }

  void parse_vw(std::string_view record, Batch& batch) {
    if (record.find('|') == kNowhere) throw bad_row("it has no |", "An example is `label |namespace features`.");
    std::string_view header = vw_header(record);
    refuse_other_tasks(header, job_.source, line_);
    // A word that touches the bar is a tag, as is one that starts with an apostrophe.
    size_t numbers = 0;
    for (std::string_view word = take_word(header); !word.empty(); word = take_word(header)) {
      if (word.starts_with('\'') || header.empty()) {
        header_[kTag] = word.substr(word.starts_with('\'') ? 1 : 0);
      } else if (numbers < 2) {
        header_.at(numbers++) = word;
      } else if (double base = 0; !parse_value(word, base) || base != 0) {
        throw bad_row(formatted("{} is a base prediction, which headrace does not use", quote(word)),
                      "Make it a feature.");
      }
    }
    for_each_section(record, [&](std::string_view section) {
      const std::string_view space = take_namespace(section);
      const size_t colon = space.find(':');
      const double scale = colon == kNowhere ? 1 : value_of(space, colon);
      if (std::abs(scale) > 0 && std::abs(scale) < kMaxNumber)
        add_features(section, space.substr(0, colon), scale, batch);
    });
  }

  void add_features(std::string_view text, std::string_view space, double scale, Batch& batch) {
    const auto column = namespaces_.find(column_name(space));
    if (column == namespaces_.end()) return;
    BatchColumn& out = batch.columns[column->second];
    const bool needs_values = job_.layout.format == Format::kLibsvm;
    WordEnds ends(text);
    const auto plain_value = static_cast<float>(scale);
    double nameless = 0;
    for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
      end = ends.next();
      if (end == start && text[end] != ':') continue;
      const uint32_t hash = category_hash({&text[start], end - start});
      if (!needs_values && (end == text.size() || text[end] != ':')) {
        out.values.push_back({hash, plain_value});
        continue;
      }
      const size_t colon = end - start;
      while (end < text.size() && text[end] == ':') end = ends.next();
      const std::string_view word(&text[start], end - start);
      if (needs_values && (colon == 0 || colon == word.size()))
        throw bad_row(formatted("{} is not index:value", quote(word)), "Fix it.");
      if (!needs_values && is_text_value(word.substr(colon + 1))) {
        out.values.push_back({category_hash(word), plain_value});
      } else {
        // VW numbers the features that have no name.
        out.push_value(colon == 0 ? number_hash(nameless++) : hash, scale * value_of(word, colon));
      }
    }
  }

  [[nodiscard]] double value_of(std::string_view word, size_t colon) const {
    if (double value = 0; parse_value(word.substr(colon + 1), value)) return value;
    throw bad_row(formatted("in {}, what follows the colon is not a number", quote(word)),
                  "Write a category as name=value.");
  }

  [[nodiscard]] Error bad_row(const std::string& problem, const std::string& remedy) const {
    return {ErrorKind::kData, "bad_row", formatted("{}: {}", place(line_), problem), remedy};
  }

  std::map<std::string, size_t> namespaces_;
  std::array<std::string_view, kFirstNamespace> header_;
  uint64_t line_ = 0;
};

}  // namespace

std::optional<Format> detect_sparse_format(std::string_view first_line) {
  std::string_view rest = first_line.substr(0, first_line.find('|'));
  const bool has_bar = rest.size() < first_line.size();
  if (has_bar && std::ranges::count(first_line, '\t') == 1 && rest.ends_with(' ')) rest = vw_header(first_line);
  const bool spaced = rest.empty() ? first_line.find(' ') != kNowhere : rest.find(' ') != kNowhere;
  const std::string_view label = take_word(rest);
  double value = 0;
  const bool numeric = parse_value(label.substr(0, label.find_first_of(":,")), value);
  if (has_bar) {
    const bool starts_example = numeric || label.empty() || label == "shared" || label.starts_with('\'');
    return starts_example && spaced && rest.find(',') == kNowhere ? std::optional(Format::kVw) : std::nullopt;
  }
  const std::string_view pair = take_word(rest);
  const size_t colon = pair.find(':');
  const bool is_pair = colon != kNowhere && (pair.starts_with("qid:") || parse_value(pair.substr(0, colon), value)) &&
                       parse_value(pair.substr(colon + 1), value);
  return numeric && is_pair ? std::optional(Format::kLibsvm) : std::nullopt;
}

void probe_sparse_text(TextProbe& probe) {
  const bool is_vw = probe.layout.format == Format::kVw;
  std::set<std::string, std::less<>> spaces;
  bool whole_labels = true;
  // A namespace may first occur anywhere, so all of a VW file is read.
  const auto name_of = [](std::string_view section) {
    const std::string_view space = take_namespace(section);
    return space.substr(0, space.find(':'));
  };
  const auto is_news = [&](std::string_view record) {
    std::string_view header = vw_header(record);
    const std::string_view label = take_word(header);
    bool has_news = !is_vw || other_task_of(label) != nullptr || (whole_labels && label.find('.') != kNowhere);
    for_each_section(record, [&](std::string_view section) { has_news |= !spaces.contains(name_of(section)); });
    return has_news;
  };
  const auto add_row = [&](std::string_view record, uint64_t line) {
    std::string_view header = is_vw ? vw_header(record) : record.substr(0, record.find('#'));
    if (is_vw) refuse_other_tasks(header, probe.file.source(), line);
    whole_labels &= take_word(header).find('.') == kNowhere;
    if (!is_vw) return line < 1000;
    for_each_section(record, [&](std::string_view section) {
      if (const std::string_view name = name_of(section); !spaces.contains(name)) spaces.emplace(name);
    });
    return spaces.size() <= kMaxColumns;
  };
  probe.scan(add_row, is_news);
  std::vector<FileColumn>& columns = probe.layout.columns;
  columns.push_back({.column = {"label", whole_labels ? ColumnType::kInteger : ColumnType::kFloat}, .field = {kLabel}});
  if (is_vw) columns.push_back({.column = {"weight", ColumnType::kFloat}, .field = {kWeight}, .is_feature = false});
  columns.push_back({.column = {is_vw ? "tag" : "qid", ColumnType::kString},
                     .field = {kTag},
                     .rules = {kWordNa},
                     .is_feature = false});
  std::set<std::string> names;
  for (const std::string& space : spaces) names.insert(column_name(space));
  if (!is_vw) names.insert(column_name(""));
  for (const std::string& name : names)
    columns.push_back({.column = {name, ColumnType::kList}, .field = {kFirstNamespace}, .is_namespace = true});
  for (FileColumn& item : columns) item.spelling.grouped = false;
}

std::unique_ptr<SourceReader> open_sparse_text(ReadJob job) { return std::make_unique<SparseReader>(std::move(job)); }

}  // namespace headrace
